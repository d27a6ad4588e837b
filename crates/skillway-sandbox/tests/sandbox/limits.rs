use skillway_sandbox::{Ending, Limit, Limits};

use crate::harness::{World, text};

/// Shows that `code` is ended for passing `limit`, and that it runs to its end with the sandbox off.
#[track_caller]
fn assert_ended(limit: Limit, limits: Limits, code: &str) {
    let mut world = World::new();
    world.policy.limits = limits;
    let outcome = world.run(world.python(&format!("{code}\ntime.sleep(60)")));
    assert_eq!(outcome.ending, Ending::Limit(limit), "{}", text(&outcome.stderr));
    let world = world.unconfined();
    world.output(world.python(code));
}

#[test]
fn output_is_cut_at_the_limit() {
    let mut world = World::new();
    world.policy.limits.output_mb = 1;
    for script in ["yes", "yes >&2"] {
        let outcome = world.run(world.job(&["sh", "-c", script]));
        assert_eq!(
            (outcome.ending, outcome.stdout.len().max(outcome.stderr.len())),
            (Ending::Limit(Limit::Output), 1 << 20)
        );
    }
    assert_eq!(world.shell("head -c 1048576 /dev/zero").len(), 1 << 20);
}

#[test]
fn heap_and_file_size_are_hard_limits() {
    let mut world = World::new();
    world.policy.limits = Limits { heap_mb: 128, file_mb: 1, ..Limits::default() };
    let outcome = world.run(world.job(&["dd", "if=/dev/zero", "of=granted/big", "bs=1M", "count=2"]));
    assert_eq!(outcome.ending, Ending::Limit(Limit::FileSize));
    world.assert_stopped(&[
        "import mmap; mmap.mmap(-1, 256 << 20, mmap.MAP_PRIVATE)",
        "import resource; ok(libc.setrlimit(resource.RLIMIT_DATA, struct.pack('qq', -1, -1)))",
        "os.truncate(os.open('granted/file', os.O_WRONLY), 2 << 20)",
        // FALLOC_FL_KEEP_SIZE
        "ok(libc.fallocate(os.open('granted/file', os.O_WRONLY), 1, ctypes.c_long(0), ctypes.c_long(2 << 20)))",
    ]);
}

#[test]
fn total_memory_is_watched() {
    let limits = Limits { memory_mb: 48, ..Limits::default() };
    let workers = "for _ in range(3):
    r, w = os.pipe()
    if not os.fork(): held = b'x' * (20 << 20); os.write(w, b'.'); time.sleep(60)
    os.read(r, 1)";
    let shared = "import mmap; m = mmap.mmap(-1, 64 << 20)\nfor _ in range(64): m.write(b'x' * (1 << 20))";
    let nameless = "f = os.memfd_create('m')\nfor _ in range(64): os.write(f, b'x' * (1 << 20))";
    let named = "f = os.open('/dev/shm/skillway-test-%d' % os.getpid(), os.O_RDWR | os.O_CREAT | os.O_EXCL)
import atexit; atexit.register(os.unlink, '/dev/shm/skillway-test-%d' % os.getpid())
for _ in range(64): os.write(f, b'x' * (1 << 20))
os.close(f)";
    for code in [workers, shared, nameless, named] {
        assert_ended(Limit::Memory, limits, code);
    }
}

#[test]
fn pages_that_workers_share_count_once() {
    let mut world = World::new();
    world.policy.limits.memory_mb = 96;
    let code = "held = b'x' * (32 << 20)
for _ in range(6):
    if not os.fork(): time.sleep(60)
time.sleep(0.3)";
    world.output(world.python(code));
}

#[test]
fn processes_and_threads_are_watched() {
    let limits = Limits { processes: 4, ..Limits::default() };
    assert_ended(Limit::Processes, limits, "for _ in range(8):\n    if not os.fork(): time.sleep(60)");
    let threads = "import _thread\nfor _ in range(80): _thread.start_new_thread(time.sleep, (60,))";
    assert_ended(Limit::Processes, limits, threads);
}

#[test]
fn scratch_space_is_watched() {
    let limits = Limits { scratch_mb: 2, ..Limits::default() };
    for code in [
        "for n in range(4): open(os.environ['HOME'] + '/%d' % n, 'wb').write(bytes(1 << 20))",
        "for n in range(600): open(os.environ['HOME'] + '/%d' % n, 'wb')",
        "f = os.open(os.environ['HOME'] + '/f', os.O_CREAT | os.O_WRONLY); os.unlink(os.environ['HOME'] + '/f'); \
         os.write(f, bytes(4 << 20))",
        "d = os.environ['HOME'] + '/hidden'; os.mkdir(d, 0o300); open(d + '/f', 'wb').write(bytes(4 << 20))",
    ] {
        assert_ended(Limit::Scratch, limits, code);
    }
}

#[test]
fn the_config_table_has_defaults_and_rejects_unknown_keys() {
    let parsed: Limits = serde_json::from_str(r#"{"memory_mb": 64}"#).unwrap();
    assert_eq!(parsed, Limits { memory_mb: 64, ..Limits::default() });
    assert!(parsed.enabled && serde_json::from_str::<Limits>(r#"{"memory": 64}"#).is_err());
}
