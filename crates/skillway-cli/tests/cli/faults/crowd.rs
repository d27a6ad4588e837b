//! 32 processes at once on one state folder.

use std::collections::HashSet;

use serde_json::json;

use super::{count, releasable, succeeds};
use crate::harness::{User, outcome, trace_id};
use crate::http::server::at_once;

#[test]
fn every_kind_of_command_works_at_once_on_a_fresh_state_and_a_warm_one() {
    let user = User::new();
    user.shell_skill("pay", "echo '{}'", "effect: write\ntimeout: 60s");
    for number in 0..64 {
        releasable(&user, &format!("greet{number}"), "1.0.0");
        user.shell_skill(&format!("post{number}"), "echo '{}'", "permissions: {secrets: [TOKEN]}");
    }
    std::fs::rename(user.path("state/config.toml"), user.path("config.toml")).unwrap();
    std::fs::remove_dir(user.path("state")).unwrap();
    for round in 1..=2 {
        at_once(32, |place| {
            let number = place + 32 * (round - 1);
            let [greet, post] = ["greet", "post"].map(|name| format!("{name}{number}"));
            let command: &[&str] = match number % 8 {
                0 | 1 => &["run", "pay", "--yes"],
                2 => &["route", &post],
                3 => &["index"],
                4 => &["publish", &greet],
                5 => &["trust", &post, "--yes"],
                6 => &["feedback", "--request", &post, "--skill", "pay"],
                _ => &["keys", "create", &greet],
            };
            succeeds(&user, &[&["--config", "../config.toml"], command].concat());
        });
        assert_eq!(count(&user, &["runs", "--status", "success"], "runs"), 8 * round);
        for (command, list) in [
            (&["release", "list"][..], "releases"),
            (&["trust"], "grants"),
            (&["feedback", "--list"], "feedback"),
            (&["keys", "list"], "keys"),
        ] {
            assert_eq!(count(&user, command, list), 4 * round, "{list}");
        }
        assert_eq!(user.read("state/released/index.jsonl").lines().count(), 4 * round);
    }
}

#[test]
fn of_32_who_want_one_thing_one_gets_it() {
    let user = super::library();
    let waiting = user.call("send", json!({}));
    let approved = at_once(32, |_| user.json(&["approve", trace_id(&waiting)]));
    assert_eq!(approved.iter().map(outcome).collect::<HashSet<_>>(), HashSet::from(["success", "conflict"]));
    assert_eq!(user.writes("send"), 1);
    let made = at_once(32, |_| user.json(&["keys", "create", "shop"]));
    assert_eq!(made.iter().filter(|key| key["error"]["code"] == "conflict").count(), 31);
}
