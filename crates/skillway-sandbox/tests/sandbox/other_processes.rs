use std::process::{Command, Stdio};

use crate::harness::{World, text};

#[test]
fn another_process_cannot_be_signalled_inspected_or_tuned() {
    // It lets anyone of its user trace it, so that the probes also work where Yama is on.
    let code = "import ctypes, signal, sys
ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)
word = ctypes.create_string_buffer(b'secret')
print(ctypes.addressof(word), flush=True)
sys.stdin.read()";
    let mut victim = Command::new(skillway_sandbox::find_program("python3").unwrap());
    std::os::unix::process::CommandExt::process_group(&mut victim, 0);
    let mut victim = victim.args(["-c", code]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut address = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(victim.stdout.as_mut().unwrap()), &mut address).unwrap();
    let probes = [
        "os.kill(PID, signal.SIGCONT)",
        "os.killpg(PID, signal.SIGCONT)",
        "ok(libc.tgkill(PID, PID, signal.SIGCONT))",
        "ok(libc.sigqueue(PID, signal.SIGCONT, None))",
        "signal.pidfd_send_signal(os.pidfd_open(PID), signal.SIGCONT)",
        "open('/proc/PID/environ').read()",
        "open('/proc/PID/cmdline').read()",
        "open('/proc/PID/mem', 'rb')",
        "os.readlink('/proc/PID/cwd')",
        "os.open('/proc/PID/fd/0', os.O_WRONLY)",
        "b = ctypes.create_string_buffer(6); \
         ok(libc.process_vm_readv(PID, struct.pack('PN', ctypes.addressof(b), 6), 1, struct.pack('PN', ADDRESS, 6), 1, 0))",
        "import resource; resource.prlimit(PID, resource.RLIMIT_NOFILE, (64, 64))",
        "os.setpriority(os.PRIO_PROCESS, PID, 19)",
        "os.setpriority(os.PRIO_PGRP, PID, 19)",
        "os.sched_setaffinity(PID, os.sched_getaffinity(0))",
        // PTRACE_SEIZE
        "ok(libc.ptrace(0x4206, PID, None, None))",
    ];
    let pid = victim.id().to_string();
    World::new().assert_stopped(&probes.map(|probe| probe.replace("PID", &pid).replace("ADDRESS", address.trim())));
    assert!(victim.wait().unwrap().success());
}

#[test]
fn a_descriptor_cannot_be_made_to_signal_another_process() {
    for (world, survives) in [(World::new(), true), (World::new().unconfined(), false)] {
        let mut victim = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        world.run(world.python(&format!(
            "r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, {}); fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC); os.write(w, b'x')",
            victim.id()
        )));
        assert_eq!(victim.wait().unwrap().success(), survives);
    }
}

#[test]
fn the_supervisor_is_out_of_reach() {
    World::new().assert_stopped(&[
        "os.kill(os.getppid(), signal.SIGCONT)",
        "import resource; resource.prlimit(os.getppid(), resource.RLIMIT_CORE, (0, 0))",
        "os.listdir('/proc/%d/fd' % os.getppid())",
    ]);
    let world = World::new();
    assert_eq!(world.shell("kill -KILL $PPID || echo refused"), "refused");
}

#[test]
fn a_command_can_signal_its_own_processes() {
    let world = World::new();
    let code = "import subprocess
for kill in (os.kill, os.killpg):
    child = subprocess.Popen(['sleep', '100'], start_new_session=True)
    os.setpriority(os.PRIO_PROCESS, child.pid, 19)
    kill(child.pid, signal.SIGTERM)
    print(child.wait())";
    assert_eq!(world.output(world.python(code)), "-15\n-15");
}

#[test]
fn a_terminal_cannot_be_opened() {
    // SAFETY: plain calls on a descriptor that this test opens and closes, with a buffer of the stated length.
    let (_master, name) = unsafe {
        let (master, mut name) = (libc::posix_openpt(libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC), [0u8; 64]);
        assert!(libc::unlockpt(master) == 0 && libc::ptsname_r(master, name.as_mut_ptr().cast(), name.len()) == 0);
        (<std::fs::File as std::os::fd::FromRawFd>::from_raw_fd(master), text(&name).replace('\0', ""))
    };
    World::new().assert_stopped(&[
        format!("os.write(os.open('{name}', os.O_WRONLY | os.O_NOCTTY), b'x')"),
        format!("os.open('{name}', os.O_RDONLY | os.O_NOCTTY)"),
    ]);
    // Not even a terminal that was granted as a file can be set up or typed on.
    let mut world = World::new();
    world.policy.write.push(name.clone().into());
    world.assert_stopped(&[format!(
        "import termios; fcntl.ioctl(os.open('{name}', os.O_RDWR | os.O_NOCTTY), termios.TIOCSWINSZ, bytes(8))"
    )]);
}

#[test]
fn nothing_is_inherited() {
    let leaked = rustix::fs::open("/dev/null", rustix::fs::OFlags::RDONLY, rustix::fs::Mode::empty()).unwrap();
    let world = World::new();
    let mut job = world.job(&["env"]);
    job.env = vec![("TOKEN".into(), "granted".into())];
    let output = world.output(job);
    let names: Vec<_> =
        output.lines().filter_map(|line| line.split('=').next()).filter(|n| *n != "PYTHONUSERBASE").collect();
    assert_eq!(names, ["GIT_CONFIG_NOSYSTEM", "HOME", "LANG", "PATH", "TMPDIR", "TOKEN"]);
    assert_eq!(world.shell("for n in $(seq 3 200); do if [ -e /proc/$$/fd/$n ]; then echo $n; fi; done"), "");
    drop(leaked);
}

#[test]
fn a_grant_of_proc_shows_no_environment() {
    let mut other = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let mut world = World::new();
    world.policy.read.push("/proc".into());
    world.shell(&format!("cat /proc/{}/cmdline", other.id()));
    world.assert_stopped(&[format!("open('/proc/{}/environ').read()", other.id())]);
    other.wait().unwrap();
}
