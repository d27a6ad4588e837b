//! The Skills extension serves loose skills in a form that the reference validator accepts.

use std::process::Command;

use serde_json::{Value, json};

use super::client::{Client, beside_tests, column, installed};
use crate::harness::{User, repository, skip};

fn all_skills(client: &mut Client) -> Vec<Value> {
    let (mut skills, mut params) = (Vec::new(), json!({}));
    loop {
        let page = client.request("skills/list", params);
        skills.extend(page["skills"].as_array().unwrap_or_else(|| panic!("{page}")).clone());
        let Some(cursor) = page.get("nextCursor") else { return skills };
        params = json!({"cursor": cursor});
    }
}

fn text(client: &mut Client, uri: &Value) -> Value {
    client.request("resources/read", json!({"uri": uri}))["contents"][0]["text"].clone()
}

/// Holds every served `SKILL.md` to the reference validator, to its listed front matter and to its digest.
fn validate(user: &User) -> usize {
    let mut client = Client::new(user);
    let mut skills = all_skills(&mut client);
    skills.iter_mut().for_each(|skill| skill["text"] = text(&mut client, &skill["uri"]));
    if let Some(python) = installed("venv/bin/python") {
        let served = user.write("served.json", json!(skills).to_string());
        let checked = Command::new(python).arg(beside_tests("validate.py")).arg(served).output().unwrap();
        assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
    }
    skills.len()
}

#[test]
fn a_loose_skill_is_served_valid_and_loses_nothing() {
    let user = User::new();
    let description = format!("Use when: {}", "long ".repeat(300).trim());
    let front = format!(
        "name: Café Menu\ndescription: {description}\nversion: 1.10\ntags: [a, b]\nallowed-tools: [Read, Grep]\n\
         metadata: {{version: 2, deep: {{x: 1}}}}\nlicense: MIT"
    );
    user.write("skills/menu/skill.md", format!("\u{feff}---\n{front}\n---\nCook.\n").replace('\n', "\r\n"));
    user.write("skills/menu/notes/a b#1.bin", [0xff, 0]);
    let mut client = Client::new(&user);
    let skill = client.request("skills/get", json!({"uri": "skill://cafe-menu/SKILL.md"}))["skill"].clone();
    let metadata = json!({
        "version": "2", "deep": "{\"x\":1}", "original-name": "Café Menu", "original-description": description,
        "original-version": "1.10", "tags": "[\"a\",\"b\"]",
    });
    let expected = json!({
        "name": "cafe-menu", "description": description[..1024].trim(), "allowed-tools": "Read Grep", "license": "MIT",
        "metadata": metadata,
    });
    assert_eq!(skill["frontmatter"], expected);
    assert!(text(&mut client, &skill["uri"]).as_str().unwrap().ends_with("---\nCook.\n"));
    let file = "skill://cafe-menu/notes/a%20b%231.bin";
    assert_eq!(column(&skill["resources"], "uri"), ["skill://cafe-menu/SKILL.md", file]);
    assert_eq!(client.request("resources/read", json!({"uri": file}))["contents"][0]["blob"], "/wA=");
    let mut folder = |uri: &str| client.request("resources/directory/read", json!({"uri": uri}))["resources"].clone();
    assert_eq!(column(&folder("skill://cafe-menu"), "mimeType"), ["text/markdown", "inode/directory"]);
    assert_eq!(column(&folder("skill://cafe-menu/notes"), "uri"), [file]);
    user.write("skills/outside.txt", "secret");
    assert_eq!(text(&mut client, &json!("skill://cafe-menu/%2E%2E/outside.txt")), Value::Null);
    assert_eq!(validate(&user), 1);
}

#[test]
fn any_names_and_front_matter_come_out_valid_and_distinct() {
    let (mut user, mut random) = (User::new(), fastrand::Rng::with_seed(3));
    let pieces = [
        "a", "Z", "no", "-", "---", "_", ": ", " #", "\"", "\\", "\n", "\t", "é", "天气", "🦀", "\u{85}", "\u{2028}",
        "1.0", "[",
    ];
    let mut words =
        || (0..random.choice([1, 2, 5, 90]).unwrap()).map(|_| random.choice(pieces).unwrap()).collect::<String>();
    let entry = |_| {
        let extra = json!({words(): words(), "nested": [words()]});
        json!({"name": format!("{}x", words()), "description": words(), "compatibility": words(), "metadata": extra, "tags": [words()]})
    };
    user.sources = vec![user.write("library.json", (0..150).map(entry).collect::<Value>().to_string())];
    assert_eq!(validate(&user), user.json(&["list"])["skills"].as_array().unwrap().len());
}

#[test]
fn odd_files_from_the_wild_come_out_valid() {
    let (mut user, cases) = (User::new(), repository().join("../shared/wild/cases"));
    if !cases.exists() {
        return skip("../shared/wild/cases is missing");
    }
    user.sources = vec![cases];
    assert!(validate(&user) >= 25);
}
