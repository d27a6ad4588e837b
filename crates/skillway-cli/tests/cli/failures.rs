//! Retries, fallbacks, the breaker, the loop guard, the cache and the pools. Every call is a process of its own.

use serde_json::{Value, json};

use crate::harness::{User, outcome, trace_id, wait_until};

const QUICK: &str = "retry: {attempts: 2, backoff: 1ms}";
const GONE: &str = r#"echo '{"status": "error", "code": "GONE", "message": "no such order"}'"#;

#[test]
fn only_transient_failures_of_repeatable_calls_are_retried() {
    let user = User::new();
    let retryable = r#"echo '{"status": "error", "code": "BUSY", "message": "later", "retryable": true}'"#;
    let cases = [
        ("exit 75", String::new(), 3, "skill_failed"),
        (retryable, QUICK.to_owned(), 3, "BUSY"),
        (GONE, QUICK.to_owned(), 1, "GONE"),
        (GONE, format!("{QUICK}\nfailure_modes: {{GONE: {{retryable: true}}}}"), 3, "GONE"),
        ("exit 1", QUICK.to_owned(), 1, "skill_failed"),
        ("sleep 60", format!("{QUICK}\ntimeout: 50ms"), 3, "timeout"),
        ("exit 75", format!("{QUICK}\neffect: write"), 1, "skill_failed"),
        ("exit 75", format!("{QUICK}\neffect: write\nidempotent: true"), 3, "skill_failed"),
    ];
    for (number, (script, contract, attempts, code)) in cases.into_iter().enumerate() {
        let name = format!("job{number}");
        user.shell_skill(&name, script, &contract);
        let envelope = user.json(&["run", &name, "--yes"]);
        assert_eq!(
            (user.events(&envelope, "started").len(), outcome(&envelope)),
            (attempts, code),
            "{script}: {contract}"
        );
    }
    user.config("overrides.job1.retry = 0");
    assert_eq!(user.events(&user.call("job1", json!({})), "started").len(), 1);
}

#[test]
fn an_idempotent_write_keeps_its_key_and_approval_across_attempts() {
    let user = User::new();
    let keys = user.path("out/keys");
    let script = format!("echo $SKILLWAY_IDEMPOTENCY_KEY >> {keys:?}; [ $(wc -l < {keys:?}) != 1 ] || exit 75");
    user.writing_skill("send", &script, &format!("{QUICK}\nidempotent: true"));
    for _ in 0..2 {
        assert_eq!(outcome(&user.json(&["approve", trace_id(&user.call("send", json!({})))])), "success");
    }
    let keys = user.read("out/keys");
    let keys: Vec<&str> = keys.lines().collect();
    assert!(keys.len() == 3 && keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

#[test]
fn a_fallback_gets_the_same_inputs_and_must_meet_the_first_schema() {
    let user = User::new();
    let contract = "input: {city: string, units: string}\noutput: {city: {type: string, required: true}}
fallback_skill: spare\nfallback_message: No forecast today.\nfailure_modes: {GONE: {user_message: Check the name.}}";
    user.shell_skill("main", "exit 1", contract);
    user.shell_skill("spare", "cat", "input: {city: string}");
    let answer = user.call("main", json!({"city": "Oslo", "units": "metric"}));
    assert_eq!(
        (&answer["data"], &answer["degraded"], &answer["answered_by"]),
        (&json!({"city": "Oslo"}), &json!(true), &json!("spare"))
    );

    let shown = |input| user.call("main", input)["error"]["user_message"].clone();
    assert_eq!(shown(json!({})), "No forecast today.");
    assert_eq!(outcome(&user.call("main", json!({"city": 5}))), "invalid_input");
    user.shell_skill("main", GONE, contract);
    assert_eq!(shown(json!({"city": "Oslo"})), "Check the name.");
}

#[test]
fn a_fallback_is_admitted_like_any_call_and_a_circle_of_them_ends() {
    let user = User::new();
    user.shell_skill("main", "exit 1", "fallback_skill: spare");
    user.shell_skill("spare", "exit 1", "fallback_skill: main");
    assert_eq!(user.events(&user.call("main", json!({})), "started").len(), 2);

    user.shell_skill("spare", "cat", "permissions: {secrets: [PATH]}");
    assert!(user.call("main", json!({}))["error"]["message"].as_str().unwrap().contains("skillway trust spare"));
    user.writing_skill("spare", "", "");
    let waiting = user.json(&["ask", "--yes", "/main"]);
    assert_eq!((&waiting["approvals"][0]["skill"], user.writes("spare")), (&json!("spare"), 0));
    assert_eq!(user.json(&["approve", trace_id(&waiting)])["degraded"], true);
}

#[test]
fn a_write_that_may_have_happened_is_never_papered_over() {
    let user = User::new();
    user.shell_skill("spare", "cat", "");
    let contract = "timeout: 1s\nfallback_skill: spare\nfallback_message: Nothing was sent.\noutput: {id: {type: integer, required: true}}";
    for (script, code) in
        [("sleep 60", "outcome_unknown"), ("exit 1", "outcome_unknown"), ("echo {}", "invalid_output")]
    {
        user.writing_skill("send", script, contract);
        let envelope = user.json(&["run", "send", "--yes"]);
        assert_eq!((outcome(&envelope), &envelope["error"]["retryable"]), (code, &json!(false)), "{script}");
        assert_ne!(envelope["error"]["user_message"], "Nothing was sent.");
        assert_eq!(user.events(&envelope, "started").len(), 1);
    }
}

#[test]
fn three_faults_in_a_row_open_the_breaker() {
    let user = User::new();
    let script = format!("case $(cat) in *crash*) exit 1;; *gone*) {GONE};; esac");
    user.shell_skill("job", &script, "input: {mode: string}");
    let call = |mode: Value| outcome(&user.call("job", json!({"mode": mode}))).to_owned();
    let harmless =
        [json!("gone"), json!("gone"), json!("gone"), json!(1), json!("crash"), json!("crash"), json!("fine")];
    assert_eq!(harmless.map(call).last().unwrap(), "success");
    assert_eq!(
        ["crash", "crash", "crash", "fine"].map(|mode| call(mode.into())),
        ["skill_failed", "skill_failed", "skill_failed", "circuit_open"]
    );

    let let_time_pass = || user.backend.execute(&user, "UPDATE breakers SET since = since - 31000000");
    let_time_pass();
    assert_eq!(["crash", "fine"].map(|mode| call(mode.into())), ["skill_failed", "circuit_open"]);
    let_time_pass();
    assert_eq!(
        ["gone", "fine", "crash", "fine"].map(|mode| call(mode.into())),
        ["GONE", "success", "skill_failed", "success"]
    );
}

#[test]
fn the_loop_guard_counts_within_one_task() {
    let user = User::new();
    user.shell_skill("job", &format!("case $(cat) in *gone*) {GONE};; esac"), "");
    let call = |task: &str, value: &str| {
        outcome(&user.json(&["run", "job", "--task", task, "--input", &json!({"v": value}).to_string()])).to_owned()
    };
    assert_eq!(
        ["a", "a", "a", "a", "b"].map(|value| call("one", value)),
        ["success", "success", "success", "loop_limit", "success"]
    );
    assert_eq!(
        ["gone1", "gone2", "gone3", "a"].map(|value| call("two", value)),
        ["GONE", "GONE", "GONE", "loop_limit"]
    );
    assert!((0..4).all(|_| outcome(&user.call("job", json!({"v": "a"}))) == "success"));
}

#[test]
fn the_cache_follows_input_files_and_version_and_never_holds_a_write() {
    let user = User::new();
    let script = "od -An -N8 -tx8 /dev/urandom";
    let contract = "cache: 1h\ninput: {folder: {type: string, format: path}, n: integer}";
    user.shell_skill("dice", script, contract);
    user.write("work/data/a.txt", "one");
    let roll = |n: u8| {
        user.json(&["run", "dice", "--yes", "--input", &json!({"folder": "data", "n": n}).to_string()])["data"].clone()
    };
    let first = roll(1);
    assert!(first.is_object() && roll(1) == first && roll(2) != first);
    user.write("work/data/a.txt", "two");
    let second = roll(1);
    assert!(second != first && roll(1) == second);
    user.shell_skill("dice", script, &format!("{contract}\nversion: 2.0.0"));
    assert_ne!(roll(1), second);
    user.shell_skill("dice", script, &format!("{contract}\neffect: write"));
    assert_ne!(roll(1), roll(1));
}

#[test]
fn a_stale_result_stands_in_for_an_outage_but_not_for_a_lost_grant() {
    let user = User::new();
    let source = user.write("source/rate.txt", "7");
    let contract = format!("stale_if_error: 1h\npermissions: {{read: [{:?}]}}", user.path("source"));
    user.shell_skill("rate", &format!("cat {source:?}"), &contract);
    user.json(&["trust", "rate", "--yes"]);
    assert_eq!(user.call("rate", json!({}))["degraded"], Value::Null);
    std::fs::remove_file(source).unwrap();
    // The fourth finds the breaker open.
    for _ in 0..4 {
        let stale = user.call("rate", json!({}));
        assert_eq!((&stale["data"], &stale["degraded"]), (&json!(7), &json!(true)));
    }
    user.json(&["trust", "rate", "--revoke"]);
    assert_eq!(outcome(&user.call("rate", json!({}))), "permission_denied");
}

#[test]
fn max_concurrency_holds_across_processes() {
    let user = User::new();
    let busy = user.path("out/busy");
    user.writing_skill(
        "solo",
        &format!("mkdir {busy:?} && sleep 0.1 && rmdir {busy:?}"),
        "max_concurrency: 1\ntimeout: 60s",
    );
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| assert_eq!(outcome(&user.json(&["run", "solo", "--yes"])), "success"));
        }
    });
}

#[test]
fn missing_programs_are_named_before_anything_starts() {
    let user = User::new();
    user.shell_skill("job", "true", "dependencies: [sh, no-such-tool, nor-this-one]");
    let envelope = user.call("job", json!({}));
    assert_eq!(envelope["error"]["message"], "`job` needs programs that are not installed: no-such-tool, nor-this-one");
    assert!(user.events(&envelope, "started").is_empty());
}

#[test]
fn cancel_from_another_process_stops_a_running_call() {
    let user = User::new();
    user.shell_skill("slow", "sleep 600", "timeout: 10m");
    std::thread::scope(|threads| {
        let call = threads.spawn(|| user.call("slow", json!({})));
        wait_until("the run is listed", || user.json(&["runs"])["runs"][0]["status"] == "running");
        let running = &user.json(&["runs"])["runs"][0];
        assert_eq!(outcome(&user.json(&["resume", trace_id(running), "an answer"])), "conflict");
        assert_eq!(outcome(&user.json(&["cancel", trace_id(running)])), "cancelled");
        assert_eq!(outcome(&call.join().unwrap()), "cancelled");
    });
}
