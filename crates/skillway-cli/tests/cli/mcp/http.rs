//! The server at `/mcp`, through the official clients and the conformance suite.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::client::{beside_tests, column, installed};
use super::clients::{Language, accept, cancel, official, stops_a_run, with_library};
use crate::harness::{User, outcome, trace_id};
use crate::http::server::{Server, new_key};

/// The others call tools, prompts or resources that only the suite's own test server has.
const SCENARIOS: [&str; 14] = [
    "server-initialize",
    "server-session-lifecycle",
    "ping",
    "tools-list",
    "prompts-list",
    "resources-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
    "caching",
    "http-header-validation",
    "sep-2164-resource-not-found",
    "sep-2640-skills-enumeration",
    "sep-2640-skills-manifest",
    "sep-2640-skills-directory",
];

/// Stands in front of the server with a key, for clients that send none.
struct Proxy {
    process: Child,
    url: String,
}

impl Proxy {
    fn start(user: &User, server: &Server, key: &[&str]) -> Option<Self> {
        let mut command = Command::new(installed("node_modules/.bin/node")?);
        command.arg(beside_tests("proxy.cjs")).args([&server.address, &new_key(user, key)]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Some(Self { process, url })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // Waiting closes its standard input, which ends it.
        let _ = self.process.wait();
    }
}

#[test]
fn the_conformance_suite_passes() {
    let user = with_library();
    user.write("skills/origami/notes/crane.md", "Fold.");
    let server = Server::start(&user);
    let Some(proxy) = Proxy::start(&user, &server, &["suite"]) else { return };
    let [node, suite] = ["node", "conformance"].map(|name| installed(&format!("node_modules/.bin/{name}")).unwrap());
    let failure = |scenario: &&str| {
        let mut command = Command::new(&node);
        command.arg(&suite).args(["server", "--url", &proxy.url, "--scenario", scenario]);
        let ran = command.current_dir(user.path("work")).output().unwrap();
        let report = String::from_utf8_lossy(&ran.stdout).into_owned();
        let has_passed = ran.status.success() && report.contains("Passed: ") && !report.contains("Passed: 0/");
        (!has_passed).then_some(report)
    };
    let failures: Vec<String> = SCENARIOS.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn story(language: Language, revision: &str) {
    let user = with_library();
    for folder in ["a", "b"] {
        user.write(
            &format!("skills/{folder}/SKILL.md"),
            format!("---\nname: twin\ndescription: Tides.\n---\n{folder}"),
        );
    }
    let server = Server::start(&user);
    let Some(proxy) = Proxy::start(&user, &server, &["app"]) else { return };
    let mut client = official(&user, language, revision, Some(&proxy.url)).unwrap();

    // The dialog for input comes, and none for approval: a key does not approve its own run.
    client.replies.push_back(accept(json!({"to": "ops"})));
    let waiting = client.run("send", json!({}));
    assert_eq!((outcome(&waiting), client.dialogs.len(), user.writes("send")), ("needs_approval", 1, 0));
    user.json(&["approve", trace_id(&waiting)]);
    let run = json!({"trace_id": trace_id(&waiting)});
    assert_eq!(outcome(&client.call("continue_run", run.clone())), "success");

    let found = client.call("find_skills", json!({"request": "tides"}));
    let mut bodies: Vec<_> = column(&found["candidates"], "name").iter().map(|name| client.load(name)).collect();
    bodies.retain(|skill| skill["description"] == "Tides.");
    assert!(bodies.len() == 2 && bodies[0]["instructions"] != bodies[1]["instructions"], "{found}");
    let said = json!([found, bodies, client.load("twin"), waiting["approvals"][0]["id"]]).to_string();
    assert!(!said.contains(user.path("skills").to_str().unwrap()), "{said}");
    stops_a_run(&user, &mut client, cancel);

    let narrow = Proxy::start(&user, &server, &["narrow", "--skill", "origami"]).unwrap();
    let mut other = official(&user, language, revision, Some(&narrow.url)).unwrap();
    let handle = json!({"handle": trace_id(&waiting)});
    let refused = [other.load("send"), other.call("continue_run", run), other.call("read_result", handle)];
    assert_eq!(
        (refused.each_ref().map(outcome), &other.load("origami")["name"]),
        (["not_found"; 3], &json!("origami"))
    );
}

#[test]
fn python_without_a_handshake() {
    story(Language::Python, "2026-07-28");
}

#[test]
fn typescript_with_a_handshake() {
    story(Language::TypeScript, "2025-11-25");
}

#[test]
fn a_key_holds_only_so_many_sessions_and_only_its_own() {
    let user = User::new();
    user.config("serve.max_sessions = 2");
    let server = Server::start(&user);
    let [one, other] = ["one", "other"].map(|name| {
        let client = server.new_client(&user, &[name]).with("Content-Type", "application/json");
        client.with("Accept", "application/json, text/event-stream")
    });
    let about =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": about});
    let opened = [&one, &one, &one, &other].map(|client| client.post("/mcp", hello.clone()));
    assert_eq!(opened.each_ref().map(|reply| reply.status), [200, 200, 429, 200]);

    let id = opened[0].header("mcp-session-id").unwrap();
    assert_eq!(other.with("Mcp-Session-Id", id).send("DELETE /mcp", "").status, 404);
    assert_eq!(one.post("/mcp", hello.clone()).status, 429);
    assert!(one.with("Mcp-Session-Id", id).send("DELETE /mcp", "").status < 300);
    assert_eq!(one.post("/mcp", hello).status, 200);
}
