//! Several nodes, each with a state folder of its own.

use std::process::Command;
use std::time::Duration;

use base64::Engine;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::bank::{Bank, UNCONFIRMED};
use crate::harness::{User, outcome, output_of, trace_id, wait_until};
use crate::server::{Server, at_once, new_key};

/// With no shared `node` name, and no worker but those that the test starts.
pub fn configure(user: &User, top: &str, services: &str) {
    user.write("state/config.toml", format!("routing.encoder = false\n{top}{services}"));
}

pub fn node(user: &User, name: &str, arguments: &[&str]) -> Server {
    let mut command = user.command(&[&["serve", "--listen", "127.0.0.1:0"], arguments].concat());
    command.env("SKILLWAY_HOME", user.path(name)).env("SKILLWAY_CONFIG", user.path("state/config.toml"));
    Server::spawn(user, command)
}

pub fn team(top: &str) -> (User, Bank) {
    let (user, bank) = (User::new(), Bank::open(Duration::ZERO));
    configure(&user, top, &crate::backend::config(&user.backend.store, &user.backend.temporal));
    bank.add_skills(&user);
    (user, bank)
}

pub fn start_paying(client: &crate::server::Client, bank: &Bank) -> crate::server::Reply {
    bank.hold(true);
    let accepted = client.post("/v1/skills/pay/run", json!({"input": {"to": "x"}, "wait": false}));
    wait_until("the write is under way", || bank.count("pay") == 1);
    accepted
}

#[test]
fn a_quota_of_100_admits_exactly_100_across_nodes_that_started_and_migrated_together() {
    let (user, bank) = team(UNCONFIRMED);
    user.backend.execute(&user, "DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    let nodes = at_once(3, |place| node(&user, &format!("node{place}"), &[]));
    bank.add_skills(&user);
    let key = new_key(&user, &["shop", "--quota", "100/day"]);
    let outcomes = at_once(15, |thread| {
        let call = |n: usize| {
            // A read is made by the node that is asked, and a write by whichever Temporal gives it to.
            let reply =
                nodes[(thread + n) % 3].client(&key).run(["look", "pay"][n % 2], json!({"to": thread * 10 + n}));
            outcome(&reply.body).to_owned()
        };
        Vec::from_iter((0..10).map(call))
    });
    let count = |wanted: &str| outcomes.iter().flatten().filter(|outcome| *outcome == wanted).count();
    assert_eq!([count("success"), count("quota_exceeded"), bank.count("")], [100, 50, 100]);
}

#[test]
fn a_node_that_only_answers_runs_nothing_and_a_worker_needs_none_of_its_files() {
    let (mut user, _) = team("");
    user.write("skills/common/word", "shared");
    user.shell_skill("mine", "cat ../common/word; ./tool", "");
    let tool = user.write("skills/mine/tool", "#!/bin/sh\necho ' and own'");
    std::fs::set_permissions(tool, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    user.skill("draft", "Drafts.", "");
    user.write("skills/draft/notes.md", "Notes.");
    let api = node(&user, "api", &["--role", "api"]);
    let client = api.new_client(&user, &["caller"]);
    let accepted = ["mine", "draft"].map(|name| client.post(&format!("/v1/skills/{name}/run"), json!({"wait": false})));
    assert!(accepted.iter().all(|run| user.events(&run.body, "started").is_empty()));

    std::fs::remove_dir_all(user.path("skills")).unwrap();
    std::fs::remove_dir_all(user.path("api").join(skillway::skill::SNAPSHOTS)).unwrap();
    user.sources = vec!["@released".into()];
    let worker = node(&user, "worker", &["--role", "worker"]);
    assert_eq!(client.wait_for(&accepted[0]).body["data"]["text"], "shared and own");
    assert!(client.wait_for(&accepted[1]).body["files"].as_array().unwrap().contains(&json!("notes.md")));
    let refused = worker.new_client(&user, &["other"]).get("/v1/runs");
    assert_eq!((refused.status, worker.anonymous().get("/readyz").status), (404, 200));
}

#[test]
fn a_step_that_needs_a_workspace_runs_only_on_its_own_node() {
    let (user, _) = team("");
    user.write("work/note.txt", "hello");
    user.skill("show", "Shows.", "run: {command: [cat, '{{ input.file }}']}\ninput: {file: path}");
    user.skill("flow", "Flows.", "steps: [{id: a, skill: show, input: {file: note.txt}}]\nresult: '{{ steps.a }}'");
    let _other = node(&user, "other", &[]);
    assert_eq!(user.call("show", json!({"file": "note.txt"}))["data"]["text"], "hello");
    let refused = user.call("flow", json!({}));
    assert!(refused["error"]["message"].as_str().unwrap().contains("`show` needs the workspace of node"), "{refused}");
    let _own = node(&user, "state", &[]);
    assert_eq!(user.call("flow", json!({}))["data"]["text"], "hello");
}

#[test]
fn a_run_is_approved_and_cancelled_on_other_nodes_than_it_began_on() {
    let (user, bank) = team("");
    let nodes = ["a", "b"].map(|name| node(&user, name, &[]));
    let (caller, boss) =
        (nodes[0].new_client(&user, &["caller"]), nodes[1].new_client(&user, &["boss", "--role", "approve"]));
    let waiting = caller.run("pay", json!({"to": "x"}));
    assert_eq!((outcome(&waiting.body), bank.count("")), ("needs_approval", 0));
    assert_eq!((boss.decide(&waiting, "approve").outcome(), bank.count("")), ((200, "success"), 1));

    bank.hold(true);
    let reading = caller.post("/v1/skills/look/run", json!({"input": {"to": "x"}, "wait": false}));
    wait_until("the read is under way", || bank.count("look") == 1);
    assert_eq!(outcome(&user.json(&["cancel", trace_id(&reading.body)])), "cancelled");
    bank.hold(false);
}

#[test]
fn a_node_that_was_taken_for_dead_settles_the_doubt_about_its_write() {
    let (user, bank) = team(UNCONFIRMED);
    let api = node(&user, "api", &["--role", "api"]);
    let (client, frozen) = (api.new_client(&user, &["caller"]), node(&user, "frozen", &["--role", "worker"]));
    let accepted = start_paying(&client, &bank);
    kill_process(Pid::from_child(&frozen.process), Signal::STOP).unwrap();
    let _other = node(&user, "other", &["--role", "worker"]);
    assert_eq!(outcome(&client.wait_for(&accepted).body), "needs_approval");

    bank.hold(false);
    kill_process(Pid::from_child(&frozen.process), Signal::CONT).unwrap();
    wait_until("the result is known", || client.get(&accepted.run_path()).body["status"] == "success");
    assert_eq!((outcome(&user.json(&["approve", trace_id(&accepted.body)])), bank.count("")), ("conflict", 1));
}

#[test]
fn a_node_that_is_told_to_stop_finishes_its_calls_first() {
    let (user, bank) = team(UNCONFIRMED);
    let api = node(&user, "api", &["--role", "api"]);
    let (client, mut worker) = (api.new_client(&user, &["caller"]), node(&user, "worker", &["--role", "worker"]));
    let accepted = start_paying(&client, &bank);
    worker.terminate();
    wait_until("it takes no connections", || std::net::TcpStream::connect(&worker.address).is_err());
    bank.hold(false);
    assert!(worker.process.wait().unwrap().success());
    assert_eq!((outcome(&client.get(&accepted.run_path()).body), bank.count("")), ("success", 1));
}

#[test]
fn a_node_that_is_told_to_stop_gives_back_the_calls_that_wait_for_a_slot() {
    let (user, bank) = team(&format!("{UNCONFIRMED}overrides.pay.max_concurrency = 1\n"));
    let api = node(&user, "api", &["--role", "api"]);
    let (client, mut worker) = (api.new_client(&user, &["caller"]), node(&user, "worker", &["--role", "worker"]));
    start_paying(&client, &bank);
    let queued = client.post("/v1/skills/pay/run", json!({"input": {"to": "y"}, "wait": false}));
    let mut describe = Command::new("temporal");
    describe.args(["workflow", "describe", "--output", "json", "--address", &user.backend.temporal, "--workflow-id"]);
    describe.arg(format!("skillway-{}", trace_id(&queued.body)));
    let mut shows = |text: &str| String::from_utf8_lossy(&describe.output().unwrap().stdout).contains(text);
    wait_until("the worker has the second call", || shows("ACTIVITY_STATE_STARTED"));
    worker.terminate();
    wait_until("it has given that back", || shows("lastFailure"));
    bank.hold(false);
    assert_eq!((worker.process.wait().unwrap().success(), bank.count("")), (true, 1));
    let _other = node(&user, "other", &["--role", "worker"]);
    assert_eq!((outcome(&client.wait_for(&queued).body), bank.count("")), ("success", 2));
}

/// Every string in a history, with its payloads decoded.
fn texts(value: &Value) -> String {
    match value {
        Value::String(text) => {
            let decoded = base64::prelude::BASE64_STANDARD.decode(text).unwrap_or_default();
            format!("{text} {} ", String::from_utf8_lossy(&decoded))
        }
        Value::Array(items) => items.iter().map(texts).collect(),
        Value::Object(members) => members.values().map(texts).collect(),
        _ => String::new(),
    }
}

#[test]
fn a_history_has_signals_timers_and_both_queues_and_none_of_the_runs_values() {
    let user = User::new();
    let script = r#"printf '{"token": "tok-%s", "bulk": "%0200000d"}' 8c1f2e 0"#;
    user.shell_skill("mint", script, "pool: cpu\noutput: {token: {type: string, sensitive: true}, bulk: string}");
    user.shell_skill("flaky", "exit 75", "effect: write\nidempotent: true\nretry: {attempts: 1, backoff: 2s}");
    let steps = "[{id: a, skill: mint}, {id: b, skill: flaky, input: {word: '{{ input.word }}'}, on_error: continue}]";
    user.skill("flow", "Flows.", &format!("steps: {steps}\nresult: {{token: '{{{{ steps.a.token }}}}'}}"));
    let waiting = user.call("flow", json!({"word": "plain-as-day"}));
    let done = user.json(&["approve", trace_id(&waiting)]);
    assert_eq!(done["data"]["token"], "tok-8c1f2e", "its caller still gets a sensitive result: {done}");
    assert!(!user.state_holds("tok-8c1f2e") && user.state_holds("plain-as-day"));

    let mut show = Command::new("temporal");
    show.args(["workflow", "show", "--output", "json", "--address", &user.backend.temporal, "--workflow-id"]);
    show.arg(format!("skillway-{}", trace_id(&done)));
    let mut history = String::new();
    wait_until("the workflow has ended", || {
        history = texts(&serde_json::from_str(&output_of(&mut show)).unwrap());
        history.contains("WORKFLOW_EXECUTION_COMPLETED")
    });
    for expected in ["EXECUTION_SIGNALED", "TIMER_FIRED", "-cpu", "-io", "\"assignment\":"] {
        assert!(history.contains(expected), "no {expected} in {history}");
    }
    assert!(["tok-8c1f2e", "plain-as-day", "00000000000000000000"].iter().all(|value| !history.contains(value)));
}

#[test]
fn a_config_that_cannot_make_a_cluster_says_why() {
    let user = User::new();
    let store = format!("store.url = '{}'\n", user.backend.store);
    for (config, expected) in [
        ("temporal.address = '127.0.0.1:1'".to_owned(), "set `url` under `[store]`"),
        (format!("{store}temporal.address = 'http://127.0.0.1:1'"), "`address` is HOST:PORT"),
        (format!("{store}temporal = {{address = '127.0.0.1:1', cert_file = 'a'}}"), "go together"),
        (store.clone(), "`--role` is for a cluster"),
    ] {
        user.write("state/config.toml", config);
        let refused = user.json(&["serve", "--role", "api"]);
        assert!(refused["error"]["message"].as_str().unwrap().contains(expected), "{refused}");
    }
}
