//! Each example skill's own `tests/cases.yaml`, through the router, the binder and the sandbox.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{User, outcome};

/// Whether `actual` has everything that `expected` has.
fn includes(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(members)) => members.iter().all(|(key, value)| includes(&actual[key], value)),
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| includes(a, b))
        }
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        _ => actual == expected,
    }
}

pub fn check(name: &str) {
    let user = User::with_examples();
    let shown = user.json(&["show", name]);
    let folder = Path::new(shown["folder"].as_str().unwrap());
    user.write("state/config.toml", format!("workspace = {folder:?}\noverrides.{name}.timeout = '60s'"));
    let file: Value = skillway::skill::read_yaml(&folder.join("tests/cases.yaml")).unwrap();
    for case in file["cases"].as_array().unwrap() {
        let mut input = case["input"].clone();
        if let Some(request) = case["request"].as_str() {
            // What a skill `needs` comes before it.
            let step = &user.json(&["plan", request])["steps"].as_array().unwrap().last().cloned().unwrap_or_default();
            assert_eq!(step["skill"] == name, case["triggers"] != false, "{case}: {step}");
            assert!(case["params"].is_null() || step["input"] == case["params"], "{case}: {step}");
            input = case.get("input").unwrap_or(&step["input"]).clone();
        }
        if case.get("output").or(case.get("error")).is_some() {
            let envelope = user.call(name, input);
            assert_eq!(outcome(&envelope), case["error"].as_str().unwrap_or("success"), "{case}: {envelope}");
            assert!(case["output"].is_null() || includes(&envelope["data"], &case["output"]), "{case}: {envelope}");
        }
    }
}

#[test]
fn date_diff() {
    check("date-diff");
}

#[test]
fn calculator() {
    check("calculator");
}

#[test]
fn outlier_detect() {
    check("outlier-detect");
}

#[test]
fn skills_that_use_the_network() {
    ["weather", "web-extract", "team-message"].into_iter().for_each(check);
}

#[test]
fn meeting_notes() {
    check("meeting-notes");
}

#[test]
fn commit_analysis() {
    check("commit-analysis");
    let user = User::with_examples();
    let git = |arguments: &[&str]| {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=dev", "-c", "user.email=dev@example.com"]).args(arguments);
        assert!(git.current_dir(user.path("work")).output().unwrap().status.success());
    };
    git(&["init"]);
    for subject in ["feat: one", "fix: two"] {
        user.write("work/file.txt", subject);
        git(&["add", "."]);
        git(&["commit", "-m", subject]);
    }
    let envelope = user.json(&["ask", "Summarise the git commits from the last 21 days"]);
    assert_eq!(envelope["data"]["commits"], json!(2), "{envelope}");
}
