//! A running `skillway serve`, and a client plain enough to be slow or to hang up.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{User, outcome, wait_until};

pub struct Server {
    pub process: Child,
    pub address: String,
}

#[derive(Clone)]
pub struct Client {
    address: String,
    headers: String,
}

pub struct Reply {
    pub status: u16,
    head: String,
    pub body: Value,
}

/// `echo` gives back its input, `nap` sleeps for `seconds`, and `pay` is a write.
pub fn library() -> User {
    let user = User::new();
    user.shell_skill("echo", "cat", "input_schema: {text: {type: string, required: true, maxLength: 20}}");
    let nap = "run: {command: [sleep, '{{ input.seconds }}']}\ntimeout: 60s\ninput_schema: {seconds: {type: number}}";
    user.skill("nap", "Sleeps for a while.", nap);
    user.shell_skill("pay", r#"echo '{"paid": true}'"#, "effect: write");
    user
}

pub fn new_key(user: &User, arguments: &[&str]) -> String {
    let made = user.json(&[&["keys", "create"], arguments].concat());
    made["key"].as_str().unwrap_or_else(|| panic!("no key in {made}")).to_owned()
}

impl Server {
    pub fn start(user: &User) -> Self {
        Self::spawn(user, user.command(&["serve", "--listen", "127.0.0.1:0"]))
    }

    pub fn spawn(user: &User, mut command: Command) -> Self {
        let log = std::fs::File::options().create(true).append(true).open(user.path("serve.log")).unwrap();
        let mut process = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let server = Self { process, address: line.trim().replace("Listening on http://", "") };
        assert!(server.address.starts_with("127.0.0.1:"), "no server: {}", user.read("serve.log"));
        server
    }

    pub fn anonymous(&self) -> Client {
        Client::at(&self.address)
    }

    pub fn client(&self, key: &str) -> Client {
        self.anonymous().with("Authorization", &format!("Bearer {key}"))
    }

    /// With a key made from these arguments of `keys create`.
    pub fn new_client(&self, user: &User, arguments: &[&str]) -> Client {
        self.client(&new_key(user, arguments))
    }

    pub fn terminate(&self) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.process), rustix::process::Signal::TERM)
            .unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Client {
    pub fn at(address: &str) -> Self {
        Self { address: address.to_owned(), headers: String::new() }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self.clone() }
    }

    /// Sends a head that announces `length` bytes, and then `body`.
    pub fn begin(&self, method_and_path: &str, length: usize, body: &str) -> TcpStream {
        self.try_begin(method_and_path, length, body).unwrap()
    }

    pub fn try_begin(&self, method_and_path: &str, length: usize, body: &str) -> std::io::Result<TcpStream> {
        let mut stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        let Self { address, headers } = self;
        let head = format!("Host: {address}\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}");
        stream.write_all(format!("{method_and_path} HTTP/1.1\r\n{head}\r\n{body}").as_bytes())?;
        Ok(stream)
    }

    pub fn send(&self, method_and_path: &str, body: &str) -> Reply {
        Reply::read(self.begin(method_and_path, body.len(), body))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path}"), "")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send(&format!("POST {path}"), &body.to_string())
    }

    pub fn run(&self, skill: &str, input: Value) -> Reply {
        self.post(&format!("/v1/skills/{skill}/run"), json!({ "input": input }))
    }

    pub fn echo(&self) -> Reply {
        self.run("echo", json!({ "text": "hi" }))
    }

    pub fn start_nap(&self, seconds: f64) -> Reply {
        self.post("/v1/skills/nap/run", json!({ "input": { "seconds": seconds }, "wait": false }))
    }

    /// Posts `approve`, `cancel` or the like for the run that an earlier reply was about.
    pub fn decide(&self, run: &Reply, verb: &str) -> Reply {
        self.send(&format!("POST {}/{verb}", run.run_path()), "")
    }

    pub fn runs(&self) -> Vec<Value> {
        self.get("/v1/runs?limit=1000").body["runs"].as_array().unwrap().clone()
    }

    pub fn wait_for(&self, run: &Reply) -> Reply {
        wait_until("the run stops", || self.get(&run.run_path()).body["status"] != "running");
        self.get(&run.run_path())
    }
}

impl Reply {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no answer: {text}"));
        let body = serde_json::from_str(body).unwrap_or_else(|_| body.into());
        Self { status: head[9..12].parse().unwrap(), head: head.to_owned(), body }
    }

    #[track_caller]
    pub fn outcome(&self) -> (u16, &str) {
        (self.status, outcome(&self.body))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn run_path(&self) -> String {
        format!("/v1/runs/{}", crate::harness::trace_id(&self.body))
    }
}

/// Calls `each` from that many threads at once.
pub fn at_once<T: Send>(threads: usize, each: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let each = &each;
        let running: Vec<_> = (0..threads).map(|number| scope.spawn(move || each(number))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
