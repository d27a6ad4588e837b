//! Builds the envelope that a run's caller gets, with its sensitive values hidden.

use serde_json::Value;
use skillway_skill::{Code, Schema};

use super::node::{Ending, Node, NodeId, Phase, ROOT};
use super::{Run, Stage, StepState, Wait};
use crate::{Envelope, Redactor, Status};

impl Run {
    /// The values of `sensitive` fields: those of inputs, and with `outputs` also those that skills returned.
    pub fn sensitive_values(&self, outputs: bool) -> Redactor {
        let mut redactor = Redactor::default();
        let sensitive_inputs = self.bundle.sensitive_inputs();
        for node in &self.nodes {
            let Some(skill) = &node.skill else { continue };
            let contract = skill.contract();
            for input in [&node.input].into_iter().chain(&node.bound_input) {
                redactor.hide_sensitive(contract.input_schema.as_ref(), || input.clone().into());
            }
            for input in &node.replaced_inputs {
                redactor.hide_sensitive(contract.input_schema.as_ref(), || input.clone().into());
            }
            // The request may have spelled the value another way than it was bound.
            for name in sensitive_inputs.get(skill.skill.id.as_str()).into_iter().flatten() {
                node.sources.iter().for_each(|sources| redactor.hide_all(&sources[name]["words"]));
                node.input.get(name).into_iter().for_each(|value| redactor.hide_all(value));
            }
            if let Some(success) = node.success().filter(|_| outputs) {
                redactor.hide_sensitive(contract.output_schema.as_ref(), || success.data.clone());
            }
        }
        redactor
    }

    pub fn envelope(&self) -> Envelope {
        self.kept.as_ref().map_or_else(|| self.envelope_from_events(), |kept| kept.result.clone())
    }

    pub(super) fn envelope_from_events(&self) -> Envelope {
        let envelope = match &self.stage {
            Stage::Routing => Envelope::default(),
            Stage::Choosing { question, candidates } => Envelope {
                status: Status::NeedsInput,
                question: Some(question.clone()),
                candidates: Some(candidates.clone()),
                missing: Some(Vec::new()),
                ..Envelope::default()
            },
            Stage::NoMatch { candidates } => {
                Envelope { status: Status::NoMatch, candidates: Some(candidates.clone()), ..Envelope::default() }
            }
            Stage::Abandoned(problem) => problem.clone().into(),
            Stage::Planned { unmatched } => self.plan_envelope(unmatched),
        };
        let mut envelope = self.with_reply(envelope);
        envelope.trace_id.clone_from(&self.id);
        self.sensitive_values(false).envelope(&mut envelope);
        envelope
    }

    fn plan_envelope(&self, unmatched: &[String]) -> Envelope {
        let mut steps: Vec<Envelope> = self.plan_steps().map(|at| self.step_envelope(at)).collect();
        if steps.len() == 1 && unmatched.is_empty() {
            return steps.remove(0);
        }
        steps.iter_mut().for_each(|step| step.trace_id.clone_from(&self.id));
        let first = |wanted: fn(Status) -> bool| steps.iter().find(|step| wanted(step.status));
        let is_trouble = |status| matches!(status, Status::Error | Status::NeedsInput | Status::NeedsApproval);
        let lead = if self.state(&self.nodes[ROOT]) == StepState::Running {
            Some(&Envelope::default())
        } else {
            first(is_trouble).or(first(|status| status == Status::Instructions)).or(steps.last())
        };
        let mut envelope = lead.cloned().unwrap_or_default();
        if envelope.status == Status::Success {
            let asked = self.plan_steps().map(|at| self.nodes[at].planned().is_some_and(|step| !step.implied));
            let replies: Vec<&str> =
                asked.zip(&steps).filter_map(|(asked, step)| step.reply.as_deref().filter(|_| asked)).collect();
            envelope.reply = (!replies.is_empty()).then(|| replies.join("\n"));
            envelope.degraded = steps.iter().any(|step| step.degraded);
        }
        envelope.approvals = steps.iter().flat_map(|step| step.approvals.clone()).collect();
        Envelope { steps, unmatched: Some(unmatched.to_vec()), ..envelope }
    }

    fn step_envelope(&self, at: NodeId) -> Envelope {
        let node = &self.nodes[at];
        let mut envelope = match node.ending() {
            Some(Ending::Succeeded(success)) => Envelope {
                status: Status::Success,
                data: Some(success.data.clone()),
                reply: success.reply.clone(),
                cached: success.cached,
                degraded: success.degraded,
                answered_by: success.answered_by.clone(),
                ..Envelope::default()
            },
            Some(Ending::Instructed(given)) => Envelope {
                status: Status::Instructions,
                instructions: Some(given.text.clone()),
                files: Some(given.files.clone()),
                input: Some(node.input.clone()).filter(|input| !input.is_empty()),
                ..Envelope::default()
            },
            Some(Ending::Failed(failure)) => {
                let culprit = std::iter::successors(node.culprit, |&inner| self.nodes[inner].culprit).last();
                Envelope {
                    data: failure.data.as_deref().cloned(),
                    schema: input_schema(node).filter(|_| failure.problem.is(Code::InvalidInput) && culprit.is_none()),
                    step: culprit.map(|culprit| self.nodes[culprit].step.clone()),
                    ..Envelope::from(*failure.problem.clone())
                }
            }
            Some(Ending::Cancelled) => self.cancellation().into(),
            Some(Ending::Skipped) => Envelope { status: Status::Skipped, ..Envelope::default() },
            None if self.state(node) == StepState::Waiting => self.waiting_envelope(at),
            None => Envelope::default(),
        };
        envelope.skill = node.skill.as_ref().map(|skill| skill.name().to_owned());
        envelope.version = node.skill.as_ref().and_then(|skill| skill.contract().version.clone());
        envelope
    }

    fn waiting_envelope(&self, at: NodeId) -> Envelope {
        let nodes = [at].into_iter().chain(self.descendants(at)).map(|at| &self.nodes[at]);
        let waits: Vec<(&Node, &Wait)> = nodes
            .filter_map(|node| if let Phase::Waiting(wait) = &node.phase { Some((node, wait)) } else { None })
            .collect();
        let Some(&(node, wait)) = waits.first() else { return Envelope::default() };
        let mut envelope = match wait {
            Wait::Input(question) => Envelope {
                status: Status::NeedsInput,
                missing: Some(question.missing.clone()),
                question: Some(question.text.clone()),
                schema: input_schema(node),
                input: Some(node.input.clone()),
                ..Envelope::default()
            },
            Wait::Approval(proposal) => {
                Envelope { status: Status::NeedsApproval, input: Some(proposal.input.clone()), ..Envelope::default() }
            }
            Wait::Result(given) => Envelope {
                status: Status::Instructions,
                instructions: Some(given.text.clone()),
                files: Some(given.files.clone()),
                schema: node
                    .skill
                    .as_ref()
                    .and_then(|skill| Some(skill.contract().output_schema.as_ref()?.json().clone())),
                input: node.bound_input.clone(),
                ..Envelope::default()
            },
        };
        let proposal =
            |(_, wait): &(&Node, &Wait)| if let Wait::Approval(call) = wait { Some(*call.clone()) } else { None };
        envelope.approvals = waits.iter().filter_map(proposal).collect();
        envelope.step = (node.parent != Some(ROOT) || matches!(wait, Wait::Result(_))).then(|| node.step.clone());
        envelope
    }
}

fn input_schema(node: &Node) -> Option<Value> {
    node.skill.as_ref()?.contract().input_schema.as_ref().map(Schema::for_callers)
}
