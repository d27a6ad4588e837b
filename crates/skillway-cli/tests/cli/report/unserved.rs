//! Clusters of requests that no skill served.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use serde_json::{Value, json};

use super::each;
use crate::harness::{User, outcome, repository, skip};
use crate::routing::with_encoder;

const REQUESTS: [&str; 6] = [
    "book a flight to Paris",
    "please book me a flight to Rome",
    "book a flight to Paris",
    "water the garden plants",
    "water my plants",
    "weather forecast for the city of Oslo",
];

fn office() -> User {
    let user = User::new();
    user.skill("weather", "Get the weather forecast for a city", "");
    user.skill("mailer", "Send an email to someone", "");
    user.skill("pdf-merge", "Merge several PDF files into one document", "");
    user.skill("pdf-join", "Merge several PDF files into one document", "");
    user
}

#[test]
fn unmatched_requests_and_parts_and_unanswered_choices_are_unserved() {
    let user = office();
    REQUESTS.into_iter().for_each(|request| drop(user.json(&["ask", request])));
    let compound = user.json(&["ask", "Get the weather forecast for a city, and then book a flight to Lima"]);
    assert_eq!(compound["unmatched"].as_array().map(Vec::len), Some(1), "{compound}");
    let choice = user.json(&["ask", "merge these PDF files into one document"]);
    assert_eq!(outcome(&choice), "needs_input");

    let report = user.json(&["report"]);
    let clusters = &report["unserved"]["clusters"];
    assert_eq!(each(clusters, "requests"), json!([4, 2, 1]), "{clusters}");
    assert!(clusters[2]["nearest_skill"].as_str().unwrap().starts_with("pdf-"));
    assert_eq!(report["overlapping"], json!([{"skills": ["pdf-join", "pdf-merge"], "ties": 1, "alike": true}]));

    user.json(&["resume", choice["trace_id"].as_str().unwrap(), "pdf-merge"]);
    assert_eq!(user.json(&["report"])["unserved"]["requests"], 6);
    assert_eq!(
        user.json(&["report", "--skill", "pdf-merge"])["profile"],
        json!({
            "skill": "pdf-merge",
            "typical_requests": ["merge these PDF files into one document"],
            "similar": ["pdf-join"],
            "next": [],
        })
    );
}

#[test]
fn a_file_of_requests_gives_the_same_clusters_however_it_was_saved() {
    let user = office();
    let unserved = |bytes: Vec<u8>| {
        user.write("work/past", bytes);
        user.json(&["report", "--requests", "past"])
    };
    let clean = unserved(REQUESTS.join("\n").into())["unserved"].clone();
    assert_eq!(each(&clean["clusters"], "requests"), json!([3, 2]));
    let marked = format!("\u{feff}{}\r\n\r\n", REQUESTS.join(" \r\n"));
    for saved in [
        REQUESTS.map(|request| format!("{}\n", json!({"request": request, "at": 1}))).concat().into_bytes(),
        format!("{:#}", json!(REQUESTS)).into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.into_bytes(),
    ] {
        assert_eq!(unserved(saved)["unserved"], clean);
    }
    let refused = unserved(b"{\"request\": \"hello\"}\n{\"prompt\": \"hello\"}".into());
    assert_eq!(refused["error"]["message"], "past: line 2 is not a JSON object with `request`");
    assert_eq!(user.json(&["runs"])["runs"], json!([]));
}

/// A skill has come back when it has most of the samples of one of the twenty clusters.
#[test]
fn skills_taken_out_of_clinc150_come_back_as_clusters() {
    let suite = repository().join("../shared/routing/clinc150");
    if !suite.exists() {
        return skip("../shared/routing is not there");
    }
    let Some(mut user) = with_encoder(User::new()) else { return };
    let read = |file: &str| -> Vec<Value> {
        fs::read_to_string(suite.join(file)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let lines = |values: &[Value]| values.iter().map(|value| format!("{value}\n")).collect::<String>();
    let cases = [read("cases.jsonl"), read("confirmed.jsonl")].concat();
    let labels: HashMap<&str, &Value> =
        cases.iter().map(|case| (case["request"].as_str().unwrap(), &case["expect"][0])).collect();
    user.write("work/past.jsonl", lines(&cases));

    let came_back = [1, 2, 3].map(|seed| {
        let mut skills = read("skills.jsonl");
        fastrand::Rng::with_seed(seed).shuffle(&mut skills);
        let (removed, kept) = skills.split_at(20);
        user.sources = vec![user.write("skills.jsonl", lines(kept))];
        let report = user.json(&["report", "--requests", "past.jsonl"]);
        let mut found = BTreeSet::new();
        for cluster in report["unserved"]["clusters"].as_array().unwrap() {
            let samples = cluster["samples"].as_array().unwrap();
            let leads = |name: &&str| {
                let is_its = |sample: &&Value| labels.get(sample.as_str().unwrap()).is_some_and(|label| *label == name);
                samples.iter().filter(is_its).count() * 2 > samples.len()
            };
            found.extend(removed.iter().filter_map(|skill| skill["name"].as_str()).find(leads));
        }
        found.len()
    });
    println!("of 20: {came_back:?}");
    // One draw moves by a skill or two with the encoder's rounding, so the floor is on their mean.
    assert!(came_back.iter().sum::<usize>() >= 13 * came_back.len());
}
