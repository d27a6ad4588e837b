//! 3,000 files that other people wrote, beside the specification's reference validator.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::export::skills_in;
use super::python;
use crate::harness::{User, repository, skip};

/// Prints what the reference validator says of each skill under a folder.
const VALIDATE: &str = "import json, pathlib, sys, skills_ref
files = [path for path in pathlib.Path(sys.argv[1]).rglob('*') if path.name.lower() == 'skill.md' and path.is_file()]
print(json.dumps({str(path): skills_ref.validate(path.parent) for path in files}))";

/// The start of each of the validator's messages, and the rule that says the same.
const SAME: [(&str, &str); 5] = [
    ("Unexpected fields", "spec-key"),
    ("Skill name", "spec-name"),
    ("Directory name", "spec-folder"),
    ("Description exceeds", "spec-description"),
    ("Compatibility exceeds", "spec-compatibility"),
];

fn with_wild_files() -> Option<User> {
    let archive = repository().join("../shared/wild/skills.jsonl.gz");
    let has_validator =
        Command::new("python3").args(["-c", "import skills_ref"]).output().is_ok_and(|ran| ran.status.success());
    if !archive.exists() || !has_validator {
        skip("it needs ../shared/wild and the Python package skills-ref");
        return None;
    }
    let (user, lines) = (User::new(), Command::new("gzip").arg("-dc").arg(archive).output().unwrap().stdout);
    for (number, line) in String::from_utf8(lines).unwrap().lines().enumerate() {
        let file: Value = serde_json::from_str(line).unwrap();
        let path = Path::new("top").join(file["path"].as_str().unwrap());
        let (folder, name) = (path.parent().unwrap().file_name().unwrap(), path.file_name().unwrap());
        user.write(&format!("skills/{number}/{}/{}", folder.display(), name.display()), file["text"].as_str().unwrap());
    }
    Some(user)
}

#[test]
fn the_specifications_rules_agree_with_the_reference_validator() {
    let Some(user) = with_wild_files() else { return };
    let (report, verdicts) = (user.json(&["lint", "--files-only"]), python(VALIDATE, &user.path("skills")));
    let mut ours: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for finding in report["findings"].as_array().unwrap() {
        let rule = finding["rule"].as_str().filter(|rule| rule.starts_with("spec-") || *rule == "invalid-skill");
        ours.entry(finding["path"].as_str().unwrap()).or_default().extend(rule);
    }
    assert_eq!(verdicts.as_object().unwrap().len(), 3000);
    for (path, theirs) in verdicts.as_object().unwrap() {
        let ours = ours.remove(path.as_str()).unwrap_or_default();
        let theirs: Vec<&str> = theirs.as_array().unwrap().iter().filter_map(Value::as_str).collect();
        assert_eq!(ours.is_empty(), theirs.is_empty(), "{path}: {ours:?}, {theirs:?}");
        for (_, rule) in SAME.iter().filter(|(start, _)| theirs.iter().any(|message| message.starts_with(start))) {
            assert!(ours.contains(rule) || ours.contains("invalid-skill"), "{path}: {ours:?}, {theirs:?}");
        }
    }
}

#[test]
fn nearly_all_export_to_files_that_the_reference_validator_accepts() {
    let Some(user) = with_wild_files() else { return };
    let (export, verdicts) = (user.json(&["export", "out"]), python(VALIDATE, &user.path("work/out")));
    let (exported, skipped) = (export["exported"].as_array().unwrap(), export["skipped"].as_array().unwrap());
    let refused: Vec<_> = verdicts.as_object().unwrap().iter().filter(|(_, errors)| errors[0].is_string()).collect();
    assert_eq!(refused, []);
    assert_eq!((verdicts.as_object().unwrap().len(), exported.len() + skipped.len()), (exported.len(), 3000));
    assert!(
        skipped.len() <= 30 && skipped.iter().all(|one| one["reason"].as_str().unwrap().len() > 20),
        "{skipped:#?}"
    );

    let before: HashMap<String, _> =
        skills_in(&user.path("skills")).into_iter().map(|skill| (skill.id.clone(), skill)).collect();
    let after = skills_in(&user.path("work/out/agent_skills_index.yaml"));
    assert_eq!(after.len(), exported.len());
    for (entry, after) in exported.iter().zip(after) {
        let before = &before[entry["id"].as_str().unwrap()];
        assert_eq!(
            (&after.name, &after.contract, &after.body),
            (&before.name, &before.contract, &before.body),
            "{entry}"
        );
        assert_eq!(after.manual_only, before.manual_only, "{entry}");
        assert!(after.description == before.description || before.description.is_empty(), "{entry}");
    }
}
