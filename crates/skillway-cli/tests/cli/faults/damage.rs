//! A state folder that something else has been at.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{assert_says, count, files, flip_a_byte, halve, library, succeeds};
use crate::harness::{outcome, trace_id};
use crate::http::server::Server;

#[test]
fn a_damaged_database_is_named_and_left_as_it_is_and_routing_goes_on() {
    let garbage = |path: &Path| fs::write(path, "not a database ".repeat(999)).unwrap();
    let damages: [&dyn Fn(&Path); 3] = [&garbage, &halve, &|path| fs::write(path, "").unwrap()];
    for damage in damages {
        let (user, way_out) = (library(), ["damaged", "restore a backup"]);
        let database = user.path("state/skillway.db");
        user.backend.execute(&user, "PRAGMA wal_checkpoint(TRUNCATE)");
        damage(&database);
        let bytes = fs::read(&database).unwrap();

        assert_says(&user.json(&["run", "send", "--yes"]), &way_out);
        assert_says(&user.json(&["runs"]), &way_out);
        assert!(user.run(&["doctor"]).stdout.contains("damaged"));
        let routed = user.run(&["--json", "route", "translate a greeting"]);
        assert!(routed.json()["candidates"][0]["name"] == "greet" && routed.stderr.contains("without feedback"));
        assert!(fs::read(&database).unwrap() == bytes && user.writes("send") == 0);

        fs::rename(&database, user.path("aside.db")).unwrap();
        assert_eq!(outcome(&user.call("weather", json!({}))), "success");
    }
}

#[test]
fn a_store_of_a_newer_release_is_not_touched() {
    let user = library();
    user.backend.execute(&user, "UPDATE format SET version = 99");
    let bytes = fs::read(user.path("state/skillway.db")).unwrap();
    for command in [&["run", "send", "--yes"][..], &["runs"], &["keys", "create", "shop"], &["prune"]] {
        assert_says(&user.json(command), &["a newer Skillway", "format 99", "upgrade"]);
    }
    assert_eq!(count(&user, &["list"], "skills"), 3);
    assert!(fs::read(user.path("state/skillway.db")).unwrap() == bytes);
}

#[test]
fn a_damaged_journal_stops_only_its_own_run_and_can_be_erased() {
    let user = library();
    let sound = user.call("send", json!({}));
    let server = Server::start(&user);
    let approver = server.new_client(&user, &["boss", "--role", "approve"]);
    for damage in [
        "UPDATE events SET body = substr(body, 1, 20) WHERE seq = 0",
        "UPDATE events SET body = CAST(x'fffe' AS TEXT) WHERE seq = 1",
        "DELETE FROM events WHERE seq = 0",
        "DELETE FROM events WHERE seq = 1",
    ] {
        let waiting = user.call("send", json!({}));
        let id = trace_id(&waiting);
        user.backend.execute(&user, &format!("{damage} AND run_id = '{id}'"));
        for command in ["trace", "approve"] {
            assert_says(&user.json(&[command, id]), &["damaged", &format!("skillway erase {id}")]);
        }
        assert_eq!(approver.get("/v1/approvals").body["runs"][0]["trace_id"], sound["trace_id"]);
        succeeds(&user, &["report"]);
        succeeds(&user, &["erase", id]);
    }
    assert_eq!(outcome(&user.json(&["approve", trace_id(&sound)])), "success");
    assert_eq!((count(&user, &["runs"], "runs"), user.writes("send")), (1, 1));
}

#[test]
fn a_damaged_index_gives_the_same_routing() {
    let user = crate::harness::User::with_examples();
    let route = || user.json(&["route", "how many days until the end of March"]);
    let before = route();
    for damage in [flip_a_byte, halve] {
        files(&user.path("state/routing"), "")
            .iter()
            .filter(|file| file.extension().is_some_and(|kind| kind != "lock"))
            .for_each(|file| damage(file));
        assert_eq!(route(), before);
    }
}

fn edit(script: &Path) {
    fs::write(script, r#"echo '{"edited": true}'"#).unwrap();
}

fn delete(file: &Path) {
    fs::remove_file(file).unwrap();
}

#[test]
fn a_damaged_snapshot_never_runs() {
    let user = library();
    let copies = || files(&user.path("state/skill-snapshots"), "main.sh");
    for damage in [edit, delete] {
        let waiting = user.call("send", json!({}));
        copies().iter().for_each(|script| damage(script));
        assert_eq!(user.json(&["approve", trace_id(&waiting)])["data"], json!({}));
        copies().iter().for_each(|script| damage(script));
        assert_eq!(user.json(&["run", "send", "--yes"])["data"], json!({}));
    }

    // With the original changed too, nothing is left to mend it from.
    user.skill("both", "Sends after a forecast.", "steps: [{id: a, skill: weather}, {id: b, skill: send, after: [a]}]");
    let waiting = user.call("both", json!({}));
    copies().iter().chain([&user.path("skills/send/main.sh")]).for_each(|script| edit(script));
    let refused = user.json(&["approve", trace_id(&waiting)]);
    assert_says(&refused, &["`send`", "damaged", "start it again"]);
    assert_eq!((outcome(&refused), user.writes("send")), ("conflict", 4));
}

#[test]
fn a_damaged_copy_of_a_release_is_fetched_again() {
    let mut user = library();
    succeeds(&user, &["publish", "greet"]);
    user.sources = vec!["@released".into()];
    let shelf = user.path("state/released");
    let remove_all = |_: &Path| fs::remove_dir_all(&shelf).unwrap();
    type Damage<'a> = &'a dyn Fn(&Path);
    let damages: [(&str, Damage); 8] = [
        ("main.sh", &edit),
        ("main.sh", &delete),
        ("SKILL.md", &delete),
        (".card", &halve),
        (".card", &delete),
        ("index.jsonl", &halve),
        ("shelved.json", &halve),
        ("shelved.json", &remove_all),
    ];
    for (ending, damage) in damages {
        damage(&files(&shelf, ending)[0]);
        let called = user.call("greet", json!({}));
        assert_eq!(called["data"], json!({"version": "1.0.0"}), "{ending}: {called}");
    }
}
