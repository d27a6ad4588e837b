//! Replies that a model words.

use serde_json::json;

use super::server::{Server, says, status};
use crate::harness::{User, outcome};

#[test]
fn a_model_words_only_a_result_that_has_no_template_and_sees_only_what_is_exposed() {
    let server = Server::start([says("It is 21 degrees."), status(400, json!({}))]);
    let user = User::new();
    user.config(&server.only_for("reply"));
    user.shell_skill("bare", r#"echo '{"degrees": 21, "station": "hidden-mast"}'"#, "expose: [degrees]");
    user.shell_skill("worded", "echo '{}'", "reply: Fine.");
    assert_eq!(user.json(&["ask", "/worded"])["reply"], "Fine.");
    assert!(user.call("bare", json!({}))["reply"].is_null() && server.received().is_empty());

    let envelope = user.json(&["ask", "/bare"]);
    assert_eq!((&envelope["reply"], &envelope["data"]["degrees"]), (&json!("It is 21 degrees."), &json!(21)));
    assert!(server.sent(0).contains("21") && !server.sent(0).contains("hidden-mast"));
    let envelope = user.json(&["ask", "/bare"]);
    assert!(outcome(&envelope) == "success" && envelope["reply"].is_null());
}

#[test]
fn it_answers_in_place_of_a_skill_only_when_allowed_and_says_so() {
    let server = Server::start([says("Paris.")]);
    let user = User::new();
    user.shell_skill("broken", "exit 1", "");
    user.shell_skill("sender", "exit 1", "effect: write");
    user.config(&server.entry("default", "openai"));
    assert_eq!(outcome(&user.json(&["ask", "capital of France?"])), "no_match");
    assert!(server.received().is_empty());

    user.config(&server.entry("answer", "openai"));
    for (request, notice) in
        [("capital of France?", "no live data"), ("/broken", "no live data"), ("法国的首都是哪里", "未使用实时数据")]
    {
        let envelope = user.json(&["ask", request]);
        assert_eq!((outcome(&envelope), &envelope["degraded"]), ("success", &json!(true)), "{envelope}");
        assert!(envelope["reply"].as_str().is_some_and(|reply| reply.starts_with("Paris.") && reply.contains(notice)));
    }
    assert_eq!(outcome(&user.json(&["ask", "--yes", "/sender"])), "outcome_unknown");
}
