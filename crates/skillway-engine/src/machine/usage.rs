//! A run boiled down to what reports count. Nothing here holds a request, a parameter or a result.

use std::time::Duration;

use jiff::Timestamp;
use skillway_skill::Code;

use super::node::{Ending, Node, NodeId, Phase, ROOT};
use super::{Run, Stage, Wait};
use crate::{Cause, Event, Key, Outcome, Redactor};

/// A match below this confidence is often the nearest skill standing in for one that is missing.
pub const SURE_MATCH: f64 = 0.9;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub began: Timestamp,
    /// The same for the runs of one caller in one task.
    pub session: String,
    pub calls: Vec<CallUsage>,
    pub routings: Vec<Routing>,
}

/// One call of a skill, with all its attempts.
#[derive(Clone, Debug, PartialEq)]
pub struct CallUsage {
    pub skill: String,
    pub version: Option<String>,
    /// The caller asked for it, rather than a flow, a `needs` or a fallback.
    pub direct: bool,
    /// `None` while it waits, and when a person stopped it.
    pub succeeded: Option<bool>,
    pub error_code: Option<String>,
    /// Its input was wrong, or had to be asked for.
    pub bad_input: bool,
    /// The skill failed at least once.
    pub troubled: bool,
    /// From its first start to its end, without waits for a person. `None` unless the skill itself ran.
    pub duration: Option<Duration>,
    pub expected: Option<Duration>,
    pub cost: f64,
    pub tokens: u64,
}

/// What became of a request, or of one part of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Routing {
    /// The place of its `routed` event in the journal.
    pub seq: usize,
    pub service: Service,
    /// The skill that took it.
    pub skill: Option<String>,
    /// Two skills that fitted it equally well.
    pub tie: Option<[String; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Served,
    /// Ranking gave it to a skill with less confidence than [`SURE_MATCH`].
    Doubtful,
    Unserved,
}

impl Service {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Served => "served",
            Self::Doubtful => "doubtful",
            Self::Unserved => "unserved",
        }
    }
}

/// What a node's events add up to. Times are by the run's own clock.
#[derive(Clone, Debug, Default)]
pub(super) struct Meter {
    began: Option<Timestamp>,
    latest: Timestamp,
    starts: u32,
    troubled: bool,
    asked: bool,
    tokens: u64,
}

/// What the events outside any node add up to.
#[derive(Clone, Debug, Default)]
pub(super) struct RunMeter {
    applied: usize,
    tokens: u64,
    routed: Vec<(String, Routing)>,
}

impl Run {
    pub(super) fn measure(&mut self, event: &Event) {
        // A machine that begins a run has its request without being given it.
        self.meter.applied += usize::from(!matches!(event, Event::Requested(_)));
        let step = match event {
            Event::Routed { request, route } => {
                let name = |place: usize| route["candidates"][place]["name"].as_str().map(str::to_owned);
                let is_guess = route["decision"] == "match" && route["chosen"] == "ranked";
                let is_doubtful = is_guess && route["confidence"].as_f64().is_some_and(|level| level < SURE_MATCH);
                let is_tied = route["tied"] == true && route["decision"] == "suggest";
                let routing = Routing {
                    seq: self.meter.applied,
                    service: if is_doubtful { Service::Doubtful } else { Service::Served },
                    skill: name(0),
                    tie: name(0).zip(name(1)).filter(|_| is_tied).map(Into::into),
                };
                return self.meter.routed.push((request.clone(), routing));
            }
            Event::ModelCalled(call) => {
                let node = call.step.as_ref().and_then(|step| self.by_step.get(step));
                let tokens = node.map_or(&mut self.meter.tokens, |&at| &mut self.nodes[at].meter.tokens);
                *tokens = tokens.saturating_add(call.input_tokens).saturating_add(call.output_tokens);
                return;
            }
            Event::Started { step, .. }
            | Event::Finished { step, .. }
            | Event::Refused { step, .. }
            | Event::Answered { step, .. } => step,
            _ => return,
        };
        let (Some(&at), now) = (self.by_step.get(step), self.active_now()) else { return };
        let meter = &mut self.nodes[at].meter;
        match event {
            Event::Started { .. } => (meter.began, meter.starts) = (meter.began.or(Some(now)), meter.starts + 1),
            Event::Answered { .. } => meter.asked = true,
            Event::Refused { failure, .. } | Event::Finished { outcome: Outcome::Failure(failure), .. } => {
                meter.troubled |= failure.cause != Cause::Refused && !failure.problem.is(Code::Cancelled);
            }
            _ => {}
        }
        let mut next = Some(at);
        while let Some(at) = next {
            self.nodes[at].meter.latest = now;
            next = self.nodes[at].parent;
        }
    }

    /// Meant for a run that has ended or waits.
    pub fn usage(&self) -> Usage {
        let sensitive = self.sensitive_values(true);
        let mut calls: Vec<CallUsage> =
            (0..self.nodes.len()).filter_map(|at| self.call_usage(at, &sensitive)).collect();
        if let Some(first) = calls.iter_mut().find(|call| call.direct) {
            first.tokens = first.tokens.saturating_add(self.meter.tokens);
        }
        let caller = &self.origin.caller;
        Usage {
            began: self.began,
            session: crate::fingerprint(serde_json::json!([caller.name(), caller.context.user, caller.context.task])),
            calls,
            // Until the run has ended, its journal still spells out the sensitive values in its request.
            routings: if self.ended || sensitive.is_empty() { self.routings() } else { Vec::new() },
        }
    }

    fn call_usage(&self, at: NodeId, sensitive: &Redactor) -> Option<CallUsage> {
        let node = &self.nodes[at];
        let (skill, meter) = (node.skill.as_ref()?, &node.meter);
        let is_inline = |outer: &Node| outer.skill.as_ref().is_some_and(|outer| outer.skill.id == skill.skill.id);
        let never_called = matches!(node.phase, Phase::Pending | Phase::Done(Ending::Skipped));
        if never_called || self.ancestors(at).any(is_inline) {
            return None;
        }
        let mut problem = node.failure().map(|failure| (*failure.problem).clone());
        problem.take_if(|problem| problem.is(Code::Rejected) || problem.is(Code::Cancelled));
        problem.iter_mut().for_each(|problem| sensitive.problem(problem));
        let is_answered = matches!(node.ending(), Some(Ending::Succeeded(_) | Ending::Instructed(_)));
        let succeeded = if problem.is_some() { Some(false) } else { is_answered.then_some(true) };
        let is_stored = node.success().is_some_and(|success| success.cached);
        let has_run = succeeded.is_some() && !is_stored && !matches!(node.ending(), Some(Ending::Instructed(_)));
        let flow_failed = skill.is_composite() && meter.starts > 0 && succeeded == Some(false);
        let was_stood_in_for = node.success().is_some_and(|success| success.instead_of.is_some());
        Some(CallUsage {
            skill: skill.name().to_owned(),
            version: skill.contract().version.clone(),
            direct: node.parent == Some(ROOT) && node.planned().is_some_and(|step| !step.implied),
            succeeded,
            bad_input: meter.asked
                || matches!(node.phase, Phase::Waiting(Wait::Input(_)))
                || problem.as_ref().is_some_and(|problem| problem.is(Code::InvalidInput)),
            error_code: problem.map(|problem| problem.code),
            troubled: meter.troubled || flow_failed || was_stood_in_for,
            duration: meter.began.filter(|_| has_run).and_then(|at| meter.latest.duration_since(at).try_into().ok()),
            expected: skill.contract().expected_duration.map(|expected| expected.0),
            cost: f64::from(meter.starts) * skill.contract().cost.unwrap_or(Key::DEFAULT_COST),
            tokens: meter.tokens,
        })
    }

    fn routings(&self) -> Vec<Routing> {
        // A person or a model may have picked another skill than the router's leader.
        let taker = |request: &str| {
            let takes = |node: &&Node| {
                node.planned()
                    .is_some_and(|step| !step.implied && !step.arguments.is_empty() && step.arguments == request)
            };
            Some(self.nodes.iter().find(takes)?.skill.as_ref()?.name().to_owned())
        };
        let settle = |(request, routing): &(String, Routing)| match &self.stage {
            Stage::Routing | Stage::Abandoned(_) => None,
            Stage::Planned { unmatched } if !unmatched.contains(request) => {
                Some(Routing { skill: taker(request).or_else(|| routing.skill.clone()), ..routing.clone() })
            }
            _ => Some(Routing { service: Service::Unserved, skill: None, ..routing.clone() }),
        };
        self.meter.routed.iter().filter_map(settle).collect()
    }
}
