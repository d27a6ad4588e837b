//! Gives a request one run, however often it is sent.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use skillway_engine::{Caller, Entry, Envelope, Event, Status, fingerprint};
use skillway_skill::{Code, Problem, Result};
use skillway_store::Claim;

use crate::driver::new_run_id;
use crate::{Decision, Request, Running, Runtime, Submission};

const POLL: Duration = Duration::from_millis(25);

/// What came of a request with an idempotency key.
#[derive(Debug)]
pub enum Once {
    /// This request drives the run.
    Begun(Running),
    /// How the run of an earlier request stands.
    Repeated(Box<Envelope>),
}

impl Runtime {
    /// Submits, unless the caller has sent `token` before. A repeat gets the first run's envelope, and with `wait`
    /// not before that run has ended or needs a person.
    pub async fn submit_once(&self, caller: &Caller, submission: Submission, token: &str, wait: bool) -> Result<Once> {
        let store = self.store().await?;
        let ours = Claim { request: request_hash(caller, &submission, token), run_id: new_run_id() };
        let token = fingerprint(token.into());
        let held = store.claim(caller.name(), &token, &ours, "", Timestamp::now()).await?;
        if held.request != ours.request {
            let message = "this Idempotency-Key was first sent with a different request; use a new one";
            return Err(Problem::new(Code::Conflict, message));
        }
        let mut id = held.run_id;
        match self.progress(caller, &id).await? {
            Some((envelope, journal)) if was_turned_away(&envelope, &journal) => {
                id = store.claim(caller.name(), &token, &ours, &id, Timestamp::now()).await?.run_id;
            }
            Some((envelope, _)) if envelope.status != Status::Running => return Ok(Once::Repeated(Box::new(envelope))),
            _ => {}
        }
        loop {
            // Taken before the journal is read, so that an empty journal means that nobody is about to write it.
            let lock = self.try_lock(&id).await?;
            match (self.progress(caller, &id).await?, lock) {
                (None, Some(lock)) => return self.submit_as(caller, submission, id, Some(lock)).await.map(Once::Begun),
                (Some((envelope, _)), _) if envelope.status != Status::Running || !wait => {
                    return Ok(Once::Repeated(Box::new(envelope)));
                }
                // Whoever drove it has died.
                (Some(_), Some(lock)) => {
                    drop(lock);
                    match self.decide(caller, &id, Decision::Resume { answer: None, input: None }).await {
                        Err(problem) if problem.is(Code::Conflict) && problem.retryable => {}
                        resumed => return resumed.map(Once::Begun),
                    }
                }
                (_, None) => {}
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn progress(&self, caller: &Caller, id: &str) -> Result<Option<(Envelope, Vec<Entry>)>> {
        match self.recorded(caller, id).await {
            Ok((run, journal)) => Ok(Some((run.envelope(), journal))),
            Err(problem) if problem.is(Code::NotFound) => Ok(None),
            Err(problem) => Err(problem),
        }
    }
}

/// The token is mixed in and is not stored, so the hash gives no way to guess a sensitive input.
fn request_hash(caller: &Caller, submission: &Submission, token: &str) -> String {
    let request = match &submission.request {
        Request::Ask { request, skill } => json!(["ask", skill, request]),
        Request::Run { skill, input } => json!(["run", skill, input]),
        Request::Exec { skill, script } => json!(["exec", skill, script]),
    };
    fingerprint(json!([token, request, caller.context]))
}

/// Nothing started, and the caller was told to come back later, so a repeat is a new try.
fn was_turned_away(envelope: &Envelope, journal: &[Entry]) -> bool {
    envelope.error.as_ref().is_some_and(|error| error.retryable || error.retry_after_ms.is_some())
        && journal.last().is_some_and(|entry| matches!(entry.event, Event::Ended { .. }))
        && !journal.iter().any(|entry| matches!(entry.event, Event::Started { .. }))
}
