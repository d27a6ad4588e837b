//! From words to a result.

use serde_json::{Value, json};

use crate::harness::{User, outcome, trace_id};

const DAYS: &str = "How many days are there from 2027-01-02 to 2027-03-15?";

#[test]
fn the_readme_question_is_answered_in_both_languages() {
    let user = User::with_examples();
    let ran = user.run(&["ask", DAYS]);
    assert_eq!((ran.status, ran.stdout.as_str()), (0, "72 days.\n"), "{}", ran.stderr);
    let chinese = user.json(&["ask", "2027年1月2日到2027年3月15日有多少天？"]);
    assert_eq!((&chinese["skill"], &chinese["data"]["days"]), (&json!("date-diff"), &json!(72)), "{chinese}");
}

#[test]
fn a_request_that_no_skill_fits_is_no_match() {
    let ran = User::with_examples().run(&["--json", "ask", "Book me a table for two at a sushi restaurant"]);
    assert_eq!((ran.status, outcome(&ran.json())), (3, "no_match"), "{}", ran.stdout);
    assert!(!ran.json()["candidates"].as_array().unwrap().is_empty());
}

#[test]
fn with_no_model_to_be_had_it_routes_on_keywords_and_says_so() {
    let mut user = User::with_examples();
    let cache = user.path("empty-cache").display().to_string();
    user.env = vec![("HF_HUB_CACHE".into(), cache), ("HF_HUB_OFFLINE".into(), "1".into())];
    let ran = user.run(&["ask", DAYS]);
    assert_eq!(ran.stdout, "72 days.\n", "{}", ran.stderr);
    assert!(ran.stderr.contains("keywords"), "{}", ran.stderr);
}

#[test]
fn a_missing_value_is_asked_for_and_the_answer_joins_what_was_given() {
    let user = User::with_examples();
    let ran = user.run(&["--json", "ask", "--skill", "date-diff", "How many days are there from 2027-01-02?"]);
    let asked = ran.json();
    assert_eq!((ran.status, &asked["missing"], &asked["input"]), (4, &json!(["end"]), &json!({"start": "2027-01-02"})));

    let wrong = user.json(&["resume", trace_id(&asked), "--input", r#"{"end": 5}"#]);
    assert_eq!(outcome(&wrong), "invalid_input");
    let answered = user.json(&["resume", trace_id(&asked), "15 March 2027"]);
    assert_eq!((&answered["data"]["days"], &answered["trace_id"]), (&json!(72), &asked["trace_id"]), "{answered}");
}

#[test]
fn a_tie_is_a_question_and_the_answer_picks_the_skill() {
    let mut user = User::new();
    user.skill("merge-a", "Merge several PDF files into one document.", "");
    user.skill("merge-b", "Merge several PDF files into one document.", "");
    let asked = user.json(&["ask", "merge these PDF files into one document"]);
    assert_eq!((outcome(&asked), asked["candidates"].as_array().unwrap().len()), ("needs_input", 2));

    user.sources.clear();
    assert_eq!(outcome(&user.json(&["resume", trace_id(&asked), "merge-c"])), "invalid_input");
    let chosen = user.json(&["resume", trace_id(&asked), "merge-b"]);
    assert_eq!((outcome(&chosen), &chosen["skill"]), ("instructions", &json!("merge-b")));
}

#[test]
fn a_plain_skill_returns_its_instructions_and_files() {
    let user = User::new();
    user.skill("notes", "Write up meeting notes.", "");
    user.write("skills/notes/references/style.md", "Be brief.");
    let given = user.json(&["ask", "/notes the Monday stand-up"]);
    assert_eq!(given["instructions"].as_str().unwrap().trim(), "Do notes with: the Monday stand-up");
    assert_eq!(given["files"], json!(["SKILL.md", "references/style.md"]));
}

#[test]
fn plan_binds_only_what_was_given_and_records_nothing() {
    let user = User::new();
    let schema =
        "input: {city: {type: string, required: true, enum: [Paris, Oslo]}, days: {type: integer, default: 3}}";
    user.shell_skill("forecast", "cat", schema);
    let lines = "{\"request\": \"weather in Oslo\", \"skill\": \"forecast\"}\nnot json\n\n{\"request\": \"/forecast please\"}\n";
    let ran = user.run_with_input(&["plan", "--batch", "-"], lines);
    let answers: Vec<Value> = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((ran.status, answers.len()), (1, 3));
    assert_eq!(
        (&answers[0]["steps"][0]["input"], &answers[0]["steps"][0]["missing"]),
        (&json!({"city": "Oslo"}), &json!([]))
    );
    assert_eq!(outcome(&answers[1]), "invalid_request");
    assert_eq!((&answers[2]["steps"][0]["input"], &answers[2]["steps"][0]["missing"]), (&json!({}), &json!(["city"])));
    assert_eq!(user.json(&["runs"]), json!({"runs": []}));
}
