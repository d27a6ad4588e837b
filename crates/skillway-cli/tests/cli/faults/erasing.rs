//! `erase` beside calls, and after it was killed.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::{count, library, succeeds};
use crate::harness::{outcome, trace_id};
use crate::http::server::{Server, at_once};

#[test]
fn calls_go_on_while_runs_are_erased_and_none_is_lost() {
    let user = crate::http::server::library();
    let server = Server::start(&user);
    let (staying, leaving) = (server.new_client(&user, &["staying"]), server.new_client(&user, &["leaving"]));
    let is_done = AtomicBool::new(false);
    let calls = at_once(3, |number| {
        if number == 0 {
            for _ in 0..3 {
                (0..5).for_each(|_| drop(leaving.run("echo", json!({"text": "private-words"}))));
                let erased = user.json(&["erase", "--caller", "key:leaving"]);
                is_done.store(erased["runs"] != 5, Ordering::SeqCst);
            }
            is_done.store(true, Ordering::SeqCst);
        }
        let more = |_: &u32| !is_done.load(Ordering::SeqCst);
        (0..).take_while(more).inspect(|_| assert_eq!(staying.echo().outcome(), (200, "success"))).count()
    });
    assert!(!user.state_holds("private-words"));
    assert_eq!(count(&user, &["runs", "--status", "success", "--limit", "99999"], "runs"), calls.iter().sum::<usize>());
    assert!(user.run(&["doctor"]).stdout.contains("it opens and can be read"));
}

#[test]
fn erasing_a_caller_says_where_its_name_stays() {
    let user = library();
    succeeds(&user, &["publish", "greet"]);
    let server = Server::start(&user);
    let waiting = server.new_client(&user, &["shop"]).run("send", json!({})).body;
    assert_eq!(outcome(&user.json(&["approve", trace_id(&waiting)])), "success");
    let me = user.json(&["trust"])["grants"][0]["by"].as_str().unwrap().to_owned();
    let erased = user.json(&["erase", "--caller", &me]);
    assert_eq!(erased["kept"], json!({"keys": 1, "grants": 1, "released_skills": 1, "runs": 1}));
    let said = user.run(&["erase", "--caller", &me]).stdout;
    assert!(said.contains("1 key, 1 grant, 1 released skill, 1 run of another caller"), "{said}");
}

/// SQLite leaves such bytes by itself when it moves a row between pages, but too seldom for a quick test.
#[test]
fn bytes_in_the_unused_part_of_a_page_go_too() {
    let user = library();
    let kept = user.call("weather", json!({}));
    let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
    let sql = "PRAGMA secure_delete = OFF;
        INSERT INTO events VALUES ('gone', 0, 'these are private-words');
        INSERT INTO runs VALUES ('gone', 0, 0, 'the private-words', 'a', NULL, 'success', NULL, 0, 1, NULL);
        DELETE FROM events WHERE run_id = 'gone'; DELETE FROM runs WHERE id = 'gone'";
    let mut python = std::process::Command::new("python3");
    assert!(python.args(["-c", script]).arg(user.path("state/skillway.db")).arg(sql).status().unwrap().success());
    assert!(user.state_holds("private-words"));
    succeeds(&user, &["erase", "--caller", "nobody"]);
    assert!(!user.state_holds("private-words"));
    assert_eq!(user.json(&["trace", trace_id(&kept)])["result"]["data"], kept["data"]);
}
