//! What a person can do next, after a result that leaves them stuck.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use serde_json::Value;
use skillway::{Code, Envelope, Problem, Status};

use super::session::Session;
use super::terminal::quoted;

pub const NO_SKILLS: &str = "No skills were found. Name a folder of them with --skills, \
    or start with `skillway new --examples demo`.";

pub fn after(session: &Session, envelope: &Envelope) -> Vec<String> {
    let remedy = envelope.error.as_ref().and_then(|error| remedy(session, envelope, error));
    remedy.into_iter().chain(next_command(envelope)).collect()
}

pub fn remedy(session: &Session, envelope: &Envelope, error: &Problem) -> Option<String> {
    let says = |words: &str| error.message.contains(words);
    if says("skillway trust ") && !session.skills.is_empty() {
        let flags: String = session.skills.iter().map(|source| format!(" --skills {}", quoted(source))).collect();
        return Some(format!("Give `trust` the same{flags}"));
    }
    match error.kind() {
        Code::NotFound if says("no skill is named") && !says("did you mean") => {
            Some("`skillway list` shows the skills that were found; --skills FOLDER looks elsewhere.".to_owned())
        }
        Code::NotFound if says("there is no run") => Some("`skillway runs` lists the runs, with their ids.".to_owned()),
        Code::InvalidInput => parameters(envelope.schema.as_ref()?),
        _ => None,
    }
}

fn parameters(schema: &Value) -> Option<String> {
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
    let shown = |name: &String| if is_required(name) { name.clone() } else { format!("{name} (optional)") };
    let names: Vec<String> = schema["properties"].as_object()?.keys().map(shown).collect();
    (!names.is_empty()).then(|| format!("It takes: {}", names.join(", ")))
}

fn next_command(envelope: &Envelope) -> Option<String> {
    let id = Some(&envelope.trace_id).filter(|id| !id.is_empty())?;
    // The trace of a request that reached no skill only repeats the error.
    let has_details = envelope.skill.is_some() || !envelope.steps.is_empty();
    Some(match envelope.status {
        Status::NeedsApproval => format!("Next: skillway approve {id}  (or reject)"),
        Status::NeedsInput if envelope.candidates.is_some() => {
            format!("Next: skillway resume {id} NAME  (or cancel, if none fits)")
        }
        Status::NeedsInput => format!("Next: skillway resume {id} \"your answer\""),
        Status::Instructions if envelope.step.is_some() => format!("Next: skillway resume {id} --input RESULT_AS_JSON"),
        Status::NoMatch if envelope.candidates.as_ref().is_none_or(Vec::is_empty) => NO_SKILLS.to_owned(),
        Status::Error if has_details => format!("Details: skillway trace {id}"),
        _ => return None,
    })
}

/// Adds a tip to the commonest wrong usage: a request with no quotes around it.
pub fn on_usage(mut error: clap::Error) -> clap::Error {
    let text = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let is_loose_word = error.kind() == ErrorKind::UnknownArgument && !text(ContextKind::InvalidArg).starts_with('-');
    if is_loose_word && text(ContextKind::Usage).contains("REQUEST") {
        let tip = "put the whole request in quotes, and --skills before each folder";
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}
