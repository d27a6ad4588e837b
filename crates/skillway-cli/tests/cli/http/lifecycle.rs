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
fn an_address_that_is_taken_is_a_clear_error() {
    let user = library();
    let server = Server::start(&user);
    let ran = user.run(&["serve", "--listen", &server.address]);
    assert_eq!(ran.status, 1);
    assert!(ran.stderr.contains("cannot listen on"), "{}", ran.stderr);
}
