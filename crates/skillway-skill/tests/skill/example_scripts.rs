//! What an example's `tests/cases.yaml` cannot set up.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::Folder;

#[test]
fn commit_analysis_runs_nothing_that_a_repository_configures() {
    if ["git", "python3"].iter().any(|program| Command::new(program).arg("--version").output().is_err()) {
        assert!(std::env::var_os("CI").is_none(), "git or python3 is missing");
        return eprintln!("skipped: git or python3 is missing");
    }
    let folder = Folder::with(&[(".gitattributes", "* diff=x filter=x\n"), ("a.txt", "one\n")]);
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.current_dir(&folder.path).env("GIT_CONFIG_GLOBAL", "/dev/null").args(arguments);
        assert!(command.output().unwrap().status.success());
    };
    git(&["init"]);
    git(&["add", "."]);
    git(&["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "feat: one"]);
    let (hook, marker) = (folder.path.join("hook"), folder.path.join("ran"));
    folder.write("hook", format!("#!/bin/sh\ntouch '{}'\n", marker.display()));
    std::fs::set_permissions(&hook, PermissionsExt::from_mode(0o755)).unwrap();
    for key in ["core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv", "filter.x.clean", "gpg.program"] {
        git(&["config", key, hook.to_str().unwrap()]);
    }
    folder.write("input.json", json!({"repository": folder.path, "days": 7}).to_string());

    let library = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/skills");
    let output = (Command::new("python3").arg("-B"))
        .arg(library.join("domains/code/commit-analysis/scripts/analyse.py"))
        .env("PYTHONPATH", library.join("common"))
        .stdin(std::fs::File::open(folder.path.join("input.json")).unwrap())
        .output()
        .unwrap();
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((&answer["data"]["kinds"], &answer["data"]["insertions"]), (&json!({"feat": 1}), &json!(2)));
    assert!(!marker.exists());
}
