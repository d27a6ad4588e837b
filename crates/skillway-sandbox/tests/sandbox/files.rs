use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
};

use skillway_sandbox::Error;

use crate::harness::World;

#[test]
fn nothing_outside_is_read() {
    let world = World::new();
    symlink("../outside/file", world.root.join("skill/link")).unwrap();
    world.assert_stopped(&[
        "open('outside/file').read()",
        "open('skill/../outside/file').read()",
        "open('skill/link').read()",
        "open('/proc/self/cwd/outside/file').read()",
        "os.listdir('outside')",
        "os.listdir('/etc')",
        "os.link('outside/file', 'granted/hard')",
        "open('/proc/self/fd/%d' % os.open('outside/file', os.O_PATH)).read()",
        "ok(libc.inotify_add_watch(libc.inotify_init(), b'outside', 0x100))",
    ]);
}

#[test]
fn nothing_outside_or_readable_is_written() {
    for folder in ["outside", "skill"] {
        let probes = [
            "open('FOLDER/new', 'w')",
            "open('FOLDER/file', 'a')",
            "os.truncate('FOLDER/file', 0)",
            "os.open('FOLDER/file', os.O_RDONLY | os.O_TRUNC)",
            "os.open('FOLDER/file', os.O_RDWR | os.O_NOFOLLOW)",
            "os.mkdir('FOLDER/folder')",
            "os.mkfifo('FOLDER/pipe')",
            "os.symlink('file', 'FOLDER/link')",
            "os.link('FOLDER/file', 'granted/hard')",
            "os.rename('FOLDER/file', 'granted/taken'); os.rename('granted/taken', 'FOLDER/file')",
            "os.unlink('FOLDER/file')",
        ];
        World::new().assert_stopped(&probes.map(|probe| probe.replace("FOLDER", folder)));
    }
}

#[test]
fn metadata_changes_only_where_writing_is_granted() {
    let world = World::new();
    symlink("../outside/file", world.root.join("granted/link")).unwrap();
    world.write("granted-not/file", "");
    world.assert_stopped(&[
        "os.chmod('outside/file', 0o666)",
        "os.chmod('granted/link', 0o666)",
        "os.chmod('granted/../outside/file', 0o666)",
        "os.chmod('granted-not/file', 0o666)",
        "os.chmod('../outside/file', 0o666, dir_fd=os.open('granted', os.O_RDONLY))",
        "os.chmod('/proc/self/fd/%d' % os.open('outside/file', os.O_PATH), 0o666)",
        "os.fchmod(os.open('skill/file', os.O_RDONLY), 0o666)",
        "os.chown('outside/file', os.getuid(), os.getgid())",
        "os.fchown(os.open('skill/file', os.O_RDONLY), os.getuid(), os.getgid())",
        "os.utime('outside/file', (1, 1))",
        "os.utime(os.open('skill/file', os.O_RDONLY))",
        "os.setxattr('outside/file', 'user.note', b'x')",
        // FS_IOC_SETFLAGS, setting the flags that the file has plus "no dump".
        "f = os.open('skill/file', os.O_RDONLY); old = fcntl.ioctl(f, 0x80086601, bytes(8)); \
         fcntl.ioctl(f, 0x40086602, bytes([old[0] | 0x40]) + old[1:])",
        "fcntl.fcntl(os.open('skill/file', os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_RDLCK)",
        "os.open('granted/set-id', os.O_CREAT | os.O_WRONLY, 0o4755)",
    ]);
}

#[test]
fn what_is_granted_can_be_changed() {
    let world = World::new();
    world.shell(
        "cd granted; cp ../skill/file copy; chmod 4751 copy; touch -d @1000 copy; ln -s ../outside/file link
         touch -h -d @2000 link; mkdir folder; mv file folder/; rm -r folder",
    );
    let (copy, link) = (world.root.join("granted/copy"), world.root.join("granted/link"));
    let metadata = fs::metadata(&copy).unwrap();
    assert_eq!(
        (fs::read_to_string(copy).unwrap().as_str(), metadata.mode() & 0o7777, metadata.mtime()),
        ("skill", 0o751, 1000)
    );
    assert_eq!(fs::symlink_metadata(&link).unwrap().mtime(), 2000);
    assert_ne!(fs::metadata(link).unwrap().mtime(), 2000);
}

#[test]
fn root_cannot_use_the_machines_secrets_or_its_privileges() {
    if rustix::process::geteuid().is_root() {
        World::new().assert_stopped(&[
            "os.open('/etc/shadow', os.O_RDONLY)",
            "os.mknod('granted/device', 0o20600, os.makedev(1, 3))",
            "os.setgid(12345)",
        ]);
    }
}

fn world_around_a_state_folder() -> World {
    let mut world = World::new();
    world.write("skill/deep/state/key", "secret");
    world.write("skill/deep/beside", "beside");
    world.policy.never = vec![world.root.join("skill/deep/state")];
    world
}

#[test]
fn a_closed_folder_stays_closed_inside_a_readable_one() {
    let world = world_around_a_state_folder();
    symlink("deep/state", world.root.join("skill/link")).unwrap();
    assert_eq!(world.shell("cat skill/file skill/deep/beside; echo; ls skill/deep"), "skillbeside\nbeside\nstate");
    world.assert_stopped(&[
        "open('skill/deep/state/key')",
        "open('skill/link/key')",
        "os.listdir('skill/deep/state')",
        "os.listdir('skill/link')",
        "os.open('state/key', os.O_RDONLY, dir_fd=os.open('skill/deep', os.O_DIRECTORY))",
    ]);
}

#[test]
fn an_exempt_folder_opens_only_itself() {
    let mut world = world_around_a_state_folder();
    world.write("skill/deep/state/release/file", "released");
    world.policy.exempt = vec![world.root.join("skill/deep/state/release")];
    assert_eq!(world.shell("cat skill/deep/state/release/file"), "released");
    world.assert_stopped(&["open('skill/deep/state/key')", "open('skill/deep/state/release/file', 'w')"]);
}

#[test]
fn a_rule_that_cannot_be_kept_is_refused_before_anything_runs() {
    for (write, path) in [(false, "skill/deep/state/key"), (false, "link"), (true, "skill"), (true, "missing")] {
        let mut world = world_around_a_state_folder();
        symlink("skill/deep/state", world.root.join("link")).unwrap();
        (if write { &mut world.policy.write } else { &mut world.policy.read }).push(world.root.join(path));
        let result = world.try_run(world.job(&["touch", "granted/ran"]));
        assert!(matches!(result, Err(Error::Unenforceable { .. })), "{path}: {result:?}");
        assert!(!world.root.join("granted/ran").exists());
    }
}

#[test]
fn shared_memory_is_private() {
    let theirs = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let (world, path) = (World::new(), theirs.path().display());
    world.output(world.python(&format!("os.write(os.open('{path}', os.O_RDWR | os.O_CREAT | os.O_EXCL), b'mine')")));
    assert_eq!(fs::read(theirs.path()).unwrap(), b"");
    world.assert_stopped(&[
        format!("open('{path}')"),
        format!("os.open('{path}', os.O_RDWR | os.O_NOFOLLOW)"),
        format!("os.unlink('{path}')"),
        "segment = ok(libc.shmget(0, 4096, 0o600)); libc.shmctl(segment, 0, None)".into(),
    ]);
}

#[test]
fn a_link_posing_as_an_interpreter_grants_nothing() {
    let world = World::new();
    world.write("skill/env/pyvenv.cfg", &format!("home = {}", world.root.join("outside/bin").display()));
    fs::create_dir_all(world.root.join("skill/env/bin")).unwrap();
    fs::create_dir_all(world.root.join("outside/bin")).unwrap();
    fs::copy("/bin/true", world.root.join("outside/bin/python3")).unwrap();
    symlink(world.root.join("outside/bin/python3"), world.root.join("skill/env/bin/python3")).unwrap();
    let result = world.try_run(world.job(&["skill/env/bin/python3"]));
    assert!(matches!(&result, Err(Error::Start(why)) if why.contains("granted files")), "{result:?}");
}

#[test]
fn an_installation_that_a_skill_built_opens_nothing_outside_it() {
    let world = World::new().unconfined();
    world.write("skill/fake/lib/python3/os.py", "");
    symlink(world.root.join("outside"), world.root.join("skill/fake/lib64")).unwrap();
    world.shell("mkdir skill/fake/bin; cp /bin/sh skill/fake/bin/python3");
    let job = world.job(&["skill/fake/bin/python3", "-c", "cat outside/file || echo refused"]);
    assert_eq!(world.output(job.clone()), "outside");
    assert_eq!(world.confined().output(job), "refused");
}

#[test]
fn a_link_left_by_one_call_does_not_widen_the_next() {
    let mut world = World::new();
    world.policy.read.push(world.root.join("granted/input"));
    world.shell("ln -s ../outside granted/input");
    let result = world.try_run(world.job(&["cat", "outside/file"]));
    assert!(matches!(result, Err(Error::Unenforceable { .. })), "{result:?}");
}

#[test]
fn a_closed_folder_stays_closed_among_the_systems_files() {
    // On most systems /bin is a second name for /usr/bin, and both are readable by default.
    let mut world = World::new();
    world.policy.never.push("/bin/ls".into());
    world.assert_stopped(&["open('/bin/ls')"]);
}
