//! The example library, held to its own `lint` and `test`.

use serde_json::json;

use crate::harness::User;

#[test]
fn the_examples_pass_lint_and_every_one_of_their_cases() {
    let user = User::with_examples();
    let patient = ["date-diff", "calculator"].map(|name| format!("overrides.{name}.timeout = '60s'\n"));
    user.write("state/config.toml", patient.concat());
    for check in [&["lint", "--strict"][..], &["test", "--min", "100%"]] {
        let ran = user.run(check);
        assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn commit_analysis() {
    let user = User::with_examples();
    let git = |arguments: &[&str]| {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=dev", "-c", "user.email=dev@example.com"]).args(arguments);
        assert!(git.current_dir(user.path("work")).output().unwrap().status.success());
    };
    git(&["init"]);
    for subject in ["feat: one", "fix: two"] {
        user.write("work/file.txt", subject);
        git(&["add", "."]);
        git(&["commit", "-m", subject]);
    }
    let envelope = user.json(&["ask", "Summarise the git commits from the last 21 days"]);
    assert_eq!(envelope["data"]["commits"], json!(2), "{envelope}");
}
