//! The least that routing must achieve on the public suites in `../shared/routing`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::{User, repository, skip};
use crate::routing::with_encoder;

struct Suites {
    user: User,
    folder: PathBuf,
}

impl Suites {
    fn find() -> Option<Self> {
        let folder = repository().join("../shared/routing");
        if !folder.exists() {
            skip("../shared/routing is not there");
            return None;
        }
        let user = with_encoder(User::new())?;
        // Vectors are keyed by model and text, so keeping them between runs can change no result.
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("routing-texts");
        fs::create_dir_all(&kept).unwrap();
        fs::create_dir(user.path("state/routing")).unwrap();
        std::os::unix::fs::symlink(kept, user.path("state/routing/texts")).unwrap();
        Some(Self { user, folder })
    }

    fn read(&self, suite: &str, file: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.folder.join(suite).join(format!("{file}.jsonl"))).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn eval<'a>(&mut self, skills: &[Value], cases: impl Iterator<Item = &'a Value>) -> Value {
        let lines = |values: Vec<&Value>| values.iter().map(|value| format!("{value}\n")).collect::<String>();
        self.user.sources = vec![self.user.write("skills.jsonl", lines(skills.iter().collect()))];
        self.user.write("work/cases.jsonl", lines(cases.collect()));
        self.user.json(&["eval", "cases.jsonl"])
    }
}

fn number(report: &Value, key: &str) -> f64 {
    report[key].as_f64().unwrap_or_else(|| panic!("no {key} in {report}"))
}

fn share(report: &Value, kind: &str, decision: &str) -> f64 {
    number(&report[format!("{kind}_decisions")], decision) / number(report, kind)
}

fn expected(case: &Value) -> usize {
    case["expect"].as_array().unwrap().len()
}

#[test]
fn ranking_and_abstention_meet_their_floors() {
    let Some(mut suites) = Suites::find() else { return };
    let mut reports = Vec::new();
    for suite in ["toole", "clinc150", "bfcl-live", "skillsbench", "acebench-zh"] {
        let (skills, cases) = (suites.read(suite, "skills"), suites.read(suite, "cases"));
        let apart = |case: &&Value| suite == "toole" && expected(case) > 1;
        let report = suites.eval(&skills, cases.iter().filter(|case| !apart(case)));
        assert!(share(&report, "positive", "none") <= 0.12, "{suite}: {report}");
        if let Some((_, floor)) = [("toole", 0.84), ("clinc150", 0.95)].into_iter().find(|(name, _)| *name == suite) {
            assert!(
                number(&report, "auroc") >= floor && share(&report, "negative", "none") >= 0.4,
                "{suite}: {report}"
            );
        }
        if suite == "clinc150" {
            assert!(
                share(&report, "positive", "match") >= 0.8 && share(&report, "negative", "match") <= 0.08,
                "{report}"
            );
        }
        reports.push(report);
        reports.extend((suite == "toole").then(|| suites.eval(&skills, cases.iter().filter(apart))));
    }
    let mean = |key| reports.iter().map(|report| number(report, key)).sum::<f64>() / reports.len() as f64;
    assert!(mean("hit_at_1") >= 0.78 && mean("ndcg_at_5") >= 0.84, "{} / {}", mean("hit_at_1"), mean("ndcg_at_5"));
}

#[test]
fn teaching_half_the_skills_does_not_starve_the_rest() {
    let Some(mut suites) = Suites::find() else { return };
    let [skills, cases, confirmed] = ["skills", "cases", "confirmed"].map(|file| suites.read("toole", file));
    let taught: Vec<&Value> = skills.iter().step_by(2).map(|skill| &skill["name"]).collect();
    let mut hits = |count: usize, of_taught: bool| {
        let mut skills = skills.clone();
        for skill in skills.iter_mut().step_by(2) {
            let examples =
                confirmed.iter().filter(|case| case["expect"][0] == skill["name"]).map(|case| &case["request"]);
            skill["examples"] = json!(examples.take(count).collect::<Vec<_>>());
        }
        let half = cases.iter().filter(|case| expected(case) == 1 && taught.contains(&&case["expect"][0]) == of_taught);
        number(&suites.eval(&skills, half), "hit_at_1")
    };
    let gain = hits(10, true) - hits(0, true);
    assert!(gain >= 0.12, "the taught half gains {gain}");
    let untaught = hits(0, false);
    for count in [1, 3, 10] {
        let loss = untaught - hits(count, false);
        assert!(loss <= 0.05, "with {count} examples the other half loses {loss}");
    }
}
