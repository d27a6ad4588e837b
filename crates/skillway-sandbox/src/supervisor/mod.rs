//! The process that looks after one command. It outlives the runtime if need be, so it is what ends the command's
//! processes and removes its scratch folder.

pub(crate) mod gate;
mod group;
mod proxy;
pub(crate) mod scratch;
mod signals;

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::Arc,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Resource, Rlimit, WaitOptions, getrlimit, setrlimit, wait},
    stdio,
};

use crate::{
    Ending, Error, Limit,
    protocol::{Report, Request, encode},
};
use gate::Gate;
use scratch::Scratch;
use signals::Signals;

/// The shortest pause between two looks at memory, processes and scratch space.
const WATCH_INTERVAL: Duration = Duration::from_millis(20);

/// A started command and all its descendants. Dropping it ends them.
pub(crate) trait Confined {
    fn first_process(&self) -> Pid;

    /// Readable while a system call waits for [`Self::answer`].
    fn questions(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn answer(&mut self) {}

    fn passed_limit(&mut self) -> Option<Limit>;
}

/// Fields are dropped in this order: the processes end before their folder goes.
struct Call {
    command: Box<dyn Confined>,
    gate: Option<Arc<Gate>>,
    signals: Signals,
    deadline: Option<Instant>,
    _scratch: Scratch,
}

pub(crate) fn supervise(control: UnixStream, streams: [OwnedFd; 3]) {
    let started = Call::start(&control, streams);
    // A runtime that has gone needs no answer, and `watch` notices.
    let _ = encode(&started.as_ref().map(|_| ())).and_then(|line| (&control).write_all(&line));
    let Ok(mut call) = started else { return };
    let ending = call.watch(&control);
    let gate = call.gate.take();
    drop(call);
    let report = Report { ending, refused_hosts: gate.map(|gate| gate.refused()).unwrap_or_default() };
    let _ = encode(&report).and_then(|line| (&control).write_all(&line));
}

impl Call {
    fn start(control: &UnixStream, streams: [OwnedFd; 3]) -> Result<Self, Error> {
        set_standard_streams(streams.each_ref().map(AsFd::as_fd))?;
        drop(streams);
        let signals = Signals::catch()?;
        let mut line = Vec::new();
        BufReader::new(control).read_until(b'\n', &mut line)?;
        let mut request: Request = serde_json::from_slice(&line).map_err(io::Error::from)?;

        let scratch = Scratch::create(&request.temporary)?;
        for name in ["HOME", "TMPDIR"] {
            request.env.entry(name.into()).or_insert_with(|| scratch.path().display().to_string());
        }
        let policy = &request.policy;
        let needs_proxy = policy.limits.enabled && (policy.report_hosts || !policy.network.is_empty());
        let gate = needs_proxy.then(|| proxy::start(&policy.network, scratch.path(), &mut request.env)).transpose()?;
        let command = confine(&request, &scratch, gate.clone())?;
        // The command keeps its usual number of descriptors. The supervisor must not be made to run out of them.
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(maximum.unwrap_or(u64::MAX).min(8192)), maximum });
        // From here only the command holds its streams, so they close when it does.
        set_standard_streams([fs::File::open("/dev/null")?.as_fd(); 3])?;
        Ok(Self { command, gate, signals, deadline: Instant::now().checked_add(request.timeout), _scratch: scratch })
    }

    fn watch(&mut self, control: &UnixStream) -> Ending {
        let mut next_look = Instant::now() + WATCH_INTERVAL;
        loop {
            let wake = self.deadline.map_or(next_look, |deadline| deadline.min(next_look));
            let pause = Timespec::try_from(wake.saturating_duration_since(Instant::now())).unwrap_or_default();
            let sources = [Some(control.as_fd()), Some(self.signals.as_fd()), self.command.questions()];
            let mut sources: Vec<_> =
                sources.into_iter().flatten().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            let _ = poll(&mut sources, Some(&pause));
            let [closed, signalled] = [0, 1].map(|index| !sources[index].revents().is_empty());
            let asked = sources.get(2).is_some_and(|source| source.revents().contains(PollFlags::IN));

            let told_to_stop = signalled && self.signals.take_stop_request();
            if let Some(ending) = self.reap() {
                return ending;
            }
            if closed || told_to_stop {
                return Ending::Cancelled;
            }
            if asked {
                self.command.answer();
            }
            let now = Instant::now();
            if self.deadline.is_some_and(|deadline| now >= deadline) {
                return Ending::TimedOut;
            }
            if now >= next_look {
                if let Some(limit) = self.command.passed_limit() {
                    return Ending::Limit(limit);
                }
                // Looking takes at most a tenth of the time, however many files and processes there are.
                next_look = now + (now.elapsed() * 10).clamp(WATCH_INTERVAL, Duration::from_secs(1));
            }
        }
    }

    /// Collects ended processes, and says how the first one ended if it has.
    fn reap(&self) -> Option<Ending> {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == self.command.first_process() {
                return Some(match status.terminating_signal() {
                    Some(libc::SIGXFSZ) => Ending::Limit(Limit::FileSize),
                    Some(signal) => Ending::Signalled(signal),
                    None => Ending::Exited(status.exit_status().unwrap_or(1)),
                });
            }
        }
        None
    }
}

fn set_standard_streams([input, output, errors]: [BorrowedFd; 3]) -> io::Result<()> {
    stdio::dup2_stdin(input)?;
    stdio::dup2_stdout(output)?;
    Ok(stdio::dup2_stderr(errors)?)
}

fn confine(request: &Request, scratch: &Scratch, gate: Option<Arc<Gate>>) -> Result<Box<dyn Confined>, Error> {
    if !request.policy.limits.enabled {
        return Ok(Box::new(group::Group::unconfined(request)?));
    }
    let access = crate::access::Access::new(&request.policy, &request.tools, scratch.path())?;
    if cfg!(target_os = "macos") {
        return Ok(Box::new(group::Group::in_seatbelt(request, access, gate.map(|gate| gate.proxy.port()))?));
    }
    #[cfg(target_os = "linux")]
    return Ok(Box::new(crate::linux::Sandbox::start(request, access, gate)?));
    #[cfg(not(target_os = "linux"))]
    Err(Error::Unavailable("there is a sandbox for Linux and macOS only".into()))
}

/// Explains why the kernel would not execute a program that exists.
pub(crate) fn start_error(request: &Request, error: &io::Error) -> Error {
    let hint = match error.raw_os_error() {
        Some(libc::EACCES) => {
            "; it, or the interpreter on its `#!` line, is not executable or not among the granted files"
        }
        Some(libc::ENOENT) => "; the interpreter on its `#!` line is missing, or that line ends in a carriage return",
        Some(libc::ENOEXEC) => "; a script needs a `#!` line, or its interpreter named before it",
        _ => "",
    };
    Error::Start(format!("{}: {error}{hint}", request.program.display()))
}
