//! Sends the spans of stopped runs to a collector, from a task of its own.

use std::sync::OnceLock;
use std::time::Duration;

use prost::Message;
use reqwest::header::CONTENT_TYPE;
use skillway_exec::Provider;
use skillway_router::{Event, Observer};
use skillway_store::Store;
use tokio::sync::mpsc;

use super::collector::Collector;
use super::spans::{Wording, spans};
use super::wire::{ExportRequest, Span};
use super::{UNSENT, Unsent};
use crate::Runtime;

/// When the collector is this far behind, further runs send no spans. They are still in the journal.
const QUEUED_RUNS: usize = 8192;
const RUNS_A_BATCH: usize = 128;
const SPANS_A_REQUEST: usize = 512;
/// How long a server gathers runs for one request.
const GATHER: Duration = Duration::from_millis(200);
const RETRY_WAITS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];

/// A run, and how long its journal was when it stopped.
struct Stopped {
    id: String,
    entries: usize,
    _unsent: Unsent,
}

#[derive(Default)]
pub(crate) struct Exporter {
    collector: OnceLock<Option<Collector>>,
    queue: OnceLock<mpsc::Sender<Stopped>>,
}

impl Exporter {
    fn collector(&self, runtime: &Runtime) -> Option<&Collector> {
        let find = || {
            let found = Collector::find(&runtime.0.config.telemetry);
            found.inspect_err(|why| runtime.warn(&format!("no spans are exported: {why}"))).ok().flatten()
        };
        self.collector.get_or_init(find).as_ref()
    }

    pub fn is_on(&self, runtime: &Runtime) -> bool {
        self.collector(runtime).is_some()
    }

    /// Returns at once.
    pub fn send(&self, runtime: &Runtime, store: &Store, id: &str, entries: usize) {
        let Some(collector) = self.collector(runtime) else { return };
        let queue = self.queue.get_or_init(|| {
            let (queue, stopped) = mpsc::channel(QUEUED_RUNS);
            let models = runtime.0.config.models.iter();
            let providers = models.map(|(name, model)| (name.clone(), provider_name(model.provider))).collect();
            let courier = Courier {
                wording: Wording { content: collector.content, providers },
                collector: collector.clone(),
                store: store.clone(),
                observer: runtime.0.options.observer.clone(),
                is_patient: runtime.0.options.long_running,
            };
            tokio::spawn(courier.deliver(stopped));
            queue
        });
        // The courier has already warned of the collector that filled the queue.
        let _ = queue.try_send(Stopped { id: id.to_owned(), entries, _unsent: UNSENT.subscribe() });
    }
}

fn provider_name(provider: Provider) -> &'static str {
    match provider {
        Provider::OpenAi => "openai",
        Provider::Anthropic => "anthropic",
        Provider::Gemini => "gcp.gemini",
        Provider::Ollama => "ollama",
    }
}

struct Courier {
    collector: Collector,
    wording: Wording,
    store: Store,
    observer: Option<Observer>,
    /// It gathers runs and tries again, which a command that is about to exit has no time for.
    is_patient: bool,
}

impl Courier {
    async fn deliver(self, mut stopped: mpsc::Receiver<Stopped>) {
        // A redirect would take the collector's key elsewhere. Loading the platform's certificates blocks.
        let builder = skillway_exec::client_builder().redirect(reqwest::redirect::Policy::none());
        let Ok(Ok(client)) = tokio::task::spawn_blocking(move || builder.build()).await else {
            return self.warn("no HTTP client could be made");
        };
        let (mut batch, mut is_failing) = (Vec::new(), false);
        while stopped.recv_many(&mut batch, RUNS_A_BATCH).await > 0 {
            if self.is_patient && batch.len() < RUNS_A_BATCH {
                tokio::time::sleep(GATHER).await;
                batch.extend(std::iter::from_fn(|| stopped.try_recv().ok()).take(RUNS_A_BATCH));
            }
            let sent = self.send(&client, &batch).await;
            sent.iter().for_each(|()| is_failing = false);
            // One warning for each outage.
            if let Err(why) = sent
                && !std::mem::replace(&mut is_failing, true)
            {
                self.warn(&why);
            }
            batch.clear();
        }
    }

    async fn send(&self, client: &reqwest::Client, batch: &[Stopped]) -> Result<(), String> {
        let mut waiting = Vec::new();
        for (at, run) in batch.iter().enumerate() {
            let journal = self.store.journal(&run.id).await.map_err(|problem| problem.message)?;
            // It may have gone on, or been erased, since.
            waiting.extend(spans(&run.id, &journal[..run.entries.min(journal.len())], &self.wording));
            while waiting.len() >= SPANS_A_REQUEST || (at + 1 == batch.len() && !waiting.is_empty()) {
                self.post(client, waiting.drain(..waiting.len().min(SPANS_A_REQUEST)).collect()).await?;
            }
        }
        Ok(())
    }

    async fn post(&self, client: &reqwest::Client, spans: Vec<Span>) -> Result<(), String> {
        let Collector { url, headers, timeout, resource, speaks_json, .. } = &self.collector;
        let resource = resource.iter().map(|(key, value)| (key.clone(), value.as_str().into())).collect();
        let (kind, body) = match ExportRequest::new(resource, spans) {
            message if *speaks_json => {
                ("application/json", serde_json::to_vec(&message).map_err(|error| error.to_string())?)
            }
            message => ("application/x-protobuf", message.encode_to_vec()),
        };
        let mut waits = RETRY_WAITS.iter().take(if self.is_patient { RETRY_WAITS.len() } else { 0 });
        loop {
            let request = client.post(url.clone()).headers(headers.clone()).header(CONTENT_TYPE, kind);
            let (why, may_pass) = match request.timeout(*timeout).body(body.clone()).send().await {
                Ok(answer) if answer.status().is_success() => return Ok(()),
                Ok(answer) => {
                    let status = answer.status();
                    (format!("the collector answered {status}"), matches!(status.as_u16(), 429 | 502..=504))
                }
                Err(error) => (skillway_exec::root_cause(&error), true),
            };
            tokio::time::sleep(*waits.next().filter(|_| may_pass).ok_or(why)?).await;
        }
    }

    fn warn(&self, why: &str) {
        let warning = format!("cannot export spans to {}: {why}", self.collector.url.origin().ascii_serialization());
        self.observer.iter().for_each(|observer| observer(Event::Warning(&warning)));
    }
}
