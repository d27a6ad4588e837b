//! Runs real programs in the sandbox, against files, processes and listeners that each test sets up.
#![cfg(target_os = "linux")]

mod files;
mod harness;
mod lifetime;
mod limits;
mod network;
mod ordinary;
mod other_processes;
mod running;

use std::process::Command;

/// Set in a copy of the tests that one of them started.
const REPEATED: &str = "SANDBOX_TESTS_REPEATED";

/// Runs the other tests again in a copy of this program.
fn repeat(filters: &[&str], prepare: impl FnOnce(&mut Command)) {
    if std::env::var_os(REPEATED).is_some() {
        return;
    }
    // The build folder may be closed to other users.
    let folder = harness::open_folder();
    let copy = folder.path().join("tests");
    // Copied by another process, since a file that this one holds open for writing could not be executed.
    assert!(Command::new("cp").arg(std::env::current_exe().unwrap()).arg(&copy).status().unwrap().success());
    let mut command = Command::new(copy);
    prepare(command.args(filters).env(REPEATED, "1").current_dir("/"));
    let output = command.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !report.contains(" 0 passed"), "{report}");
}

#[test]
fn all_holds_for_an_ordinary_user() {
    use std::os::unix::process::CommandExt;
    if !rustix::process::geteuid().is_root() {
        return eprintln!("nothing to repeat: the other tests already run as an ordinary user");
    }
    repeat(&[], |command| {
        command.uid(65534).gid(65534).env("HOME", "/nonexistent").env("PATH", "/usr/local/bin:/usr/bin:/bin");
    });
}

/// On older kernels seccomp and the supervisor stand in for what Landlock later learnt.
#[test]
fn all_holds_with_the_first_version_of_landlock() {
    repeat(&["files::", "network::", "other_processes::", "lifetime::"], |command| {
        command.env("SKILLWAY_LANDLOCK_ABI", "1");
    });
}
