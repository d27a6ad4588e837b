//! Makes a node work: it polls the cluster's task queues until it is stopped.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use skillway::cluster::{Queue, TemporalSettings};
use skillway::{Code, Problem, Result, Runtime};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{WorkerOptions, runtime::PollerBehavior};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::activities::{Calls, HEARTBEAT};
use crate::connection::{away, connect};
use crate::queues;
use crate::workflow::RunWorkflow;

/// For calls that no other node could take, or that first wait for a slot of their skill's. The node's own pools still bound its calls.
const AMPLE_SLOTS: usize = 1000;
const WORKFLOW_SLOTS: usize = 100;
/// How long a workflow's next task waits for the node that has it in memory, which may be dead.
const STICKY_WAIT: Duration = Duration::from_secs(2);
const RESTART_WAIT: Duration = Duration::from_secs(1);
/// A run that is silent for this many heartbeat timeouts is looked at.
const STALLED_AFTER: u32 = 3;

/// Takes a node's share of the cluster's workflows and calls.
pub struct Worker {
    stop: CancellationToken,
    thread: JoinHandle<()>,
}

impl Worker {
    /// Keeps trying while either service is away, and tells `warn` when the trouble changes. `None` when the config
    /// has no `[temporal]`. Needs a multi-threaded Tokio runtime.
    pub fn start(runtime: &Runtime, warn: fn(Problem)) -> Option<Self> {
        let settings = runtime.config().temporal.clone()?;
        let (runtime, stop, threads) = (runtime.clone(), CancellationToken::new(), tokio::runtime::Handle::current());
        let node = Node { runtime, settings, stop: stop.clone() };
        // Workflows cannot move between threads, so they get one of their own.
        let thread = tokio::task::spawn_blocking(move || threads.block_on(node.keep_working(warn)));
        Some(Self { stop, thread })
    }

    /// Takes no more work, and waits for the calls under way.
    pub async fn stop(self) {
        self.stop.cancel();
        self.thread.await.unwrap_or_default();
    }
}

struct Node {
    runtime: Runtime,
    settings: TemporalSettings,
    stop: CancellationToken,
}

impl Node {
    async fn keep_working(&self, warn: fn(Problem)) {
        let mut last_trouble = None;
        while let Err(problem) = self.work().await {
            if last_trouble.replace(problem.message.clone()).as_ref() != Some(&problem.message) {
                warn(problem.context("this node takes no work for now"));
            }
            if self.stop.run_until_cancelled(tokio::time::sleep(RESTART_WAIT)).await.is_none() {
                return;
            }
        }
    }

    async fn work(&self) -> Result<()> {
        let failed = |error: &dyn std::error::Error| away(&self.settings, error);
        let (client, for_runs) = (connect(&self.settings).await?, queues::for_runs(&self.runtime.cluster_id().await?));
        let options = RuntimeOptions::builder().heartbeat_interval(None).build();
        let core =
            temporalio_sdk::Runtime::from_current_tokio(options.map_err(|why| Problem::new(Code::Internal, why))?)
                .map_err(|error| failed(&error))?;

        let (pools, name) = (self.runtime.config().pools, self.runtime.node_name().unwrap_or_default());
        let mut runs = self.options(for_runs.clone(), pools.io());
        runs.register_workflow::<RunWorkflow>().map_err(|error| failed(&error))?;
        let calls =
            [(Queue::Cpu, pools.cpu()), (Queue::Limited, AMPLE_SLOTS), (Queue::Node(name.to_owned()), AMPLE_SLOTS)]
                .map(|(queue, slots)| self.options(queues::for_calls(&for_runs, &queue), slots));
        let new = |options| temporalio_sdk::Worker::new(&core, client.clone(), options).map_err(|error| failed(&error));
        let mut workers = [runs].into_iter().chain(calls).map(new).collect::<Result<Vec<_>>>()?;

        let (halt, handles) =
            (self.stop.child_token(), Vec::from_iter(workers.iter().map(|one| one.shutdown_handle())));
        let polling = join_all(workers.iter_mut().map(async |worker| {
            let ended = worker.run().await;
            // The others stop too, so that all start again together.
            halt.cancel();
            ended.map_err(|error| failed(&error))
        }));
        let minding = async {
            halt.run_until_cancelled(self.wake_stalled_runs()).await;
            if self.stop.is_cancelled() {
                self.runtime.leave_cluster();
            }
            handles.iter().for_each(|shut_down| shut_down());
        };
        tokio::join!(polling, minding).0.into_iter().collect()
    }

    fn options(&self, queue: String, slots: usize) -> WorkerOptions {
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
        WorkerOptions::new(queue)
            // The default is a hash of the whole binary, which would slow every start.
            .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").to_owned()))
            .client_identity_override(self.runtime.node_name().unwrap_or_default())
            .tuner(tuner.build())
            .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(8))
            .nonsticky_to_sticky_poll_ratio(0.5)
            .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(4))
            .sticky_queue_schedule_to_start_timeout(STICKY_WAIT)
            .max_heartbeat_throttle_interval(HEARTBEAT.max(self.settings.heartbeat_timeout.0 / 5))
            .register_activities(Calls { runtime: self.runtime.clone() })
            .build()
    }

    async fn wake_stalled_runs(&self) {
        let period = self.settings.heartbeat_timeout.0;
        loop {
            tokio::time::sleep(period).await;
            // What a service's absence prevents is done in a later round, and `/readyz` reports the absence.
            drop(self.runtime.wake_stalled_runs(Timestamp::now() - period * STALLED_AFTER).await);
        }
    }
}
