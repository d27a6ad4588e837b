use serde_json::json;

use super::server::{Client, Reply, Server, library, new_key};
use crate::harness::{User, trace_id, wait_until};

const NAP: &str = r#"{"input": {"seconds": 1}}"#;

fn wait_until_started(app: &Client, run: &Reply) {
    wait_until("it starts", || app.get(&format!("{}/trace", run.run_path())).body["steps"][0]["state"] == "running");
}

fn statuses(user: &User) -> Vec<String> {
    let runs = user.json(&["runs"]);
    runs["runs"].as_array().unwrap().iter().map(|run| run["status"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_run_ends_and_is_recorded_although_its_client_hung_up() {
    let user = library();
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);
    let connection = app.begin("POST /v1/skills/nap/run", NAP.len(), NAP);
    wait_until("it begins", || !app.runs().is_empty());
    drop(connection);
    wait_until("it succeeds", || app.runs()[0]["status"] == "success");
}

#[test]
fn sigterm_lets_every_accepted_run_end() {
    let user = library();
    let mut server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);
    let _idle = std::net::TcpStream::connect(&server.address).unwrap();
    let waiting = app.begin("POST /v1/skills/nap/run", NAP.len(), NAP);
    app.start_nap(2.0);
    wait_until("both begin", || app.runs().len() == 2);
    server.terminate();
    assert_eq!(Reply::read(waiting).outcome(), (200, "success"));
    assert!(server.process.wait().unwrap().success());
    assert_eq!(statuses(&user), ["success", "success"]);
    assert!(!user.read("serve.log").contains("warning"), "{}", user.read("serve.log"));
}

#[test]
fn the_next_server_goes_on_with_a_killed_ones_runs_but_repeats_no_write() {
    let user = library();
    user.shell_skill("slow-pay", "sleep 50", "effect: write\ntimeout: 60s");
    user.config("overrides.slow-pay.confirm = {app = 'never'}");
    let key = new_key(&user, &["app"]);
    let server = Server::start(&user);
    let app = server.client(&key);
    let write = app.post("/v1/skills/slow-pay/run", json!({ "wait": false }));
    wait_until_started(&app, &write);
    let read = app.start_nap(2.0);
    drop(server);
    assert_eq!(statuses(&user), ["running", "running"]);

    let server = Server::start(&user);
    let app = server.client(&key);
    assert_eq!(app.wait_for(&read).outcome(), (200, "success"));
    assert_eq!(app.wait_for(&write).outcome(), (200, "needs_approval"));
    let trace = user.json(&["trace", trace_id(&write.body)]);
    assert_eq!(trace["events"].as_array().unwrap().iter().filter(|event| event["type"] == "started").count(), 1);
}

#[test]
fn sigterm_lets_an_mcp_call_answer_and_ends_its_stream_of_notices() {
    let user = library();
    let mut server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);
    let mcp = app.with("Accept", "application/json, text/event-stream").with("Content-Type", "application/json");
    let client = json!({ "name": "test", "version": "1" });
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let begun = mcp.post("/mcp", json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }));
    let mcp = mcp.with("Mcp-Session-Id", begun.header("mcp-session-id").unwrap());
    assert_eq!(mcp.post("/mcp", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).status, 202);
    let notices = mcp.begin("GET /mcp", 0, "");
    let call = json!({ "name": "run_skill", "arguments": { "name": "nap", "input": { "seconds": 1 } } });
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }).to_string();
    let waiting = mcp.begin("POST /mcp", call.len(), &call);
    wait_until("it begins", || app.runs().len() == 1);
    server.terminate();
    let answer = Reply::read(waiting).body;
    assert!(answer.as_str().unwrap().contains(r#""status":"success""#), "{answer}");
    assert_eq!(Reply::read(notices).status, 200);
    assert!(server.process.wait().unwrap().success());
    assert!(!user.read("serve.log").contains("warning"), "{}", user.read("serve.log"));
}

#[test]
fn a_broken_edit_leaves_the_last_good_contract_with_its_own_script() {
    let user = library();
    user.shell_skill("edited", "printf old", "version: 1.0.0");
    let server = Server::start(&user);
    let app = server.new_client(&user, &["app"]);
    let answer = || {
        let envelope = app.run("edited", json!({})).body;
        json!([envelope["version"], envelope["data"]["text"]])
    };
    assert_eq!(answer(), json!(["1.0.0", "old"]));

    user.write("skills/edited/skillway.yaml", "version: 2.0.0\nrun: {command: [sh, ma");
    user.write("skills/edited/main.sh", "printf new");
    wait_until("the edit is reported", || user.read("serve.log").contains("last good version"));
    assert_eq!(answer(), json!(["1.0.0", "old"]));

    user.write("skills/edited/skillway.yaml", "");
    wait_until("the empty file is reported", || user.read("serve.log").contains("the file is empty"));
    assert_eq!(answer(), json!(["1.0.0", "old"]));

    user.write("skills/edited/skillway.yaml", "version: 2.0.0\nrun: {command: [sh, main.sh]}");
    wait_until("the new version answers", || {
        let answer = answer();
        assert!(answer == json!(["1.0.0", "old"]) || answer == json!(["2.0.0", "new"]), "{answer}");
        answer[1] == "new"
    });
}

#[test]
fn an_address_that_is_taken_is_a_clear_error() {
    let user = library();
    let server = Server::start(&user);
    let ran = user.run(&["serve", "--listen", &server.address]);
    assert_eq!(ran.status, 1);
    assert!(ran.stderr.contains("cannot listen on"), "{}", ran.stderr);
}
