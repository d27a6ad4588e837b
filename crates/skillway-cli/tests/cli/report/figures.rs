//! The figures for each skill, and the advice that follows from them.

use serde_json::{Value, json};

use super::each;
use crate::harness::{User, outcome, trace_id};

const REFUSE: &str = r#"echo '{"status": "error", "code": "NO_SUCH_ORDER", "message": "no"}'"#;

fn usage(report: &Value, skill: &str, keys: &[&str]) -> Value {
    let rows = report["skills"].as_array().unwrap();
    let row = rows.iter().find(|row| row["skill"] == skill).unwrap_or_else(|| panic!("no {skill} in {report}"));
    keys.iter().map(|key| row.pointer(&format!("/{key}")).cloned().unwrap_or_default()).collect()
}

#[test]
fn every_call_is_counted_once_and_the_index_can_be_made_again() {
    let user = User::new();
    let contract = "version: 1.0.0\ncost: 2.5\nexpected_duration: 1ms\ninput: {id: {type: integer, required: true}}";
    user.shell_skill("lookup", &format!("sleep 0.02; if grep -q 404; then {REFUSE}; else echo '{{}}'; fi"), contract);
    user.shell_skill("flaky", "exit 75", "retry: {attempts: 1}\nfallback_skill: spare");
    user.shell_skill("spare", "echo '{}'", "");
    user.shell_skill("idle", "echo '{}'", "");
    user.skill("notes", "How to write notes.", "");
    let steps = "steps: [{id: a, skill: spare, for_each: '[1, 2]'}, {id: b, run: {command: [echo]}}]";
    user.skill("flow", "Runs two steps.", steps);

    for (id, expected) in [(json!(1), "success"), (json!(404), "NO_SUCH_ORDER"), (json!("x"), "invalid_input")] {
        assert_eq!(outcome(&user.call("lookup", json!({ "id": id }))), expected);
    }
    let asked = user.call("lookup", json!({}));
    assert_eq!(usage(&user.json(&["report"]), "lookup", &["calls", "succeeded", "failed"]), json!([4, 1, 2]));
    assert_eq!(outcome(&user.json(&["resume", trace_id(&asked), "--input", r#"{"id": 2}"#])), "success");
    assert_eq!(user.call("flaky", json!({}))["degraded"], true);
    assert_eq!(outcome(&user.call("flow", json!({}))), "success");

    let report = user.json(&["report"]);
    let keys = ["version", "calls", "success_rate", "errors", "parameter_failures", "cost", "daily/29"];
    assert_eq!(
        usage(&report, "lookup", &keys),
        json!(["1.0.0", 4, 0.5, {"NO_SUCH_ORDER": 1, "invalid_input": 1}, 2, 7.5, 4])
    );
    assert_eq!(usage(&report, "lookup", &["latency/calls", "latency/slow", "latency/expected_ms"]), json!([3, 3, 1.0]));
    assert!(usage(&report, "lookup", &["latency/p50_ms"])[0].as_f64().unwrap() >= 20.0);
    assert_eq!(usage(&report, "flaky", &["calls", "troubled", "recovery_rate", "cost"]), json!([1, 1, 1.0, 2.0]));
    assert_eq!(usage(&report, "spare", &["calls", "direct_calls"]), json!([3, 0]));
    assert_eq!(usage(&report, "flow", &["calls", "latency/calls"]), json!([1, 1]));
    assert_eq!(report["unused"], json!([{"skill": "idle", "plain": false}, {"skill": "notes", "plain": true}]));
    assert_eq!(user.json(&["report", "--reindex"])["skills"], report["skills"]);
}

#[test]
fn a_version_is_compared_with_the_one_before_it() {
    let user = User::new();
    for (skill, version, script) in [
        ("broken", "1.9.0", "echo '{}'"),
        ("broken", "1.10.0", REFUSE),
        ("mended", "1.0.0", REFUSE),
        ("mended", "1.1.0", "echo '{}'"),
    ] {
        user.shell_skill(skill, script, &format!("version: {version}"));
        (0..5).for_each(|_| drop(user.call(skill, json!({}))));
    }
    let worse = user.json(&["report"])["worse"].clone();
    // A busy machine may slow either version, so only failures are looked at.
    let failures = |it: &&Value| it["changes"][0]["measure"] == "failure_rate";
    let found: Value = worse.as_array().unwrap().iter().filter(failures).cloned().collect();
    assert_eq!([each(&found, "skill"), each(&found, "version")], [json!(["broken"]), json!(["1.10.0"])]);
    assert!(user.run(&["report"]).stdout.contains("1.10.0 against 1.9.0: failures 0% → 100%"));
}

#[test]
fn corrections_count_from_over_thirty_percent_and_can_be_taken_back() {
    let user = User::new();
    user.shell_skill("draft", "echo '{}'", "");
    let runs: Vec<Value> = (0..10).map(|_| user.call("draft", json!({}))).collect();
    let mark = |run: usize, flag| assert_eq!(user.run(&["feedback", trace_id(&runs[run]), flag]).status, 0);
    [0, 1, 2, 2, 3].into_iter().for_each(|run| mark(run, "--corrected"));
    let report = user.json(&["report"]);
    assert_eq!(
        report["often_corrected"],
        json!([{"skill": "draft", "calls": 10, "corrected": 4, "correction_rate": 0.4}])
    );
    assert_eq!(each(&report["resident"], "skill"), json!(["draft"]));

    mark(3, "--not-corrected");
    user.config("overrides.draft.resident = true");
    let report = user.json(&["report"]);
    assert_eq!([&report["often_corrected"], &report["resident"]], [&json!([]); 2]);
    assert_eq!(outcome(&user.json(&["feedback", "nothing", "--corrected"])), "not_found");
}

#[test]
fn sensitive_values_reach_neither_the_report_nor_its_index() {
    let user = User::new();
    let contract = "input: {pin: {type: string, sensitive: true}}\nrules: [{regex: 'unlock with (?<pin>\\S+)'}]";
    let script = r#"printf '{"status": "error", "code": "BAD_%s", "message": "no"}' "$(cut -d'"' -f4)""#;
    user.shell_skill("unlock", script, contract);
    user.config("overrides.unlock.confirm = 'always'");
    let waiting = user.json(&["ask", "unlock with k9q7z3"]);
    assert_eq!(outcome(&waiting), "needs_approval");
    assert!(!user.run(&["--json", "report", "--skill", "unlock"]).stdout.contains("k9q7z3"));

    user.run(&["approve", trace_id(&waiting)]);
    let report = user.json(&["report", "--skill", "unlock"]);
    assert_eq!(report["profile"]["typical_requests"], json!(["unlock with [redacted]"]));
    assert_eq!(report["skills"][0]["errors"], json!({"BAD_[redacted]": 1}));
    assert!(!user.state_holds("k9q7z3"));
}

#[test]
fn text_from_users_and_skills_stays_text() {
    let user = User::new();
    let script = r#"printf '%s' '{"status": "error", "code": "<img src=x>", "message": "no"}'"#;
    user.shell_skill("odd", script, "");
    user.call("odd", json!({}));
    assert_eq!(outcome(&user.json(&["ask", "<script>zebra()</script> \u{1b}]0;title\u{7}"])), "no_match");

    assert_eq!(user.run(&["report", "--html", "page.html"]).status, 0);
    let page = user.read("work/page.html");
    assert!(page.contains("&lt;script&gt;zebra()") && page.contains("&lt;img src=x&gt;") && page.contains("<svg"));
    assert!(!["<script", "<img", "<link", "://"].iter().any(|outside| page.contains(outside)), "{page}");
    let text = user.command(&["report"]).env("CLICOLOR_FORCE", "1").output().unwrap().stdout;
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains("zebra()") && !text.contains("\u{1b}]") && !text.contains('\u{7}'), "{text}");
}

#[test]
fn an_empty_journal_and_wrong_options_get_plain_answers() {
    let user = User::new();
    assert!(user.run(&["report", "--days", "1"]).stdout.contains("No calls."));
    assert_eq!(outcome(&user.json(&["report", "--days", "0"])), "invalid_request");
    assert_eq!(outcome(&user.json(&["report", "--skill", "nobody"])), "not_found");
}
