//! Scores routes against cases whose right answer is known, and finds the thresholds that suit them.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use skillway_skill::Result;

use crate::{Candidate, Chosen, Decision, Route, RouteOptions, Router, Settings};

/// How many candidates a route needs to be scored.
const DEPTH: usize = 5;
const LISTED: usize = 10;
/// In tuning, a wrong `match` costs as much as this many right ones gain.
const WRONG_MATCH_COST: f64 = 2.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Case {
    pub request: String,
    /// The names or ids of the right skills. With none, no skill should match.
    pub expect: Vec<String>,
    /// Narrows an empty `expect`: only this skill must not match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avoid: Option<String>,
}

/// Shares are from 0 to 1, and absent when no case bears on them.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub cases: usize,
    /// The cases that expect a skill. The rest are `negative`.
    pub positive: usize,
    pub negative: usize,
    pub hit_at_1: Option<f64>,
    pub ndcg_at_5: Option<f64>,
    /// The chance that a positive case has a higher confidence than a negative one.
    pub auroc: Option<f64>,
    /// Positive cases whose leader is wrong, or whose decision is `none`.
    pub missed_triggers: usize,
    /// Negative cases with a `match` that they forbid.
    pub false_triggers: usize,
    pub positive_decisions: Decisions,
    pub negative_decisions: Decisions,
    /// Most frequent first.
    pub confused: Vec<Confusion>,
    /// The failed cases that the router was surest of.
    pub worst: Vec<Failure>,
    /// The thresholds that would have done best on these cases.
    pub tuned: Thresholds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Decisions {
    pub r#match: usize,
    pub suggest: usize,
    pub none: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Confusion {
    pub expected: String,
    pub got: String,
    pub count: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    #[serde(flatten)]
    pub case: Case,
    pub got: Option<String>,
    pub decision: Decision,
    pub confidence: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Thresholds {
    pub match_threshold: f64,
    pub suggest_threshold: f64,
}

fn is(candidate: &Candidate, skill: &str) -> bool {
    candidate.name == skill || candidate.id == skill
}

struct Tried<'a> {
    case: &'a Case,
    route: &'a Route,
}

impl Tried<'_> {
    fn is_positive(&self) -> bool {
        !self.case.expect.is_empty()
    }

    fn is_hit(&self) -> bool {
        self.route.candidates.first().is_some_and(|leader| self.case.expect.iter().any(|skill| is(leader, skill)))
    }

    /// Whether a `match` on this leader would be wrong.
    fn has_wrong_leader(&self) -> bool {
        let forbidden = |leader| self.case.avoid.as_ref().is_none_or(|avoid| is(leader, avoid));
        !self.is_hit() && self.route.candidates.first().is_some_and(forbidden)
    }

    fn has_failed(&self) -> bool {
        if self.is_positive() {
            !self.is_hit() || self.route.decision == Decision::None
        } else {
            self.has_wrong_leader() && self.route.decision == Decision::Match
        }
    }

    fn ndcg(&self) -> f64 {
        let gain = |place: usize| 1.0 / (place as f64 + 2.0).log2();
        let place =
            |skill: &String| self.route.candidates.iter().take(DEPTH).position(|candidate| is(candidate, skill));
        let ideal: f64 = (0..self.case.expect.len().min(DEPTH)).map(gain).sum();
        self.case.expect.iter().filter_map(place).map(gain).fold(0.0, |sum, gain| sum + gain) / ideal
    }
}

impl Router {
    /// Routes the cases on all cores.
    pub fn evaluate(&self, cases: &[Case], options: &RouteOptions) -> Result<Report> {
        let options = self.prepare_for(cases.iter().map(|case| case.request.as_str()), options);
        let options = RouteOptions { top: DEPTH, ..options };
        let routes: Vec<Route> =
            cases.par_iter().map(|case| self.route(&case.request, &options)).collect::<Result<_>>()?;
        Ok(Report::new(cases, &routes, &self.options().settings))
    }
}

impl Report {
    fn new(cases: &[Case], routes: &[Route], settings: &Settings) -> Self {
        let tried: Vec<Tried> = cases.iter().zip(routes).map(|(case, route)| Tried { case, route }).collect();
        let (positive, negative): (Vec<&Tried>, Vec<&Tried>) = tried.iter().partition(|one| one.is_positive());
        let mean = |sum: f64| (!positive.is_empty()).then(|| sum / positive.len() as f64);
        let failed = |some: &[&Tried]| some.iter().filter(|one| one.has_failed()).count();
        Self {
            cases: tried.len(),
            positive: positive.len(),
            negative: negative.len(),
            hit_at_1: mean(positive.iter().filter(|one| one.is_hit()).count() as f64),
            ndcg_at_5: mean(positive.iter().map(|one| one.ndcg()).sum()),
            auroc: auroc(&positive, &negative),
            missed_triggers: failed(&positive),
            false_triggers: failed(&negative),
            positive_decisions: decisions(&positive),
            negative_decisions: decisions(&negative),
            confused: confusions(&positive),
            worst: worst(&tried),
            tuned: tune(&tried, settings),
        }
    }

    /// The lower of Hit@1 and the share of negative cases with no false trigger.
    pub fn grade(&self) -> f64 {
        let quiet = 1.0 - self.false_triggers as f64 / self.negative.max(1) as f64;
        self.hit_at_1.unwrap_or(1.0).min(quiet)
    }
}

fn decisions(tried: &[&Tried]) -> Decisions {
    let count = |decision| tried.iter().filter(|one| one.route.decision == decision).count();
    Decisions { r#match: count(Decision::Match), suggest: count(Decision::Suggest), none: count(Decision::None) }
}

fn auroc(positive: &[&Tried], negative: &[&Tried]) -> Option<f64> {
    let confidence = |one: &&Tried| if one.has_wrong_leader() { one.route.confidence } else { 0.0 };
    let mut negative: Vec<f64> = negative.iter().map(confidence).collect();
    negative.sort_by(f64::total_cmp);
    let doubled_wins = |one: &&Tried| {
        let own = one.route.confidence;
        negative.partition_point(|&other| other < own) + negative.partition_point(|&other| other <= own)
    };
    let pairs = positive.len() * negative.len();
    (pairs > 0).then(|| positive.iter().map(doubled_wins).sum::<usize>() as f64 / (2 * pairs) as f64)
}

fn confusions(positive: &[&Tried]) -> Vec<Confusion> {
    let mut counts: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for one in positive.iter().filter(|one| one.has_wrong_leader()) {
        *counts.entry((&one.case.expect[0], &one.route.candidates[0].name)).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let confusion = |((expected, got), count): ((&str, &str), usize)| Confusion {
        expected: expected.into(),
        got: got.into(),
        count,
    };
    counts.into_iter().take(LISTED).map(confusion).collect()
}

fn worst(tried: &[Tried]) -> Vec<Failure> {
    let mut failed: Vec<&Tried> = tried.iter().filter(|one| one.has_failed()).collect();
    failed.sort_by(|a, b| b.route.confidence.total_cmp(&a.route.confidence));
    let failure = |one: &Tried| Failure {
        case: one.case.clone(),
        got: one.route.candidates.first().map(|leader| leader.name.clone()),
        decision: one.route.decision,
        confidence: one.route.confidence,
    };
    failed.into_iter().take(LISTED).map(failure).collect()
}

/// Cases with nothing to refuse cannot show that a lower threshold is safe, so then the present one is the least.
fn tune(tried: &[Tried], settings: &Settings) -> Thresholds {
    let ranked: Vec<&Tried> = tried.iter().filter(|one| one.route.chosen == Chosen::Ranked).collect();
    let positives = ranked.iter().filter(|one| one.is_positive()).count();
    let negatives = ranked.iter().filter(|one| !one.is_positive() && one.has_wrong_leader()).count();
    let best = |present: f32, ceiling: i32, worth: &dyn Fn(&Tried) -> f64| {
        let present = ((present * 100.0).round() as i32).min(ceiling);
        let total = |step: i32| {
            ranked
                .iter()
                .filter(|one| one.route.confidence >= f64::from(step) / 100.0)
                .map(|one| worth(one))
                .fold(0.0, |a, b| a + b)
        };
        let steps = (if negatives == 0 { present } else { 0 }..=ceiling).map(|step| (total(step), step));
        steps
            .max_by(|a, b| a.0.total_cmp(&b.0).then((b.1 - present).abs().cmp(&(a.1 - present).abs())))
            .map_or(present, |(_, step)| step)
    };
    let matching = best(settings.match_threshold, 100, &|one| match (one.route.tied, one.is_hit()) {
        (false, true) => 1.0,
        (false, false) if one.has_wrong_leader() => -WRONG_MATCH_COST,
        _ => 0.0,
    });
    // Keeping a valid request and dropping an invalid one count alike, however many there are of each.
    // A few near misses must not close the band between the thresholds, where the next unusual request will fall.
    let suggesting = best(settings.suggest_threshold, matching * 2 / 3, &|one| match one.is_positive() {
        true => 1.0 / positives as f64,
        false => -f64::from(one.has_wrong_leader()) / negatives.max(1) as f64,
    });
    Thresholds { match_threshold: f64::from(matching) / 100.0, suggest_threshold: f64::from(suggesting) / 100.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Semantic;

    fn tried(expect: &[&str], got: &[&str], decision: Decision, confidence: f64) -> (Case, Route) {
        let candidate = |name: &&str| Candidate {
            id: format!("/{name}"),
            name: name.to_string(),
            score: 0.0,
            why: String::new(),
            description: String::new(),
        };
        let candidates = got.iter().map(candidate).collect();
        let route = Route {
            decision,
            confidence,
            candidates,
            chosen: Chosen::Ranked,
            encoder: Semantic::Used,
            tied: false,
            request: String::new(),
        };
        (Case { expect: expect.iter().map(ToString::to_string).collect(), ..Case::default() }, route)
    }

    #[test]
    fn tuning_leaves_room_for_suggestions() {
        let (cases, routes): (Vec<_>, Vec<_>) =
            [tried(&["a"], &["a"], Decision::Match, 0.99), tried(&[], &["a"], Decision::Match, 0.78)]
                .into_iter()
                .unzip();
        let tuned = Report::new(&cases, &routes, &Settings::default()).tuned;
        assert_eq!(tuned, Thresholds { match_threshold: 0.79, suggest_threshold: 0.25 });
    }

    #[test]
    fn figures_agree_with_those_worked_by_hand() {
        let (cases, routes): (Vec<_>, Vec<_>) = [
            tried(&["a"], &["a", "b"], Decision::Match, 0.9),
            tried(&["a"], &["b", "c", "a"], Decision::Suggest, 0.4),
            tried(&[], &["a"], Decision::Match, 0.8),
            tried(&[], &["a"], Decision::None, 0.1),
        ]
        .into_iter()
        .unzip();
        let report = Report::new(&cases, &routes, &Settings::default());
        assert_eq!((report.hit_at_1, report.ndcg_at_5, report.auroc), (Some(0.5), Some(0.75), Some(0.75)));
        assert_eq!((report.missed_triggers, report.false_triggers), (1, 1));
        assert_eq!(report.confused, [Confusion { expected: "a".into(), got: "b".into(), count: 1 }]);
        assert_eq!(report.tuned, Thresholds { match_threshold: 0.81, suggest_threshold: 0.25 });
    }
}
