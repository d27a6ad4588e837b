//! `eval` on parameters, the judge, and runs with and without a skill.

use serde_json::{Value, json};
use skillway_bind::score::Score;

use super::judge::{REQUEST, twins, verdict};
use super::server::{Server, says};
use crate::harness::{User, repository, skip};

#[test]
fn parameters_are_scored_and_the_judge_only_on_request() {
    let server = Server::start([verdict(&[(json!("merge-b"), "")])]);
    let user = twins(&server.only_for("judge"));
    let case =
        |request: &str, copies: u8| json!({"request": request, "expect": ["merge-b"], "params": {"copies": [copies]}});
    user.write("work/cases.jsonl", format!("{}\n{}", case(REQUEST, 1), case(&format!("{REQUEST}, 2 copies"), 2)));
    let report = user.json(&["eval", "cases.jsonl"]);
    assert_eq!((&report["parameters"]["precision"], &report["parameters"]["recall"]), (&json!(1.0), &json!(0.5)));
    assert!(server.received().is_empty());

    let judge = &user.json(&["eval", "cases.jsonl", "--models"])["judge"];
    assert_eq!(
        (&judge["without"]["asked"], &judge["with"]["right"], &judge["tokens"]),
        (&json!(2), &json!(2), &json!(36))
    );
    assert!(user.run(&["eval", "cases.jsonl", "--models"]).stdout.contains("With the judge"));
}

#[test]
fn runs_with_and_without_a_skill_are_compared() {
    let server = Server::start([
        says("Tidy."),
        says("Messy."),
        says(json!({"met": [true, true]})),
        says(json!({"met": [true, false]})),
    ]);
    let user = User::new();
    user.skill("tidy", "Tidies.", "");
    let case = json!({"prompt": "tidy this", "files": ["evals/in.txt"], "assertions": ["is short", "is tidy"]});
    let cases = user.write("skills/tidy/evals/evals.json", json!({"skill_name": "tidy", "evals": [case]}).to_string());
    user.write("skills/tidy/evals/in.txt", "a mess");
    let arguments = ["eval", "--compare", cases.to_str().unwrap()];
    assert_eq!(user.json(&arguments)["error"]["code"], "invalid_config");

    user.config(&server.entry("default", "openai"));
    let report = user.json(&arguments);
    assert_eq!(
        json!([report["checks"], report["with_skill"]["passed"], report["without_skill"]["passed"]]),
        json!([2, 2, 1])
    );
    assert!(server.sent(0).contains("Do tidy with") && !server.sent(1).contains("Do tidy with"));
    assert!(server.sent(1).contains("a mess"));
}

#[test]
fn users_own_requests_bind_precisely_with_no_model() {
    let suite = repository().join("../shared/routing/bfcl-live");
    let Ok(text) = std::fs::read_to_string(suite.join("cases.jsonl")) else {
        return skip("../shared/routing is missing");
    };
    let lines = |text: &str| text.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    let cases: Vec<_> = lines(&text).into_iter().filter(|case| case["params"].is_object()).collect();
    let batch: String = cases
        .iter()
        .map(|case| json!({"request": case["request"], "skill": case["expect"][0]}).to_string() + "\n")
        .collect();
    let mut user = User::new();
    user.sources = vec![suite.join("skills.jsonl")];
    let plans = lines(&user.run_with_input(&["--json", "plan", "--batch", "-"], &batch).stdout);
    assert_eq!(plans.len(), cases.len());
    let mut score = Score::default();
    for (plan, case) in plans.iter().zip(&cases) {
        score.add(plan["steps"][0]["input"].as_object().unwrap(), case["params"].as_object().unwrap());
    }
    assert!(score.precision().unwrap() >= 0.92 && score.recall().unwrap() >= 0.30, "{score:?}");
}
