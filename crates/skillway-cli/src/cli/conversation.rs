//! Sees a run through: stops it on Ctrl-C, and on a terminal puts its questions to the person.

use skillway::{Caller, Decision, Envelope, Running, Runtime, Status};

use super::session::Session;
use super::{envelope, interrupt, terminal};

/// Prints the last envelope, and gives the exit status.
pub async fn hold(session: &Session, runtime: &Runtime, caller: &Caller, running: Running) -> u8 {
    let mut envelope = finish(running).await;
    while !session.json
        && terminal::is_interactive()
        && matches!(envelope.status, Status::NeedsInput | Status::NeedsApproval)
    {
        let Some(decision) = ask(&envelope).await else { return envelope::advise(session, &envelope) };
        match runtime.decide(caller, &envelope.trace_id, decision).await {
            Ok(running) => {
                let asked = std::mem::replace(&mut envelope, finish(running).await);
                if envelope.status == Status::NeedsInput
                    && (&asked.question, &asked.input, &asked.step)
                        == (&envelope.question, &envelope.input, &envelope.step)
                {
                    terminal::warn("no value could be read from that; Enter alone leaves the question for later");
                }
            }
            Err(problem) if envelope.status == Status::NeedsInput => terminal::warn(problem),
            Err(problem) => envelope = Envelope { trace_id: envelope.trace_id, ..problem.into() },
        }
    }
    envelope::show(session, &envelope)
}

/// An interrupt cancels the run, so that the journal says how it ended. A second one does not wait for that.
pub async fn finish(running: Running) -> Envelope {
    let cancel = running.canceller();
    let mut finished = std::pin::pin!(running.finish());
    tokio::select! {
        envelope = &mut finished => return envelope,
        _ = interrupt::heard() => cancel.cancel(),
    }
    finished.await
}

/// `None` leaves the run as it is.
async fn ask(envelope: &Envelope) -> Option<Decision> {
    terminal::note(&envelope::body(envelope));
    if envelope.status == Status::NeedsInput {
        let label = if envelope.candidates.is_some() { "Its number or name, or Enter for none >" } else { ">" };
        let answer = terminal::prompt(label).await.filter(|answer| !answer.is_empty())?;
        return Some(Decision::Resume { answer: Some(answer), input: None });
    }
    let shown = envelope.approvals.iter().map(|call| call.fingerprint.clone()).collect();
    Some(if terminal::confirm("Run it?").await? {
        Decision::Approve { fingerprints: Some(shown) }
    } else {
        Decision::Reject
    })
}
