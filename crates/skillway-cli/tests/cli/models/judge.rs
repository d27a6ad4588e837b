//! Close calls.

use serde_json::{Value, json};

use super::server::{Scripted, Server, says, status};
use crate::harness::{User, outcome};

pub const REQUEST: &str = "merge the pdf files";

pub fn twins(config: &str) -> User {
    let user = User::new();
    user.config(config);
    for name in ["merge-a", "merge-b"] {
        let contract = "run: {command: [echo, merged]}\nnot_for: [spreadsheets]\ninput: {copies: integer}";
        user.skill(name, "Merge PDF files into one.", contract);
    }
    user.skill("forecast", "Weather forecast for a city.", "run: {command: [echo, sunny]}");
    user
}

pub fn verdict(parts: &[(Value, &str)]) -> Scripted {
    let part = |(skill, words): &(Value, &str)| json!({"skill": skill, "words": words, "after_previous": true});
    says(json!({"parts": parts.iter().map(part).collect::<Vec<_>>()}))
}

#[test]
fn the_judge_sees_the_candidates_and_settles_a_tie() {
    let server = Server::start([verdict(&[(json!("merge-b"), "")])]);
    let user = twins(&server.only_for("judge"));
    let envelope = user.json(&["ask", REQUEST]);
    assert_eq!((outcome(&envelope), &envelope["skill"]), ("success", &json!("merge-b")));
    assert!(server.sent(0).contains("spreadsheets") && server.sent(0).contains("merge-a"));
    assert_eq!(user.events(&envelope, "model_called")[0]["job"], "judge");
}

#[test]
fn it_is_skipped_when_the_router_is_sure_and_may_say_none() {
    let server = Server::start([verdict(&[])]);
    let user = twins(&server.only_for("judge"));
    assert_eq!(outcome(&user.json(&["ask", "/forecast"])), "success");
    assert_eq!(outcome(&user.json(&["ask", "thanks"])), "no_match");
    assert!(server.received().is_empty());
    assert_eq!(outcome(&user.json(&["ask", REQUEST])), "no_match");
}

#[test]
fn its_pick_is_a_guess_that_yes_does_not_cover() {
    let server = Server::start([verdict(&[(json!("merge-b"), "")])]);
    let user = twins(&server.only_for("judge"));
    user.skill(
        "merge-b",
        "Merge PDF files into one.",
        "run: {command: [echo]}\nnot_for: [spreadsheets]\ninput: {copies: integer}\neffect: write",
    );
    assert_eq!(outcome(&user.json(&["ask", "--yes", REQUEST])), "needs_approval");
}

#[test]
fn it_splits_a_request_and_each_part_is_bound_alone() {
    let (first, second) = ("merge the pdf files with copies 2", "merge the pdf files with copies 5");
    let server = Server::start([verdict(&[(json!("merge-a"), first), (json!("merge-b"), second)])]);
    let plan = twins(&server.only_for("judge")).json(&["plan", &format!("{first} plus {second}")]);
    let steps: Vec<_> = plan["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| json!([step["skill"], step["input"], step["after"]]))
        .collect();
    assert_eq!(steps, [json!(["merge-a", {"copies": 2}, []]), json!(["merge-b", {"copies": 5}, ["merge-a"]])]);
}

#[test]
fn a_model_that_is_down_slow_or_talking_nonsense_changes_nothing() {
    let expected = twins("").json(&["plan", REQUEST])["question"].clone();
    assert!(expected.is_string());
    for reply in [
        status(500, json!({})),
        Scripted::Silence,
        says("merge-b, I think"),
        verdict(&[(json!("delete-everything"), "")]),
        verdict(&[(json!("merge-a"), "merge the pdf"), (json!("merge-b"), "words that nobody said")]),
        verdict(&[(json!("merge-a"), REQUEST), (json!("merge-a"), REQUEST)]),
    ] {
        let server = Server::start([reply]);
        let ran = twins(&format!("{}timeout = '200ms'", server.only_for("judge"))).run(&["--json", "plan", REQUEST]);
        assert_eq!(ran.json()["question"], expected);
        assert!(ran.stderr.contains("going on without it"), "{}", ran.stderr);
    }
}
