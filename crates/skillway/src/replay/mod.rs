//! A run apart from the store: to replay, to carry to another machine, or to turn into a test.

mod case;
mod differences;
mod live;

use std::path::Path;

use serde::{Deserialize, Serialize};
use skillway_engine::{Caller, Entry, Notes, Replay};
use skillway_skill::{Code, Problem, Result};

pub use self::case::SavedCase;
pub use self::differences::{Difference, LiveStep, Verdict};
pub use self::live::LiveReplay;
pub(crate) use self::live::Understudy;
use crate::Runtime;

const FORMAT: u32 = 1;
const LARGEST_FILE: u64 = 256 << 20;

/// Only ever data: nothing takes it into the store, and no runner sees the contracts or the grants that it names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    /// What `trace --json` prints has none, and is read too.
    #[serde(default)]
    skillway_run: u32,
    /// The run's id where it was recorded.
    pub trace_id: String,
    /// Its journal, oldest first.
    pub events: Vec<Entry>,
    /// For an unfinished run with sensitive values. A finished one has them in its last event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    notes: Option<Notes>,
}

impl Recording {
    /// Reads a run that was exported, or that `trace --json` printed.
    pub fn read(path: &Path) -> Result<Self> {
        let invalid = |why: String| Problem::new(Code::InvalidRequest, why).context(path.display());
        let text = skillway_skill::read_text(path, LARGEST_FILE)?;
        let recording: Self =
            serde_json::from_str(&text).map_err(|error| invalid(format!("this is not an exported run: {error}")))?;
        if recording.skillway_run > FORMAT {
            return Err(invalid("a newer Skillway exported this run, so upgrade".to_owned()));
        }
        Ok(recording)
    }

    /// Needs no library, process, network or model.
    pub fn replay(&self) -> Result<Replay> {
        Replay::new(self.trace_id.clone(), self.events.clone(), self.notes.clone())
    }
}

impl Runtime {
    /// Holds no `sensitive` value, even when the run is unfinished and the journal therefore still does.
    pub async fn recording(&self, caller: &Caller, id: &str) -> Result<Recording> {
        let (run, mut events) = self.recorded(caller, id).await?;
        let sensitive = run.sensitive_values(true);
        let notes = (!run.has_ended() && !sensitive.is_empty()).then(|| {
            events.iter_mut().for_each(|entry| sensitive.event(&mut entry.event));
            run.notes(&sensitive)
        });
        Ok(Recording { skillway_run: FORMAT, trace_id: id.to_owned(), events, notes })
    }
}
