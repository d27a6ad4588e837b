//! Compound requests and the rule gate.

use serde_json::{Value, json};

use crate::harness::{User, outcome};

const REQUEST: &str = "Resize the photo to a thumbnail, and translate the text into French";

fn library(resize: &str, translate: &str) -> User {
    let user = User::new();
    let echo = "run: {command: [cat]}";
    user.skill("resize", "Resize a photo to a thumbnail.", &format!("{echo}\nreply: Resized.\n{resize}"));
    user.skill("translate", "Translate a text into French.", &format!("{echo}\nreply: Translated.\n{translate}"));
    user.skill("login", "Sign in to an account.", r#"run: {command: [echo, '{"token": "t", "other": 1}']}"#);
    user
}

fn order(plan: &Value) -> Value {
    plan["steps"]
        .as_array()
        .unwrap_or_else(|| panic!("{plan}"))
        .iter()
        .map(|step| json!([step["skill"], step["after"]]))
        .collect()
}

#[test]
fn a_compound_request_is_one_plan_with_an_envelope_for_each_step() {
    let user = library("", "");
    assert_eq!(order(&user.json(&["plan", REQUEST])), json!([["resize", []], ["translate", []]]));
    assert_eq!(
        order(&user.json(&["plan", &REQUEST.replace("and", "and then")])),
        json!([["resize", []], ["translate", ["resize"]]])
    );
    let done = user.json(&["ask", REQUEST]);
    assert_eq!(
        (&done["reply"], &done["steps"][1]["skill"], &done["unmatched"]),
        (&json!("Resized.\nTranslated."), &json!("translate"), &json!([]))
    );
}

#[test]
fn a_part_that_no_skill_fits_is_reported() {
    let done = library("", "").json(&["ask", "Resize the photo to a thumbnail, and then book a flight to Rome"]);
    assert_eq!((outcome(&done), &done["unmatched"]), ("success", &json!(["book a flight to Rome"])), "{done}");
}

#[test]
fn one_skill_is_called_twice_only_for_different_values() {
    let input = "input: {shape: {type: string, enum: [round, square]}, format: {type: string, enum: [png, webp]}}";
    let user = library(input, "");
    let inputs = |request: &str| -> Value {
        user.json(&["plan", request])["steps"].as_array().unwrap().iter().map(|step| step["input"].clone()).collect()
    };
    assert_eq!(
        inputs("Resize the photo to a round thumbnail, and also make the photo thumbnail a png"),
        json!([{"shape": "round", "format": "png"}])
    );
    assert_eq!(
        inputs("Resize the photo to a round thumbnail, and resize the photo to a square thumbnail"),
        json!([{"shape": "round"}, {"shape": "square"}])
    );
}

#[test]
fn the_contracts_overrule_the_order_of_the_request() {
    let user = library("after: [translate]", "needs: [login]\ninput: {token: {type: string, required: true}}");
    let plan = user.json(&["plan", &REQUEST.replace("and", "and then")]);
    assert_eq!(order(&plan), json!([["login", []], ["translate", ["login"]], ["resize", ["translate"]]]));
    assert_eq!(plan["steps"][1]["missing"], json!([]));
    assert_eq!(user.call("translate", json!({}))["data"], json!({"token": "t"}));

    user.skill("flow", "Flows.", "steps: [{id: t, skill: translate}]");
    assert_eq!(user.call("flow", json!({}))["data"], json!({"t": {"token": "t"}}));
    assert_eq!(outcome(&library("excludes: [translate]", "").json(&["ask", REQUEST])), "conflict");
}

#[test]
fn a_write_does_not_follow_a_part_that_failed() {
    let user = library("checks: {output: [{assert: 'false'}]}", "effect: write");
    let failed = user.json(&["ask", REQUEST]);
    assert_eq!((outcome(&failed), outcome(&failed["steps"][1])), ("invalid_output", "skipped"));
}

#[test]
fn a_plan_is_drawn_as_a_tree_and_as_mermaid() {
    let user = library("", "");
    let steps = r#"steps: [{id: a, skill: resize}, {id: b, skill: translate, when: 'steps.a.size > "9"'}]"#;
    user.skill("flow", "Flows.", &format!("needs: [login]\n{steps}"));
    let tree = "login\nflow  after login\n├─ a: resize\n└─ b: translate when steps.a.size > \"9\"  after a\n";
    assert_eq!(user.run(&["plan", "/flow"]).stdout, tree);
    let chart = r#"flowchart TD
  n0["login"]
  subgraph n1["flow"]
  n1_0["a: resize"]
  n1_1["b: translate, when steps.a.size #62; #34;9#34;"]
  n1_0 --> n1_1
  end
  n0 --> n1
"#;
    assert_eq!(user.run(&["plan", "/flow", "--mermaid"]).stdout, chart);
}
