use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use skillway_sandbox::{Ending, Job, Policy, run};

use crate::harness::{World, block_on, eventually, is_running};

/// Leaves a process in a session of its own, and writes its number and the scratch folder to `granted/started`.
const DETACH: &str = r#"(setsid sh -c 'echo $$ $HOME > granted/new; mv granted/new granted/started; exec sleep 100' &)
    until [ -e granted/started ]; do sleep 0.01; done"#;

fn lingering(world: &World) -> Job {
    world.job(&["sh", "-c", &format!("{DETACH}; sleep 100")])
}

async fn until_started(world: &World) {
    while !world.root.join("granted/started").exists() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

fn leftovers(world: &World) -> (String, String) {
    let started = fs::read_to_string(world.root.join("granted/started")).unwrap();
    started.trim().split_once(' ').map(|(pid, scratch)| (pid.into(), scratch.into())).unwrap()
}

fn is_gone(world: &World) -> bool {
    let (pid, scratch) = leftovers(world);
    !is_running(&pid) && !Path::new(&scratch).exists()
}

#[test]
fn a_detached_process_ends_with_the_command() {
    let world = World::new();
    world.shell(DETACH);
    assert!(is_gone(&world));

    let world = World::new().unconfined();
    world.shell(DETACH);
    let (pid, _) = leftovers(&world);
    assert!(is_running(&pid));
    kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

#[test]
fn a_process_that_keeps_changing_its_number_is_caught() {
    let world = World::new();
    // Each generation inherits the lock. The loop is bounded in case the sandbox fails.
    world.output(world.python(
        "fcntl.flock(os.open('granted/file', os.O_RDONLY), fcntl.LOCK_EX)
if os.fork(): time.sleep(0.1); os._exit(0)
end = time.time() + 20
while time.time() < end:
    if os.fork(): os._exit(0)
    os.setsid()
os.mkdir('granted/survived')",
    ));
    fs::File::open(world.root.join("granted/file")).unwrap().try_lock().unwrap();
    assert!(!world.root.join("granted/survived").exists());
}

#[test]
fn a_timeout_ends_the_command() {
    let world = World::new();
    let job = Job { timeout: Duration::from_millis(100), ..world.job(&["sh", "-c", "trap '' TERM; sleep 100"]) };
    assert_eq!(world.run(job).ending, Ending::TimedOut);
}

#[test]
fn cancelling_ends_everything() {
    let world = World::new();
    let job = lingering(&world);
    let cancel = job.cancel.clone();
    let cancel_once_started = async {
        until_started(&world).await;
        cancel.cancel();
    };
    let (outcome, ()) = block_on(async { tokio::join!(run(job, &world.policy), cancel_once_started) });
    assert_eq!(outcome.unwrap().ending, Ending::Cancelled);
    assert!(is_gone(&world));
}

#[test]
fn dropping_the_future_ends_everything() {
    let world = World::new();
    block_on(async {
        tokio::select! {
            outcome = run(lingering(&world), &world.policy) => panic!("{outcome:?}"),
            () = until_started(&world) => {}
        }
    });
    eventually("the processes end", || is_gone(&world));
}

#[test]
fn killing_the_runtime_ends_everything() {
    const ROOT: &str = "SANDBOX_TESTS_RUNTIME_ROOT";
    if let Some(root) = std::env::var_os(ROOT) {
        let policy = Policy { write: vec![Path::new(&root).join("granted")], ..Policy::default() };
        let args = vec!["-c".into(), format!("{DETACH}; sleep 100")];
        return drop(block_on(run(Job { args, timeout: Duration::MAX, ..Job::new("sh", root) }, &policy)));
    }
    let world = World::new();
    let mut runtime = Command::new(std::env::current_exe().unwrap());
    runtime.arg("killing_the_runtime_ends_everything").env(ROOT, &world.root).stdout(Stdio::null());
    let mut runtime = runtime.spawn().unwrap();
    eventually("the command starts", || world.root.join("granted/started").exists());
    assert!(!is_gone(&world));
    runtime.kill().unwrap();
    runtime.wait().unwrap();
    eventually("the processes end", || is_gone(&world));
}

#[test]
fn scratch_is_removed_whatever_was_left_in_it() {
    let world = World::new();
    let code = "home = os.environ['HOME']; print(home, flush=True)
os.symlink(os.path.abspath('outside'), home + '/link'); os.chdir(home)
os.mkdir('sealed', 0); os.mkdir('closed'); open('closed/file', 'w'); os.chmod('closed', 0)
for _ in range(1500): os.mkdir('deeper'); os.chdir('deeper')";
    let scratch = crate::harness::text(&world.run(world.python(code)).stdout);
    assert!(scratch.starts_with('/') && !Path::new(&scratch).exists(), "{scratch}");
    assert!(world.root.join("outside/file").exists());
}

#[test]
fn a_link_put_in_place_of_scratch_is_not_followed() {
    let world = World::new().unconfined();
    let scratch = world.shell(r#"rmdir "$HOME"; ln -s "$PWD/outside" "$HOME"; echo "$HOME""#);
    fs::remove_file(scratch).unwrap();
    assert!(world.root.join("outside/file").exists());
}
