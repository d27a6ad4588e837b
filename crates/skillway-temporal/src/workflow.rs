//! A run's workflow: delivers its assignments, each when it is due, until the run ends.
//!
//! Temporal replays this code on open histories, so a change to the commands that it issues needs `patched`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::{LocalBoxFuture, select_all};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillway::cluster::{Assignment, AssignmentId, Delivery, Progress, Queue, Standing};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::select;
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, ContinueAsNewOptions, SyncWorkflowContext, TimerOptions,
    WorkflowCancellationToken, WorkflowContext, WorkflowResult,
};

use crate::activities::Calls;
use crate::queues;

/// Temporal allows a workflow 2,000 pending activities.
const MOST_IN_FLIGHT: usize = 1000;
/// As long as an approval may take. A later answer starts the workflow again.
const LONGEST_WAIT: Duration = Duration::from_secs(7 * 24 * 3600);
/// Calls keep to their own timeouts, and heartbeats find a dead node.
const LONGEST_ACTIVITY: Duration = Duration::from_secs(30 * 24 * 3600);
/// A node that is not back after this many heartbeat timeouts is given up, with its workspace.
const NODE_PATIENCE: u32 = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    pub run: String,
    pub heartbeat_timeout: Duration,
}

#[workflow]
#[derive(Default)]
pub struct RunWorkflow {
    inbox: Vec<Message>,
}

enum Message {
    Report(Progress),
    Cancel,
    Check,
}

#[workflow_methods]
impl RunWorkflow {
    #[run(name = "skillway.run")]
    pub async fn run(context: &mut WorkflowContext<Self>, start: Start) -> WorkflowResult<Standing> {
        Courier::new(context, start).deliver_all().await
    }

    #[signal]
    pub fn proceed(&mut self, _context: &mut SyncWorkflowContext<Self>, progress: Progress) {
        self.inbox.push(Message::Report(progress));
    }

    #[signal]
    pub fn cancel(&mut self, _context: &mut SyncWorkflowContext<Self>, progress: Progress) {
        self.inbox.extend([Message::Report(progress), Message::Cancel]);
    }

    #[signal]
    pub fn check(&mut self, _context: &mut SyncWorkflowContext<Self>, _nothing: ()) {
        self.inbox.push(Message::Check);
    }
}

/// An assignment, and its report unless the activity was cancelled or found no node.
type Flight<'a> = LocalBoxFuture<'a, (Assignment, Option<Progress>)>;

struct Courier<'a> {
    context: &'a WorkflowContext<RunWorkflow>,
    start: Start,
    /// The latest report's length and standing. No standing means that only the journal can tell.
    length: usize,
    standing: Option<Standing>,
    /// A call that another workflow began reports to nobody, so what is in flight here may be long out of date.
    is_asked_to_look: bool,
    /// With whether an earlier delivery failed.
    backlog: BTreeMap<AssignmentId, (Assignment, bool)>,
    /// In flight or done. Reports overlap and arrive in any order.
    taken: BTreeSet<AssignmentId>,
    flights: Vec<Flight<'a>>,
    recall: WorkflowCancellationToken,
}

impl<'a> Courier<'a> {
    fn new(context: &'a WorkflowContext<RunWorkflow>, start: Start) -> Self {
        Self {
            context,
            start,
            length: 0,
            standing: None,
            is_asked_to_look: false,
            backlog: BTreeMap::new(),
            taken: BTreeSet::new(),
            flights: Vec::new(),
            recall: WorkflowCancellationToken::new(),
        }
    }

    async fn deliver_all(mut self) -> WorkflowResult<Standing> {
        loop {
            self.read_inbox();
            if self.standing == Some(Standing::Ended) {
                return Ok(Standing::Ended);
            }
            // A long history goes on in a new one, which finds the open assignments in the journal.
            if !self.context.continue_as_new_suggested() {
                self.send_backlog();
            } else if self.flights.is_empty() {
                self.context.continue_as_new(self.start.clone(), ContinueAsNewOptions::default())?;
            }
            match self.standing {
                _ if self.is_asked_to_look => self.look().await?,
                Some(Standing::Waiting) => {
                    if !self.hears_within(LONGEST_WAIT).await? {
                        return Ok(Standing::Waiting);
                    }
                }
                Some(Standing::Held { until }) => {
                    self.hears_within(time_until(self.context, until)).await?;
                    self.standing = None;
                }
                _ if self.flights.is_empty() => self.look().await?,
                _ => self.land_one().await?,
            }
        }
    }

    fn read_inbox(&mut self) {
        for message in self.context.state_mut(|workflow| std::mem::take(&mut workflow.inbox)) {
            match message {
                Message::Report(progress) => self.take(progress),
                Message::Cancel => std::mem::replace(&mut self.recall, WorkflowCancellationToken::new()).cancel(),
                Message::Check => self.is_asked_to_look = true,
            }
        }
    }

    fn take(&mut self, progress: Progress) {
        if progress.length >= self.length {
            (self.length, self.standing) = (progress.length, Some(progress.standing));
        }
        for assignment in progress.assignments.into_iter().filter(|assignment| !self.taken.contains(&assignment.id)) {
            self.backlog.entry(assignment.id).or_insert((assignment, false));
        }
    }

    /// Asks the journal.
    async fn look(&mut self) -> WorkflowResult<()> {
        let options = options(&self.start, None);
        let progress = self.context.execute_activity(Calls::look, self.start.run.clone(), options).await?;
        // The journal is right even if it is shorter than was reported, as after a store is restored.
        (self.length, self.is_asked_to_look) = (0, false);
        if self.flights.is_empty() {
            self.taken.clear();
        }
        self.take(progress);
        Ok(())
    }

    fn send_backlog(&mut self) {
        while self.flights.len() < MOST_IN_FLIGHT
            && let Some((id, (assignment, again))) = self.backlog.pop_first()
        {
            self.taken.insert(id);
            let (context, recall) = (self.context, self.recall.clone());
            let delivery = Delivery { run: self.start.run.clone(), assignment: id, again };
            let mut options = options(&self.start, Some((context.task_queue(), &assignment.queue)));
            options.cancellation_token = Some(recall.clone());
            self.flights.push(Box::pin(async move {
                let wait = assignment.not_before.map(|due| time_until(context, due)).filter(|wait| !wait.is_zero());
                if let Some(wait) = wait {
                    context.timer(TimerOptions::builder(wait).cancellation_token(recall).build()).await;
                }
                (assignment, context.execute_activity(Calls::call, delivery, options).await.ok())
            }));
        }
    }

    /// Waits for one activity to end, or for a signal.
    async fn land_one(&mut self) -> WorkflowResult<()> {
        let mut landing = select_all(self.flights.iter_mut()).map(|(landed, place, _)| (landed, place));
        let landed = select! {
            landed = landing => Some(landed),
            heard = self.context.wait_condition(|workflow| !workflow.inbox.is_empty()) => heard.map(|()| None)?,
        };
        drop(landing);
        let Some(((assignment, report), place)) = landed else { return Ok(()) };
        drop(self.flights.remove(place));
        match report {
            Some(progress) => {
                // A report begins with its own assignment if that is still open.
                if progress.assignments.first().is_some_and(|open| open.id == assignment.id) {
                    self.taken.remove(&assignment.id);
                }
                self.take(progress);
            }
            // Any node can record that the call is lost, or that it cannot run without its workspace.
            None => drop(
                self.backlog
                    .insert(assignment.id, (Assignment { queue: Queue::Io, not_before: None, ..assignment }, true)),
            ),
        }
        Ok(())
    }

    /// False when the time ran out with no signal.
    async fn hears_within(&self, time: Duration) -> WorkflowResult<bool> {
        let stop = WorkflowCancellationToken::new();
        let timer = TimerOptions::builder(time.max(Duration::from_millis(1))).cancellation_token(stop.clone()).build();
        select! {
            heard = self.context.wait_condition(|workflow| !workflow.inbox.is_empty()) => {
                stop.cancel();
                heard.map(|()| true).map_err(Into::into)
            }
            _ = self.context.timer(timer) => Ok(false),
        }
    }
}

/// Temporal's retries only deliver an assignment again. Whether a call is repeated is the state machine's decision.
fn options(start: &Start, queue: Option<(&str, &Queue)>) -> ActivityOptions {
    let redelivery =
        RetryPolicy::builder().initial_interval(Duration::from_millis(250)).maximum_interval(Duration::from_secs(5));
    let needs_one_node = matches!(queue, Some((_, Queue::Node(_))));
    ActivityOptions::with_start_to_close_timeout(LONGEST_ACTIVITY)
        .maybe_task_queue(queue.map(|(for_runs, queue)| queues::for_calls(for_runs, queue)))
        .maybe_schedule_to_start_timeout(needs_one_node.then(|| start.heartbeat_timeout * NODE_PATIENCE))
        .heartbeat_timeout(start.heartbeat_timeout)
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .retry_policy(redelivery.build())
        .build()
}

fn time_until(context: &WorkflowContext<RunWorkflow>, due: Timestamp) -> Duration {
    let now = context.workflow_time().and_then(|now| now.duration_since(SystemTime::UNIX_EPOCH).ok());
    due.as_duration().unsigned_abs().saturating_sub(now.unwrap_or_default())
}
