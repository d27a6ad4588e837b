//! What skills commonly do has to work.

use crate::harness::{Server, World, installed, python_with};

#[test]
fn a_virtual_environment_can_be_made_and_used() {
    if let Some(python) = python_with("ensurepip") {
        let output = World::new().shell(&format!("cd; {python} -m venv env; env/bin/pip --version"));
        assert!(output.starts_with("pip ") && output.contains("/env/lib/"), "{output}");
    }
}

#[test]
fn a_skills_own_virtual_environment_starts() {
    let world = World::new().unconfined();
    world.shell("python3 -m venv --without-pip skill/env; cd skill/env/lib/*/site-packages; echo 'x = 7' > own.py");
    let world = world.confined();
    assert_eq!(world.output(world.job(&["skill/env/bin/python", "-c", "import own; print(own.x)"])), "7");
}

#[test]
fn numpy_works() {
    if let Some(python) = python_with("numpy") {
        let world = World::new();
        let code = "import numpy; m = numpy.ones((200, 200)); print(int((m @ m).sum()))";
        assert_eq!(world.output(world.job(&[python, "-c", code])), "8000000");
    }
}

#[test]
fn multiprocessing_works() {
    let world = World::new();
    let code = "import multiprocessing as m, multiprocessing.shared_memory as s
for method in ('fork', 'spawn', 'forkserver'):
    with m.get_context(method).Pool(2) as pool: print(pool.map(abs, [-1, -2]))
with m.Manager() as manager: print(manager.list([1, 2]))
made = s.SharedMemory(create=True, size=2); made.buf[:2] = bytes([1, 2])
found = s.SharedMemory(made.name); print(list(found.buf[:2])); made.unlink()";
    assert_eq!(world.output(world.python(code)), ["[1, 2]"; 5].join("\n"));
}

#[test]
fn the_standard_library_works() {
    let world = World::new();
    let code = "import asyncio, getpass, mimetypes, platform, shutil, sqlite3, subprocess, tempfile, uuid, zoneinfo
async def main(): return (await (await asyncio.create_subprocess_exec('echo', 'async', stdout=-1)).communicate())[0]
folder = tempfile.mkdtemp(); shutil.copytree('skill', folder + '/copy'); shutil.copy2('skill/file', folder)
sqlite3.connect(folder + '/db').executescript('pragma journal_mode = wal; create table t (x)')
getpass.getuser(); mimetypes.guess_type('a.pdf'); platform.platform(); uuid.uuid4(); shutil.rmtree(folder)
print(asyncio.run(main()), subprocess.check_output(['python3', '-c', 'import sys; print(sys.version)'], text=True).strip() == sys.version)";
    assert_eq!(world.output(world.python(code)), r"b'async\n' True");
}

#[test]
fn git_and_the_shells_tools_work() {
    if installed("git") {
        let script = r"cd; git init -q repo; cd repo; printf '#!/bin/sh\necho ran' > run; chmod +x run; git add .
            git -c user.name=a -c user.email=a@example.com commit -qm first; git log --format=%s
            tar czf ../all.tgz .; mkdir ../again; cd ../again; tar xzf ../all.tgz; cp -p run copy; sed -i s/ran/edited/ copy
            ./run; ./copy; bash -c 'cat <(echo piped) > /dev/stdout'";
        assert_eq!(World::new().shell(script), "first\nran\nedited\npiped");
    }
}

#[test]
fn node_works() {
    if installed("node") {
        let world = World::new();
        let code = "fs.copyFileSync('skill/file', os.tmpdir() + '/copy'); process.memoryUsage();
            new worker_threads.Worker('', {eval: true});
            console.log(String(child_process.execSync('node -p 6*7; cat ~/copy')))";
        assert_eq!(world.output(world.job(&["node", "-e", code])), "42\nskill");
    }
}

#[test]
fn headless_chromium_runs_a_pages_script() {
    if installed("chromium") {
        let server = Server::start("<body><script>document.write('built' + 6 * 7)</script>");
        let mut world = World::with_hosts(&[&server.address()]);
        world.policy.read.push("/etc/chromium.d".into());
        let flags = "--headless --no-sandbox --no-zygote --in-process-gpu --disable-gpu --dump-dom";
        let page = world.shell(&format!("chromium {flags} http://{}/", server.address()));
        assert!(page.contains("built42"), "{page}");
    }
}
