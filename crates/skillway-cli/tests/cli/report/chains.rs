//! What is called after what: chains, profiles and suggestions to agents.

use serde_json::json;

use super::each;
use crate::harness::{User, outcome};
use crate::mcp::client::Client;

const ORDER: &str = "input:
  id: {type: string, required: true, description: 'The order: \"A1\", say. # 号'}
  who: {type: string, from: context.user}
output: {parcel-code: string}";
const PARCEL: &str = "input:
  parcel-code: {type: string, required: true, description: The parcel's code.}
  id: {type: integer, description: The depot.}";

fn shop() -> User {
    let user = User::new();
    user.shell_skill("order-lookup", r#"echo '{"parcel-code": "P7"}'"#, ORDER);
    user.shell_skill("parcel-track", "cat", PARCEL);
    user.shell_skill("3d-label", "echo '{}'", "");
    user
}

fn serve_customer(user: &User, task: &str) {
    for (skill, input) in
        [("order-lookup", r#"{"id": "A1"}"#), ("parcel-track", r#"{"parcel-code": "P7"}"#), ("3d-label", "{}")]
    {
        assert_eq!(outcome(&user.json(&["run", skill, "--input", input, "--task", task])), "success");
    }
}

#[test]
fn a_recurring_chain_becomes_a_composite_that_lints_and_runs() {
    let user = shop();
    ["a", "b"].into_iter().for_each(|task| serve_customer(&user, task));
    assert_eq!(user.json(&["report"])["chains"], json!([]));
    ["c", "c", "c"].into_iter().for_each(|task| serve_customer(&user, task));

    let report = user.json(&["report", "--save-composites", "../skills"]);
    assert_eq!(each(&report["chains"], "skills"), json!([["order-lookup", "parcel-track", "3d-label"]]));
    let name = report["chains"][0]["composite"]["name"].as_str().unwrap();
    assert_eq!(user.json(&["list"])["problems"], json!([]));
    let linted = user.run(&["lint", name]);
    assert_eq!(linted.status, 0, "{}", linted.stdout);
    let ran = user.call(name, json!({"id": "A1", "parcel_track_id": 4}));
    assert_eq!(ran["data"]["parcel_track"], json!({"parcel-code": "P7", "id": 4}), "{ran}");
    assert_eq!(user.json(&["report"])["chains"], json!([]));
}

#[test]
fn calls_in_different_tasks_are_no_chain() {
    let user = shop();
    for round in 0..4 {
        user.json(&["run", "order-lookup", "--input", r#"{"id": "A1"}"#, "--task", &format!("a{round}")]);
        user.json(&["run", "3d-label", "--task", &format!("b{round}")]);
    }
    let report = user.json(&["report"]);
    assert_eq!([&report["totals"]["calls"], &report["chains"]], [&json!(8), &json!([])]);
}

#[test]
fn an_agent_is_told_what_usually_comes_next_if_it_may_call_it() {
    let user = shop();
    ["a", "b", "c"].into_iter().for_each(|task| serve_customer(&user, task));
    let profile = user.json(&["report", "--skill", "order-lookup"])["profile"].clone();
    assert_eq!(profile["next"], json!([{"skill": "parcel-track", "calls": 3, "share": 1.0}]));

    let usually_next = || Client::new(&user).run("order-lookup", json!({"id": "A2"}))["usually_next"].clone();
    assert_eq!(usually_next(), json!(["parcel-track"]));
    user.config("overrides.parcel-track.enabled = false");
    assert_eq!(usually_next(), json!(null));
}
