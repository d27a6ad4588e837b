//! Pruning and erasing.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{listed, order, shop};
use crate::harness::{User, outcome, trace_id, wait_until};
use crate::http::server::{Server, library};

fn age(user: &User, folder: &str) {
    let touch = ["-exec", "touch", "-t", "202001010000", "{}", "+"];
    assert!(Command::new("find").arg(user.path(folder)).arg("-depth").args(touch).status().unwrap().success());
}

#[test]
fn old_runs_are_pruned_by_a_later_call_but_not_writes_or_unfinished_ones() {
    let user = shop();
    let (wrote, waiting) = (order(&user), user.json(&["ask", "order figs"]));
    let read = user.json(&["run", "list-price", "--task", "task-of-old"]);
    assert_eq!(user.json(&["prune"]), json!({"runs": 0, "snapshots": 0, "indexes": 0}));

    user.config("retention.runs = '1ms'");
    user.run(&["route", "order figs"]);
    assert_eq!(listed(&user, &[]).len(), 3);
    let later = user.json(&["run", "pay", "--yes"]);
    assert_eq!(listed(&user, &[]), [trace_id(&later), trace_id(&waiting), &wrote]);
    assert_eq!(outcome(&user.json(&["trace", trace_id(&read)])), "not_found");
    assert_eq!(outcome(&user.json(&["approve", trace_id(&waiting)])), "success");

    user.config("retention.runs = 30");
    assert_eq!(outcome(&user.json(&["prune"])), "invalid_config");
}

#[test]
fn a_server_prunes_by_itself() {
    let user = library();
    user.call("echo", json!({"text": "hi"}));
    user.config("retention.runs = '1ms'");
    let _server = Server::start(&user);
    wait_until("the run is pruned", || listed(&user, &[]).is_empty());
}

#[test]
fn old_copies_and_indexes_go_unless_an_unfinished_run_needs_them() {
    let user = User::new();
    ["done", "waits", "used"].iter().for_each(|name| user.writing_skill(name, "echo '{}'", ""));
    user.json(&["run", "done", "--yes"]);
    user.json(&["run", "used", "--yes"]);
    let waiting = user.json(&["run", "waits"]);
    user.write("state/routing/index/forgotten/0.segment", "");
    let released = user.write("state/released/kept/SKILL.md", "");
    ["skill-snapshots", "routing/index/forgotten", "released"]
        .iter()
        .for_each(|name| age(&user, &format!("state/{name}")));
    user.json(&["run", "used", "--yes"]);

    assert_eq!(user.json(&["prune"]), json!({"runs": 0, "snapshots": 1, "indexes": 1}));
    assert_eq!(fs::read_dir(user.path("state/skill-snapshots")).unwrap().count(), 2);
    assert!(released.exists());
    assert_eq!(outcome(&user.json(&["approve", trace_id(&waiting)])), "success");
    assert_eq!(outcome(&user.json(&["run", "done", "--yes"])), "success");
}

#[test]
fn erasing_a_run_or_a_caller_leaves_no_byte_of_it_beside_a_running_server() {
    let user = library();
    user.shell_skill(
        "look",
        "cat",
        "cache: 1h\ninput_schema: {what: string}\nrules: [{regex: '^look at (?<what>.+)'}]",
    );
    let server = Server::start(&user);
    let (leaving, staying) = (server.new_client(&user, &["leaving"]), server.new_client(&user, &["staying"]));
    let ask = |client: &crate::http::server::Client, what: &str| {
        let body = json!({"request": format!("look at {what}"), "task": format!("task-{what}")});
        let reply = client.with("Idempotency-Key", what).post("/v1/ask", body);
        assert_eq!(reply.outcome(), (200, "success"));
        trace_id(&reply.body).to_owned()
    };
    let mut gone: Vec<String> = (0..10).map(|number| ask(&leaving, &format!("quince{number}"))).collect();
    let (kept, single) = (ask(&staying, "medlar"), ask(&staying, "pawpaw"));
    gone.push(trace_id(&leaving.run("pay", json!({"to": "quince"})).body).to_owned());
    for id in [&gone[0], &single] {
        assert_eq!(user.run(&["feedback", id, "--skill", "look"]).status, 0);
    }
    user.run(&["route", "anything at all"]);
    user.run(&["report"]);

    let napping = leaving.start_nap(50.0);
    assert_eq!(outcome(&user.json(&["erase", "--caller", "key:leaving"])), "conflict");
    assert_eq!(outcome(&user.json(&["erase", &single, "unknown"])), "not_found");
    assert_eq!(listed(&user, &[]).len(), 14);
    leaving.decide(&napping, "cancel");

    assert!(user.state_holds("pawpaw") && user.state_holds("quince"));
    assert_eq!(user.json(&["erase", &single]), json!({"runs": 1, "feedback": 1, "searches": 0}));
    assert!(!user.state_holds("pawpaw") && !user.state_holds(&single));
    assert_eq!(
        user.json(&["erase", "--caller", "key:leaving"]),
        json!({"runs": 12, "feedback": 1, "searches": 0, "kept": {"keys": 1, "grants": 0, "released_skills": 0, "runs": 0}})
    );
    assert!(!user.state_holds("quince") && gone.iter().all(|id| !user.state_holds(id)));
    assert_eq!(listed(&user, &[]), [kept.as_str()]);
    assert_eq!(ask(&staying, "medlar"), kept);
}
