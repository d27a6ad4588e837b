//! The example flows, on a real git repository.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{User, outcome, trace_id};

fn git(user: &User, arguments: &[&str]) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=dev", "-c", "user.email=dev@example.com"]).args(arguments);
    let output = git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(user.path("work")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn commit(user: &User, subject: &str, files: &[(&str, &str)]) {
    files.iter().for_each(|(name, text)| drop(user.write(&format!("work/{name}"), text)));
    git(user, &["add", "."]);
    git(user, &["commit", "-m", subject]);
}

/// `tidy` can be merged into `main`. `risky`, which is checked out, has one of every finding.
fn with_repository() -> User {
    let user = User::with_examples();
    git(&user, &["init", "-b", "main"]);
    let first = [("app.py", "a\n"), ("requirements.txt", "flask==2.0\n"), (".gitattributes", "* merge=x diff=x\n")];
    commit(&user, "chore: begin", &first);
    git(&user, &["branch", "risky"]);
    commit(&user, "fix: the total", &[("app.py", "b\n")]);
    git(&user, &["switch", "-c", "tidy"]);
    commit(&user, "docs: explain", &[("README.md", "Hello\n")]);
    git(&user, &["switch", "risky"]);
    let large = "x".repeat(2 << 20);
    let files = [
        ("app.py", "c\n"),
        ("requirements.txt", "flask==3.0\n"),
        ("db/migrations/0002.sql", "ALTER TABLE t ADD c;\n"),
        ("大 file.bin", &large),
        ("notes.txt", "<<<<<<< ours\n=======\n>>>>>>> theirs\n"),
    ];
    commit(&user, "feat(cart): add [coupons](x)", &files);
    user
}

#[test]
fn pr_check_finds_each_risk_and_runs_nothing_that_the_repository_configures() {
    let user = with_repository();
    // Were the driver to run, it would report every merge as clean.
    git(&user, &["config", "merge.x.driver", "true"]);
    git(&user, &["config", "diff.external", "false"]);
    let mut found = user.call("pr-check", json!({}));
    assert_eq!(found["data"]["reasons"].take().as_array().map(Vec::len), Some(5), "{found}");
    let expected = json!({
        "branch": "HEAD", "base": "main", "commits": 1, "files": 5, "lines": 9,
        "conflicts": ["app.py"],
        "markers": ["notes.txt"],
        "large_files": [{"path": "大 file.bin", "bytes": 2 << 20}],
        "migrations": [{"path": "db/migrations/0002.sql", "change": "added"}],
        "dependencies": [{"path": "requirements.txt", "added": ["flask==3.0"], "removed": ["flask==2.0"]}],
        "risk": "high", "reasons": null,
    });
    assert_eq!(found["data"], expected);
    let reply = |branch: &str| user.call("pr-check", json!({"branch": branch}))["reply"].take();
    assert_eq!(reply("tidy"), "Low risk: 1 file changed between main and tidy.");
    assert_eq!(reply("main"), "Low risk: 1 file changed between main~1 and main.");
    assert_eq!(outcome(&user.call("pr-check", json!({"base": "--output=x"}))), "BRANCH_NOT_FOUND");
}

#[test]
fn delivery_check_makes_a_checklist_only_when_there_is_a_risk() {
    let user = with_repository();
    let summary = |branch: &str| {
        let done = user.call("delivery-check", json!({"branch": branch}));
        assert!(done["data"]["report"].as_str().is_some_and(|report| report.contains("Commits: 2.")), "{done}");
        json!([done["data"]["ready"], done["data"]["checklist"].as_array().unwrap().len()])
    };
    assert_eq!([summary("tidy"), summary("risky")], [json!([true, 0]), json!([false, 5])]);
}

#[test]
fn a_period_that_is_unclear_is_asked_about_and_not_taken_for_a_week() {
    let user = with_repository();
    let asked = user.json(&["ask", "--skill", "weekly-report", "Write a report on last month's commits"]);
    assert_eq!((outcome(&asked), &asked["missing"]), ("needs_input", &json!(["days"])), "{asked}");
    let done = user.json(&["resume", trace_id(&asked), "31"]);
    assert!(done["reply"].as_str().is_some_and(|reply| reply.starts_with("# Report on the last 31 days")), "{done}");
}

#[test]
fn a_check_and_a_report_asked_for_together_are_one_plan() {
    let user = with_repository();
    for request in
        ["Check the code, and turn last week's commits into a report", "检查一下代码，再把上周的提交整理成周报"]
    {
        let done = user.json(&["ask", request]);
        let steps = done["steps"].as_array().unwrap_or_else(|| panic!("{done}"));
        let skills: Vec<&Value> = steps.iter().map(|step| &step["skill"]).collect();
        assert_eq!(
            json!([done["status"], skills, done["unmatched"]]),
            json!(["success", ["pr-check", "commit-analysis", "weekly-report"], []])
        );
        let reply = done["reply"].as_str().unwrap();
        assert!(reply.starts_with("High risk") && reply.contains("## New\n\n- add \\[coupons\\](x) (dev, "), "{reply}");
    }
}
