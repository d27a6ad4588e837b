use std::{fs, os::unix::fs::PermissionsExt};

use skillway_sandbox::{Child, Ending, Error, Job, Outcome, capabilities, run, spawn};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::harness::{World, block_on};

#[test]
fn a_command_gets_its_input_and_reports_its_end() {
    let world = World::new();
    let stdin = vec![b'x'; 1 << 20];
    let job = Job { stdin: stdin.clone(), ..world.job(&["sh", "-c", "cat; echo \"$0\" >&2; exit 75", "a $b; 中"]) };
    let stderr = "a $b; 中\n".into();
    assert!(
        world.run(job) == Outcome { ending: Ending::Exited(75), stdout: stdin.clone(), stderr, refused_hosts: vec![] }
    );
    // This one leaves its input unread.
    assert_eq!(world.run(Job { stdin, ..world.job(&["sh", "-c", "kill -PIPE $$"]) }).ending, Ending::Signalled(13));
}

#[test]
fn a_command_that_cannot_start_says_why() {
    let world = World::new();
    assert_eq!(world.try_run(world.job(&["no-such-program"])), Err(Error::ProgramNotFound("no-such-program".into())));
    for (content, mode, cause) in [
        ("#!/bin/sh\n", 0o644, "not executable"),
        ("#!/bin/sh\r\n", 0o755, "carriage return"),
        ("echo\n", 0o755, "`#!`"),
    ] {
        world.output(Job { stdin: content.into(), ..world.job(&["sh", "-c", "cat > granted/script"]) });
        fs::set_permissions(world.root.join("granted/script"), fs::Permissions::from_mode(mode)).unwrap();
        let error = world.try_run(world.job(&["granted/script"])).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_long_lived_command_can_be_talked_to() {
    let world = World::new();
    block_on(async {
        let Child { mut stdin, stdout, mut process, .. } = spawn(world.job(&["cat"]), &world.policy).await.unwrap();
        let mut lines = BufReader::new(stdout).lines();
        for word in ["one", "two"] {
            stdin.write_all(format!("{word}\n").as_bytes()).await.unwrap();
            assert_eq!(lines.next_line().await.unwrap().unwrap(), word);
        }
        drop(stdin);
        assert_eq!(process.wait().await, (Ending::Exited(0), vec![]));
    });
}

#[test]
fn concurrent_commands_keep_apart() {
    let world = World::new();
    let outputs = block_on(async {
        let mut calls = tokio::task::JoinSet::new();
        for number in 0..64 {
            let script = format!("cd; echo {number} > mine; chmod 600 mine; cat *");
            let (job, policy) = (world.job(&["sh", "-ec", &script]), world.policy.clone());
            calls.spawn(async move { (format!("{number}\n").into_bytes(), run(job, &policy).await.unwrap().stdout) });
        }
        calls.join_all().await
    });
    assert!(outputs.iter().all(|(expected, output)| expected == output), "{outputs:?}");
}

#[test]
fn this_machine_enforces_everything() {
    let report = block_on(capabilities());
    assert!(report.mechanism.starts_with("Landlock") && report.protections.iter().all(|p| p.enforced), "{report:?}");
}
