//! What the journal keeps, what it erases, and that it can always be read back.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::harness::{User, outcome, trace_id, wait_until};

const PASSWORD: &str = "correct-horse";

/// Runs SQL on the state database, and keeps the connection until the process is killed.
fn hold(user: &User, sql: &str) -> Child {
    let script = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.executescript(sys.argv[2]); print(flush=True); input()";
    let mut python = Command::new("python3");
    python.args(["-c", script]).arg(user.path("state/skillway.db")).arg(sql);
    let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap(), 1);
    child
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

fn login_that_waits() -> (User, Value) {
    let user = User::new();
    user.shell_skill("login", "true", "effect: write\ninput: {password: {type: string, sensitive: true}}");
    let waiting = user.call("login", json!({"password": PASSWORD}));
    (user, waiting)
}

#[test]
fn a_run_does_not_end_until_its_sensitive_values_are_erased() {
    let (user, waiting) = login_that_waits();
    kill(hold(&user, "CREATE TRIGGER stop BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'disk full'); END"));
    assert_eq!(outcome(&user.json(&["reject", trace_id(&waiting)])), "unavailable");
    assert_eq!(user.events(&waiting, "ended"), [] as [Value; 0]);
    kill(hold(&user, "DROP TRIGGER stop"));
    assert_eq!(outcome(&user.json(&["reject", trace_id(&waiting)])), "rejected");
    assert!(!user.state_holds(PASSWORD));
}

#[test]
fn what_a_crash_leaves_in_the_databases_log_is_swept_by_the_next_process() {
    let (user, waiting) = login_that_waits();
    // A reader keeps the log from being emptied, which holds the process between the two.
    let reader = hold(&user, "BEGIN; SELECT COUNT(*) FROM events;");
    let approver = user.command(&["approve", trace_id(&waiting)]).spawn().unwrap();
    wait_until("the end is written", || user.state_holds(r#""type":"ended""#));
    kill(hold(&user, "SELECT COUNT(*) FROM events"));
    kill(approver);
    kill(reader);
    assert!(user.state_holds(PASSWORD));
    assert_eq!(user.json(&["runs"])["runs"][0]["status"], "success");
    assert!(!user.state_holds(PASSWORD));
}

#[test]
fn erasing_changes_neither_the_recorded_result_nor_the_steps_states() {
    let user = User::new();
    user.shell_skill("echo", "cat", "");
    let steps = "steps: [{id: a, skill: echo, when: 'input.pin == 493817', input: {ok: true}}]";
    user.skill("flow", "Flows.", &format!("input: {{pin: {{type: integer, sensitive: true}}}}\n{steps}"));
    let done = user.call("flow", json!({"pin": 493_817}));
    assert_eq!(done["data"], json!({"a": {"ok": true}}));
    let trace = user.json(&["trace", trace_id(&done)]);
    assert_eq!((&trace["result"], &trace["steps"][1]["state"]), (&done, &json!("succeeded")));
    assert_eq!(trace["events"][1]["steps"][0]["input"], json!({"pin": "[redacted]"}));
}

#[test]
fn a_flows_sensitive_value_does_not_stay_in_a_steps_cache() {
    let user = User::new();
    user.shell_skill("echo", "cat", "cache: 1h");
    let steps =
        "steps: [{id: a, skill: echo, input: {v: '{{ input.password }}'}}, {id: b, skill: echo, input: {v: 1}}]";
    user.skill("flow", "Flows.", &format!("input: {{password: {{type: string, sensitive: true}}}}\n{steps}"));
    assert_eq!(outcome(&user.call("flow", json!({"password": PASSWORD}))), "success");
    assert!(!user.state_holds(PASSWORD));
    assert_eq!(user.call("echo", json!({"v": 1}))["cached"], true);
}

#[test]
fn a_sensitive_value_that_an_answer_replaced_is_erased_too() {
    let user = User::new();
    user.shell_skill("login", "true", "input: {password: {type: string, sensitive: true}, site: string(required)}");
    let asked = user.call("login", json!({"password": PASSWORD}));
    let done = user.json(&["resume", trace_id(&asked), "--input", r#"{"password": "another", "site": "a"}"#]);
    assert_eq!((outcome(&done), user.state_holds(PASSWORD)), ("success", false));
}

#[test]
fn a_value_too_deep_to_read_back_is_refused() {
    let user = User::new();
    user.shell_skill("echo", "cat", "");
    for (depth, as_input, as_output) in [(99, "success", "success"), (126, "invalid_input", "invalid_output")] {
        let deep = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        user.shell_skill("deep", &format!("echo '{deep}'"), "");
        let given = user.json(&["run", "echo", "--input", &format!(r#"{{"v": {deep}}}"#)]);
        for (envelope, expected) in [(given, as_input), (user.call("deep", json!({})), as_output)] {
            assert_eq!(outcome(&envelope), expected);
            assert_eq!(user.json(&["trace", trace_id(&envelope)])["result"], envelope);
        }
    }
}

#[test]
fn the_loop_guards_own_refusals_do_not_close_a_skill_to_other_inputs() {
    let user = User::new();
    user.shell_skill("echo", "cat", "");
    let call = |input: &str| outcome(&user.json(&["run", "echo", "--task", "t", "--input", input])).to_owned();
    let repeats: Vec<String> = (0..6).map(|_| call("{}")).collect();
    assert_eq!(repeats, ["success", "success", "success", "loop_limit", "loop_limit", "loop_limit"]);
    assert_eq!(call(r#"{"v": 2}"#), "success");
}
