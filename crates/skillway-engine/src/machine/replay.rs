//! Drives a new machine with a journal's events, and notes where it asks for something else than what was recorded.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use skillway_skill::{Code, Problem, Result};

use super::node::{NodeId, Phase};
use super::{Command, Notes, Run, Wait};
use crate::{BoundCall, Call, Entry, Envelope, Event, Redactor, Unbound};

/// The end of the year 3000, which keeps every sum of times far from overflow.
const LATEST: i64 = 32_535_216_000;

#[derive(Clone, Debug)]
pub struct Replay {
    /// As the machine arrives at it now.
    pub envelope: Envelope,
    /// One for each entry of the journal.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Frame {
    #[serde(flatten)]
    pub entry: Entry,
    /// What the machine asked for next.
    #[serde(serialize_with = "steps_of")]
    pub calls: Vec<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub divergence: Option<String>,
}

fn steps_of<S: serde::Serializer>(calls: &[Call], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(calls.iter().map(|call| &call.step))
}

impl Replay {
    /// The journal may come from anyone: it is checked first, and nothing in it is carried out.
    pub fn new(id: String, journal: Vec<Entry>, notes: Option<Notes>) -> Result<Self> {
        check(&journal)
            .map_err(|why| Problem::new(Code::InvalidRequest, format!("this is no run's journal: {why}")))?;
        let mut run = Run::before(id, &journal)?;
        notes.into_iter().for_each(|notes| run.follow(notes));
        let frame = |entry: Entry| {
            let divergence = run.divergence(&entry.event);
            let call = |command| if let Command::Call(call) = command { Some(*call) } else { None };
            Frame { calls: run.apply(&entry).into_iter().filter_map(call).collect(), entry, divergence }
        };
        let frames = journal.into_iter().map(frame).collect();
        Ok(Self { envelope: run.envelope_from_events(), frames })
    }

    /// The first place at which the machine and the record part. What differs after it usually follows from it.
    pub fn divergence(&self) -> Option<String> {
        (1..)
            .zip(&self.frames)
            .find_map(|(number, frame)| Some(format!("event {number}: {}", frame.divergence.as_ref()?)))
    }
}

/// Refuses what no driver writes and the machine therefore does not expect.
fn check(journal: &[Entry]) -> Result<(), String> {
    let (mut plans, mut paused, mut previous) = (0, 0, Timestamp::MAX);
    for (seq, Entry { at, event }) in journal.iter().enumerate() {
        paused += (at.as_second() - std::mem::replace(&mut previous, *at).as_second()).max(0);
        if !(0..LATEST).contains(&at.as_second()) || paused > LATEST {
            return Err(format!("the time {at} is out of range"));
        }
        if matches!(event, Event::Requested(_)) != (seq == 0) {
            return Err("`requested` must be its first event, and only that".to_owned());
        }
        if let Event::Planned { steps, skills, .. } = event {
            plans += 1;
            let ids: HashSet<&str> = steps.iter().map(|step| step.id.as_str()).collect();
            if plans > 1 || ids.len() < steps.len() {
                return Err("it has a plan or a step twice".to_owned());
            }
            skills.check().map_err(|problem| problem.message)?;
        }
    }
    if journal.is_empty() { Err("it has no events".to_owned()) } else { Ok(()) }
}

impl Run {
    /// Why this event, which is about to be applied, is not one that the machine could have led to.
    fn divergence(&self, event: &Event) -> Option<String> {
        if self.ended {
            return Some("the record goes on after its end".to_owned());
        }
        if let Event::Ended { status, .. } = event {
            let ours = self.envelope_from_events().status;
            return (!self.is_finished() || ours != *status)
                .then(|| format!("the run ended as `{}`, and the replay is at `{}`", status.as_str(), ours.as_str()));
        }
        let step = event.step()?;
        let Some(&at) = self.by_step.get(step) else {
            return Some(format!("the replay has no step `{step}`"));
        };
        let fits = match (event, &self.nodes[at].phase) {
            (Event::Started { skill, attempt, input, paths, .. }, Phase::Queued { .. }) => {
                return self.other_call(at, (skill, *attempt), &input.clone().into(), !paths.is_empty());
            }
            (
                Event::InputNeeded { .. } | Event::ApprovalNeeded { .. } | Event::Refused { .. },
                Phase::Queued { .. },
            )
            | (Event::Answered { .. }, Phase::Waiting(Wait::Input(_)))
            | (Event::Approved { .. } | Event::Rejected { .. }, Phase::Waiting(Wait::Approval(_)))
            | (Event::Finished { .. }, Phase::Waiting(Wait::Result(_)))
            | (
                Event::Finished { .. } | Event::ToolStarted { .. } | Event::ToolFinished { .. } | Event::ModelCalled(_),
                Phase::Running { .. },
            ) => true,
            // A call may report just as it is withdrawn, and one decision may cover several calls.
            _ => self.is_halted(at),
        };
        let state = serde_json::json!(self.state(&self.nodes[at]));
        (!fits).then(|| format!("`{step}` is {} in the replay", state.as_str().unwrap_or_default()))
    }

    fn other_call(&self, at: NodeId, recorded: (&str, u32), input: &Value, has_paths: bool) -> Option<String> {
        let call = self.call(at)?;
        let (step, ours) = (call.step.clone(), (call.skill.name(), call.attempt));
        if ours != recorded {
            let describe = |(skill, attempt): (&str, u32)| format!("attempt {attempt} of `{skill}`");
            return Some(format!("`{step}` was {}, and is {} in the replay", describe(recorded), describe(ours)));
        }
        // Paths depend on the files of the machine that ran it, and an erased value no longer meets its schema.
        if has_paths || Redactor::has_masked(input) || Redactor::has_masked(&call.input.clone().into()) {
            return None;
        }
        match BoundCall::new(call, &self.origin.caller.context, |name| Ok(name.into())) {
            Ok(bound) => {
                let ours = Value::from(bound.input);
                (ours != *input).then(|| format!("`{step}` was called with {input}, and gets {ours} in the replay"))
            }
            // Its checks may read an erased value of another step or of the context.
            Err(_) if self.notebook.is_filled() => None,
            Err(Unbound::Missing(names)) => Some(format!("`{step}` lacks `{}` in the replay", names.join("`, `"))),
            Err(Unbound::Invalid(problem)) => {
                Some(format!("the input of `{step}` is refused in the replay: {problem}"))
            }
        }
    }
}
