//! A client that speaks JSON-RPC lines: to `skillway mcp` itself, or to a bridge to one of the official clients.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{User, skip};

pub struct Client {
    process: Child,
    messages: mpsc::Receiver<Value>,
    last_id: u64,
    /// The result of `initialize`.
    pub server: Value,
    /// What the person will do in the next dialogs.
    pub replies: VecDeque<Value>,
    pub dialogs: Vec<Value>,
    pub notices: Vec<String>,
}

/// A program that `.ci/setup.d/mcp.sh` installs.
pub fn installed(program: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("SKILLWAY_MCP_TOOLS");
    if folder.is_none() {
        skip("SKILLWAY_MCP_TOOLS is not set; source .ci/tools.sh");
    }
    Some(Path::new(&folder?).join(program))
}

pub fn beside_tests(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/mcp").join(file)
}

impl Client {
    /// One that cannot show dialogs.
    pub fn new(user: &User) -> Self {
        Self::named(user, "agent")
    }

    pub fn named(user: &User, agent: &str) -> Self {
        Self::start(user, user.command(&["mcp", "--agent", agent]), json!({}))
    }

    /// The program's standard error goes to the user's file `log`.
    pub fn start(user: &User, mut command: Command, capabilities: Value) -> Self {
        let log = File::options().create(true).append(true).open(user.path("log")).unwrap();
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let (output, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            output.lines().try_for_each(|line| sender.send(serde_json::from_str(&line.unwrap()).unwrap()))
        });
        let (replies, dialogs, notices) = Default::default();
        let mut client = Self { process, messages, last_id: 0, server: Value::Null, replies, dialogs, notices };
        let about = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": about});
        let id = client.begin("initialize", hello);
        let greeting = client.messages.recv().unwrap_or_else(|_| panic!("it did not start: {}", user.read("log")));
        assert_eq!(greeting["id"], id);
        client.server = greeting["result"].clone();
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// Gives the request's id, without waiting for its answer.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// The result, or `{"error": …}`.
    #[track_caller]
    pub fn end(&mut self, id: u64) -> Value {
        loop {
            let message = self.receive();
            if message["method"].is_null() && message["id"] == id {
                return message.get("result").cloned().unwrap_or(message);
            }
        }
    }

    #[track_caller]
    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(Duration::from_secs(60)).expect("the server says no more");
        match message["method"].as_str() {
            Some("elicitation/create") => {
                self.dialogs.push(message["params"].clone());
                let reply = self.replies.pop_front().unwrap_or_else(|| panic!("an unexpected dialog: {message}"));
                self.send(json!({"id": message["id"], "result": reply}));
            }
            Some(method) => self.notices.push(method.to_owned()),
            None => {}
        }
        message
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.end(id)
    }

    /// A tool's structured result.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let structured = result.get("structuredContent").unwrap_or_else(|| panic!("{tool} gave {result}"));
        assert_eq!(result["isError"] == true, structured["status"] == "error", "{result}");
        structured.clone()
    }

    #[track_caller]
    pub fn run(&mut self, name: &str, input: Value) -> Value {
        self.call("run_skill", json!({"name": name, "input": input}))
    }

    /// What is said about the skill, with the text as `instructions`; or the error's envelope.
    #[track_caller]
    pub fn load(&mut self, name: &str) -> Value {
        let result = self.request("tools/call", json!({"name": "load_skill", "arguments": {"name": name}}));
        assert!(
            result["isError"] == true || result["structuredContent"]["instructions"] == result["content"][0]["text"]
        );
        result["structuredContent"].clone()
    }

    /// The tools beyond the fixed ones.
    pub fn residents(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["tools"].as_array().unwrap()[7..].to_vec()
    }

    #[track_caller]
    pub fn wait_for_notice(&mut self, method: &str) {
        while !self.notices.iter().any(|notice| notice == method) {
            self.receive();
        }
        self.notices.retain(|notice| notice != method);
    }

    /// Closes its input, as a host does when it quits.
    pub fn hang_up(&mut self) -> bool {
        self.process.stdin.take();
        self.process.wait().unwrap().success()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.hang_up();
    }
}

/// One field of each item.
pub fn column<'a>(items: &'a Value, key: &str) -> Vec<&'a str> {
    items
        .as_array()
        .unwrap_or_else(|| panic!("not a list: {items}"))
        .iter()
        .map(|item| item[key].as_str().unwrap())
        .collect()
}
