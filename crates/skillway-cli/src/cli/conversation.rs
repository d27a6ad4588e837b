//! Sees a run through: stops it on Ctrl-C, and on a terminal puts its questions to the person.

use skillway::{Caller, Decision, Envelope, Running, Runtime, Status};
use tokio::signal::unix::{SignalKind, signal};

use super::session::Session;
use super::{envelope, terminal};

/// Prints the last envelope, and gives the exit status.
pub async fn hold(session: &Session, runtime: &Runtime, caller: &Caller, running: Running) -> u8 {
    let mut envelope = finish(running).await;
    while !session.json
        && terminal::is_interactive()
        && let Some(decision) = ask(&envelope).await
    {
        match runtime.decide(caller, &envelope.trace_id, decision).await {
            Ok(running) => envelope = finish(running).await,
            Err(problem) if envelope.status == Status::NeedsInput => terminal::warn(problem),
            Err(problem) => envelope = Envelope { trace_id: envelope.trace_id, ..problem.into() },
        }
    }
    envelope::show(session, &envelope)
}

/// An interrupt cancels the run, so that the journal says how it ended.
pub async fn finish(running: Running) -> Envelope {
    let cancel = running.canceller();
    let terminated = async { signal(SignalKind::terminate()).ok()?.recv().await };
    let mut finished = std::pin::pin!(running.finish());
    tokio::select! {
        envelope = &mut finished => return envelope,
        Ok(()) = tokio::signal::ctrl_c() => cancel.cancel(),
        Some(()) = terminated => cancel.cancel(),
    }
    finished.await
}

/// `None` leaves the run as it is.
async fn ask(envelope: &Envelope) -> Option<Decision> {
    if !matches!(envelope.status, Status::NeedsInput | Status::NeedsApproval) {
        return None;
    }
    terminal::note(&envelope::body(envelope));
    if envelope.status == Status::NeedsInput {
        let answer = terminal::prompt(">").await.filter(|answer| !answer.is_empty())?;
        return Some(Decision::Resume { answer: Some(answer), input: None });
    }
    let shown = envelope.approvals.iter().map(|call| call.fingerprint.clone()).collect();
    Some(if terminal::confirm("Run it?").await? {
        Decision::Approve { fingerprints: Some(shown) }
    } else {
        Decision::Reject
    })
}
