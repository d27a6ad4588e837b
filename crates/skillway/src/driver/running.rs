//! What a caller holds of a run that is under way.

use skillway_engine::Envelope;
use skillway_skill::Result;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Note;
use crate::runtime::crashed;

/// A run that is under way. It goes on if this is dropped.
#[derive(Debug)]
pub struct Running {
    pub(crate) trace_id: String,
    pub(crate) cancel: CancellationToken,
    pub(crate) on_record: OnRecord,
    pub(crate) task: JoinHandle<Result<Envelope>>,
}

/// How to tell that the run is in the journal.
#[derive(Debug)]
pub(crate) enum OnRecord {
    AskDriver(mpsc::UnboundedSender<Note>),
    Already { has_calls: bool },
}

impl Running {
    /// The run's id, for `trace`, `result` and `decide`.
    pub fn trace_id(&self) -> &str {
        &self.trace_id
    }

    /// Cancelling this token cancels the run.
    pub fn canceller(&self) -> CancellationToken {
        self.cancel.clone()
    }

    /// Waits until the run ends or needs a person.
    pub async fn finish(self) -> Envelope {
        let result = self.task.await.map_err(crashed).and_then(|result| result);
        result.unwrap_or_else(|problem| Envelope { trace_id: self.trace_id, ..problem.into() })
    }

    /// Waits until the run is in the journal. False when it stopped first, so that `finish` will not wait.
    pub async fn is_under_way(&self) -> bool {
        match &self.on_record {
            OnRecord::AskDriver(notes) => Note::send(notes, None).await,
            OnRecord::Already { has_calls } => *has_calls,
        }
    }

    /// Waits only until the run is in the journal.
    pub async fn detach(self) -> Envelope {
        if self.is_under_way().await {
            Envelope { trace_id: self.trace_id, ..Envelope::default() }
        } else {
            self.finish().await
        }
    }
}
