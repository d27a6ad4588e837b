//! A run that changes hands: between workflows, nodes and those who wait for it.

use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::bank::UNCONFIRMED;
use crate::harness::{outcome, output_of, sql, trace_id, wait_until};
use crate::nodes::{configure, node, start_paying, team};

#[test]
fn a_run_goes_on_soon_after_a_call_that_outlived_its_workflow() {
    let (user, bank) = team(&format!("{UNCONFIRMED}overrides.pay.timeout = '4m'\n"));
    let steps = "[{id: a, skill: pay, input: {to: x}}, {id: b, skill: look, input: {to: x}, after: [a]}]";
    user.skill("flow", "Flows.", &format!("steps: {steps}"));
    let server = node(&user, "a", &[]);
    let client = server.new_client(&user, &["caller"]);
    bank.hold(true);
    let accepted = client.post("/v1/skills/flow/run", json!({"wait": false}));
    wait_until("the write is under way", || bank.count("pay") == 1);

    let workflow = format!("skillway-{}", trace_id(&accepted.body));
    let temporal = |verb| {
        let arguments = ["workflow", verb, "--address", &user.backend.temporal, "--workflow-id", &workflow];
        output_of(Command::new("temporal").args(arguments))
    };
    temporal("terminate");
    wait_until("a new workflow waits for the call to be over", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        temporal("show").contains("TimerStarted")
    });
    bank.hold(false);
    wait_until("the run has ended", || client.get(&accepted.run_path()).body["status"] == "success");
    assert_eq!([bank.count("pay"), bank.count("look")], [1, 1]);
}

#[test]
fn a_node_that_was_taken_for_dead_brings_nothing_of_an_erased_run_back() {
    let (user, bank) = team(UNCONFIRMED);
    let api = node(&user, "api", &["--role", "api"]);
    let (client, mut frozen) = (api.new_client(&user, &["caller"]), node(&user, "frozen", &["--role", "worker"]));
    let accepted = start_paying(&client, &bank);
    kill_process(Pid::from_child(&frozen.process), Signal::STOP).unwrap();
    let _other = node(&user, "other", &["--role", "worker"]);
    assert_eq!(outcome(&client.wait_for(&accepted).body), "needs_approval");
    assert_eq!(user.run(&["erase", trace_id(&accepted.body)]).status, 0);

    bank.hold(false);
    kill_process(Pid::from_child(&frozen.process), Signal::CONT).unwrap();
    frozen.terminate();
    frozen.process.wait().unwrap();
    let rows = "SELECT (SELECT COUNT(*) FROM events) + (SELECT COUNT(*) FROM runs)";
    assert_eq!(sql(&user.backend.store, rows).trim(), "0");
}

#[test]
fn one_who_joins_the_wait_leaves_a_sensitive_result_for_the_caller() {
    let (user, _) = team("");
    user.shell_skill("mint", r#"echo '{"token": "tok-1"}'"#, "output: {token: {type: string, sensitive: true}}");
    let api = node(&user, "api", &["--role", "api"]);
    let accepted = api.new_client(&user, &["caller"]).post("/v1/skills/mint/run", json!({"wait": false}));
    drop(api);
    let _worker = node(&user, "worker", &["--role", "worker"]);
    // The first may come while the call runs, and the second comes after it.
    for _ in 0..2 {
        assert_eq!(outcome(&user.json(&["resume", trace_id(&accepted.body)])), "success");
    }

    wait_until("the run has ended", || !user.events(&accepted.body, "ended").is_empty());
    let time = |kind| user.events(&accepted.body, kind)[0]["at"].as_str().unwrap().parse::<Timestamp>().unwrap();
    assert!(time("ended").duration_since(time("paused")) > SignedDuration::from_millis(2900));
}

#[test]
fn calls_that_wait_for_their_skills_limit_leave_the_pool_to_others() {
    let (user, bank) = team(&format!("{UNCONFIRMED}pools.io = 2\noverrides.pay.max_concurrency = 1\n"));
    user.skill("many", "Pays.", "steps: [{id: a, skill: pay, for_each: '{{ [1, 2, 3] }}', input: {to: '{{ item }}'}}]");
    user.skill("other", "Echoes.", "steps: [{id: a, run: {command: [echo, hi]}}]\npool: io");
    let server = node(&user, "a", &[]);
    let client = server.new_client(&user, &["caller"]);
    bank.hold(true);
    let paying = client.post("/v1/skills/many/run", json!({"wait": false}));
    wait_until("a write is under way", || bank.count("pay") == 1);
    assert_eq!((outcome(&client.run("other", json!({})).body), bank.count("pay")), ("success", 1));
    bank.hold(false);
    assert_eq!((outcome(&client.wait_for(&paying).body), bank.count("pay")), ("success", 3));
}

#[test]
fn doctor_says_whether_temporal_has_the_namespace() {
    let (user, _) = team("");
    let health = || {
        let report = user.json(&["doctor"]);
        report["checks"].as_array().unwrap().iter().find(|check| check["name"] == "temporal").unwrap()["status"].clone()
    };
    assert_eq!(health(), "ok");
    let services = crate::backend::config(&user.backend.store, &user.backend.temporal);
    configure(&user, "", &format!("{services}namespace = 'absent'\n"));
    assert_eq!(health(), "error");
}
