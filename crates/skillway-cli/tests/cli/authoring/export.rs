use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::json;
use skillway::Skill;
use skillway::skill::{Source, load, scan};

use crate::harness::{User, outcome};

pub fn skills_in(source: &Path) -> Vec<Skill> {
    scan(&[Source::parse(source).unwrap()]).files.iter().flat_map(|file| load(file).skills).collect()
}

/// Fails unless the export's index gives the skills of `source`, in their order.
#[track_caller]
fn reads_back(source: &Path, export: &Path) {
    let essence = |skill: Skill| (skill.name, skill.description, skill.body, skill.contract, skill.manual_only);
    let [before, after] = [source, &export.join("agent_skills_index.yaml")].map(skills_in);
    assert_eq!(after.into_iter().map(essence).collect::<Vec<_>>(), before.into_iter().map(essence).collect::<Vec<_>>());
}

#[test]
fn the_examples_read_back_and_still_run() {
    let mut user = User::with_examples();
    user.config("overrides.date-diff.timeout = '60s'");
    assert_eq!(user.run(&["export", "out"]).status, 0);
    reads_back(&user.sources[0], &user.path("work/out"));
    user.sources = vec![user.path("work/out/agent_skills_index.yaml")];
    assert_eq!(user.call("date-diff", json!({"start": "2027-01-02", "end": "2027-03-15"}))["data"]["days"], 72);
}

#[test]
fn an_inline_contract_moves_to_the_sidecar_and_nothing_is_lost() {
    let user = User::new();
    let contract = "version: 1.10\ndeprecated: yes\nexamples: ['say [null](word)']\ninput: {word: {type: string, default: 'no'}}\n\
                    steps: [{id: a-b, run: {command: [./main.sh, '1.0']}, input: {none: null, empty: []}}]\nresult: '{{ steps.a-b }}'";
    let others = "author: {team: ops}\ndisable-model-invocation: true";
    user.write(
        "skills/x/SKILL.md",
        format!("---\nname: ../My Skill\ndescription: Says it.\n{contract}\n{others}\n---\nBody"),
    );
    user.write("skills/x/skillway.yaml", "timeout: 9s # The server is slow.");
    fs::set_permissions(user.write("skills/x/main.sh", "#!/bin/sh\ncat"), fs::Permissions::from_mode(0o750)).unwrap();
    symlink(user.write("private.txt", "private"), user.path("skills/x/link.txt")).unwrap();
    user.write("skills/x/inner/SKILL.md", "---\nname: inner\ndescription: Inside.\ntags: [a]\n---\n");

    let export = user.json(&["export", "out"]);
    assert_eq!(export["skipped"], json!([]));
    reads_back(&user.path("skills"), &user.path("work/out"));
    let metadata = "metadata:\n  original-name: \"../My Skill\"\n";
    let text = user.read("work/out/my-skill/SKILL.md");
    assert!(text.contains(metadata) && text.contains("team") && !text.contains("examples"), "{text}");
    assert!(user.read("work/out/my-skill/skillway.yaml").contains("# The server is slow."));
    assert_eq!(fs::metadata(user.path("work/out/my-skill/main.sh")).unwrap().permissions().mode() & 0o777, 0o750);
    assert!(
        user.path("work/out/my-skill/link.txt").is_symlink() && user.path("work/out/my-skill/inner/SKILL.md").exists()
    );
    let findings = user.json(&["lint", "--files-only", "out"])["findings"].to_string();
    assert!(!findings.contains("spec-"), "{findings}");
}

#[test]
fn namesakes_and_their_libraries_stay_apart() {
    let mut user = User::new();
    for team in ["a", "b"] {
        user.write(&format!("skills/{team}/common/team.txt"), team);
        user.write(&format!("skills/{team}/deep/who/SKILL.md"), "---\nname: who\ndescription: Says who.\n---\n");
        user.write(&format!("skills/{team}/deep/who/skillway.yaml"), "run: {command: [cat, ../../common/team.txt]}");
    }
    user.skill("common", "Has a reserved name.", "");
    assert_eq!(user.run(&["export", "out"]).status, 0);
    reads_back(&user.path("skills"), &user.path("work/out"));
    user.sources = vec![user.path("work/out")];
    let said = |skill: &Skill| user.call(&skill.name, json!({}))["data"]["text"].clone();
    let said: Vec<_> = skills_in(&user.sources[0]).iter().filter(|skill| skill.is_executable()).map(said).collect();
    assert_eq!(said, ["a", "b"]);
}

#[test]
fn nothing_is_overwritten_and_what_is_left_out_says_why() {
    let user = User::new();
    user.skill("one", "The first.", "");
    user.skill("two", "The second.", "");
    user.skill("three", "The third.", "timout: 1s");
    user.write("work/out/one/SKILL.md", "mine");
    let ran = user.run(&["export", "out"]);
    assert!(ran.stderr.contains("exists") && ran.stderr.contains("did you mean `timeout`"), "{}", ran.stderr);
    assert_eq!((ran.status, user.read("work/out/one/SKILL.md").as_str()), (1, "mine"));
    assert_eq!(skills_in(&user.path("work/out/agent_skills_index.yaml"))[0].name, "two");
    assert_eq!(outcome(&user.json(&["export", "out"])), "conflict");
    assert_eq!(outcome(&user.json(&["export", "../skills/two/out"])), "invalid_request");
}
