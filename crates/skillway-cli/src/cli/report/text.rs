//! The report in a terminal.

use skillway::report::{Chain, Cluster, Profile, Report, SkillUsage};

use crate::cli::terminal::{bold, clip, dim, table};
use crate::report_page::words;

const WIDTH: usize = 110;
const MOST_ROWS: usize = 50;
const SAMPLES: usize = 3;

pub fn text(report: &Report) -> String {
    let totals = &report.totals;
    let summary = match totals.calls {
        0 => "No calls.".to_owned(),
        calls => format!(
            "{}, {} successful, cost {}.",
            words::count(calls, "call"),
            words::percent(totals.success_rate),
            words::amount(totals.cost)
        ),
    };
    let mut parts = vec![format!("{}  {summary}", bold(words::period(report)))];
    if !report.skills.is_empty() {
        let heading = ["Skill", "Version"].into_iter().chain(words::COLUMNS).map(dim).collect();
        parts.push(table([heading].into_iter().chain(report.skills.iter().take(MOST_ROWS).map(row))));
    }
    if report.skills.len() > MOST_ROWS {
        parts.push(dim(format!("{} more are in --json.", report.skills.len() - MOST_ROWS)));
    }
    parts.extend(report.profile.as_ref().map(profile));
    if report.unserved.requests > 0 {
        let clusters = table(report.unserved.clusters.iter().flat_map(cluster));
        parts.push(section("Requests that no skill served", &words::unserved(&report.unserved), clusters));
    }
    for advice in words::advice(report) {
        let items = advice.items.iter().map(|(name, why)| vec![String::new(), clip(name, WIDTH), clip(why, 2_000)]);
        parts.push(section(advice.title, advice.remedy, table(items)));
    }
    if !report.chains.is_empty() {
        let remedy = "--save-composites DIR saves a composite skill for each.";
        parts.push(section("Recurring chains", remedy, table(report.chains.iter().map(chain))));
    }
    parts.join("\n\n")
}

fn section(title: &str, remark: &str, body: String) -> String {
    format!("{}  {}\n{body}", bold(title), dim(remark))
}

fn row(usage: &SkillUsage) -> Vec<String> {
    let names = [clip(&usage.skill, 64), clip(usage.version.as_deref().unwrap_or("-"), 24)];
    names.into_iter().chain(words::cells(usage)).chain([clip(&words::notes(usage), WIDTH)]).collect()
}

fn cluster(cluster: &Cluster) -> Vec<Vec<String>> {
    let heading = vec![format!("{:>5}", cluster.requests), dim(clip(&words::cluster(cluster), WIDTH))];
    let samples = cluster.samples.iter().take(SAMPLES).map(|sample| vec![String::new(), clip(sample, WIDTH)]);
    [heading].into_iter().chain(samples).collect()
}

fn chain(chain: &Chain) -> Vec<String> {
    vec![String::new(), clip(&chain.skills.join(" → "), WIDTH), words::count(chain.times, "time")]
}

fn profile(profile: &Profile) -> String {
    let list = |title: &str, items: &[String]| {
        let lines: String = items.iter().map(|item| format!("\n  {}", clip(item, WIDTH))).collect();
        bold(title) + if items.is_empty() { "\n  None." } else { lines.as_str() }
    };
    let next: Vec<String> = profile.next.iter().map(words::next).collect();
    [
        list("Typical requests", &profile.typical_requests),
        list("Similar skills", &profile.similar),
        list("Called next", &next),
    ]
    .join("\n\n")
}
