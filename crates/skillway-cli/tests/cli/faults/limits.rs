//! The limits that are cheap to reach, at each one and past it. `benchmarks/limits.py` has the large ones.

use std::fs::File;
use std::process::Command;

use serde_json::json;

use crate::harness::{Ran, User};

/// All that a command prints, with a gigabyte of memory and a minute.
fn capped(user: &User, arguments: &[&str], stdin: File) -> String {
    let (plain, mut command) = (user.command(arguments), Command::new("timeout"));
    command.args(["60", "prlimit", "--data=1073741824"]).arg(plain.get_program()).args(plain.get_args());
    command.current_dir(user.path("work")).env("SKILLWAY_HOME", user.path("state")).env_remove("SKILLWAY_CONFIG");
    let ran = Ran::from(command.stdin(stdin).output().unwrap());
    assert!((0..=5).contains(&ran.status), "{arguments:?} ended with {}: {}", ran.status, ran.stderr);
    ran.stdout + &ran.stderr
}

/// `attempt` gives what is printed for an input of that size, which has `refusal` only past the limit.
#[track_caller]
fn holds(limit: usize, refusal: &str, attempt: impl Fn(&User, usize) -> String) {
    for size in [limit, limit + 1] {
        let printed = attempt(&User::new(), size);
        let is_right = if size > limit { printed.contains(refusal) } else { !printed.contains("error") };
        assert!(is_right, "at {size}: {}", printed.chars().take(500).collect::<String>());
    }
}

fn given(user: &User, arguments: &[&str], input: &str) -> String {
    capped(user, arguments, File::open(user.write("stdin", input)).unwrap())
}

fn listed(user: &User, contract: &str) -> String {
    user.skill("one", "Forecasts rain.", contract);
    given(user, &["list"], "")
}

#[test]
fn a_skills_files_load_up_to_each_limit() {
    holds(1 << 20, "1 MiB", |user, size| listed(user, &format!("cost: 1\n#{}", "x".repeat(size - 9))));
    holds(200, "200 rules", |user, size| {
        listed(user, &json!({"rules": vec![json!({"regex": r"rain \w+"}); size]}).to_string())
    });
    holds(8, "8 deep", |user, size| listed(user, &format!("input: {{a: 'string{}'}}", "[]".repeat(size))));
    let user = User::new();
    user.write("work/many.jsonl", "{\"name\": \"a\"}\n".repeat(200_001));
    assert!(given(&user, &["--skills", "many.jsonl", "list"], "").contains("200000 skills"));
    let large = json!({"rules": vec![json!({"regex": r"\w{150}"}); 200]});
    assert!(listed(&User::new(), &large.to_string()).contains("size limit"));
}

#[test]
fn requests_are_taken_up_to_each_limit() {
    let run = |user: &User, input: &str| {
        user.shell_skill("one", "echo '{}'", "input_schema: {type: object}");
        given(user, &["run", "one", "--input", "-"], input)
    };
    holds(100, "100 levels", |user, size| run(user, &format!(r#"{{"a":{}{}}}"#, "[".repeat(size), "]".repeat(size))));
    assert!(run(&User::new(), &format!(r#"{{"a":[{}1]}}"#, "1,".repeat(2_000_000))).contains("2000000 values"));
    holds(1 << 20, "1 MiB", |user, size| {
        given(user, &["route", "--batch", "-"], &json!({"request": "x".repeat(size)}).to_string())
    });
    holds(64 << 10, "64 KiB", |user, size| given(user, &["feedback", "--none", "--request", &"x".repeat(size)], ""));
    holds(64, "64", |user, size| given(user, &["keys", "create", &"k".repeat(size)], ""));
    holds(366, "366 days", |user, size| given(user, &["report", "--days", &size.to_string()], ""));
}

#[test]
fn input_without_end_is_refused() {
    let user = super::library();
    assert!(Command::new("mkfifo").arg(user.path("work/pipe")).status().unwrap().success());
    for (arguments, refusal) in [
        (&["run", "weather", "--input", "-"][..], "16 MiB"),
        (&["route", "--batch", "-"], "8 MiB"),
        (&["eval", "/dev/zero"], "error"),
        (&["replay", "./pipe"], "error"),
        (&["--config", "pipe", "list"], "not a regular file"),
        (&["install", "./pipe"], "error"),
    ] {
        let printed = capped(&user, arguments, File::open("/dev/zero").unwrap());
        assert!(printed.contains(refusal), "{arguments:?}: {printed}");
    }
}
