//! An envelope as a person reads it.

use serde_json::Value;
use skillway::{Action, Envelope, Proposal, Status};

use super::session::Session;
use super::terminal::{self, bold, dim, green, red, safe, table, yellow};

/// Prints the envelope, and gives the exit status that goes with it.
pub fn show(session: &Session, envelope: &Envelope) -> u8 {
    if session.json {
        terminal::print_json(envelope);
        return envelope.exit_status();
    }
    if envelope.steps.is_empty() {
        show_one(envelope);
    }
    for step in &envelope.steps {
        terminal::print(&format!("{} {}", bold(step.skill.as_deref().unwrap_or_default()), status(step.status)));
        show_one(step);
    }
    for part in envelope.unmatched.iter().flatten() {
        terminal::warn(format!("no skill fits this part: {part}"));
    }
    advise(session, envelope)
}

/// Says what can be done next, and gives the exit status.
pub fn advise(session: &Session, envelope: &Envelope) -> u8 {
    super::advice::after(session, envelope).iter().for_each(|line| terminal::note(&dim(line)));
    envelope.exit_status()
}

pub fn status(status: Status) -> String {
    match status {
        Status::Success | Status::Instructions => green(status.as_str()),
        Status::Error => red(status.as_str()),
        _ => yellow(status.as_str()),
    }
}

fn show_one(envelope: &Envelope) {
    if let Some(error) = &envelope.error {
        terminal::note(&format!("{} {} {}", red("error:"), safe(&error.message), dim(format!("({})", error.code))));
        if error.user_message != error.kind().user_message() && !error.message.contains(&error.user_message) {
            terminal::note(&safe(&error.user_message));
        }
    }
    if envelope.degraded {
        let by = envelope.answered_by.as_ref().map_or("a stand-in".to_owned(), |skill| format!("`{skill}`"));
        terminal::warn(format!("the skill could not answer, so this comes from {by}"));
    }
    terminal::print(&body(envelope));
}

pub fn body(envelope: &Envelope) -> String {
    match envelope.status {
        Status::Success => {
            safe(envelope.reply.clone().or_else(|| envelope.data.as_ref().map(data)).unwrap_or_default())
        }
        Status::Instructions => {
            let files = envelope.files.iter().flatten().filter(|file| !file.eq_ignore_ascii_case("SKILL.md"));
            let files = files.map(String::as_str).collect::<Vec<_>>().join(", ");
            let text = safe(envelope.instructions.as_deref().unwrap_or_default().trim());
            if files.is_empty() { text } else { format!("{text}\n\n{}", dim(format!("Files: {files}"))) }
        }
        Status::NoMatch => {
            let nearest =
                envelope.candidates.iter().flatten().take(3).filter_map(|candidate| candidate["name"].as_str());
            match nearest.collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => "No skill fits this request.".to_owned(),
                names => format!("No skill fits this request. {}", dim(format!("Nearest: {names}."))),
            }
        }
        Status::NeedsInput => {
            let question = safe(envelope.question.as_deref().unwrap_or_default());
            envelope
                .candidates
                .as_deref()
                .map_or(question.clone(), |among| format!("{question}\n{}", candidates(among)))
        }
        Status::NeedsApproval => envelope.approvals.iter().map(proposal).collect::<Vec<_>>().join("\n\n"),
        Status::Running => safe(envelope.reply.clone().unwrap_or_default()),
        Status::Error | Status::Skipped => String::new(),
    }
}

pub fn candidates(candidates: &[Value]) -> String {
    let text = |candidate: &Value, key: &str| candidate[key].as_str().unwrap_or_default().to_owned();
    let row = |(number, candidate): (usize, &Value)| {
        vec![format!("  {number}"), bold(text(candidate, "name")), terminal::clip(&text(candidate, "description"), 80)]
    };
    table((1..).zip(candidates).map(row))
}

fn data(data: &Value) -> String {
    match (data["text"].as_str(), data.as_object()) {
        (Some(text), Some(members)) if members.len() == 1 => text.to_owned(),
        _ => format!("{data:#}"),
    }
}

fn proposal(call: &Proposal) -> String {
    // As JSON, a value cannot pass itself off as another line of the proposal.
    let runs = match &call.run {
        Action::Command(line) => Value::from(line.clone()).to_string(),
        other => serde_json::to_string(other).unwrap_or_default(),
    };
    let rows = [
        ("from", call.id.clone()),
        ("input", Value::from(call.input.clone()).to_string()),
        ("runs", runs),
        ("access", call.access.to_string()),
    ];
    let details = table(rows.map(|(label, value)| vec![dim(format!("  {label}")), safe(value)]));
    format!("{} needs approval: {}.\n{details}", bold(&call.skill), call.reason)
}
