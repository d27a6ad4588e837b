//! A write waits for a person.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::harness::{User, outcome, trace_id};

#[test]
fn an_approval_covers_one_input_once_from_any_process() {
    let mut user = User::new();
    user.writing_skill("send", "", "");
    let ran = user.run(&["--json", "run", "send", "--input", r#"{"to": "ops"}"#]);
    let waiting = ran.json();
    let call = &waiting["approvals"][0];
    assert_eq!(
        (ran.status, &call["input"], &call["run"]),
        (5, &json!({"to": "ops"}), &json!({"command": ["sh", "main.sh"]}))
    );
    assert_eq!((outcome(&user.json(&["resume", trace_id(&waiting)])), user.writes("send")), ("needs_approval", 0));

    user.sources.clear();
    let approve = || outcome(&user.json(&["approve", trace_id(&waiting)])).to_owned();
    let mut outcomes =
        std::thread::scope(|threads| [(); 4].map(|()| threads.spawn(approve)).map(|thread| thread.join().unwrap()));
    outcomes.sort();
    assert_eq!(outcomes, ["conflict", "conflict", "conflict", "success"]);
    assert_eq!(user.read("out/send"), "{\"to\":\"ops\"}\n");
    let asker = &user.events(&waiting, "requested")[0]["caller"]["caller"];
    assert_eq!(&user.events(&waiting, "started")[0]["confirmed_by"], asker);
}

#[test]
fn a_rejected_or_cancelled_write_never_runs() {
    let user = User::new();
    user.writing_skill("send", "", "fallback_message: Nothing was sent.");
    for (command, code) in [("reject", "rejected"), ("cancel", "cancelled")] {
        let waiting = user.call("send", json!({}));
        assert_eq!(outcome(&user.json(&[command, trace_id(&waiting)])), code);
        assert_eq!(outcome(&user.json(&["approve", trace_id(&waiting)])), "conflict");
    }
    assert_eq!(user.writes("send"), 0);
}

#[test]
fn an_approval_does_not_outlive_the_files_or_the_grant() {
    let user = User::new();
    user.writing_skill("send", "", "");
    let waiting = user.call("send", json!({}));
    user.writing_skill("send", "echo changed", "");
    assert_eq!(outcome(&user.json(&["approve", trace_id(&waiting)])), "conflict");

    let waiting = user.call("send", json!({}));
    user.json(&["trust", "send", "--revoke"]);
    assert_eq!(outcome(&user.json(&["approve", trace_id(&waiting)])), "permission_denied");
    assert_eq!(user.writes("send"), 0);
}

#[test]
fn yes_covers_a_named_skill_but_not_a_guess() {
    let user = User::new();
    user.skill("pay", "Send money to a supplier to settle an invoice.", "effect: write\nrun: {command: [echo, paid]}");
    user.skill("photo", "Resize a photo.", "");
    assert_eq!(
        outcome(&user.json(&["ask", "--yes", "send money to the supplier to settle the invoice"])),
        "needs_approval"
    );
    assert_eq!(outcome(&user.json(&["ask", "--yes", "/pay the invoice"])), "success");
    assert_eq!(outcome(&user.json(&["run", "--yes", "pay"])), "success");
}

#[test]
fn the_config_decides_what_needs_confirming() {
    let user = User::new();
    user.shell_skill("refund", "cat", "effect: write");
    let me = user.events(&user.call("refund", json!({})), "requested")[0]["caller"]["caller"].clone();
    for (confirm, amount, expected) in [
        ("'never'".to_owned(), 500, "success"),
        ("'input.amount > 100'".to_owned(), 50, "success"),
        ("'input.amount > 100'".to_owned(), 500, "needs_approval"),
        ("'input.amuont > 100'".to_owned(), 50, "needs_approval"),
        (format!("{{ {me} = 'never' }}"), 500, "success"),
        ("{ someone-else = 'never' }".to_owned(), 50, "needs_approval"),
    ] {
        user.config(&format!("overrides.refund.confirm = {confirm}"));
        assert_eq!(outcome(&user.call("refund", json!({"amount": amount}))), expected, "{confirm} with {amount}");
    }
    user.config("overrides.refund.enabled = false");
    assert_eq!(outcome(&user.json(&["run", "refund", "--yes"])), "permission_denied");
    assert_eq!(user.json(&["list"])["skills"], json!([]));
}

#[test]
fn on_a_terminal_the_question_and_the_approval_are_a_conversation() {
    let user = User::new();
    user.writing_skill("send", "", "input: {channel: {type: string, required: true, enum: [ops, sales]}}");
    let skillway = user.command(&["ask", "/send it"]);
    // Python lends a pseudo-terminal, and types what it reads from standard input.
    let mut terminal = Command::new("python3");
    terminal
        .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
        .arg(skillway.get_program())
        .args(skillway.get_args());
    terminal
        .env("SKILLWAY_HOME", user.path("state"))
        .stdin(std::fs::File::open(user.write("typed", "sales\ny\n")).unwrap());
    let screen = String::from_utf8(terminal.stderr(Stdio::inherit()).output().unwrap().stdout).unwrap();
    assert!(screen.contains("Run it? [y/N]"), "{screen}");
    assert_eq!(user.read("out/send"), "{\"channel\":\"sales\"}\n");
}
