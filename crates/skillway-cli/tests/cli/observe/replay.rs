//! `replay`, in all its forms.

use std::fs;

use serde_json::{Value, json};

use super::{listed, order, shop, texts};
use crate::harness::{User, outcome, trace_id};

#[track_caller]
fn agreed(mut replayed: Value) -> Value {
    let about = replayed.as_object_mut().unwrap().shift_remove("replay");
    assert_eq!(about.unwrap_or_else(|| panic!("{replayed}")), json!({"diverged": false, "divergence": null}));
    replayed
}

fn exported(user: &User, id: &str) -> Value {
    user.json(&["replay", id, "--export", "-"])
}

#[test]
fn a_run_replays_here_and_elsewhere_with_no_skill_and_no_effect() {
    let user = shop();
    let id = order(&user);
    let result = user.json(&["trace", &id])["result"].clone();
    assert_eq!(user.run(&["replay", &id, "--export", "run.json"]).status, 0);
    assert_eq!(outcome(&user.json(&["replay", &id, "--export", "run.json"])), "io_error");
    fs::remove_dir_all(user.path("skills/order")).unwrap();
    assert_eq!(agreed(user.json(&["replay", &id])), result);
    let stepped = user.run(&["replay", &id, "--step"]).stdout;
    assert!(stepped.contains(r#"next order/pay, attempt 1: {"amount":7}"#), "{stepped}");

    let stranger = User::new();
    // As an editor on Windows saves it.
    stranger.write("work/run.json", format!("\u{feff}{}", user.read("work/run.json").replace('\n', "\r\n")));
    assert_eq!(agreed(stranger.json(&["replay", "run.json"])), result);
    for flag in ["--live", "--save-case"] {
        assert_eq!(outcome(&stranger.json(&["replay", "run.json", flag])), "permission_denied");
    }
    assert!(!stranger.path("state/skillway.db").exists());
    assert_eq!((user.writes("pay"), listed(&user, &[])), (1, vec![id]));
}

#[test]
fn a_record_that_the_machine_would_not_have_made_is_told_apart() {
    let user = shop();
    let record = exported(&user, &order(&user)).to_string();
    for (from, to, told) in [
        (r#""data":{"amount":7}"#, r#""data":{"amount":8}"#, r#"`order/pay` was called with {"amount":7}"#),
        ("amount > 100", "amount > 1", "the run ended as `success`"),
        (r#""type":"approved""#, r#""type":"rejected""#, "`order/pay` is failed in the replay"),
    ] {
        user.write("work/edited.json", record.replace(from, to));
        let ran = user.run(&["replay", "edited.json"]);
        assert!(ran.status == 1 && ran.stderr.contains(told), "{}", ran.stderr);
    }
}

#[test]
fn a_damaged_file_gives_an_error_or_a_divergence_and_never_a_crash() {
    let user = shop();
    let record = exported(&user, &order(&user));
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..60 {
        let mut damaged = record.clone();
        let events = damaged["events"].as_array_mut().unwrap();
        let (one, other) = (random.usize(..events.len()), random.usize(..events.len()));
        match round % 5 {
            0 => events.swap(one, other),
            1 => events.insert(one, events[other].clone()),
            2 => events[one]["at"] = ["9999-12-30T00:00:00Z", "2999-01-01T00:00:00Z"][round % 2].into(),
            3 => drop(events.remove(one)),
            _ => events.truncate(one),
        }
        user.write("work/damaged.json", damaged.to_string());
        let ran = user.run(&["--json", "replay", "damaged.json", "--step"]);
        assert!(ran.status <= 5 && ran.json()["status"].is_string(), "round {round}: {}", ran.stderr);
    }
    user.write("work/other.json", "[1, 2]");
    assert_eq!(outcome(&user.json(&["replay", "other.json"])), "invalid_request");
    assert_eq!(user.writes("pay"), 1);
}

#[test]
fn rejected_cancelled_answered_and_unmatched_runs_replay_too() {
    let user = shop();
    for (request, decision) in [
        ("order figs", &["reject"][..]),
        ("order figs", &["cancel"]),
        ("/order", &["resume", "--input", r#"{"item": "figs"}"#]),
        ("sing a lullaby in Welsh", &[]),
    ] {
        let mut envelope = user.json(&["ask", request]);
        if !decision.is_empty() {
            envelope = user.json(&[decision, &[trace_id(&envelope)]].concat());
        }
        assert_eq!(agreed(user.json(&["replay", trace_id(&envelope)])), envelope);
    }
}

#[test]
fn a_flow_that_branched_on_an_erased_value_replays_and_exports_without_it() {
    let user = User::new();
    let pin = "input_schema: {pin: {type: integer, sensitive: true}}";
    user.shell_skill("open", "cat", pin);
    user.shell_skill("note", "echo '{}'", "effect: write");
    let steps = "steps:
  - {id: open, skill: open, when: 'input.pin % 2 == 1', input: {pin: '{{ input.pin + 0 }}'}}
  - {id: note, skill: note, after: [open]}
result: {pin: '{{ steps.open.pin }}'}
output_schema: {pin: integer}";
    user.skill("safe", "Opens the safe.", &format!("{pin}\n{steps}"));
    let waiting = user.call("safe", json!({"pin": 918273645}));
    let id = trace_id(&waiting);
    let early = user.write("work/early.json", exported(&user, id).to_string());
    assert!(!user.read("work/early.json").contains("918273645"));
    assert!(!user.run(&["trace", id]).stdout.contains("918273645"));
    assert_eq!(outcome(&agreed(user.json(&["replay", early.to_str().unwrap()]))), "needs_approval");

    let ended = user.json(&["approve", id]);
    assert_eq!(outcome(&ended), "success");
    assert!(!user.state_holds("918273645"));
    assert_eq!(agreed(user.json(&["replay", id])), ended);
    assert!(texts(&user.json(&["trace", id])["timeline"], "status").iter().all(|status| *status == "ok"));
    let live = user.json(&["replay", id, "--live"]);
    assert_eq!((outcome(&live), &live["replay"]["changed"]), ("success", &json!(false)), "{live}");
}

#[test]
fn a_live_replay_runs_todays_reads_and_never_a_write() {
    let user = shop();
    let id = order(&user);
    assert_eq!(user.json(&["replay", &id, "--live"])["replay"]["changed"], false);

    user.write("skills/list-price/main.sh", r#"echo '{"amount": 9}'"#);
    user.config("overrides.pay.confirm = 'never'");
    let live = user.json(&["replay", &id, "--live"]);
    assert_eq!((&live["data"], &live["replay"]["changed"]), (&json!({"paid": 9}), &json!(true)), "{live}");
    let pay = live["replay"]["steps"].as_array().unwrap().iter().find(|step| step["step"] == "order/pay").unwrap();
    assert_eq!(pay["from_record"], true);
    assert_eq!(pay["differences"], json!([{"path": "input.amount", "recorded": 7, "live": 9}]));
    assert!(user.run(&["replay", &id, "--live"]).stdout.contains("output.amount: 7 -> 9"));

    // A read that has become a write is not run, and one that is turned off is not admitted.
    user.writing_skill("list-price", r#"echo '{"amount": 1}'"#, "input_schema: {item: string}");
    assert_eq!(user.json(&["replay", &id, "--live"])["data"], json!({"paid": 7}));
    user.config("overrides.price.enabled = false");
    assert_eq!(outcome(&user.json(&["replay", &id, "--live"])), "permission_denied");
    assert_eq!((user.writes("pay"), user.writes("list-price"), listed(&user, &[])), (1, 0, vec![id]));
}

#[test]
fn a_script_that_may_write_today_is_not_run_by_a_live_replay() {
    let user = User::new();
    user.skill("notes", "Keeps notes.", "");
    user.write("skills/notes/add.sh", "echo note >> notes.txt; true");
    let ran = user.json(&["exec", "notes", "add.sh"]);
    assert_eq!(user.run(&["trust", "notes", "--yes", "--write", user.path("work").to_str().unwrap()]).status, 0);
    assert_eq!(outcome(&user.json(&["replay", trace_id(&ran), "--live"])), "permission_denied");
    assert_eq!(user.read("work/notes.txt"), "");
}

#[test]
fn a_saved_case_passes_until_the_skill_changes_and_keeps_the_files_comments() {
    let user = shop();
    let id = order(&user);
    let old =
        "# Ours.\r\ncases:\r\n- {request: order kiwis, params: {item: kiwis}}\r\n\r\n# Shared.\r\nstand_ins: []\r\n";
    user.write("skills/order/tests/cases.yaml", old);
    let saved = user.json(&["replay", &id, "--save-case"]);
    assert_eq!(texts(&saved["case"]["stand_ins"], "skill"), ["price", "price", "list-price", "pay"], "{saved}");
    let new = user.read("skills/order/tests/cases.yaml");
    assert!(new.starts_with(&old[..50]) && new.ends_with("\r\n\r\n# Shared.\r\nstand_ins: []\r\n"), "{new}");
    assert_eq!(outcome(&user.json(&["replay", &id, "--save-case"])), "conflict");
    let tested = user.run(&["test", "order"]);
    assert_eq!((tested.status, user.writes("pay")), (0, 1), "{}{}\n{new}", tested.stdout, tested.stderr);

    let alone = user.call("list-price", json!({"item": "two\nlines: #1"}));
    assert_eq!(user.run(&["replay", trace_id(&alone), "--save-case"]).status, 0);
    assert_eq!(user.run(&["test", "list-price"]).status, 0);
    user.write("skills/list-price/main.sh", r#"echo '{"amount": 9}'"#);
    assert_eq!(user.run(&["test", "list-price"]).status, 1);
}
