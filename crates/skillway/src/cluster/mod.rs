//! Runs that any node of a cluster can carry on.
//!
//! The journal in the shared store is the run's only state. Whichever node holds an [`Assignment`] brings its copy of
//! the state machine up to date, carries out that one call and appends what happened; the journal's sequence numbers
//! settle who was first. A [`Dispatcher`] only has to deliver each assignment at least once, since an assignment whose
//! call has started never starts it again.

mod book;
mod carry;
mod ledger;
mod messages;
mod settings;
pub(crate) mod shared_files;
mod wait;
mod watch;

use std::collections::HashMap;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, Weak};

use jiff::Timestamp;
use parking_lot::Mutex;
use skillway_engine::Run;
use skillway_skill::{Code, Problem, Result};
use tokio_util::sync::CancellationToken;

use self::ledger::Ledger;
pub use self::messages::{Assignment, AssignmentId, Delivery, Progress, Queue, Signal, Standing};
pub use self::settings::TemporalSettings;
use crate::{Config, Options, Runtime};

/// What a [`Dispatcher`]'s methods return.
pub type Sending<'a> = Pin<Box<dyn Future<Output = Result<()>> + Send + 'a>>;

/// Gets assignments to the nodes that work. The `skillway-temporal` crate has one.
pub trait Dispatcher: Send + Sync {
    /// Makes the first connection, unless there has been one.
    fn connect(&self) -> Sending<'_>;

    /// Fails unless the service answers now.
    fn check(&self) -> Sending<'_>;

    /// Tells a run's workflow something, and starts it if need be. `cluster` is [`Runtime::cluster_id`].
    fn signal<'a>(&'a self, cluster: &'a str, run: &'a str, signal: Signal) -> Sending<'a>;
}

/// Makes the [`Dispatcher`] for a config that has `[temporal]`.
pub type Connect = fn(&TemporalSettings) -> Box<dyn Dispatcher>;

/// How many stalled runs one node wakes at a time.
const STALLED_AT_ONCE: u32 = 200;

pub(crate) struct Cluster {
    /// Nodes of one name share a workspace.
    pub node: String,
    dispatcher: Box<dyn Dispatcher>,
    ledgers: Mutex<HashMap<String, Weak<Ledger>>>,
    watch: watch::Watch,
    is_leaving: CancellationToken,
}

impl Cluster {
    /// `None` when runs are driven by the process that begins them.
    pub fn of(config: &Config, options: &Options, state: &Path) -> Result<Option<Self>> {
        let Some(settings) = &config.temporal else { return Ok(None) };
        let invalid = |message| Problem::new(Code::InvalidConfig, message);
        let connect = options.dispatcher.ok_or_else(|| {
            invalid("the config has `[temporal]`, which needs a Skillway built with `--features cluster`")
        })?;
        if !config.store.is_shared() {
            return Err(invalid("`[temporal]` needs a store that all nodes share; set `url` under `[store]`"));
        }
        Ok(Some(Self {
            node: settings.node_name(state),
            dispatcher: connect(settings),
            ledgers: Mutex::default(),
            watch: watch::Watch::default(),
            is_leaving: CancellationToken::new(),
        }))
    }
}

impl Runtime {
    fn cluster(&self) -> Result<&Cluster> {
        self.0.cluster.as_ref().ok_or_else(|| Problem::new(Code::InvalidConfig, "the config has no `[temporal]`"))
    }

    /// This node's name in its cluster.
    pub fn node_name(&self) -> Option<&str> {
        self.0.cluster.as_ref().map(|cluster| cluster.node.as_str())
    }

    /// Whether the paths in a run's origin are this node's. Outside a cluster they always are.
    pub(crate) fn is_from_this_node(&self, run: &Run) -> bool {
        run.origin().node.as_deref().is_none_or(|node| Some(node) == self.node_name())
    }

    /// The same for all nodes on one store, and for no others.
    pub async fn cluster_id(&self) -> Result<String> {
        Ok(self.store().await?.identity())
    }

    /// Fails, naming the service, unless the store and the dispatcher both answer now.
    pub async fn check_services(&self) -> Result<()> {
        let store = async { self.store().await?.ping().await };
        match &self.0.cluster {
            Some(cluster) => tokio::try_join!(store, cluster.dispatcher.check()).map(drop),
            None => store.await,
        }
    }

    /// Fails unless the dispatcher answers now.
    pub(crate) async fn check_dispatcher(&self) -> Result<()> {
        self.cluster()?.dispatcher.check().await
    }

    /// From now on, [`Runtime::carry`] gives back the assignments whose calls have not started, for other nodes.
    pub fn leave_cluster(&self) {
        self.0.cluster.iter().for_each(|cluster| cluster.is_leaving.cancel());
    }

    /// Wakes the runs that have been silent since `before`. A node may die between recording a run and signalling it.
    pub async fn wake_stalled_runs(&self, before: Timestamp) -> Result<()> {
        for id in self.store().await?.take_stalled_runs(before, Timestamp::now(), STALLED_AT_ONCE).await? {
            // A plan with a failed part may still wait for a person, and then has nothing to be woken for.
            let standing = self.look_at(&id).await.map(|progress| progress.standing);
            if !matches!(standing, Ok(Standing::Waiting | Standing::Ended)) {
                self.signal(&id, Signal::Check).await?;
            }
        }
        Ok(())
    }

    async fn signal(&self, run: &str, signal: Signal) -> Result<()> {
        self.cluster()?.dispatcher.signal(&self.cluster_id().await?, run, signal).await
    }

    /// All of this process's work on a run shares one.
    fn ledger(&self, id: &str) -> Result<Arc<Ledger>> {
        let mut ledgers = self.cluster()?.ledgers.lock();
        if let Some(ledger) = ledgers.get(id).and_then(Weak::upgrade) {
            return Ok(ledger);
        }
        if ledgers.len() == ledgers.capacity() {
            ledgers.retain(|_, ledger| ledger.strong_count() > 0);
        }
        let ledger = Arc::new(Ledger::new(self, id));
        ledgers.insert(id.to_owned(), Arc::downgrade(&ledger));
        Ok(ledger)
    }
}
