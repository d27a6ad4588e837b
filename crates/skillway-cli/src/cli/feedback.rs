//! `feedback`.

use clap::{ArgGroup, Args};
use serde::Serialize;
use skillway::{Result, Subject};

use super::session::Session;
use super::terminal::{bold, clip, dim, table};

#[derive(Args)]
#[command(group(ArgGroup::new("subject").args(["run", "request"]).requires("verdict")))]
#[command(group(ArgGroup::new("verdict").args(["skill", "none", "corrected", "not_corrected"]).multiple(true).requires("subject")))]
pub struct Feedback {
    /// The run whose request this is about
    #[arg(value_name = "ID")]
    run: Option<String>,
    /// The request that this is about
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    request: Option<String>,
    /// The skill that should take it
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// No skill should take it
    #[arg(long, conflicts_with = "skill")]
    none: bool,
    /// The run's result had to be put right; `report` counts these
    #[arg(long, conflicts_with = "request")]
    corrected: bool,
    /// Take back --corrected
    #[arg(long, conflicts_with_all = ["request", "corrected"])]
    not_corrected: bool,
    /// List all feedback, oldest first; also what no arguments do
    #[arg(long, conflicts_with_all = ["subject", "undo"])]
    list: bool,
    /// Take back the feedback with this number, or the latest
    #[arg(long, value_name = "NUMBER", conflicts_with = "subject")]
    undo: Option<Option<i64>>,
}

#[derive(Serialize)]
struct Listing {
    feedback: Vec<skillway::Feedback>,
}

impl Feedback {
    pub async fn run(self, session: &Session) -> Result<u8> {
        let (runtime, caller) = (session.runtime()?, session.caller());
        if let Some(id) = self.run.as_ref().filter(|_| self.corrected || self.not_corrected) {
            runtime.mark_corrected(&caller, id, self.corrected).await?;
            if self.skill.is_none() && !self.none {
                let text = if self.corrected { "Noted as corrected." } else { "No longer noted as corrected." };
                session.print(&serde_json::json!({ "trace_id": id, "corrected": self.corrected }), |_| text.to_owned());
                return Ok(0);
            }
        }
        if let Some(subject) = self.run.map(Subject::Run).or(self.request.map(Subject::Request)) {
            let added = runtime.teach(&caller, subject, self.skill.as_deref()).await?;
            session.print(&added, |one| {
                format!(
                    "Learned: {}\n{}",
                    lesson(one),
                    dim(format!("Undo with `skillway feedback --undo {}`.", one.id))
                )
            });
        } else if let Some(id) = self.undo {
            session.print(&runtime.undo_feedback(&caller, id).await?, |one| format!("Forgot: {}", lesson(one)));
        } else {
            session.print(&Listing { feedback: runtime.feedback(&caller).await? }, text);
        }
        Ok(0)
    }
}

fn lesson(feedback: &skillway::Feedback) -> String {
    format!(
        "\"{}\" is for {}.",
        clip(&feedback.request, 80),
        feedback.skill.as_ref().map_or("no skill".to_owned(), bold)
    )
}

fn text(listing: &Listing) -> String {
    let rows = listing.feedback.iter().map(|one| vec![dim(one.id), dim(one.at.strftime("%F")), lesson(one)]);
    if listing.feedback.is_empty() { "No feedback yet.".to_owned() } else { table(rows) }
}
