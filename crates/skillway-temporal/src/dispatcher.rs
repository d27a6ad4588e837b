//! Signals runs' workflows.

use std::time::Duration;

use skillway::Result;
use skillway::cluster::{Dispatcher, Sending, Signal, TemporalSettings};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::IntoRequest;
use temporalio_client::{Client, WorkflowStartOptions};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use tokio::sync::OnceCell;

use crate::connection::{connect, in_time};
use crate::queues;
use crate::workflow::{RunWorkflow, Start};

/// A workflow task takes milliseconds, and one that a dying node took is handed on after this long.
const WORKFLOW_TASK_TIMEOUT: Duration = Duration::from_secs(5);

/// The value for [`skillway::Options::dispatcher`]. It connects when it is first used.
pub fn dispatcher(settings: &TemporalSettings) -> Box<dyn Dispatcher> {
    Box::new(Temporal { settings: settings.clone(), client: OnceCell::new() })
}

struct Temporal {
    settings: TemporalSettings,
    client: OnceCell<Client>,
}

impl Temporal {
    /// Callers do not queue behind one another's failing attempts.
    async fn client(&self) -> Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = connect(&self.settings).await?;
        self.describe_namespace(&client).await?;
        Ok(self.client.get_or_init(async || client).await)
    }

    async fn describe_namespace(&self, client: &Client) -> Result<()> {
        let request = DescribeNamespaceRequest { namespace: self.settings.namespace.clone(), ..Default::default() };
        let mut client = client.clone();
        in_time(&self.settings, WorkflowService::describe_namespace(&mut client, request.into_request()))
            .await
            .map(drop)
    }
}

impl Dispatcher for Temporal {
    fn connect(&self) -> Sending<'_> {
        Box::pin(async { self.client().await.map(drop) })
    }

    fn check(&self) -> Sending<'_> {
        Box::pin(async { self.describe_namespace(self.client().await?).await })
    }

    fn signal<'a>(&'a self, cluster: &'a str, run: &'a str, signal: Signal) -> Sending<'a> {
        Box::pin(async move {
            let client = self.client().await?;
            let start = Start { run: run.to_owned(), heartbeat_timeout: self.settings.heartbeat_timeout.0 };
            let options = WorkflowStartOptions::new(queues::for_runs(cluster), format!("skillway-{run}"))
                .task_timeout(WORKFLOW_TASK_TIMEOUT)
                .build();
            let workflow = RunWorkflow::run;
            let sent = async {
                match signal {
                    Signal::Proceed(progress) => {
                        client
                            .signal_with_start_workflow(workflow, start, RunWorkflow::proceed, progress, options)
                            .await
                    }
                    Signal::Cancel(progress) => {
                        client.signal_with_start_workflow(workflow, start, RunWorkflow::cancel, progress, options).await
                    }
                    Signal::Check => {
                        client.signal_with_start_workflow(workflow, start, RunWorkflow::check, (), options).await
                    }
                }
            };
            in_time(&self.settings, sent).await.map(drop)
        })
    }
}
