//! One caller deciding on the calls of another.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use skillway_engine::{Caller, Proposal, Run, Status};
use skillway_skill::{Code, Problem, Result};

use crate::{Decision, Running, Runtime};

/// A run that waits for approval.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Pending {
    /// What [`Runtime::decide_for_another`] takes.
    pub trace_id: String,
    /// Who began the run.
    pub caller: String,
    /// For whom that caller acts.
    pub user: Option<String>,
    /// The calls that would run, without those whose time has passed.
    pub approvals: Vec<Proposal>,
}

impl Runtime {
    /// What `approver` could decide on, oldest first, beginning after the run `after`.
    pub async fn pending_approvals(&self, approver: &Caller, after: &str, limit: usize) -> Result<Vec<Pending>> {
        let approver = Caller { own_runs_only: false, ..approver.clone() };
        let open = self.store().await?.open_runs(Status::NeedsApproval).await?;
        let mut pending = Vec::new();
        for (id, _) in open.into_iter().filter(|(id, _)| id.as_str() > after) {
            if pending.len() == limit {
                break;
            }
            let run = match self.recorded(&approver, &id).await {
                // One damaged journal must not hide the runs after it.
                Err(problem) if problem.is(Code::Internal) => {
                    self.warn(&problem.message);
                    continue;
                }
                recorded => recorded?.0,
            };
            let (caller, mut approvals) = (&run.origin().caller, run.envelope().approvals);
            approvals.retain(|proposal| proposal.expires_at > Timestamp::now());
            if !approvals.is_empty() && is_in_scope(&run, &approver) && !approver.is_same_key(caller) {
                let (caller, user) = (caller.name().to_owned(), caller.context.user.clone());
                pending.push(Pending { trace_id: id, caller, user, approvals });
            }
        }
        Ok(pending)
    }

    /// Approves or rejects what another caller's run waits for. Every skill in the run must be in the approver's scope.
    pub async fn decide_for_another(&self, approver: &Caller, id: &str, decision: Decision) -> Result<Running> {
        let approver = Caller { own_runs_only: false, ..approver.clone() };
        let (run, _) = self.recorded(&approver, id).await?;
        refuse_own(&run, &approver)?;
        if !is_in_scope(&run, &approver) {
            return Err(Problem::new(Code::NotFound, format!("there is no run `{id}`")));
        }
        self.decide(&approver, id, decision).await
    }
}

/// A key is held by a program, so its word on its own run is no confirmation.
pub(crate) fn refuse_own(run: &Run, caller: &Caller) -> Result<()> {
    if caller.is_same_key(&run.origin().caller) {
        let message = "a key cannot approve or reject its own run; it can cancel it";
        return Err(Problem::new(Code::PermissionDenied, message));
    }
    Ok(())
}

fn is_in_scope(run: &Run, caller: &Caller) -> bool {
    run.bundle().0.values().all(|pinned| caller.may_use(&pinned.skill.id, pinned.name()))
}
