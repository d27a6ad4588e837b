//! The life of one call: questions, approval, attempts, and what stands in for it when it fails.

use std::sync::Arc;

use jiff::Timestamp;
use skillway_skill::{Code, Problem};

use super::node::{Ending, Group, NodeId, Phase, ROOT, Role};
use super::{Command, Run, Wait};
use crate::{Approval, Call, Cause, Consent, Event, Failure, Outcome, Pinned, plan};

impl Run {
    pub(super) fn queue(&mut self, at: NodeId, not_before: Option<Timestamp>) {
        if self.is_halted(at) {
            return self.stop(at);
        }
        self.nodes[at].phase = Phase::Queued { not_before };
        self.commands.extend(self.call(at).map(|call| Command::Call(Box::new(call))));
    }

    pub(super) fn call(&self, at: NodeId) -> Option<Call> {
        let node = &self.nodes[at];
        let planned = node.planned();
        Some(Call {
            step: node.step.clone(),
            skill: Arc::clone(node.skill.as_ref()?),
            input: node.input.clone(),
            arguments: planned.map(|step| step.arguments.clone()).unwrap_or_default(),
            script: planned.and_then(|step| step.script.clone()),
            variables: node.variables.clone(),
            paths: if node.variables.is_empty() { Vec::new() } else { node.paths.clone() },
            attempt: node.attempt,
            not_before: if let Phase::Queued { not_before } = node.phase { not_before } else { None },
            deadline: node.deadline + self.paused,
            direct: node.parent == Some(ROOT) && planned.is_some_and(|step| !step.implied),
            consented: node.consent != Consent::None,
            approval: node.approval.clone(),
            in_doubt: node.in_doubt,
        })
    }

    /// An event that does not fit the node's phase is late or repeated, and changes nothing.
    pub(super) fn advance(&mut self, at: NodeId, event: &Event) {
        let node = &mut self.nodes[at];
        match (event, &node.phase) {
            (Event::InputNeeded { question, .. }, Phase::Queued { .. }) => {
                let message = format!("no value was given for `{}`", question.missing.join("`, `"));
                if self.can_ask(at) {
                    self.wait(at, Wait::Input(question.clone()));
                } else if self.follows_a_gap(at) {
                    // The value was to come from a step that did not run, so this one has nothing to work on.
                    self.end(at, Ending::Skipped);
                } else {
                    self.fail(at, Failure::refused(Code::InvalidInput, message));
                }
            }
            (Event::Answered { input, sources, open, .. }, Phase::Waiting(Wait::Input(_))) => {
                node.replaced_inputs.push(std::mem::replace(&mut node.input, input.clone()));
                node.sources.push(sources.clone());
                match open {
                    Some(question) => self.wait(at, Wait::Input(question.clone())),
                    None => self.queue(at, None),
                }
            }
            (Event::ApprovalNeeded { call, .. }, Phase::Queued { .. }) => self.wait(at, Wait::Approval(call.clone())),
            (Event::Approved { by, .. }, Phase::Waiting(Wait::Approval(proposal))) => {
                if self.now > proposal.expires_at {
                    let problem = Problem::new(Code::Timeout, "the approval request has expired").retryable(false);
                    return self.fail(at, problem.into());
                }
                node.approval = Some(Approval { by: by.clone(), fingerprint: proposal.fingerprint.clone() });
                self.queue(at, None);
            }
            (Event::Rejected { by, .. }, Phase::Waiting(Wait::Approval(_))) => {
                self.fail(at, Failure::refused(Code::Rejected, format!("rejected by {by}")));
            }
            (Event::Refused { failure, .. }, Phase::Queued { .. }) => self.attempt_failed(at, failure.clone()),
            (Event::Started { input, paths, writes, .. }, Phase::Queued { .. }) => {
                node.phase = Phase::Running { writes: *writes };
                node.bound_input = Some(input.clone());
                node.paths.clone_from(paths);
                node.in_doubt = false;
                if node.skill.as_ref().is_some_and(|skill| skill.is_composite()) {
                    self.open_steps(at);
                }
            }
            (Event::ToolStarted { writes: true, .. }, Phase::Running { .. }) => {
                node.phase = Phase::Running { writes: true };
            }
            (Event::Finished { outcome, .. }, Phase::Running { .. } | Phase::Waiting(Wait::Result(_))) => {
                let writes = matches!(node.phase, Phase::Running { writes: true });
                match outcome {
                    Outcome::Success(success) => {
                        node.wrote |= writes;
                        self.end(at, Ending::Succeeded(success.clone()));
                    }
                    Outcome::Instructions(given) if node.parent == Some(ROOT) && node.dependents.is_empty() => {
                        self.end(at, Ending::Instructed(given.clone()));
                    }
                    Outcome::Instructions(given) => self.wait(at, Wait::Result(given.clone())),
                    Outcome::Failure(failure) => {
                        node.wrote |= writes && matches!(failure.cause, Cause::Broke | Cause::BadOutput);
                        node.uncertain |= writes && failure.cause == Cause::Broke;
                        self.attempt_failed(at, failure.clone());
                    }
                }
            }
            (Event::Lost { .. }, Phase::Running { .. }) => self.recover(at),
            // The attempt that was given up as lost has succeeded after all.
            (Event::Finished { outcome: Outcome::Success(success), .. }, _) if node.awaits_verdict() => {
                (node.uncertain, node.in_doubt) = (false, false);
                self.commands.push(Command::Withdraw(node.step.clone()));
                self.end(at, Ending::Succeeded(success.clone()));
            }
            _ => {}
        }
    }

    /// The caller can fill a gap in its own request, but not one that a flow's author left.
    fn can_ask(&self, at: NodeId) -> bool {
        self.nodes[at].parent == Some(ROOT)
    }

    /// A step that its input was to come from gave nothing. A skill with `needs` has its place in the flow one level up.
    fn follows_a_gap(&self, at: NodeId) -> bool {
        let node = &self.nodes[at];
        let place = node.parent.filter(|_| node.planned().is_some()).unwrap_or(at);
        self.nodes[place].after.iter().any(|&earlier| self.nodes[earlier].success().is_none())
    }

    pub(super) fn wait(&mut self, at: NodeId, wait: Wait) {
        if self.is_halted(at) {
            return self.stop(at);
        }
        self.nodes[at].phase = Phase::Waiting(wait);
    }

    /// The driver that had this node is gone.
    pub(super) fn recover(&mut self, at: NodeId) {
        let node = &mut self.nodes[at];
        match node.phase {
            Phase::Queued { not_before } => self.queue(at, not_before),
            Phase::Running { writes } => {
                node.wrote |= writes;
                node.uncertain |= writes;
                if writes && !node.skill.as_ref().is_some_and(|skill| skill.contract().idempotent) {
                    node.in_doubt = true;
                    node.approval = None;
                }
                self.queue(at, None);
            }
            _ => {}
        }
    }

    /// Ends a node that will not get to run, without hiding that an earlier attempt may have.
    pub(super) fn stop(&mut self, at: NodeId) {
        if self.nodes[at].uncertain {
            self.fail(at, self.cancellation().into());
        } else {
            self.end(at, Ending::Cancelled);
        }
    }

    fn attempt_failed(&mut self, at: NodeId, failure: Failure) {
        if failure.problem.is(Code::Cancelled) && self.is_halted(at) {
            return self.stop(at);
        }
        match self.call(at).and_then(|call| call.retry_at(&failure, self.now)).filter(|_| !self.is_halted(at)) {
            Some(when) => {
                self.nodes[at].attempt += 1;
                self.queue(at, Some(when));
            }
            None => self.fail(at, failure),
        }
    }

    /// No more attempts follow: a fallback runs, or the node ends.
    pub(super) fn fail(&mut self, at: NodeId, mut failure: Failure) {
        let node = &self.nodes[at];
        let Some(skill) = node.skill.clone() else { return self.end(at, Ending::Failed(failure)) };
        if node.uncertain {
            let message = format!("`{}` may or may not have taken effect: {}", skill.name(), failure.problem);
            let problem = Box::new(Problem::new(Code::OutcomeUnknown, message));
            return self.end(at, Ending::Failed(Failure { problem, cause: Cause::Broke, ..failure }));
        }
        // A final error that the author foresaw is the skill's answer, and no other skill should overrule it.
        let foreseen = !failure.is_fault() && skill.contract().failure_modes.contains_key(&failure.problem.code);
        if node.wrote || foreseen || failure.cause == Cause::Refused || self.is_halted(at) {
            failure.problem.retryable &= !node.wrote;
            return self.end(at, Ending::Failed(failure));
        }
        match self.fallback_for(at, &skill) {
            Some(fallback) => {
                let input = plan::inputs_for(&fallback, &self.nodes[at].input);
                let consent = self.nodes[at].consent.for_other_skills();
                let step = format!("{}!fallback", self.nodes[at].step);
                let child = self.open(at, Group::Fallback(failure), [(step, Role::Fallback)]).start;
                let child = &mut self.nodes[child];
                (child.skill, child.input, child.consent) = (Some(fallback), input, consent);
            }
            None => self.give_up(at, failure),
        }
    }

    fn fallback_for(&self, at: NodeId, skill: &Pinned) -> Option<Arc<Pinned>> {
        let fallback = self.bundle.used_by(skill, skill.contract().fallback_skill.as_ref()?).ok()?;
        let is_fallback = |other: &Arc<Pinned>| other.skill.id == fallback.skill.id;
        let tried =
            self.ancestors(at).chain([&self.nodes[at]]).any(|node| node.skill.as_ref().is_some_and(is_fallback));
        (!tried && self.active_now() < self.nodes[at].deadline).then(|| Arc::clone(fallback))
    }

    /// Neither the skill nor a fallback answered, and nothing was written.
    pub(super) fn give_up(&mut self, at: NodeId, mut failure: Failure) {
        if let Some(message) =
            self.nodes[at].skill.as_ref().and_then(|skill| skill.contract().fallback_message.as_ref())
        {
            failure.problem.user_message.clone_from(message);
        }
        self.end(at, Ending::Failed(failure));
    }
}
