//! Prometheus metrics: what each commit adds to the store's totals, and those totals as text.

use std::collections::BTreeMap;

use serde_json::json;
use skillway_engine::{Caller, Entry, Event, Run, Status};
use skillway_skill::Result;
use skillway_store::Total;

use crate::Runtime;

/// In seconds.
const BUCKETS: [f64; 12] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 300.0];
/// Far above any model's context, so that a provider's wrong count cannot overflow a sum.
const MOST_TOKENS: u64 = 1 << 32;

/// What these entries add. The run has already taken them.
pub(crate) fn totals(run: &Run, entries: &[Entry]) -> Vec<Total> {
    let mut totals = BTreeMap::<(String, &str, String), (i64, i64)>::new();
    let mut add = |subject: &str, measure: &'static str, label: String, amount: i64| {
        let (count, sum) = totals.entry((subject.to_owned(), measure, label)).or_default();
        (*count, *sum) = (*count + 1, *sum + amount);
    };
    for entry in entries {
        match &entry.event {
            Event::ModelCalled(call) => {
                let (job, outcome) = (call.job.as_str(), if call.error.is_some() { "error" } else { "success" });
                add(&call.model, "model", format!("{job} {outcome}"), 0);
                add(&call.model, "tokens", "input".into(), call.input_tokens.min(MOST_TOKENS) as i64);
                add(&call.model, "tokens", "output".into(), call.output_tokens.min(MOST_TOKENS) as i64);
            }
            Event::Ended { status, .. } => {
                let (skill, envelope) = (run.headline().map_or("", |skill| skill.name()), run.envelope());
                // A skill's own codes are without number, and each would be a series.
                let code = envelope.error.as_ref().map_or("", |error| error.kind().as_str());
                add(skill, "runs", format!("{} {code}", status.as_str()), 0);
                let took = run.active_time();
                let bucket = BUCKETS.iter().find(|bound| took.as_secs_f64() <= **bound);
                add(skill, "duration", bucket.map_or("inf".into(), f64::to_string), took.as_micros() as i64);
                for (measure, holds) in [("degraded", envelope.degraded), ("cached", envelope.cached)] {
                    holds.then(|| add(skill, measure, String::new(), 0));
                }
                for step in run.steps().into_iter().filter(|step| step.depth > 0) {
                    let state = json!(step.state).as_str().unwrap_or_default().to_owned();
                    step.skill.iter().for_each(|skill| add(skill, "steps", state.clone(), 0));
                }
            }
            _ => {}
        }
    }
    let total = |((subject, measure, label), (count, sum)): ((String, &str, String), (i64, i64))| Total {
        subject,
        measure: measure.to_owned(),
        label,
        count,
        sum,
    };
    totals.into_iter().map(total).collect()
}

/// A measure, its metric, the names of the metric's labels, and its help.
#[rustfmt::skip]
const COUNTERS: [(&str, &str, &[&str], &str); 6] = [
    ("runs", "skillway_runs_total", &["skill", "status", "code"], "Runs that have ended."),
    ("degraded", "skillway_degraded_runs_total", &["skill"], "Runs that a stand-in answered."),
    ("cached", "skillway_cached_runs_total", &["skill"], "Runs that the cache answered."),
    ("steps", "skillway_steps_total", &["skill", "state"], "Steps of flows and fallbacks, in runs that have ended."),
    ("model", "skillway_model_calls_total", &["model", "job", "outcome"], "Calls of language models."),
    ("tokens", "skillway_model_tokens_total", &["model", "direction"], "Tokens, as the providers counted them."),
];

impl Runtime {
    /// In Prometheus's text format. A caller that is limited to some skills gets only their series.
    pub async fn metrics(&self, caller: &Caller) -> Result<String> {
        let store = self.store().await?;
        let mut totals = store.totals().await?;
        totals.retain(|total| caller.may_use(&total.subject, &total.subject));
        let of = |measure: &'static str| totals.iter().filter(move |total| total.measure == measure);
        let mut page = Page::default();
        for (measure, name, labels, help) in COUNTERS {
            page.family(name, "counter", help);
            for total in of(measure) {
                let values = [total.subject.as_str()].into_iter().chain(total.label.split(' '));
                let value = if measure == "tokens" { total.sum } else { total.count };
                page.sample(name, labels.iter().copied().zip(values), value);
            }
        }
        page.durations(&of("duration").collect::<Vec<_>>());
        if caller.skills.is_none() {
            let open: BTreeMap<String, i64> = store.open_counts().await?.into_iter().collect();
            page.family("skillway_open_runs", "gauge", "Runs that are under way or wait for someone.");
            for status in [Status::Running, Status::NeedsInput, Status::NeedsApproval, Status::Instructions] {
                let count = open.get(status.as_str()).unwrap_or(&0);
                page.sample("skillway_open_runs", [("status", status.as_str())], count);
            }
        }
        Ok(page.0)
    }
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        self.0 += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
    }

    fn sample<'a>(&mut self, name: &str, labels: impl IntoIterator<Item = (&'a str, &'a str)>, value: impl ToString) {
        let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<String> = labels.into_iter().map(|(key, text)| format!("{key}=\"{}\"", escape(text))).collect();
        self.0 += &format!("{name}{{{}}} {}\n", labels.join(","), value.to_string());
    }

    fn durations(&mut self, totals: &[&Total]) {
        const NAME: &str = "skillway_run_duration_seconds";
        self.family(NAME, "histogram", "How long runs took, not counting waits for a person.");
        for buckets in totals.chunk_by(|one, other| one.subject == other.subject) {
            let skill = ("skill", buckets[0].subject.as_str());
            let count = |bound: f64| -> i64 {
                let within = buckets.iter().filter(|total| total.label.parse().is_ok_and(|own: f64| own <= bound));
                within.map(|total| total.count).sum()
            };
            for bound in BUCKETS {
                self.sample(&format!("{NAME}_bucket"), [skill, ("le", &bound.to_string())], count(bound));
            }
            self.sample(&format!("{NAME}_bucket"), [skill, ("le", "+Inf")], count(f64::INFINITY));
            let microseconds: i64 = buckets.iter().map(|total| total.sum).sum();
            self.sample(&format!("{NAME}_sum"), [skill], microseconds as f64 / 1e6);
            self.sample(&format!("{NAME}_count"), [skill], count(f64::INFINITY));
        }
    }
}
