//! Edits take effect while the server runs.

use std::fs;

use serde_json::json;

use super::client::{Client, column};
use crate::harness::{User, outcome, wait_until};

#[test]
fn skills_are_added_edited_and_removed() {
    let user = User::new();
    let mut client = Client::new(&user);
    assert_eq!(outcome(&client.load("origami")), "not_found");
    user.skill("origami", "Fold paper cranes.", "");
    wait_until("it is added", || client.load("origami")["description"] == "Fold paper cranes.");
    assert_eq!(
        column(&client.call("find_skills", json!({"request": "paper cranes"}))["candidates"], "name"),
        ["origami"]
    );
    user.write("skills/origami/prompt.md", "Crease first.");
    wait_until("its prompt is read", || client.load("origami")["instructions"].to_string().contains("Crease first."));
    user.write("skills/origami/SKILL.md", "---\ndescription: Fold boats.\ndisable-model-invocation: true\n---\n");
    client.wait_for_notice("notifications/prompts/list_changed");
    assert_eq!(outcome(&client.load("origami")), "permission_denied");
    fs::remove_dir_all(user.path("skills/origami")).unwrap();
    wait_until("it is removed", || outcome(&client.load("origami")) == "not_found");
}

#[test]
fn a_broken_edit_keeps_the_last_good_version_and_is_reported_once() {
    let user = User::new();
    user.shell_skill("echo", "cat", "version: 1.0.0");
    let mut client = Client::new(&user);
    assert_eq!(client.run("echo", json!({}))["version"], "1.0.0");
    let reports = || user.read("log").matches("the last good version stays in use").count();
    for (number, (file, text)) in [("skillway.yaml", "run: {command: [sh, "), ("SKILL.md", "")].into_iter().enumerate()
    {
        let before = reports();
        user.write(&format!("skills/echo/{file}"), text);
        wait_until("it is reported", || reports() > before);
        user.skill(&format!("other-{number}"), "Another.", "");
        wait_until("a later edit is read", || client.load(&format!("other-{number}"))["name"].is_string());
        let ran = client.run("echo", json!({"n": number}));
        assert_eq!((outcome(&ran), &ran["version"], reports()), ("success", &json!("1.0.0"), before + 1));
    }
    user.shell_skill("echo", "echo repaired", "");
    wait_until("it is repaired", || {
        client.run("echo", json!({"n": fastrand::u32(..)}))["data"].to_string().contains("repaired")
    });
}

#[test]
fn a_call_in_flight_ends_on_the_version_that_it_began_with() {
    let user = User::new();
    let script = format!("until [ -e {} ]; do sleep 0.05; done; cat word", user.path("out/go").display());
    user.writing_skill("slow", &script, "timeout: 1m");
    user.write("skills/slow/word", "old");
    user.run(&["trust", "slow", "--yes"]);
    user.config("overrides.slow.confirm = 'never'");
    let mut client = Client::new(&user);
    let id = client.begin("tools/call", json!({"name": "run_skill", "arguments": {"name": "slow"}}));
    wait_until("it runs", || user.writes("slow") == 1);
    user.write("skills/slow/word", "new");
    user.skill("slow", "Edited.", "");
    wait_until("the edit is read", || client.load("slow")["description"] == "Edited.");
    user.write("out/go", "");
    assert_eq!(client.end(id)["structuredContent"]["data"], json!({"text": "old"}));
}

#[test]
fn folders_that_appear_later_and_links_count() {
    let mut user = User::new();
    user.sources.clear();
    user.env.push(("HOME".into(), user.path("home").display().to_string()));
    user.skill("linked", "First.", "");
    let skill = |description: &str| format!("---\nname: both\ndescription: {description}\n---\n");
    let mut client = Client::start(&user, user.command(&["mcp", "--host", "claude"]), json!({}));
    assert_eq!(outcome(&client.load("both")), "not_found");
    user.write("work/.claude/skills/both/SKILL.md", skill("The project's."));
    wait_until("the project's folder is found", || client.load("both")["description"] == "The project's.");
    user.write("home/.claude/skills/both/SKILL.md", skill("The user's."));
    wait_until("the user's wins, as in that host", || client.load("both")["description"] == "The user's.");
    std::os::unix::fs::symlink(user.path("skills/linked"), user.path("work/.claude/skills/linked")).unwrap();
    wait_until("the link is followed", || client.load("linked")["description"] == "First.");
    user.skill("linked", "Second.", "");
    wait_until("its target is watched", || client.load("linked")["description"] == "Second.");
}

#[test]
fn a_resident_of_a_library_that_was_never_indexed_is_listed_or_announced() {
    let user = User::new();
    (0..300).for_each(|number| user.skill(&format!("skill-{number}"), "One of many.", ""));
    user.shell_skill("echo", "cat", "resident: true");
    let mut client = Client::new(&user);
    if client.residents().is_empty() {
        client.wait_for_notice("notifications/tools/list_changed");
    }
    assert_eq!(client.residents()[0]["name"], "echo");
}
