//! One story, told through each official client in the old and the new protocol.

use std::process::Command;

use serde_json::{Value, json};

use super::client::{Client, beside_tests, column, installed};
use crate::harness::{User, outcome, trace_id, wait_until};

#[derive(Clone, Copy)]
pub enum Language {
    Python,
    TypeScript,
}

/// The official client, connected to a URL or else to `skillway mcp`.
pub fn official(user: &User, language: Language, revision: &str, url: Option<&str>) -> Option<Client> {
    let (program, bridge) = match language {
        Language::Python => ("venv/bin/python", "bridge.py"),
        Language::TypeScript => ("node_modules/.bin/node", "bridge.cjs"),
    };
    let (mut command, server) = (Command::new(installed(program)?), user.command(&["mcp", "--agent", "agent"]));
    command.arg(beside_tests(bridge)).arg(revision);
    match url {
        Some(url) => command.arg(url),
        None => command.arg(server.get_program()).args(server.get_args()),
    };
    command.current_dir(user.path("work")).env_remove("SKILLWAY_CONFIG");
    command.env("SKILLWAY_HOME", user.path("state")).env("NODE_PATH", installed("node_modules")?);
    let client = Client::start(user, command, json!({}));
    assert_eq!(client.server["protocolVersion"], revision);
    Some(client)
}

pub fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

/// Whether a process is running that has this among its arguments.
fn is_running(argument: &str) -> bool {
    let listing = Command::new("ps").args(["-A", "-o", "args"]).output().unwrap();
    String::from_utf8_lossy(&listing.stdout).lines().any(|line| line.ends_with(&format!("sleep {argument}")))
}

/// Starts the skill `slow`, and expects `stop` to end both its process and its run.
pub fn stops_a_run(user: &User, client: &mut Client, stop: impl FnOnce(&mut Client, u64)) {
    let seconds = format!("600.{}", fastrand::u32(..));
    let id = client.begin(
        "tools/call",
        json!({"name": "run_skill", "arguments": {"name": "slow", "input": {"seconds": seconds}}}),
    );
    wait_until("the skill runs", || is_running(&seconds));
    stop(client, id);
    wait_until("the skill has stopped", || !is_running(&seconds));
    let last_run = || user.json(&["runs"])["runs"][0].clone();
    wait_until("the run has ended", || last_run()["status"] != "running");
    assert_eq!(outcome(&user.json(&["trace", trace_id(&last_run())])["result"]), "cancelled");
}

pub fn cancel(client: &mut Client, id: u64) {
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
}

pub fn with_library() -> User {
    let user = User::new();
    user.skill("origami", "Fold paper cranes and boats.", "");
    user.skill(
        "slow",
        "Waits.",
        "run: {command: [sleep, '{{ input.seconds }}']}\ninput: {seconds: string}\ntimeout: 10m",
    );
    user.writing_skill("send", "", "input: {to: {type: string, required: true, enum: [ops, sales]}}");
    user.write(
        "skills/launch/SKILL.md",
        "---\ndescription: Launch.\ndisable-model-invocation: true\n---\nGo to $ARGUMENTS.",
    );
    user
}

fn story(language: Language, revision: &str) {
    let user = with_library();
    let Some(mut client) = official(&user, language, revision, None) else { return };
    assert!(client.server["instructions"].as_str().unwrap().contains("find_skills"));
    assert_eq!(client.residents(), [Value::Null; 0]);
    assert_eq!(
        client.call("find_skills", json!({"request": "fold a paper crane"}))["candidates"][0]["name"],
        "origami"
    );
    assert_eq!(client.load("origami")["instructions"], "Do origami with: \n");
    let file = client.request("resources/read", json!({"uri": "skill://origami/SKILL.md"}));
    assert!(column(&file["contents"], "text")[0].starts_with("---\nname: origami\n"));
    let prompt = client.request("prompts/get", json!({"name": "launch", "arguments": {"arguments": "Mars"}}));
    assert!(prompt["messages"][0]["content"]["text"].as_str().unwrap().starts_with("Go to Mars."));

    client.replies = [accept(json!({"to": "ops"})), accept(json!({"approve": true}))].into();
    let sent = client.run("send", json!({}));
    assert_eq!((outcome(&sent), user.read("out/send").as_str()), ("success", "{\"to\":\"ops\"}\n"));
    assert_eq!(client.dialogs[0]["requestedSchema"]["properties"]["to"]["enum"], json!(["ops", "sales"]));
    assert!(client.dialogs[1]["message"].as_str().unwrap().contains("\nInput: {\"to\":\"ops\"}\n"));
    assert_ne!(user.events(&sent, "approved")[0]["by"], "agent");
    for (reply, expected) in [
        (json!({"action": "cancel"}), "needs_approval"),
        (json!({"action": "decline"}), "rejected"),
        (accept(json!({"approve": false})), "rejected"),
    ] {
        client.replies.push_back(reply);
        assert_eq!((outcome(&client.run("send", json!({"to": "sales"}))), user.writes("send")), (expected, 1));
    }

    stops_a_run(&user, &mut client, cancel);

    user.shell_skill("echo", "cat", "resident: true\ninput: {text: string}");
    client.wait_for_notice("notifications/tools/list_changed");
    assert_eq!(client.residents()[0]["name"], "echo");
    assert_eq!(client.call("echo", json!({"text": "hi"}))["data"], json!({"text": "hi"}));
}

#[test]
fn python_with_a_handshake() {
    story(Language::Python, "2025-11-25");
}

#[test]
fn python_without_a_handshake() {
    story(Language::Python, "2026-07-28");
}

#[test]
fn typescript_with_a_handshake() {
    story(Language::TypeScript, "2025-06-18");
}

#[test]
fn typescript_without_a_handshake() {
    story(Language::TypeScript, "2026-07-28");
}

#[test]
fn a_client_that_quits_leaves_nothing_running() {
    let user = with_library();
    stops_a_run(&user, &mut Client::new(&user), |client, _| assert!(client.hang_up()));
}

#[test]
fn a_dialog_that_was_accepted_unseen_approves_nothing() {
    let user = with_library();
    let mut client = Client::start(&user, user.command(&["mcp"]), json!({"elicitation": {}}));
    client.replies = [accept(json!({})), json!({"action": "accept"})].into();
    for _ in 0..2 {
        assert_eq!((outcome(&client.run("send", json!({"to": "ops"}))), user.writes("send")), ("needs_approval", 0));
    }
    user.shell_skill("login", "cat", "input: {pin: {type: string, required: true, sensitive: true}}");
    let mut client = Client::start(&user, user.command(&["mcp"]), json!({"elicitation": {}}));
    assert_eq!(outcome(&client.run("login", json!({}))), "needs_input");
}
