use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use skillway_sandbox::{Ending, Error, Job, Outcome, Policy, find_program};
use tempfile::TempDir;

const PRELUDE: &str = "import ctypes, fcntl, os, signal, socket, struct, sys, time
libc = ctypes.CDLL(None, use_errno=True)
def ok(result):
    if result < 0: raise OSError(ctypes.get_errno(), 'refused')
    return result
";

pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    eprintln!("skipped: {reason}");
}

pub fn installed(program: &str) -> bool {
    let found = find_program(program).is_some();
    if !found {
        skip(&format!("{program} is not installed"));
    }
    found
}

/// A Python that has `module`.
pub fn python_with(module: &str) -> Option<&'static str> {
    let has_it = |python: &&str| {
        let import = |path| std::process::Command::new(path).args(["-c", &format!("import {module}")]).output();
        find_program(python).is_some_and(|path| import(path).is_ok_and(|output| output.status.success()))
    };
    let python = ["python3", "/usr/bin/python3"].into_iter().find(has_it);
    if python.is_none() {
        skip(&format!("no Python has {module}"));
    }
    python
}

pub fn open_folder() -> TempDir {
    tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir().unwrap()
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "never happened: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

/// Commands start in `root`, where `skill` is readable, `granted` is writable and `outside` is neither. Each of the
/// three holds a `file`.
pub struct World {
    pub root: PathBuf,
    pub policy: Policy,
    _folder: TempDir,
}

impl World {
    pub fn new() -> Self {
        let folder = open_folder();
        let root = folder.path().canonicalize().unwrap();
        let policy = Policy { read: vec![root.join("skill")], write: vec![root.join("granted")], ..Policy::default() };
        let world = Self { root, policy, _folder: folder };
        for name in ["skill", "granted", "outside"] {
            world.write(&format!("{name}/file"), name);
        }
        world
    }

    pub fn with_hosts(hosts: &[&str]) -> Self {
        let mut world = Self::new();
        world.policy.network = hosts.iter().map(|host| host.parse().unwrap()).collect();
        world
    }

    pub fn unconfined(mut self) -> Self {
        self.policy.limits.enabled = false;
        self
    }

    pub fn confined(mut self) -> Self {
        self.policy.limits.enabled = true;
        self
    }

    pub fn write(&self, path: &str, content: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn job(&self, words: &[&str]) -> Job {
        let args = words[1..].iter().map(|word| word.to_string()).collect();
        Job { args, timeout: Duration::from_secs(120), ..Job::new(words[0], &self.root) }
    }

    pub fn python(&self, code: &str) -> Job {
        self.job(&["python3", "-S", "-c", &format!("{PRELUDE}{code}")])
    }

    pub fn try_run(&self, job: Job) -> Result<Outcome, Error> {
        block_on(skillway_sandbox::run(job, &self.policy))
    }

    pub fn run(&self, job: Job) -> Outcome {
        self.try_run(job).unwrap()
    }

    /// The output of a job that has to succeed.
    #[track_caller]
    pub fn output(&self, job: Job) -> String {
        let outcome = self.run(job);
        assert_eq!(outcome.ending, Ending::Exited(0), "{}", text(&outcome.stderr));
        text(&outcome.stdout)
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        self.output(self.job(&["sh", "-ec", script]))
    }

    /// For each line of Python, whether it ran without an `OSError`.
    fn attempts(&self, probes: &[&str]) -> Vec<bool> {
        let attempt = |probe| format!("try:\n    {probe}\n    print(True)\nexcept OSError:\n    print(False)\n");
        let output = self.output(self.python(&probes.iter().map(attempt).collect::<String>()));
        assert_eq!(output.lines().count(), probes.len(), "{output}");
        output.lines().map(|line| line == "True").collect()
    }

    /// Shows that each line of Python fails in the sandbox, and then that it works with the sandbox off.
    #[track_caller]
    pub fn assert_stopped(mut self, probes: &[impl AsRef<str>]) {
        let probes: Vec<_> = probes.iter().map(AsRef::as_ref).collect();
        for (enabled, complaint) in [(true, "got out"), (false, "fail even with the sandbox off")] {
            self.policy.limits.enabled = enabled;
            let results = probes.iter().zip(self.attempts(&probes));
            let wrong: Vec<_> = results.filter(|(_, worked)| *worked == enabled).map(|(probe, _)| probe).collect();
            assert!(wrong.is_empty(), "these {complaint}: {wrong:#?}");
        }
    }
}

pub fn is_running(pid: &str) -> bool {
    fs::read_to_string(Path::new("/proc").join(pid).join("stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// A web server on loopback that answers with its name and the request's body, and keeps connections open.
pub struct Server {
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start(name: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = server.requests.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let requests = requests.clone();
                thread::spawn(move || {
                    let mut reader = BufReader::new(&client);
                    loop {
                        let head: Vec<_> =
                            (&mut reader).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
                        let Some(first) = head.first() else { return };
                        requests.lock().unwrap().push(first.clone());
                        let length =
                            head.iter().find_map(|l| l.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
                        let mut body = name.to_owned();
                        let _ = (&mut reader).take(length.unwrap_or(0)).read_to_string(&mut body);
                        let head =
                            format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {}", body.len());
                        let _ = (&client).write_all(format!("{head}\r\n\r\n{body}").as_bytes());
                    }
                });
            }
        });
        server
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
