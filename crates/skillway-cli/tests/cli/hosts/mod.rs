//! `hook`, `setup` and `prompt`.

mod hook;
mod programs;
mod prompt;
mod setup;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::harness::{Ran, User};

const HOSTS: [&str; 3] = ["claude", "codex", "gemini"];
const PDF: &str = "Extract tables from PDF files into spreadsheets.";
const PDF_PROMPT: &str = "extract the tables from this PDF into spreadsheets";
const DEPLOY: &str = "Deploy the website to the staging cluster.";
const DEPLOY_PROMPT: &str = "deploy the website to the staging cluster";

/// Has a home folder of their own, and names no sources.
fn at_home() -> User {
    let mut user = User::new();
    user.sources.clear();
    std::fs::create_dir(user.path("home")).unwrap();
    user.env.push(("HOME".into(), user.path("home").to_str().unwrap().into()));
    user.env.extend(["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"].map(|name| (name.into(), String::new())));
    user
}

/// The skill is named after its folder. `keys` are further lines of front matter.
fn skill(user: &User, folder: &str, description: &str, keys: &str) -> PathBuf {
    let name = folder.rsplit('/').next().unwrap();
    let text = format!("---\nname: {name}\ndescription: {}\n{keys}---\nSteps.\n", json!(description));
    user.write(&format!("{folder}/SKILL.md"), text)
}

fn input(user: &User, host: &str, prompt: &str) -> String {
    let event = if host == "gemini" { "BeforeAgent" } else { "UserPromptSubmit" };
    let mut input = json!({"session_id": "s", "cwd": user.path("work"), "hook_event_name": event, "prompt": prompt});
    if host == "codex" {
        input["turn_id"] = json!("t");
    }
    input.to_string()
}

/// What a hook's answer adds to the prompt.
#[track_caller]
fn context(ran: &Ran) -> String {
    assert_eq!((ran.status, ran.stderr.as_str()), (0, ""));
    if ran.stdout.is_empty() {
        return String::new();
    }
    ran.json()["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned()
}

/// The skills that a plain `skillway hook` names.
#[track_caller]
fn named(user: &User, host: &str, prompt: &str) -> Vec<String> {
    let context = context(&user.run_with_input(&["hook"], &input(user, host, prompt)));
    context.lines().skip(1).map(|line| line[2..].split([' ', ':']).next().unwrap().to_owned()).collect()
}

#[track_caller]
fn set_up(user: &User, host: &str, flags: &[&str]) -> Value {
    let ran = user.run(&[&["--json", "setup", host, "--yes"], flags].concat());
    assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
    ran.json()
}
