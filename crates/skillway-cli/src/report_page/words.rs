//! The wording that the page and the terminal share. It is plain text, which each of them escapes.

use skillway::report::{Change, Cluster, Measure, Report, Share, SkillUsage, Unserved};

const NOTHING: &str = "-";
const MOST_NAMES: usize = 40;
pub const COLUMNS: [&str; 9] =
    ["Calls", "Trend", "Success", "Median", "95%", "Bad input", "Recovered", "Corrected", "Cost"];

/// One kind of thing to do: skills, each with the reason.
pub struct Advice {
    pub title: &'static str,
    pub remedy: &'static str,
    pub items: Vec<(String, String)>,
}

pub fn percent(rate: Option<f64>) -> String {
    match rate.map(|rate| rate * 100.0) {
        None => NOTHING.to_owned(),
        // Rounding must not hide that something went wrong.
        Some(percent) if percent > 99.0 && percent < 100.0 => format!("{:.1}%", percent.min(99.9)),
        Some(percent) if percent > 0.0 && percent < 1.0 => format!("{:.1}%", percent.max(0.1)),
        Some(percent) => format!("{percent:.0}%"),
    }
}

pub fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..10.0 => format!("{milliseconds:.1} ms"),
        ..1000.0 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.1} s", milliseconds / 1e3),
    }
}

pub fn amount(value: f64) -> String {
    ((value * 1e4).round() / 1e4).to_string()
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn period(report: &Report) -> String {
    format!("{} to {}, UTC", report.since.strftime("%F"), report.until.strftime("%F"))
}

/// For each of [`COLUMNS`].
pub fn cells(usage: &SkillUsage) -> [String; 9] {
    let or_nothing = |text: Option<String>| text.unwrap_or_else(|| NOTHING.to_owned());
    let latency = usage.latency.as_ref();
    [
        usage.calls.to_string(),
        or_nothing(usage.trend.map(|trend| format!("{:+}%", (trend * 100.0).round() as i64))),
        percent(usage.success_rate),
        or_nothing(latency.map(|latency| duration(latency.p50_ms))),
        or_nothing(latency.map(|latency| duration(latency.p95_ms))),
        usage.parameter_failures.to_string(),
        or_nothing((usage.troubled > 0).then(|| format!("{}/{}", usage.recovered, usage.troubled))),
        percent(usage.correction_rate),
        amount(usage.cost),
    ]
}

/// What has no column: slowness, the commonest errors, and tokens.
pub fn notes(usage: &SkillUsage) -> String {
    let slow = usage.latency.as_ref().and_then(|latency| {
        let share = percent(Some(latency.slow as f64 / latency.calls as f64));
        let verdict = if latency.slow == 0 { "within".to_owned() } else { format!("{share} over") };
        Some(format!("{verdict} the expected {}", duration(latency.expected_ms?)))
    });
    let mut errors: Vec<_> = usage.errors.iter().collect();
    errors.sort_by_key(|(_, calls)| std::cmp::Reverse(**calls));
    let others = (errors.len() > 3).then(|| count(errors.len() as u64 - 3, "other code"));
    let errors = errors.into_iter().take(3).map(|(code, calls)| format!("{code} ×{calls}"));
    let tokens = (usage.tokens > 0).then(|| count(usage.tokens, "token"));
    slow.into_iter().chain(errors).chain(others).chain(tokens).collect::<Vec<_>>().join(", ")
}

pub fn unserved(unserved: &Unserved) -> String {
    let mut text = format!("{}, grouped by ", count(unserved.requests, "request"));
    text += if unserved.encoder { "meaning" } else { "keywords" };
    if unserved.sampled < unserved.requests {
        text += &format!("; the counts are estimated from {} of them", unserved.sampled);
    }
    text + "."
}

pub fn cluster(cluster: &Cluster) -> String {
    let nearest =
        cluster.nearest_skill.as_ref().map_or("no skill is near".to_owned(), |name| format!("nearest: {name}"));
    if cluster.doubtful == 0 {
        nearest
    } else {
        format!("{nearest}; {} went to a skill on a weak match", cluster.doubtful)
    }
}

pub fn next(next: &Share) -> String {
    format!("{} ({}, {})", next.skill, percent(Some(next.share)), count(next.calls, "time"))
}

fn change(&Change { measure, before, after }: &Change) -> String {
    let name = match measure {
        Measure::FailureRate => "failures",
        Measure::ParameterFailureRate => "bad input",
        Measure::CorrectionRate => "corrections",
        Measure::P50Ms => return format!("median {} → {}", duration(before), duration(after)),
    };
    format!("{name} {} → {}", percent(Some(before)), percent(Some(after)))
}

/// Only the kinds that have something to say.
pub fn advice(report: &Report) -> Vec<Advice> {
    let worse = report.worse.iter().map(|it| {
        let changes: Vec<String> = it.changes.iter().map(change).collect();
        (it.skill.clone(), format!("{} against {}: {}", it.version, it.previous, changes.join(", ")))
    });
    let corrected = (report.often_corrected.iter())
        .map(|it| (it.skill.clone(), format!("{} of {}", it.corrected, count(it.calls, "call"))));
    let overlapping = report.overlapping.iter().map(|it| {
        let ties = (it.ties > 0).then(|| format!("tied on {}", count(it.ties, "request")));
        let reasons: Vec<String> = ties.into_iter().chain(it.alike.then(|| "described alike".to_owned())).collect();
        (it.skills.join(" and "), reasons.join(", "))
    });
    let resident = report.resident.iter().map(|it| (it.skill.clone(), format!("{} of calls", percent(Some(it.share)))));
    let named = |names: Vec<&str>| {
        let mut listed = names[..names.len().min(MOST_NAMES)].join(", ");
        if names.len() > MOST_NAMES {
            listed += &format!(" and {} more", names.len() - MOST_NAMES);
        }
        Vec::from_iter((!names.is_empty()).then(|| (count(names.len() as u64, "skill"), listed)))
    };
    let unused =
        |plain: bool| named(report.unused.iter().filter(|it| it.plain == plain).map(|it| it.skill.as_str()).collect());
    let kinds = [
        ("Worse since their last release", "Fix them, or go back a version.", worse.collect()),
        ("Often corrected", "Read their traces to see what people had to put right.", corrected.collect()),
        ("Overlapping", "Merge them, or say how they differ in their descriptions and not_for.", overlapping.collect()),
        ("Worth making resident", "With resident: true, an agent has them without a search.", resident.collect()),
        ("Unused", "Retire them, or give them examples that match real requests.", unused(false)),
        (
            "Plain skills that agents use",
            "An agent loaded them, or the hook named them, which leaves no run.",
            named(report.used_by_agents.iter().map(String::as_str).collect()),
        ),
        (
            "Plain skills with no sign of use",
            "An agent may reach them without Skillway, so ask before you retire one.",
            unused(true),
        ),
    ];
    let kinds = kinds.into_iter().map(|(title, remedy, items)| Advice { title, remedy, items });
    kinds.filter(|kind| !kind.items.is_empty()).collect()
}
