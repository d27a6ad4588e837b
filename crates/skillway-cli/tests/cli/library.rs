//! Finding, listing and showing skills, and the config.

use serde_json::json;

use crate::harness::{User, outcome};

#[test]
fn a_broken_skill_is_reported_with_its_line_and_hides_no_other() {
    let user = User::new();
    user.skill("good", "Works.", "version: 1.2.0");
    user.skill("bad", "Does not.", "version: 1.0.0\ntimeuot: 5s\n");
    let listing = user.json(&["list"]);
    let (skill, problem) = (&listing["skills"][0], &listing["problems"][0]);
    assert_eq!(
        (listing["skills"].as_array().unwrap().len(), &skill["name"], &skill["version"]),
        (1, &json!("good"), &json!("1.2.0"))
    );
    assert_eq!((&problem["path"], &problem["line"]), (&json!(user.path("skills/bad/skillway.yaml")), &json!(2)));
    let message = user.call("bad", json!({}))["error"]["message"].to_string();
    assert!(message.contains("skillway.yaml:2") && message.contains("timeout"), "{message}");
}

#[test]
fn the_index_follows_edits() {
    let user = User::new();
    user.skill("one", "Translate a text into French.", "");
    user.skill("two", "Resize a photo.", "");
    let leader = |request| user.json(&["route", request])["candidates"][0]["name"].clone();
    assert_eq!(leader("resize my photo"), "two");
    user.skill("one", "Resize a photo.", "");
    user.skill("two", "Translate a text into French.", "");
    assert_eq!(leader("resize my photo"), "one");
}

#[test]
fn with_no_flag_the_projects_skills_hide_the_users() {
    let mut user = User::new();
    let skill = |said| format!("---\nname: deploy\ndescription: {said}\n---\n");
    user.write("work/.agents/skills/deploy/SKILL.md", skill("The project's."));
    user.write("home/.claude/skills/deploy/SKILL.md", skill("The user's."));
    user.sources.clear();
    user.env.push(("HOME".into(), user.path("home").display().to_string()));
    assert_eq!(user.json(&["show", "deploy"])["description"], "The project's.");
}

#[test]
fn a_skills_text_cannot_drive_the_terminal() {
    let user = User::new();
    user.skill("loud", r#""Clears \e[2J the screen""#, "");
    for arguments in [&["list"][..], &["show", "loud"]] {
        let shown = user.command(arguments).env("CLICOLOR_FORCE", "1").output().unwrap().stdout;
        assert!(String::from_utf8(shown).unwrap().contains(r"Clears \u{1b}[2J the screen"));
    }
}

#[test]
fn a_mistake_in_the_config_names_its_line() {
    let user = User::new();
    user.config("\n[sandbox]\nenable = false\n");
    let error = user.json(&["list"]);
    assert_eq!(outcome(&error), "invalid_config");
    assert!(error["error"]["message"].as_str().unwrap().contains("config.toml:4"), "{error}");
}
