use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::{assert_says, has, trust};
use crate::harness::{Ran, User, outcome, wait_until};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/runners/mcp_server.py");

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn prepare() -> Option<(User, String)> {
    let python = std::env::var("SKILLWAY_TEST_MCP_PYTHON").unwrap_or_else(|_| "python3".into());
    has(&python, &["-c", "import mcp_types"]).then_some(())?;
    let mut user = User::new();
    user.env.push(("SHOP_KEY".into(), "very-secret-key".into()));
    for (tool, effect) in [("add", "read"), ("key", "read"), ("refuse", "read"), ("hang", "write")] {
        user.skill(
            tool,
            "A tool.",
            &format!("run: {{mcp: {{server: shop, tool: {tool}}}}}\neffect: {effect}\ntimeout: 60s"),
        );
    }
    trust(&user, &["add", "key", "refuse", "hang"]);
    Some((user, python))
}

fn check_results(user: &User) {
    let sum = user.call("add", json!({"a": 2, "b": 3}));
    assert_eq!(sum["data"], json!({"sum": 5}), "{sum}");
    assert_eq!(user.call("key", json!({}))["data"], json!({"text": "key [redacted]"}));
    assert_says(&user.call("refuse", json!({})), "no such order");
}

#[test]
fn a_local_server_answers_and_ends_with_its_call() {
    let Some((user, python)) = prepare() else { return };
    assert_says(&user.call("add", json!({})), "[mcp_servers.shop]");
    user.config(&format!("[mcp_servers.shop]\ncommand = {python:?}\nargs = [{SERVER:?}]\nenv.KEY = '${{SHOP_KEY}}'"));
    check_results(&user);

    let input = json!({"log": user.path("pids")}).to_string();
    let call =
        user.command(&["--json", "run", "hang", "--yes", "--input", &input]).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the tool runs", || !user.read("pids").is_empty());
    let signal = |how: &str, pid: &str| Command::new("sh").args(["-c", &format!("kill {how} {pid}")]).output().unwrap();
    signal("-TERM", &call.id().to_string());
    let ended = Ran::from(call.wait_with_output().unwrap()).json();
    assert!(matches!(outcome(&ended), "cancelled" | "outcome_unknown"), "{ended}");
    wait_until("its processes are gone", || {
        user.read("pids").split(' ').all(|pid| !signal("-0", pid).status.success())
    });

    user.config("overrides.hang.timeout = '200ms'\n[mcp_servers.shop]\ncommand = 'sleep'\nargs = ['600']");
    assert_eq!(outcome(&user.json(&["run", "hang", "--yes"])), "timeout");
}

#[test]
fn a_remote_server_answers() {
    let Some((user, python)) = prepare() else { return };
    let _server =
        Server(Command::new(python).arg(SERVER).arg(user.path("port")).stderr(Stdio::null()).spawn().unwrap());
    wait_until("the server listens", || !user.read("port").is_empty());
    let url = format!("http://127.0.0.1:{}/mcp", user.read("port"));
    user.config(&format!("[mcp_servers.shop]\nurl = {url:?}\nheaders.X-Key = '${{SHOP_KEY}}'"));
    check_results(&user);
}
