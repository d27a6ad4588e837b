//! A small process that forks a supervisor for each command.
//!
//! Forking the runtime itself would cost time in proportion to its memory, is unsafe beside its threads, and would copy
//! its secrets. Starting the program anew for each command would pay for loading it every time.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, IoSlice, IoSliceMut, Read, Write},
    mem::MaybeUninit,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::PathBuf,
    process::{self, Command, Stdio},
    sync::{Mutex, OnceLock, PoisonError},
};

use rustix::{
    io::{FdFlags, fcntl_setfd, retry_on_intr},
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags},
    process::{getegid, geteuid},
};

use crate::supervisor;

const MARKER: &str = "SKILLWAY_SANDBOX_LAUNCHER";
/// All that the launcher inherits: what loading the program may need, and the cap on Landlock's version.
const INHERITED: [&str; 3] = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "SKILLWAY_LANDLOCK_ABI"];

static COMMAND: OnceLock<(PathBuf, Vec<OsString>)> = OnceLock::new();
static RUNNING: Mutex<Option<Launcher>> = Mutex::new(None);

#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static ON_LOAD: extern "C" fn() = take_over_if_launcher;

/// Names a command that loads this crate, for when the current program does not do so as it starts. A Python extension
/// module passes the interpreter and code that loads the module. Only the first call counts.
pub fn set_launcher(program: PathBuf, args: Vec<OsString>) {
    let _ = COMMAND.set((program, args));
}

struct Launcher {
    socket: UnixStream,
    process: process::Child,
    /// A runtime that has since forked or given up root must not keep using this launcher.
    owner: (u32, u32, u32),
}

/// Has a new supervisor take over a control socket and the command's three standard streams.
pub(crate) fn fork_supervisor(descriptors: [BorrowedFd; 4]) -> io::Result<()> {
    let owner = (process::id(), geteuid().as_raw(), getegid().as_raw());
    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(launcher) = running.as_mut() {
        let alive = launcher.owner == owner && matches!(launcher.process.try_wait(), Ok(None));
        if alive && send(&launcher.socket, &descriptors).is_ok() {
            return Ok(());
        }
    }
    let (socket, theirs) = UnixStream::pair()?;
    let process = command()?.stdin(OwnedFd::from(theirs)).spawn()?;
    send(&running.insert(Launcher { socket, process, owner }).socket, &descriptors)
}

fn command() -> io::Result<Command> {
    if env::var_os(MARKER).is_some() {
        return Err(io::Error::other("the launcher's command did not load the sandbox"));
    }
    let (program, args) = match COMMAND.get() {
        Some(command) => command.clone(),
        // This link still works after an upgrade has replaced the file.
        None if cfg!(target_os = "linux") => ("/proc/self/exe".into(), Vec::new()),
        None => (env::current_exe()?, Vec::new()),
    };
    let mut command = Command::new(program);
    if args.is_empty() {
        command.arg0("sandbox-supervisor");
    }
    command.args(args).env_clear().env(MARKER, "1").stdout(Stdio::null()).stderr(Stdio::null());
    command.envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    Ok(command)
}

fn send(socket: &UnixStream, descriptors: &[BorrowedFd; 4]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    rights.push(SendAncillaryMessage::ScmRights(descriptors));
    retry_on_intr(|| rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut rights, SendFlags::empty()))?;
    Ok(())
}

/// The next command's descriptors; none once the runtime has gone.
fn receive() -> Option<[OwnedFd; 4]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let socket = rustix::stdio::stdin();
    retry_on_intr(|| rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut rights, RecvFlags::empty()))
        .ok()?;
    let RecvAncillaryMessage::ScmRights(received) = rights.drain().next()? else { return None };
    received.filter(|fd| fcntl_setfd(fd, FdFlags::CLOEXEC).is_ok()).collect::<Vec<_>>().try_into().ok()
}

extern "C" fn take_over_if_launcher() {
    if env::var_os(MARKER).is_none() {
        return;
    }
    let _ = detach().and_then(|()| serve());
    // SAFETY: ends the process without running the exit handlers of a program that never started.
    unsafe { libc::_exit(0) }
}

/// Lets go of the terminal, the working folder and any descriptor that the runtime leaked.
fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    env::set_current_dir("/")?;
    let listing = fs::read_dir(if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" })?;
    let open: Vec<i32> = listing.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: the rest of the program never runs, so nothing uses these descriptors or expects other handlers.
    unsafe {
        for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
            libc::close(descriptor);
        }
        for signal in 1..32 {
            libc::signal(signal, if signal == libc::SIGPIPE { libc::SIG_IGN } else { libc::SIG_DFL });
        }
        // Has the kernel reap the supervisors.
        libc::signal(libc::SIGCHLD, libc::SIG_IGN);
    }
    Ok(())
}

/// Keeps one supervisor waiting, so that a command does not wait for the fork. Returns in the launcher when the runtime
/// has gone, and in each supervisor when its command has.
fn serve() -> io::Result<()> {
    loop {
        let (mut taken, mut announce) = io::pipe()?;
        // SAFETY: the launcher has one thread.
        if unsafe { libc::fork() } == 0 {
            let Some([control, input, output, errors]) = receive() else { return Ok(()) };
            let _ = announce.write_all(&[0]);
            drop((taken, announce));
            supervisor::supervise(control.into(), [input, output, errors]);
            return Ok(());
        }
        drop(announce);
        taken.read_exact(&mut [0])?;
    }
}
