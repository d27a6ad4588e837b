//! The activities: each calls the `Runtime` and keeps a heartbeat going meanwhile.

use std::sync::Arc;
use std::time::Duration;

use skillway::cluster::{Delivery, Progress};
use skillway::{Result, Runtime};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

/// A cancellation reaches a node in the answer to a heartbeat.
pub const HEARTBEAT: Duration = Duration::from_millis(500);

pub struct Calls {
    pub runtime: Runtime,
}

#[activities]
impl Calls {
    #[activity(name = "skillway.call")]
    pub async fn call(
        self: Arc<Self>,
        context: ActivityContext,
        delivery: Delivery,
    ) -> Result<Progress, ActivityError> {
        let (runtime, run) = (self.runtime.clone(), delivery.run.clone());
        let again = delivery.again || context.info().attempt > 1;
        self.attend(&context, &run, async move { runtime.carry(Delivery { again, ..delivery }).await }).await
    }

    #[activity(name = "skillway.look")]
    pub async fn look(self: Arc<Self>, context: ActivityContext, run: String) -> Result<Progress, ActivityError> {
        let (runtime, id) = (self.runtime.clone(), run.clone());
        self.attend(&context, &run, async move { runtime.look_at(&id).await }).await
    }
}

impl Calls {
    /// Temporal also cancels an activity that it has merely lost track of, and a write must not be cut short for that.
    /// So a cancellation only makes the node read the journal, which stops the call if the run really is cancelled.
    async fn attend(
        &self,
        context: &ActivityContext,
        run: &str,
        work: impl Future<Output = Result<Progress>> + Send + 'static,
    ) -> Result<Progress, ActivityError> {
        let beat = async {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                // An empty payload cannot fail to encode.
                context.record_heartbeat(()).await.unwrap_or_default();
            }
        };
        let heed = async {
            context.cancelled().await;
            loop {
                drop(self.runtime.look_at(run).await);
                tokio::time::sleep(HEARTBEAT).await;
            }
        };
        let ended = tokio::select! {
            ended = tokio::spawn(work) => ended,
            ended = beat => ended,
            ended = heed => ended,
        };
        // A message may quote a run's values, so the history gets only the code.
        let code = match ended {
            Ok(Ok(progress)) => return Ok(progress),
            Ok(Err(problem)) => problem.code,
            Err(_) => "internal".to_owned(),
        };
        Err(ApplicationFailure::new(std::io::Error::other(code)).into())
    }
}
