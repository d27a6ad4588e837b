//! Takes the server's paths out of what Skillway says to a key. What a skill itself returns is left as it is.

use serde_json::{Value, json};
use skillway::{Caller, Code, Envelope, Event, FlowStep, Outcome, Plan, Problem, Trace, public_id};

use super::Server;

pub fn envelope(server: &Server, mut envelope: Envelope) -> Envelope {
    envelope.error.iter_mut().for_each(|error| problem(server, error));
    envelope.candidates.iter_mut().for_each(|found| candidates(found));
    envelope.approvals.iter_mut().for_each(|proposal| proposal.id = public_id(&proposal.id));
    envelope.steps = envelope.steps.into_iter().map(|step| self::envelope(server, step)).collect();
    envelope
}

pub fn timeline(server: &Server, mut timeline: skillway::Timeline) -> skillway::Timeline {
    timeline.spans.iter_mut().flat_map(|span| &mut span.error).for_each(|error| problem(server, error));
    timeline
}

pub fn plan(caller: &Caller, mut plan: Plan) -> Plan {
    candidates(&mut plan.candidates);
    plan.steps.iter_mut().for_each(|step| flow(caller, &mut step.flow));
    plan
}

/// A flow names the skills of its steps, but does not show the inside of one that is outside the key's scope.
fn flow(caller: &Caller, steps: &mut [FlowStep]) {
    for step in steps {
        match &step.skill {
            Some(name) if !caller.may_use(name, name) => step.flow.clear(),
            _ => flow(caller, &mut step.flow),
        }
    }
}

fn candidates(candidates: &mut [Value]) {
    for candidate in candidates {
        candidate["id"] = public_id(candidate["id"].as_str().unwrap_or_default()).into();
    }
}

pub fn problem(server: &Server, problem: &mut Problem) {
    if problem.is(Code::Ambiguous) {
        problem.message = "several skills have that name; use one's `id` from GET /v1/skills".to_owned();
    }
    for folder in server.runtime.private_folders() {
        problem.message = problem.message.replace(&folder, "…");
    }
}

fn event(server: &Server, mut entry: skillway::Entry) -> Value {
    match &mut entry.event {
        Event::Requested(origin) => (origin.sources, origin.workspace) = (Vec::new(), None),
        Event::Routed { route, .. } => route["candidates"].as_array_mut().into_iter().for_each(|all| candidates(all)),
        Event::NoMatch { candidates: all } | Event::ChoiceNeeded { candidates: all, .. } => candidates(all),
        Event::Planned { steps, skills, .. } => {
            for step in steps {
                step.skill = skills.get(&step.skill).map(|skill| skill.name().to_owned()).unwrap_or_default();
            }
            // These are whole contracts, some of skills outside the key's scope.
            skills.0.clear();
        }
        Event::ApprovalNeeded { call, .. } => call.id = public_id(&call.id),
        Event::Started { paths, .. } => paths.clear(),
        Event::Abandoned { problem: error } => problem(server, error),
        Event::Refused { failure, .. }
        | Event::Finished { outcome: Outcome::Failure(failure), .. }
        | Event::ToolFinished { outcome: Outcome::Failure(failure), .. } => {
            problem(server, &mut failure.problem);
        }
        Event::Finished { outcome: Outcome::Success(success), .. } => {
            success.instead_of.iter_mut().for_each(|error| problem(server, error));
        }
        // It repeats `result` and `steps`, with the server's paths.
        Event::Ended { kept, .. } => *kept = None,
        _ => {}
    }
    json!(entry)
}

#[derive(serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "Trace")]
pub struct PublicTrace {
    trace_id: String,
    /// Each has `at` and `type`.
    events: Vec<Value>,
    /// The state of every step.
    steps: Vec<Value>,
    /// The run's span first, and each span before its children.
    timeline: Vec<Value>,
    result: Envelope,
}

pub fn trace(server: &Server, trace: Trace) -> PublicTrace {
    PublicTrace {
        timeline: timeline(server, trace.timeline).spans.iter().map(|span| json!(span)).collect(),
        trace_id: trace.trace_id,
        events: trace.events.into_iter().map(|entry| event(server, entry)).collect(),
        steps: trace.steps.iter().map(|step| json!(step)).collect(),
        result: envelope(server, trace.result),
    }
}
