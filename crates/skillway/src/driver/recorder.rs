//! One run's state machine beside its journal. Both drivers record and close a run through this.

use jiff::{SignedDuration, Timestamp};
use skillway_engine::{Command, Entry, Envelope, Event, Run, Status};
use skillway_skill::{Code, Problem, Result};
use skillway_store::{Append, Durability, Erasure, RunSummary, Store};
use tokio_util::sync::CancellationToken;

use crate::Runtime;

/// How far a running run's `updated_at` may lag behind its journal.
const SUMMARY_LAG: SignedDuration = SignedDuration::from_secs(1);

pub(crate) struct Recorder {
    pub run: Run,
    pub runtime: Runtime,
    pub store: Store,
    /// Tests and live replays are neither logged nor exported.
    pub is_real: bool,
    /// A write has been started.
    pub wrote: bool,
    /// Entries that the machine has taken and the store does not have yet, after `written` that it has.
    unwritten: Vec<Entry>,
    written: usize,
    /// The run's row, as this recorder last wrote it.
    summary: Option<RunSummary>,
    started_at: Timestamp,
    is_resumed: bool,
}

fn starts_write(event: &Event) -> bool {
    matches!(event, Event::Started { writes: true, .. } | Event::ToolStarted { writes: true, .. })
}

impl Recorder {
    /// For a run that the store does not have yet.
    pub fn begin(runtime: &Runtime, store: &Store, id: String, requested: Entry) -> Result<Self> {
        let journal = vec![requested];
        let recorder = Self::resume(runtime, store, Run::replay(id, &journal)?, &journal);
        Ok(Self { unwritten: journal, written: 0, is_resumed: false, ..recorder })
    }

    /// `run` is what `journal` leads to.
    pub fn resume(runtime: &Runtime, store: &Store, run: Run, journal: &[Entry]) -> Self {
        Self {
            run,
            runtime: runtime.clone(),
            store: store.clone(),
            is_real: true,
            wrote: journal.iter().any(|entry| starts_write(&entry.event)),
            unwritten: Vec::new(),
            written: journal.len(),
            summary: None,
            started_at: journal.first().map(|entry| entry.at).unwrap_or_default(),
            is_resumed: true,
        }
    }

    /// How many entries the machine has taken.
    pub fn length(&self) -> usize {
        self.written + self.unwritten.len()
    }

    pub fn has_unwritten(&self) -> bool {
        !self.unwritten.is_empty()
    }

    /// How safely an event must be stored before anything else happens. Reads can be repeated after a power cut, so
    /// only writes wait for the disk.
    pub fn durability(&self, event: &Event) -> Option<Durability> {
        match event {
            event if starts_write(event) => Some(Durability::Synced),
            Event::Finished { step, .. } if self.run.is_writing(step) => Some(Durability::Synced),
            Event::Finished { .. } | Event::Cancelled { .. } => Some(Durability::Written),
            _ => None,
        }
    }

    /// Gives the machine an event that the next commit will store.
    pub fn record(&mut self, event: Event) -> Vec<Command> {
        let entry = Entry { at: Timestamp::now(), event };
        self.wrote |= starts_write(&entry.event);
        let commands = self.run.apply(&entry);
        self.unwritten.push(entry);
        commands
    }

    /// Gives the machine the next entry that the store already has.
    pub fn absorb(&mut self, entry: &Entry) -> Vec<Command> {
        self.wrote |= starts_write(&entry.event);
        self.is_resumed |= matches!(entry.event, Event::Paused | Event::Resumed { .. });
        self.written += 1;
        self.run.apply(entry)
    }

    /// Stores entries that the machine has not taken, so that it is unchanged if another node was first.
    pub async fn offer(&mut self, entries: &[Entry]) -> Result<()> {
        let durability = entries.iter().filter_map(|entry| self.durability(&entry.event)).max();
        let mut summary = self.summarise(Status::Running, None);
        summary.wrote |= entries.iter().any(|entry| starts_write(&entry.event));
        self.append(entries, summary, None, durability.unwrap_or(Durability::Written)).await
    }

    /// For a flush that met a conflict after one that seemed to fail. Succeeds if that first one had worked.
    pub async fn confirm_stored(&mut self) -> Result<()> {
        let stored = self.store.journal_from(self.run.id(), self.written).await?;
        if stored.first().map(|entry| entry.at) != self.unwritten.first().map(|entry| entry.at) {
            return Err(Problem::new(Code::Conflict, format!("another process has begun run {}", self.run.id())));
        }
        self.written += std::mem::take(&mut self.unwritten).len();
        Ok(())
    }

    /// Stores what has been recorded, while the run goes on.
    pub async fn flush(&mut self, durability: Durability) -> Result<()> {
        self.commit(self.summarise(Status::Running, None), None, durability).await
    }

    fn summarise(&self, status: Status, error_code: Option<String>) -> RunSummary {
        let headline = self.run.headline();
        RunSummary {
            trace_id: self.run.id().to_owned(),
            skill: headline.map(|skill| skill.name().to_owned()),
            version: headline.and_then(|skill| skill.contract().version.clone()),
            status,
            error_code,
            caller: self.run.origin().caller.name().to_owned(),
            wrote: self.wrote,
            ended: self.run.has_ended(),
            started_at: self.started_at,
            updated_at: Timestamp::now(),
        }
    }

    async fn commit(&mut self, summary: RunSummary, erasure: Option<&Erasure>, durability: Durability) -> Result<()> {
        let entries = std::mem::take(&mut self.unwritten);
        if let Err(problem) = self.append(&entries, summary, erasure, durability).await {
            self.unwritten = entries;
            return Err(problem);
        }
        self.written += entries.len();
        self.log(&entries);
        Ok(())
    }

    async fn append(
        &mut self,
        entries: &[Entry],
        summary: RunSummary,
        erasure: Option<&Erasure>,
        durability: Durability,
    ) -> Result<()> {
        let is_stored = self.summary.as_ref().is_some_and(|stored| {
            summary.updated_at.duration_since(stored.updated_at) < SUMMARY_LAG
                && *stored == RunSummary { updated_at: stored.updated_at, ..summary.clone() }
        });
        let usage = (summary.status != Status::Running).then(|| self.run.usage());
        let changed = (!is_stored).then_some(summary);
        let append = Append {
            id: self.run.id(),
            written: self.written,
            entries,
            summary: changed.as_ref(),
            erasure,
            usage: usage.as_ref(),
            is_resumed: self.is_resumed,
            totals: &crate::telemetry::metrics::totals(&self.run, entries),
            durability,
        };
        self.store.append(append).await?;
        self.is_resumed |= usage.is_some();
        self.summary = changed.or(self.summary.take());
        Ok(())
    }

    /// For entries that this process stored, once the machine has taken them.
    pub fn log(&self, entries: &[Entry]) {
        if let Some(summary) = self.summary.as_ref().filter(|_| self.is_real) {
            self.runtime.0.log.write(&self.runtime, &self.run, summary, entries);
        }
    }

    /// Lets a model word the reply of a finished run that has none.
    pub async fn word_reply(&mut self, cancel: &CancellationToken, durability: Durability) -> Result<()> {
        let runtime = self.runtime.clone();
        let Some((model, unworded)) = runtime.wording(&self.run) else { return Ok(()) };
        // What has happened must be on disk while the model thinks.
        if self.has_unwritten() {
            self.flush(durability).await?;
        }
        let events = cancel.run_until_cancelled(runtime.word_reply(&self.run.origin().caller, model, unworded)).await;
        events.into_iter().flatten().for_each(|event| drop(self.record(event)));
        Ok(())
    }

    /// Stores how the run stands, and does not end it.
    pub async fn pause(&mut self, durability: Durability) -> Result<Envelope> {
        let envelope = self.run.envelope();
        self.commit(self.summarise(envelope.status, error_code(&envelope)), None, durability).await?;
        Ok(envelope)
    }

    /// Nothing is running: the run is over, or waits for a person.
    pub async fn close(&mut self, durability: Durability) -> Result<Envelope> {
        let envelope = if self.run.is_finished() { self.end(durability).await } else { self.pause(durability).await }?;
        if self.is_real && self.run.origin().caller.traceparent.is_none_or(|parent| parent.sampled) {
            self.runtime.0.exporter.send(&self.runtime, &self.store, self.run.id(), self.written);
        }
        Ok(envelope)
    }

    async fn end(&mut self, durability: Durability) -> Result<Envelope> {
        let envelope = self.run.envelope();
        let sensitive = self.run.sensitive_values(true);
        let erasure = if sensitive.is_empty() {
            None
        } else {
            let mut written = self.store.journal(self.run.id()).await?;
            written.truncate(self.written);
            let caches = self.run.bundle().0.values().any(|skill| skill.cache().is_some());
            Some(Erasure::new(&sensitive, written, &mut self.unwritten, caches)?)
        };
        self.record(Event::Ended { status: envelope.status, kept: self.run.to_keep(&sensitive) });
        self.commit(self.summarise(envelope.status, error_code(&envelope)), erasure.as_ref(), durability).await?;
        // The run has ended on the record, so trouble from here on must not hide its result.
        if let Err(problem) = self.tidy_up(erasure.is_some()).await {
            self.runtime.warn(&problem.message);
        }
        Ok(envelope)
    }

    async fn tidy_up(&self, has_erased: bool) -> Result<()> {
        for (call, failed) in self.run.direct_calls() {
            self.store.count_call(&self.run.origin().caller, &call, failed, Timestamp::now()).await?;
        }
        if has_erased {
            self.store.sweep().await?;
        }
        self.runtime.judge_canaries(&self.run).await
    }
}

fn error_code(envelope: &Envelope) -> Option<String> {
    envelope.error.as_ref().map(|error| error.code.clone())
}
