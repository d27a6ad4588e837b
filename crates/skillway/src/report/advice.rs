//! Which skills need attention. Lists of usage come grouped by skill, newest version first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;
use skillway_router::{Chosen, Decision, Entry, RouteOptions, Router};

use super::{Change, Corrected, Measure, Overlap, Regression, Share, SkillUsage, Unused, rate};

pub(super) const SIMILAR: usize = 5;
const OFTEN_CORRECTED: f64 = 0.3;
/// A version is judged only when it and the one before it each have this many calls.
const LEAST_CALLS: u64 = 5;
/// A rate must rise by this much, and by this many standard errors, which chance does one time in twenty.
const LEAST_RISE: f64 = 0.02;
const BEYOND_CHANCE: f64 = 1.645;
/// A median must grow by both.
const SLOWER_FACTOR: f64 = 1.5;
const SLOWER_MS: f64 = 100.0;
/// Each description costs a routing, so only the busiest skills' are tried.
const MOST_DESCRIPTIONS: usize = 100;
const MOST_PAIRS: usize = 20;
const LEAST_TIES: u64 = 2;

pub(super) fn is_frequent(share: &Share) -> bool {
    share.calls >= 10 && share.share >= 0.05
}

pub(super) fn unused(library: &[Entry<'_>], skills: &[SkillUsage]) -> Vec<Unused> {
    let mut seen: HashSet<&str> = skills.iter().map(|usage| usage.skill.as_str()).collect();
    let idle = library.iter().filter(|entry| seen.insert(entry.name()));
    let mut unused: Vec<Unused> =
        idle.map(|entry| Unused { skill: entry.name().to_owned(), plain: !entry.is_executable() }).collect();
    unused.sort_by(|a, b| (a.plain, &a.skill).cmp(&(b.plain, &b.skill)));
    unused
}

pub(super) fn often_corrected(skills: &[SkillUsage]) -> Vec<Corrected> {
    let judge = |versions: &[SkillUsage]| {
        let calls = versions.iter().map(|usage| usage.direct_calls).sum();
        let corrected = versions.iter().map(|usage| usage.corrected).sum();
        let correction_rate = rate(corrected, calls).filter(|&rate| rate > OFTEN_CORRECTED)?;
        Some(Corrected { skill: versions[0].skill.clone(), calls, corrected, correction_rate })
    };
    skills.chunk_by(|a, b| a.skill == b.skill).filter_map(judge).collect()
}

pub(super) fn worse(skills: &[SkillUsage]) -> Vec<Regression> {
    let judge = |versions: &[SkillUsage]| {
        let [new, old, ..] = versions else { return None };
        let rise = |measure, of: fn(&SkillUsage) -> (u64, u64)| risen(measure, of(old), of(new));
        let changes = [
            rise(Measure::FailureRate, |usage| (usage.failed, usage.failed + usage.succeeded)),
            rise(Measure::ParameterFailureRate, |usage| (usage.parameter_failures, usage.calls)),
            rise(Measure::CorrectionRate, |usage| (usage.corrected, usage.direct_calls)),
            slowed(old, new),
        ];
        let changes: Vec<Change> = changes.into_iter().flatten().collect();
        let (version, previous) = (new.version.clone()?, old.version.clone()?);
        (!changes.is_empty()).then(|| Regression { skill: new.skill.clone(), version, previous, changes })
    };
    skills.chunk_by(|a, b| a.skill == b.skill).filter_map(judge).collect()
}

/// Each pair is a count and what it is out of.
fn risen(measure: Measure, old: (u64, u64), new: (u64, u64)) -> Option<Change> {
    let (before, after, pooled) = (rate(old.0, old.1)?, rate(new.0, new.1)?, rate(old.0 + new.0, old.1 + new.1)?);
    let error = (pooled * (1.0 - pooled) * (1.0 / old.1 as f64 + 1.0 / new.1 as f64)).sqrt();
    let is_real = old.1.min(new.1) >= LEAST_CALLS && after - before >= LEAST_RISE.max(BEYOND_CHANCE * error);
    is_real.then_some(Change { measure, before, after })
}

fn slowed(old: &SkillUsage, new: &SkillUsage) -> Option<Change> {
    let median = |usage: &SkillUsage| Some(usage.latency.as_ref().filter(|it| it.calls >= LEAST_CALLS)?.p50_ms);
    let (before, after) = (median(old)?, median(new)?);
    let is_real = after >= (before * SLOWER_FACTOR).max(before + SLOWER_MS);
    is_real.then_some(Change { measure: Measure::P50Ms, before, after })
}

pub(super) fn overlapping(
    router: &Router,
    how: &RouteOptions,
    library: &[Entry<'_>],
    skills: &[SkillUsage],
    ties: Vec<([String; 2], u64)>,
) -> Vec<Overlap> {
    let places: HashMap<&str, usize> = skills.iter().map(|usage| usage.skill.as_str()).zip(0..).collect();
    let mut busiest = library.to_vec();
    busiest.sort_by_key(|entry| places.get(entry.name()).copied().unwrap_or(usize::MAX));
    busiest.truncate(MOST_DESCRIPTIONS);
    let contested: Vec<&Entry<'_>> = busiest.par_iter().filter(|entry| !router.stands_out(entry, how)).collect();
    let how = &router.prepare_for(contested.iter().map(|entry| entry.description()), how);
    let twin = |entry: &Entry<'_>| {
        let route = router.route(entry.description(), how).ok()?;
        let [first, second, ..] = &route.candidates[..] else { return None };
        let is_twin =
            route.tied && route.chosen == Chosen::Ranked && [first, second].iter().any(|it| it.id == entry.id());
        is_twin.then(|| [first.name.clone(), second.name.clone()])
    };
    let twins: Vec<[String; 2]> = contested.into_par_iter().filter_map(twin).collect();

    let mut pairs: BTreeMap<[String; 2], (u64, bool)> = BTreeMap::new();
    for (mut skills, count) in ties.into_iter().chain(twins.into_iter().map(|skills| (skills, 0))) {
        skills.sort();
        let (ties, alike) = pairs.entry(skills).or_default();
        (*ties, *alike) = (*ties + count, *alike || count == 0);
    }
    let present: HashSet<&str> = router.entries().map(|entry| entry.name()).collect();
    let mut overlaps: Vec<Overlap> = (pairs.into_iter())
        .map(|(skills, (ties, alike))| Overlap { skills, ties, alike })
        .filter(|pair| pair.alike || pair.ties >= LEAST_TIES)
        .filter(|pair| pair.skills.iter().all(|name| present.contains(name.as_str())))
        .collect();
    overlaps.sort_by_key(|pair| Reverse(pair.ties));
    overlaps.truncate(MOST_PAIRS);
    overlaps
}

/// The skills that would be offered for its description if it were gone.
pub(super) fn similar(router: &Router, how: &RouteOptions, skill: &Entry<'_>) -> Vec<String> {
    let is_other = |entry: &Entry<'_>| entry.name() != skill.name() && how.filter.is_none_or(|filter| filter(entry));
    let route = router.route(skill.description(), &RouteOptions { filter: Some(&is_other), ..*how });
    let candidates = route.ok().filter(|route| route.decision != Decision::None).map(|route| route.candidates);
    let candidates = candidates.unwrap_or_default();
    let least = candidates.first().map_or(0.0, |leader| leader.score / 2.0);
    candidates.into_iter().filter(|candidate| candidate.score >= least).map(|candidate| candidate.name).collect()
}
