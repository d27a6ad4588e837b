//! The spans that a run's tree gives: one for the run, and one for each step.

use serde_json::Value;

use super::node::{Ending, Group, Node, NodeId, Phase, ROOT, Role};
use super::{Run, StepState};
use crate::{Attributes, Parameter, Span, SpanKind, SpanStatus, Status, Timeline};

impl Run {
    /// A node's span has the node's place, so the run's own comes first.
    pub(crate) fn step_spans(&self) -> Vec<Span> {
        [self.run_span()].into_iter().chain((1..self.nodes.len()).map(|at| self.step_span(at))).collect()
    }

    /// The steps that are composite skills.
    pub(crate) fn flows(&self) -> impl Iterator<Item = &str> {
        let is_flow = |node: &&Node| node.skill.as_ref().is_some_and(|skill| skill.is_composite());
        self.nodes.iter().filter(is_flow).map(|node| node.step.as_str())
    }

    fn run_span(&self) -> Span {
        let envelope = self.envelope();
        let status = match envelope.status {
            Status::Running => SpanStatus::Running,
            _ if !self.is_finished() => SpanStatus::Waiting,
            Status::Error => SpanStatus::Error,
            _ => SpanStatus::Ok,
        };
        let attributes = Attributes {
            caller: Some(self.origin.caller.name().to_owned()),
            text: self.origin.request.clone(),
            decision: Some(envelope.status.as_str().to_owned()),
            skill: self.headline().map(|skill| skill.name().to_owned()),
            version: self.headline().and_then(|skill| skill.contract().version.clone()),
            decided_by: self.cancelled_by.clone(),
            degraded: envelope.degraded,
            ..Attributes::default()
        };
        let name = if self.origin.request.is_some() { "ask" } else { "run" }.to_owned();
        let (start, end, error) = (self.began, self.now, envelope.error);
        Span { key: "run".into(), name, start, end, status, error, attributes, ..Span::default() }
    }

    fn step_span(&self, at: NodeId) -> Span {
        let node = &self.nodes[at];
        let parent = node.parent.unwrap_or(ROOT);
        let name_of = |node: &Node| node.skill.as_ref().map(|skill| skill.name().to_owned());
        let end = node.ended_at.unwrap_or(self.now);
        let success = node.success();
        let error = match (&node.phase, success) {
            (Phase::Done(Ending::Failed(failure)) | Phase::Open(Group::Fallback(failure)), _) => Some(&failure.problem),
            (_, success) => success.and_then(|success| success.instead_of.as_ref()),
        };
        Span {
            key: Timeline::step_key(&node.step),
            parent: Some(parent),
            kind: SpanKind::Step,
            name: node.step.clone(),
            start: node.began_at.unwrap_or(end),
            end,
            status: match self.state(node) {
                StepState::Pending => SpanStatus::Pending,
                StepState::Queued | StepState::Running => SpanStatus::Running,
                StepState::Waiting => SpanStatus::Waiting,
                StepState::Succeeded => SpanStatus::Ok,
                StepState::Failed => SpanStatus::Error,
                StepState::Skipped => SpanStatus::Skipped,
                StepState::Cancelled => SpanStatus::Cancelled,
            },
            error: error.map(|problem| *problem.clone()),
            attributes: Attributes {
                step: Some(node.step.clone()),
                skill: name_of(node),
                version: node.skill.as_ref().and_then(|skill| skill.contract().version.clone()),
                parameters: self.parameters(node),
                cached: success.is_some_and(|success| success.cached),
                degraded: success.is_some_and(|success| success.degraded),
                fallback_for: name_of(&self.nodes[parent]).filter(|_| matches!(node.role, Role::Fallback)),
                output: success.map(|success| success.data.clone()),
                ..Attributes::default()
            },
            ..Span::default()
        }
    }

    fn parameters(&self, node: &Node) -> Vec<Parameter> {
        let parameter = |(name, value): (&String, &Value)| {
            let evidence = node.sources.iter().rev().map(|sources| &sources[name]).find(|found| found.is_object());
            let evidence = evidence.filter(|_| self.feeder(node, name).is_none());
            let text = |key: &str| Some(evidence?[key].as_str()?.to_owned());
            let how = text("how");
            let source = match how.as_deref() {
                Some(how @ ("answer" | "model")) => how.to_owned(),
                Some(_) => "request".to_owned(),
                None => self.source_without_words(node, name),
            };
            Parameter { name: name.clone(), value: value.clone(), source, words: text("words"), how }
        };
        node.bound_input.as_ref().unwrap_or(&node.input).iter().map(parameter).collect()
    }

    /// The step whose output gave a planned step this input.
    fn feeder<'a>(&'a self, node: &Node, name: &str) -> Option<&'a Node> {
        let fed_by = &node.planned()?.fed_by;
        node.after.iter().rev().map(|&earlier| &self.nodes[earlier]).find(|earlier| {
            earlier.planned().is_some_and(|step| fed_by.contains(&step.id))
                && earlier.success().is_some_and(|success| success.data.get(name).is_some())
        })
    }

    fn source_without_words(&self, node: &Node, name: &str) -> String {
        if let Some(earlier) = self.feeder(node, name) {
            return format!("step {}", earlier.step);
        }
        let field = node.skill.as_ref().and_then(|skill| skill.contract().input_schema.as_ref()?.field(name));
        let source = match &node.role {
            _ if field.is_some_and(|field| field.context_key().is_some()) => "context",
            _ if !node.input.contains_key(name) => "default",
            Role::Planned(step) if step.input.get(name) != node.input.get(name) => "answer",
            Role::Planned(_) if node.parent == Some(ROOT) => "caller",
            Role::Fallback => "failed call",
            _ => "flow",
        };
        source.to_owned()
    }
}
