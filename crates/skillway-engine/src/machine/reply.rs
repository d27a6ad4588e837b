//! When a model may word a run's reply, and what it is shown for that.

use serde_json::{Value, json};
use skillway_skill::Code;

use super::node::{Ending, ROOT};
use super::{Run, Stage};
use crate::{Cause, Envelope, Failure, Job, Status};

/// What a finished run still lacks.
#[derive(Clone, Debug, PartialEq)]
pub struct Unworded {
    /// [`Job::Reply`] or [`Job::Answer`].
    pub job: Job,
    pub request: String,
    /// Each skill's result, with only the fields that it exposes.
    pub results: Vec<Value>,
}

impl Run {
    /// `None` unless the run began with words and has ended without a reply to them. Holds nothing `sensitive`.
    pub fn unworded(&self) -> Option<Unworded> {
        let is_open = self.is_finished() && !self.was_cancelled() && self.reply.is_none();
        let mut request = self.origin.request.clone().filter(|_| is_open)?;
        let (job, mut results) = match self.stage {
            Stage::NoMatch { .. } => (Job::Answer, Vec::new()),
            Stage::Planned { .. } if self.has_only_outages() => (Job::Answer, Vec::new()),
            Stage::Planned { .. } => (Job::Reply, self.results_without_words()?),
            _ => return None,
        };
        let sensitive = self.sensitive_values(true);
        sensitive.text(&mut request);
        results.iter_mut().for_each(|result| sensitive.value(result));
        Some(Unworded { job, request, results })
    }

    /// Words are no stand-in for a write, a refusal, a skill's own answer or the author's `fallback_message`.
    fn has_only_outages(&self) -> bool {
        let is_outage = |failure: &Failure| {
            failure.is_fault() || failure.cause == Cause::NotReached && failure.problem.is(Code::MissingDependency)
        };
        let steps = &self.nodes[self.nodes[ROOT].children.clone()];
        self.bundle.0.values().all(|skill| !skill.writes() && skill.contract().fallback_message.is_none())
            && self.nodes.iter().all(|node| !node.wrote)
            && steps
                .iter()
                .all(|node| node.failure().is_some_and(is_outage) || matches!(node.ending(), Some(Ending::Skipped)))
    }

    fn results_without_words(&self) -> Option<Vec<Value>> {
        let mut lacks_words = false;
        let mut results = Vec::new();
        let steps = self.nodes[self.nodes[ROOT].children.clone()].iter();
        for node in steps.filter(|node| node.planned().is_some_and(|step| !step.implied)) {
            let (skill, success) = (node.skill.as_ref()?, node.success()?);
            let (mut data, exposed) = (success.data.clone(), &skill.contract().expose);
            if !exposed.is_empty() {
                data = exposed.iter().filter_map(|name| Some((name.clone(), data.get(name)?.clone()))).collect();
            }
            lacks_words |= success.reply.is_none();
            results.push(json!({"skill": skill.name(), "result": data, "reply": success.reply}));
        }
        lacks_words.then_some(results)
    }

    pub(super) fn with_reply(&self, envelope: Envelope) -> Envelope {
        match &self.reply {
            None => envelope,
            Some((text, false)) => Envelope { reply: Some(text.clone()), ..envelope },
            Some((text, true)) => Envelope {
                status: Status::Success,
                degraded: true,
                data: Some(json!({ "text": text })),
                reply: Some(text.clone()),
                ..Envelope::default()
            },
        }
    }
}
