//! What agents do that leaves no run.

use serde_json::json;

use super::each;
use crate::harness::User;
use crate::mcp::client::Client;

#[test]
fn agents_searches_loads_and_hints_reach_the_report() {
    let user = User::new();
    user.skill("weather", "Get the weather forecast for a city", "");
    user.skill("mailer", "Send an email to someone", "");
    user.skill("pdf-merge", "Merge several PDF files into one document", "");
    user.skill("pdf-join", "Merge several PDF files into one document", "");
    let mut agent = Client::new(&user);
    let mut find = |request: &str| agent.call("find_skills", json!({ "request": request }));
    find("water the garden plants");
    find("the weather forecast for a city");
    find("merge these PDF files into one document");
    agent.load("pdf-merge");
    assert!(agent.hang_up());
    let prompt = json!({"prompt": "send an email to someone called Quentin"}).to_string();
    assert!(user.run_with_input(&["hook"], &prompt).stdout.contains("mailer"));

    let report = user.json(&["report"]);
    assert_eq!(each(&report["unserved"]["clusters"], "samples"), json!([["water the garden plants"]]));
    assert_eq!(report["used_by_agents"], json!(["mailer", "pdf-merge"]));
    assert_eq!(each(&report["unused"], "skill"), json!(["pdf-join", "weather"]));
    assert!(!user.state_holds("Quentin"));

    assert_eq!(user.json(&["erase", "--caller", "agent"])["searches"], 1);
    assert_eq!(user.json(&["report"])["unserved"]["requests"], 0);
    assert!(!user.state_holds("garden plants"));
}
