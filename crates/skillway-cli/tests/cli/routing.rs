//! `route`, `feedback`, `eval` and `index`.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skillway::router::{RouteOptions, Router, RouterOptions, Semantic, Wait};
use skillway::skill::{Host, Source};
use skillway::{Caller, Options, Runtime};

use crate::harness::{User, outcome, skip, trace_id};

const OFFICE: &[(&str, &str)] = &[
    ("weather", "Get the weather forecast for a city"),
    ("pdf-merge", "Merge several PDF files into one document"),
    ("mailer", "Send an email to someone"),
    ("translator", "Translate text between languages"),
    ("flights", "Search for and book flights"),
    ("stocks", "Look up a company's share price"),
    ("recipes", "Find cooking recipes by ingredient"),
];

fn office() -> User {
    let user = User::new();
    OFFICE.iter().for_each(|(name, description)| user.skill(name, description, ""));
    user
}

/// `None`, after saying so, when the models cannot be had.
pub fn with_encoder(user: User) -> Option<User> {
    let probe = office();
    probe.write("state/config.toml", "");
    let indexed = probe.run(&["--json", "index", "--multilingual"]);
    if indexed.json()["encoder"] != true {
        skip(&indexed.stderr);
        return None;
    }
    user.write("state/config.toml", "");
    Some(user)
}

fn leader(user: &User, request: &str) -> (String, String) {
    let route = user.json(&["route", request]);
    let text = |value: &Value| value.as_str().unwrap_or_else(|| panic!("{route}")).to_owned();
    (text(&route["decision"]), text(&route["candidates"][0]["name"]))
}

#[track_caller]
fn assert_found(user: &User, request: &str, skill: &str) {
    let (decision, name) = leader(user, request);
    assert!(decision != "none" && name == skill, "{request}: {decision} {name}");
}

#[test]
fn meaning_finds_a_skill_in_either_language_with_no_word_in_common() {
    let Some(user) = with_encoder(office()) else { return };
    user.skill("jz", "记录日常开支，统计每月的预算和花费", "");
    assert_found(&user, "will it rain in Oslo tomorrow?", "weather");
    assert_found(&user, "帮我订一张去东京的机票", "flights");
    assert_found(&user, "把这几个 PDF merge 一下", "pdf-merge");
    assert_found(&user, "track my monthly spending against a budget", "jz");
    for request in ["who won the 1998 world cup?", "my knee hurts when I run", "thanks!", "给我讲个笑话"] {
        assert_eq!(leader(&user, request).0, "none", "{request}");
    }
}

#[test]
fn a_clear_request_to_a_small_library_is_a_match_with_no_word_in_common() {
    let Some(user) = with_encoder(User::new()) else { return };
    user.skill("weather", "Get the current weather and forecast for a city.", "");
    user.skill("currency", "Convert an amount between two currencies.", "");
    user.skill("pdf-merge", "Merge several PDF files into one.", "");
    assert_eq!(leader(&user, "how much is 50 dollars in yen"), ("match".into(), "currency".into()));
    assert_ne!(leader(&user, "convert this video to mp3").0, "match");
}

#[test]
fn a_caller_that_cannot_wait_gets_keywords_until_the_vectors_are_made() {
    let Some(user) = with_encoder(office()) else { return };
    let sources = user.sources.iter().cloned().map(Source::Folder).collect();
    let router = Router::open(RouterOptions::new(sources, user.path("cache"))).unwrap();
    let route =
        |wait| router.route("merge these PDF files", &RouteOptions { wait, ..RouteOptions::default() }).unwrap();
    let first = route(Wait::Background);
    assert_eq!((first.encoder, first.matched().unwrap().name.as_str()), (Semantic::Pending, "pdf-merge"));
    let started = Instant::now();
    while route(Wait::Never).encoder != Semantic::Used {
        assert!(started.elapsed() < Duration::from_secs(120), "nothing made the vectors");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[tokio::test]
async fn a_skill_that_is_off_in_the_host_is_no_candidate_for_a_person_either() {
    let user = office();
    user.write("work/.claude/settings.local.json", r#"{"skillOverrides": {"pdf-merge": "off"}}"#);
    for (host, is_offered) in [(None, true), (Some(Host::Claude), false)] {
        let runtime = Runtime::open(Options {
            skills: user.sources.iter().map(|source| source.display().to_string()).collect(),
            home: Some(user.path("state")),
            working_folder: Some(user.path("work")),
            host,
            ..Options::default()
        });
        let route = runtime.unwrap().route(&Caller::default(), "merge these PDF files", 5).await.unwrap();
        assert_eq!(route.candidates.iter().any(|one| one.name == "pdf-merge"), is_offered);
    }
}

#[test]
fn every_part_of_a_compound_request_is_among_the_candidates() {
    let Some(user) = with_encoder(office()) else { return };
    for number in 0..6 {
        user.skill(
            &format!("airline-{number}"),
            &format!("Search for and book cheap flights with airline {number}"),
            "",
        );
    }
    let route = user.json(&[
        "route",
        "Search for cheap flights to Rome and book the best flight, then email Ana, and tell me if it will rain",
    ]);
    let names: Vec<&str> =
        route["candidates"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap()).collect();
    assert!(names.len() == 5 && names.contains(&"mailer") && names.contains(&"weather"), "{names:?}");
}

#[test]
fn a_warning_in_a_description_sends_the_request_elsewhere() {
    let Some(user) = with_encoder(office()) else { return };
    user.skill("docx", "Create and edit Word documents. Do not use for spreadsheets or Excel workbooks.", "");
    user.skill("tables", "Work with tabular data, rows and columns", "");
    assert_found(&user, "edit this Word document", "docx");
    assert_found(&user, "edit the columns of this Excel spreadsheet", "tables");
    assert_ne!(leader(&user, "create and edit an Excel workbook"), ("match".into(), "docx".into()));
}

#[test]
fn with_no_model_routing_uses_keywords_and_says_so() {
    let mut user = office();
    user.write("state/config.toml", "");
    let empty = user.path("hub").to_string_lossy().into_owned();
    user.env = vec![("HF_HUB_CACHE".into(), empty), ("HF_HUB_OFFLINE".into(), "1".into())];
    let ran = user.run(&["--json", "route", "merge these PDF files"]);
    assert!(ran.stderr.contains("keywords only"), "{}", ran.stderr);
    assert_eq!((&ran.json()["decision"], &ran.json()["encoder"]), (&json!("match"), &json!("unavailable")));
    assert_eq!(user.json(&["index"]), json!({"skills": 7, "problems": 0, "encoder": false}));
    assert!(!user.path("state/skillway.db").exists());
}

#[test]
fn an_edit_encodes_one_skill_and_damage_or_a_crowd_changes_no_answer() {
    let Some(user) = with_encoder(office()) else { return };
    let request = ["--json", "route", "will it rain?"];
    let crowd: Vec<_> = (0..4).map(|_| user.command(&request).stdout(Stdio::piped()).spawn().unwrap()).collect();
    let answers: Vec<Vec<u8>> = crowd.into_iter().map(|child| child.wait_with_output().unwrap().stdout).collect();
    let expected = user.run(&request).stdout;
    assert!(answers.iter().all(|answer| answer == expected.as_bytes()));

    let only = |folder: &str| fs::read_dir(user.path(folder)).unwrap().next().unwrap().unwrap().path();
    let (texts, index) = (only("state/routing/texts"), only("state/routing/index"));
    let size = || fs::metadata(&texts).unwrap().len();
    let all = size();
    for file in fs::read_dir(index).unwrap() {
        fs::write(file.unwrap().path(), "damaged").unwrap();
    }
    // As a build that was killed in mid-write leaves it.
    fs::File::options().write(true).open(&texts).unwrap().set_len(all / 2 + 7).unwrap();
    assert_eq!((user.run(&request).stdout, size()), (expected, all));

    user.skill("stocks", "Tell jokes and riddles", "");
    assert_found(&user, "know any good jokes?", "stocks");
    // Each skill has two texts, its name and its heading, and only one heading changed.
    assert_eq!(size(), all + all / 14);
}

#[test]
fn feedback_teaches_at_once_and_can_be_listed_and_undone() {
    let Some(user) = with_encoder(office()) else { return };
    let (request, reworded) =
        ("staple the quarterly board pack together", "staple together the board pack for this quarter");
    let before = user.json(&["route", reworded]);
    let asked = user.json(&["ask", request]);
    assert_ne!(outcome(&asked), "instructions");
    assert_eq!(user.json(&["feedback", trace_id(&asked), "--skill", "mailer"])["id"], 1);
    for request in [request, reworded] {
        assert_eq!(leader(&user, request), ("match".into(), "mailer".into()));
    }
    user.json(&["feedback", "--request", "what is the weather like on Mars?", "--none"]);
    assert_eq!(leader(&user, "what's the weather on Mars like").0, "none");
    assert_found(&user, "what is the weather like in Paris?", "weather");

    let listed = user.json(&["feedback", "--list"]);
    assert_eq!((&listed["feedback"][0]["request"], &listed["feedback"][1]["skill"]), (&json!(request), &Value::Null));
    assert_eq!(user.json(&["feedback", "--undo"])["id"], 2);
    assert_eq!(user.json(&["feedback", "--undo", "1"])["skill"], "mailer");
    assert_eq!(user.json(&["route", reworded]), before);
}

#[test]
fn feedback_that_cannot_be_used_is_refused() {
    let user = office();
    assert_eq!(outcome(&user.json(&["feedback", "--request", "x", "--skill", "maler"])), "not_found");
    assert_eq!(outcome(&user.json(&["feedback", "no-such-run", "--none"])), "not_found");
    assert_eq!(outcome(&user.json(&["feedback", "--request", " ", "--none"])), "invalid_request");
    assert_eq!(outcome(&user.json(&["feedback", "--undo"])), "not_found");
    assert_eq!(user.run(&["feedback", "--request", "x"]).status, 2);
    assert_eq!(user.json(&["feedback"]), json!({"feedback": []}));
}

#[test]
fn eval_reads_each_form_of_cases_and_fails_under_the_minimum() {
    let user = office();
    let lines = [
        json!({"request": "merge the PDF files", "expect": ["pdf-merge"]}),
        json!({"request": "email me the weather forecast", "expect": "mailer"}),
        json!({"request": "sing a song", "expect": []}),
    ];
    user.write("work/cases.jsonl", format!("\u{feff}{}\r\n\r\n{}\r\n{}", lines[0], lines[1], lines[2]));
    let report = user.json(&["eval", "cases.jsonl"]);
    assert_eq!(
        (&report["hit_at_1"], &report["missed_triggers"], &report["false_triggers"]),
        (&json!(0.5), &json!(1), &json!(0))
    );
    assert_eq!(report["confused"], json!([{"expected": "mailer", "got": "weather", "count": 1}]));
    assert_eq!(["0.5", "51%", "60"].map(|min| user.run(&["eval", "cases.jsonl", "--min", min]).status), [0, 1, 1]);
    let tuned = user.run(&["eval", "cases.jsonl", "--tune"]).stdout;
    user.write("state/config.toml", format!("{}encoder = false", &tuned[tuned.find("[routing]").unwrap()..]));
    assert_eq!(user.run(&["eval", "cases.jsonl"]).status, 0);

    user.config("");
    let triggers = json!([
        {"query": "send an email", "should_trigger": true},
        {"query": "merge the PDF files", "should_trigger": false},
        {"query": "mailer: send an email", "should_trigger": false},
    ]);
    let inside = user.write("skills/mailer/evals/triggers.json", format!("{triggers:#}"));
    user.write("work/triggers.json", triggers.to_string());
    let report = user.json(&["eval", inside.to_str().unwrap()]);
    assert_eq!((&report["hit_at_1"], &report["false_triggers"]), (&json!(1.0), &json!(1)));
    assert_eq!(user.json(&["eval", "triggers.json", "--skill", "mailer"]), report);
    assert!(user.run(&["eval", "triggers.json"]).stderr.contains("--skill NAME"));

    user.write(
        "work/evals.json",
        json!({"skill_name": "flights", "evals": [{"id": 1, "prompt": "book flights"}]}).to_string(),
    );
    assert_eq!(user.json(&["eval", "evals.json"])["hit_at_1"], 1.0);
    user.write("work/bad.jsonl", format!("{}\n{{\"request\": \"x\"}}", lines[0]));
    assert!(user.run(&["eval", "bad.jsonl"]).stderr.contains("bad.jsonl:2: a case needs `expect`"));
}

#[test]
fn one_everyday_word_is_no_match_in_a_tiny_library() {
    let user = User::new();
    user.skill("pdf-tools", "Extracts text and tables from PDF files.", "");
    user.skill("weather", "Gives the current weather in a city.", "");
    user.skill("deploy", "Deploys the app to production servers.", "");
    let decision = |request| user.json(&["route", request])["decision"].clone();
    for request in ["book a table for dinner", "the current price of gold", "delete old files", "music production tips"]
    {
        assert_eq!(decision(request), "suggest", "{request}");
    }
    for request in ["weather in Oslo", "read this pdf", "extract the tables", "to production"] {
        assert_eq!(decision(request), "match", "{request}");
    }
}
