//! Calls a skill that writes, answers its question, and has a second caller approve exactly what was shown.

use std::fs;

use serde_json::json;
use skillway::{Caller, Decision, Object, Options, Runtime, Status, Submission};

const REFUND: &str = r#"---
name: refund
description: Refunds an order.
input_schema:
  order: {type: integer, required: true}
run:
  command: [echo, '{"refunded": {{ input.order }} }']
effect: write
---
"#;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let skill = folder.path().join("skills/refund");
    fs::create_dir_all(&skill)?;
    fs::write(skill.join("SKILL.md"), REFUND)?;
    let runtime = Runtime::open(Options {
        skills: vec![skill.display().to_string()],
        home: Some(folder.path().join("state")),
        ..Options::default()
    })?;
    let (agent, manager) = (Caller::named("agent"), Caller::named("manager"));

    let asked = runtime.submit(&agent, Submission::run("refund", Object::new())).await?.finish().await;
    assert_eq!(asked.missing, Some(vec!["order".to_owned()]));

    let answer = Decision::Resume { answer: None, input: Some(json!({"order": 1042})) };
    let waiting = runtime.decide(&agent, &asked.trace_id, answer).await?.finish().await;
    assert_eq!(waiting.status, Status::NeedsApproval);

    // The run waits in the journal, so this part could be another process on another day.
    for pending in runtime.pending_approvals(&manager, "", 10).await? {
        for call in &pending.approvals {
            println!("{} asks to run {} with {}", pending.caller, call.skill, json!(call.input));
        }
        let shown = pending.approvals.into_iter().map(|call| call.fingerprint).collect();
        let approval = Decision::Approve { fingerprints: Some(shown) };
        runtime.decide_for_another(&manager, &pending.trace_id, approval).await?.finish().await;
    }
    assert_eq!(runtime.result(&agent, &asked.trace_id).await?.data, Some(json!({"refunded": 1042})));
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
