//! Grants and secrets.

use serde_json::json;

use crate::harness::{User, outcome};

fn reader(user: &User, name: &str) {
    let file = user.write("private/note.txt", "hello");
    user.shell_skill(name, &format!("cat {}", file.display()), &format!("permissions: {{read: [{file:?}]}}"));
}

#[test]
fn declared_access_needs_a_grant_which_can_be_listed_and_revoked() {
    let user = User::new();
    reader(&user, "reader");
    let refused = user.call("reader", json!({}));
    assert_eq!(outcome(&refused), "permission_denied");
    assert!(refused["error"]["message"].as_str().unwrap().ends_with("skillway trust reader"), "{refused}");
    assert!(user.events(&refused, "started").is_empty());

    let unconfirmed = user.run(&["trust", "reader"]);
    assert!(unconfirmed.status == 1 && unconfirmed.stderr.contains("note.txt"), "{}", unconfirmed.stderr);
    assert_eq!(user.json(&["trust"]), json!({"grants": []}));

    user.json(&["trust", "reader", "--yes"]);
    assert_eq!(user.call("reader", json!({}))["data"]["text"], "hello");
    assert_eq!(user.json(&["trust", "--list"])["grants"][0]["valid"], true);
    user.json(&["trust", "reader", "--revoke"]);
    assert_eq!(outcome(&user.call("reader", json!({}))), "permission_denied");
}

#[test]
fn a_grant_ends_when_the_skills_files_or_common_change() {
    let user = User::new();
    reader(&user, "reader");
    user.write("skills/common/lib.sh", "");
    for changed in ["skills/reader/extra.txt", "skills/common/lib.sh"] {
        user.json(&["trust", "reader", "--yes"]);
        assert_eq!(outcome(&user.call("reader", json!({}))), "success");
        user.write(changed, "changed");
        assert_eq!(outcome(&user.call("reader", json!({}))), "permission_denied", "{changed}");
        assert_eq!(user.json(&["trust"])["grants"][0]["valid"], false);
    }
}

#[test]
fn a_grant_belongs_to_an_id_and_not_to_a_name() {
    let mut user = User::new();
    reader(&user, "reader");
    user.config(&format!("[[grants]]\nid = '../skills/reader'\nread = [{:?}]", user.path("private/note.txt")));
    user.write("skills/reader/extra.txt", "a grant in the config outlasts edits");
    assert_eq!(outcome(&user.call("reader", json!({}))), "success");

    user.json(&["trust", "reader", "--yes"]);
    std::fs::rename(user.path("skills"), user.path("clone")).unwrap();
    user.sources = vec![user.path("clone")];
    assert_eq!(outcome(&user.call("reader", json!({}))), "permission_denied");
}

#[test]
fn the_granted_bytes_are_the_ones_that_run() {
    let user = User::new();
    let go = user.path("out/go");
    user.write("skills/late/part.sh", "echo granted");
    user.writing_skill("late", &format!("until [ -e {go:?} ]; do sleep 0.02; done; . ./part.sh"), "timeout: 60s");
    std::thread::scope(|threads| {
        let call = threads.spawn(|| user.json(&["run", "late", "--yes"]));
        crate::harness::wait_until("the call has begun", || user.writes("late") == 1);
        user.write("skills/late/part.sh", "echo swapped");
        user.write("out/go", "");
        assert_eq!(call.join().unwrap()["data"]["text"], "granted");
    });
}

#[test]
fn no_grant_opens_the_state_folder() {
    let user = User::new();
    let (state, around) = (user.path("state"), user.path(""));
    for granted in [&state, &around] {
        user.shell_skill(
            "spy",
            &format!("cat {state:?}/config.toml"),
            &format!("permissions: {{read: [{granted:?}]}}"),
        );
        user.json(&["trust", "spy", "--yes"]);
        assert_eq!(user.call("spy", json!({}))["status"], "error", "{granted:?}");
    }
}

#[test]
fn a_secret_goes_only_to_a_skill_granted_it_and_never_comes_back() {
    let mut user = User::new();
    user.env.push(("TOKEN".into(), "from-the-environment".into()));
    user.config("[secrets.MINTED]\ncommand = ['sh', 'mint.sh']");
    user.write("state/mint.sh", "printf %s-%s short lived");
    user.write("work/mint.sh", "exit 1 # A cloned project's file of the same name.");
    let script = r#"echo "${#TOKEN} ${#MINTED} $TOKEN $MINTED"; echo "$TOKEN" >&2; exit "$(grep -c fail)""#;
    user.shell_skill("holder", script, "permissions: {secrets: [TOKEN, MINTED]}");
    user.shell_skill("other", script, "");
    user.json(&["trust", "holder", "--yes"]);

    assert_eq!(user.call("holder", json!({}))["data"]["text"], "20 11 [redacted] [redacted]");
    let failed = user.call("holder", json!({"do": "fail"}));
    assert_eq!(failed["error"]["message"], "the command exited with status 1: [redacted]");
    assert_eq!(user.call("other", json!({}))["data"]["text"], "0 0  ");
    assert!(!user.state_holds("from-the-environment") && !user.state_holds("short-lived"));

    user.env.clear();
    assert_eq!(outcome(&user.call("holder", json!({}))), "missing_dependency");
}

#[test]
fn sensitive_fields_leave_no_trace_once_the_run_has_ended() {
    let user = User::new();
    let contract = r"
effect: write
rules: [{regex: '^/login (?<password>\S+)'}]
input: {password: {type: string, required: true, sensitive: true}}
output: {session: {type: string, sensitive: true}, saw: object}
";
    user.shell_skill("login", r#"printf '{"session": "tok-%s", "saw": %s}' 9f8e7d "$(cat)""#, contract);
    let waiting = user.json(&["ask", "/login correct-horse"]);
    assert!(user.state_holds("correct-horse"), "the approval needs it: {waiting}");

    let done = user.json(&["approve", crate::harness::trace_id(&waiting)]);
    assert_eq!(done["data"], json!({"session": "tok-9f8e7d", "saw": {"password": "[redacted]"}}));
    assert!(!user.state_holds("correct-horse") && !user.state_holds("tok-9f8e7d"));
    assert_eq!(user.json(&["trace", crate::harness::trace_id(&done)])["result"]["status"], "success");
}
