//! Adds the store's tallies up by release and by day.

use std::cmp::Reverse;
use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use skillway_store::{CallTally, DurationBand, Release};

use super::{DAY_SECONDS, Day, Latency, SkillUsage, Totals, rate};

pub(super) fn by_release(
    tallies: &[CallTally],
    bands: &[DurationBand],
    corrected: &[(Release, u64)],
    days: usize,
) -> Vec<SkillUsage> {
    let mut releases: HashMap<&Release, (Timestamp, SkillUsage)> = HashMap::new();
    let mut busy: HashMap<&str, u64> = HashMap::new();
    for tally in tallies {
        let (first_at, usage) = releases.entry(&tally.release).or_insert_with(|| {
            let (skill, version) = tally.release.clone();
            (tally.first_at, SkillUsage { skill, version, daily: vec![0; days], ..SkillUsage::default() })
        });
        *first_at = tally.first_at.min(*first_at);
        *busy.entry(&tally.release.0).or_default() += tally.calls;
        add(usage, tally);
    }
    let mut durations: HashMap<&Release, Vec<&DurationBand>> = HashMap::new();
    bands.iter().for_each(|band| durations.entry(&band.release).or_default().push(band));
    let corrected: HashMap<&Release, u64> = corrected.iter().map(|(release, count)| (release, *count)).collect();

    let mut releases: Vec<_> = releases.into_iter().collect();
    releases.sort_by_cached_key(|((name, version), (first_at, _))| {
        (Reverse(busy[name.as_str()]), name.clone(), Reverse((numbers(version.as_deref()), *first_at)))
    });
    let finish = |(release, (_, usage)): (&Release, (Timestamp, SkillUsage))| {
        let corrected = corrected.get(release).copied().unwrap_or(0);
        let (earlier, later) = (&usage.daily[..days / 2], &usage.daily[days - days / 2..]);
        SkillUsage {
            trend: rate(later.iter().sum(), earlier.iter().sum()).map(|ratio| ratio - 1.0),
            success_rate: rate(usage.succeeded, usage.succeeded + usage.failed),
            recovery_rate: rate(usage.recovered, usage.troubled),
            latency: durations.get(release).map(|bands| latency(bands)),
            correction_rate: rate(corrected, usage.direct_calls),
            corrected,
            ..usage
        }
    };
    releases.into_iter().map(finish).collect()
}

fn add(usage: &mut SkillUsage, tally: &CallTally) {
    // A clock that was put back leaves calls in the future.
    let today = usage.daily.len() - 1;
    usage.daily[tally.day.min(today)] += tally.calls;
    usage.calls += tally.calls;
    usage.direct_calls += tally.direct;
    usage.succeeded += tally.succeeded;
    usage.parameter_failures += tally.bad_input;
    usage.troubled += tally.troubled;
    usage.recovered += tally.recovered;
    usage.cost += tally.cost;
    usage.tokens += tally.tokens;
    if let Some(code) = &tally.error_code {
        usage.failed += tally.calls;
        *usage.errors.entry(code.clone()).or_default() += tally.calls;
    }
}

/// The leading numbers of a version, so that 1.10 comes after 1.9. Versions that they leave level go by first call.
fn numbers(version: Option<&str>) -> Vec<u64> {
    let parts = version.unwrap_or_default().trim_start_matches('v').split(['.', '-', '+']);
    parts.map_while(|part| part.parse().ok()).collect()
}

fn latency(bands: &[&DurationBand]) -> Latency {
    let calls: u64 = bands.iter().map(|band| band.calls).sum();
    let milliseconds = |duration: std::time::Duration| duration.as_micros() as f64 / 1e3;
    let percentile = |percent: u64| {
        let mut seen = 0;
        let reached = bands.iter().find(|band| {
            seen += band.calls;
            seen * 100 >= calls * percent
        });
        reached.map_or(0.0, |band| milliseconds(band.longest))
    };
    Latency {
        calls,
        p50_ms: percentile(50),
        p95_ms: percentile(95),
        expected_ms: bands.iter().filter_map(|band| band.expected).max().map(milliseconds),
        slow: bands.iter().map(|band| band.slow).sum(),
    }
}

pub(super) fn by_day(tallies: &[CallTally], since: Timestamp, count: usize) -> Vec<Day> {
    let start = |day: usize| since + SignedDuration::from_secs(day as i64 * DAY_SECONDS);
    let date = |day: usize| start(day).to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
    let mut days: Vec<Day> = (0..count).map(|day| Day { date: date(day), calls: 0, failed: 0 }).collect();
    for tally in tallies {
        let day = &mut days[tally.day.min(count - 1)];
        day.calls += tally.calls;
        day.failed += if tally.error_code.is_some() { tally.calls } else { 0 };
    }
    days
}

pub(super) fn totals(skills: &[SkillUsage]) -> Totals {
    let sum = |part: fn(&SkillUsage) -> u64| skills.iter().map(part).sum();
    Totals {
        calls: sum(|usage| usage.calls),
        success_rate: rate(sum(|usage| usage.succeeded), sum(|usage| usage.succeeded + usage.failed)),
        cost: skills.iter().fold(0.0, |cost, usage| cost + usage.cost),
        tokens: sum(|usage| usage.tokens),
    }
}
