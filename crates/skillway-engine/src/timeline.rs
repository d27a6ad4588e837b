//! Turns a journal into spans. The state machine gives those of the steps, and the events give what went on in each.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use skillway_skill::Code;

use crate::{Attributes, Entry, Event, ModelCall, Outcome, Parameter, Run, Span, SpanKind, SpanStatus, Timeline};

const RUN: usize = 0;

/// `sensitive` values are hidden even while the run is unfinished. A journal without its request gives no spans.
pub fn timeline(journal: &[Entry]) -> Timeline {
    let Ok(run) = Run::replay(String::new(), journal) else { return Timeline::default() };
    let spans = run.step_spans();
    let steps = (0..).zip(&spans).filter_map(|(at, span)| Some((span.attributes.step.clone()?, at))).collect();
    let flows = run.flows().map(str::to_owned).collect();
    let mut builder =
        Builder { spans, steps, flows, open: HashMap::new(), seq: 0, now: journal[0].at, resumed_at: None };
    for (seq, entry) in journal.iter().enumerate() {
        let previous = std::mem::replace(&mut builder.now, entry.at);
        builder.seq = seq;
        builder.add(&entry.event, previous);
    }
    let mut spans = builder.finish();
    let sensitive = run.sensitive_values(true);
    spans.iter_mut().for_each(|span| sensitive.span(span));
    Timeline { spans }
}

struct Builder {
    spans: Vec<Span>,
    steps: HashMap<String, usize>,
    /// The steps that are composite skills, whose own steps stand in place of attempts.
    flows: HashSet<String>,
    /// The attempt, tool or wait that is open under each span.
    open: HashMap<usize, usize>,
    seq: usize,
    now: Timestamp,
    /// When the run was last taken up again, which is where any further routing begins.
    resumed_at: Option<Timestamp>,
}

impl Builder {
    fn add(&mut self, event: &Event, previous: Timestamp) {
        match event {
            Event::Routed { request, route } => self.routed(request, route),
            Event::ChoiceNeeded { question, .. } => self.wait(RUN, "choice", question),
            Event::Planned { .. } => self.end_wait(RUN, "chosen", None),
            Event::InputNeeded { step, question } => self.wait(self.step(step), "input", &question.text),
            Event::Answered { step, open, .. } => {
                let step = self.step(step);
                // A question that the plan itself left open has no event of its own.
                if !self.open.contains_key(&step) {
                    let start = self.spans[step].start;
                    self.begin(step, SpanKind::Wait, "input").start = start;
                }
                self.end_wait(step, "answered", None);
                open.iter().for_each(|question| self.wait(step, "input", &question.text));
            }
            Event::ApprovalNeeded { step, call } => self.wait(self.step(step), "approval", &call.reason),
            Event::Approved { step, by } => self.end_wait(self.step(step), "approved", Some(by)),
            Event::Rejected { step, by } => self.end_wait(self.step(step), "rejected", Some(by)),
            Event::Refused { step, failure } => {
                let step = self.step(step);
                self.begin(step, SpanKind::Attempt, "refused");
                self.end(step, &Outcome::Failure(failure.clone()));
            }
            Event::Started { step, attempt, writes, access, granted_by, confirmed_by, queued_ms, .. } => {
                let at = self.step(step);
                let span = &mut self.spans[at];
                (span.attempt, span.queued_ms) = (Some(*attempt), span.queued_ms + queued_ms);
                let facts = &mut span.attributes;
                (facts.writes, facts.access) = (*writes, access.clone());
                (facts.granted_by, facts.decided_by) = (granted_by.clone(), confirmed_by.clone());
                if !self.flows.contains(step) {
                    let span = self.begin(at, SpanKind::Attempt, &format!("attempt {attempt}"));
                    (span.attempt, span.queued_ms) = (Some(*attempt), *queued_ms);
                }
            }
            Event::Finished { step, outcome } => {
                let step = self.step(step);
                self.end(step, outcome);
                let is_awaited = self.spans[step].status.is_open() || self.spans[step].end > self.now;
                if matches!(outcome, Outcome::Instructions(_)) && is_awaited {
                    self.begin(step, SpanKind::Wait, "result");
                }
            }
            Event::ModelCalled(call) => self.model(call),
            Event::ToolStarted { step, tool, input, writes, access } => {
                let parameter = |(name, value): (&String, &Value)| Parameter {
                    name: name.clone(),
                    value: value.clone(),
                    source: "model".into(),
                    words: None,
                    how: None,
                };
                let facts = &mut self.begin(self.attempt(step), SpanKind::Tool, tool).attributes;
                facts.parameters = input.as_object().into_iter().flatten().map(parameter).collect();
                (facts.writes, facts.access) = (*writes, access.clone());
            }
            Event::ToolFinished { step, tool, outcome } => {
                let attempt = self.attempt(step);
                if !self.open.contains_key(&attempt) {
                    self.begin(attempt, SpanKind::Tool, tool);
                }
                self.end(attempt, outcome);
            }
            Event::Resumed { .. } => {
                self.resumed_at = Some(self.now);
                for (_, at) in self.open.extract_if(|_, at| self.spans[*at].kind != SpanKind::Wait).collect::<Vec<_>>()
                {
                    (self.spans[at].status, self.spans[at].end) = (SpanStatus::Lost, previous);
                }
            }
            Event::Lost { step } => {
                // The attempt, and then the tool that a model had running in it.
                let mut within = self.step(step);
                while let Some(at) = self.open.remove(&within) {
                    (self.spans[at].status, self.spans[at].end, within) = (SpanStatus::Lost, self.now, at);
                }
            }
            Event::Requested(_)
            | Event::Paused
            | Event::NoMatch { .. }
            | Event::Abandoned { .. }
            | Event::Replied { .. }
            | Event::Cancelled { .. }
            | Event::Ended { .. } => {}
        }
    }

    fn step(&self, step: &str) -> usize {
        self.steps.get(step).copied().unwrap_or(RUN)
    }

    /// The step's running attempt, else the step.
    fn attempt(&self, step: &str) -> usize {
        let step = self.step(step);
        self.open.get(&step).copied().unwrap_or(step)
    }

    fn push(&mut self, parent: usize, kind: SpanKind, name: &str) -> &mut Span {
        let (key, at) = (format!("event {} {name}", self.seq), self.spans.len());
        let status = if kind == SpanKind::Wait { SpanStatus::Waiting } else { SpanStatus::Running };
        let (name, start, end) = (name.to_owned(), self.now, self.now);
        self.spans.push(Span { key, parent: Some(parent), kind, name, start, end, status, ..Span::default() });
        &mut self.spans[at]
    }

    fn begin(&mut self, parent: usize, kind: SpanKind, name: &str) -> &mut Span {
        self.open.insert(parent, self.spans.len());
        self.push(parent, kind, name)
    }

    fn end(&mut self, parent: usize, outcome: &Outcome) {
        let Some(span) = self.open.remove(&parent).map(|at| &mut self.spans[at]) else { return };
        (span.end, span.status) = (self.now, SpanStatus::Ok);
        match outcome {
            Outcome::Success(success) if span.kind == SpanKind::Tool => {
                span.attributes.output = Some(success.data.clone())
            }
            Outcome::Success(success) => {
                span.attributes.cached = success.cached;
                span.error = success.instead_of.as_deref().cloned();
            }
            Outcome::Instructions(_) => {}
            Outcome::Failure(failure) => {
                span.status =
                    if failure.problem.is(Code::Cancelled) { SpanStatus::Cancelled } else { SpanStatus::Error };
                span.error = Some(*failure.problem.clone());
            }
        }
    }

    fn wait(&mut self, parent: usize, name: &str, question: &str) {
        self.begin(parent, SpanKind::Wait, name).attributes.text = Some(question.to_owned());
    }

    fn end_wait(&mut self, parent: usize, decision: &str, by: Option<&String>) {
        let Some(span) = self.open.remove(&parent).map(|at| &mut self.spans[at]) else { return };
        (span.end, span.status) = (self.now, SpanStatus::Ok);
        (span.attributes.decision, span.attributes.decided_by) = (Some(decision.to_owned()), by.cloned());
    }

    /// The events of planning are journalled together when it is over, so this span covers binding as well.
    fn routed(&mut self, request: &str, route: &Value) {
        let start = self.resumed_at.unwrap_or(self.spans[RUN].start);
        let span = self.push(RUN, SpanKind::Route, "route");
        (span.start, span.status) = (start, SpanStatus::Ok);
        span.attributes = Attributes {
            text: Some(request.to_owned()),
            decision: route["decision"].as_str().map(str::to_owned),
            confidence: route["confidence"].as_f64(),
            candidates: serde_json::from_value(route["candidates"].clone()).unwrap_or_default(),
            ..Attributes::default()
        };
    }

    fn model(&mut self, call: &ModelCall) {
        let parent = call.step.as_ref().map_or(RUN, |step| self.attempt(step));
        let took = SignedDuration::try_from_secs_f64(call.duration_ms.max(0.0) / 1e3).unwrap_or_default();
        let start = self.now.checked_sub(took).unwrap_or(self.now).max(self.spans[parent].start);
        let span = self.push(parent, SpanKind::Model, call.job.as_str());
        span.status = if call.error.is_some() { SpanStatus::Error } else { SpanStatus::Ok };
        (span.start, span.error) = (start, call.error.clone());
        span.attributes.model = Some(ModelCall { error: None, ..call.clone() });
    }

    /// Ends what its parent's end cut off, and puts the spans in order.
    fn finish(mut self) -> Vec<Span> {
        let mut open: Vec<(usize, usize)> = self.open.into_iter().collect();
        open.sort_unstable();
        for (parent, at) in open {
            self.spans[at].end = self.spans[parent].end;
            if !self.spans[parent].status.is_open() {
                self.spans[at].status = SpanStatus::Cancelled;
            }
        }
        let mut children = vec![Vec::new(); self.spans.len()];
        for (at, span) in self.spans.iter().enumerate() {
            span.parent.into_iter().for_each(|parent| children[parent].push(at));
        }
        let mut ordered: Vec<Span> = Vec::with_capacity(self.spans.len());
        let mut pending = vec![(RUN, None::<usize>)];
        while let Some((at, parent)) = pending.pop() {
            children[at].sort_by_key(|&child| self.spans[child].start);
            pending.extend(children[at].iter().rev().map(|&child| (child, Some(ordered.len()))));
            let depth = parent.map_or(0, |parent| ordered[parent].depth + 1);
            ordered.push(Span { parent, depth, ..std::mem::take(&mut self.spans[at]) });
        }
        ordered
    }
}
