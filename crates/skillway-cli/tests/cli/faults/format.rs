//! The state folder that `tests/states/make` made with format 1. Every later release must pass this on the same file.

use std::process::Command;

use serde_json::{Value, json};

use super::{assert_says, succeeds};
use crate::harness::{User, outcome};
use crate::http::server::Server;

fn unpacked() -> User {
    let mut user = User::new();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/states/format-1.tar.gz");
    assert!(Command::new("tar").args(["-xpzf", archive, "-C"]).arg(user.path("")).status().unwrap().success());
    user.sources = vec!["@released".into()];
    user.env.push(("CHAT_TOKEN".into(), "not-a-real-token".into()));
    user
}

/// Some fields of each item of a list.
fn columns(list: &Value, names: &[&str]) -> Value {
    list.as_array().unwrap().iter().map(|item| names.iter().map(|name| item[name].clone()).collect::<Value>()).collect()
}

fn check(user: &User) {
    let runs = user.json(&["runs"])["runs"].clone();
    let expected = json!([
        ["slow", "running"],
        ["greet", "needs_input"],
        ["send", "needs_approval"],
        ["broken", "error"],
        ["greet", "success"]
    ]);
    assert_eq!(columns(&runs, &["skill", "status"]), expected);
    let [interrupted, asking, waiting, failed, ended] =
        [0, 1, 2, 3, 4].map(|at| runs[at]["trace_id"].as_str().unwrap());
    assert_eq!(user.json(&["trace", ended])["result"]["data"], json!({"version": "1.0.0"}));
    assert_says(&user.json(&["trace", failed])["result"], &["out of paper"]);
    succeeds(user, &["replay", ended]);
    succeeds(user, &["report", "--days", "366"]);

    assert_eq!(columns(&user.json(&["trust"])["grants"], &["name", "valid"]), json!([["send", true]]));
    assert_eq!(
        columns(&user.json(&["feedback", "--list"])["feedback"], &["request", "skill"]),
        json!([["bonjour", "greet"]])
    );
    assert_eq!(user.json(&["route", "bonjour"])["candidates"][0]["name"], "greet");
    let released = user.json(&["release", "list", "greet"]);
    let mut states = columns(&released["releases"], &["version", "state"]);
    states.as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(states, json!([["1.0.0", "live"], ["1.1.0", "live"], ["1.2.0", "canary"]]));
    for version in ["1.0.0", "1.1.0", "1.2.0"] {
        assert_eq!(user.call(&format!("greet@{version}"), json!({"name": "Ada"}))["data"]["version"], version);
    }

    assert_eq!(user.json(&["approve", waiting])["data"], json!({"sent": true}));
    assert_eq!(user.json(&["resume", asking, "--input", r#"{"name": "Ada"}"#])["data"]["version"], "1.0.0");
    assert_eq!(outcome(&user.json(&["resume", interrupted])), "needs_approval");
    assert_eq!(outcome(&user.json(&["reject", interrupted])), "outcome_unknown");
    assert_eq!(user.json(&["run", "send", "--yes"])["data"], json!({"sent": true}));

    let server = Server::start(user);
    let greet = |key: &str| server.client(user.read(key).trim()).run("greet", json!({"name": "Ada"}));
    assert_eq!(greet("shop.key").body["data"]["version"], "1.0.0", "the pin holds");
    assert_eq!(greet("revoked.key").status, 401);
}

#[test]
fn a_state_of_format_1_is_read_and_goes_on() {
    check(&unpacked());
}

#[cfg(feature = "cluster")]
#[test]
fn a_state_of_format_1_is_moved_and_goes_on() {
    let Some(postgres) = crate::postgres::Postgres::start() else { return };
    let user = unpacked();
    user.write("state/config.toml", format!("{}\n{}", postgres.config(), user.read("state/config.toml")));
    succeeds(&user, &["store", "move"]);
    std::fs::remove_file(user.path("state/skillway.db")).unwrap();
    check(&user);
}
