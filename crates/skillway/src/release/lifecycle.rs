//! What can happen to a release once it is published.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway_engine::rollout::{self, Release, ReleaseState, Trial};
use skillway_engine::{Caller, Run};
use skillway_skill::{Code, Problem, Result};
use skillway_store::{Pin, ReleaseEvent, Store};

use super::{conflict, person, split, unreleased};
use crate::Runtime;
use crate::state::Lock;

/// What can be done to a release once it is published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReleaseAction {
    /// Passes it in review.
    Approve,
    /// Fails it in review.
    Reject,
    /// Makes the canary live, or brings back a release that was rolled back.
    Promote,
    /// Takes back the canary, or else the current release.
    Rollback,
    /// Marks it, so that calls of it warn.
    Deprecate,
}

/// The state of the published skills.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Releases {
    /// By name, and then newest first.
    pub releases: Vec<Release>,
    /// The callers that are held to a version.
    pub pins: Vec<Pin>,
    /// For one name: how its canary is doing, and what has been done to its releases.
    pub trial: Option<Trial>,
    /// Empty unless one name was asked for.
    pub history: Vec<ReleaseEvent>,
}

/// The right to change releases.
pub(super) struct Turn<'a> {
    pub store: &'a Store,
    runtime: &'a Runtime,
    _lock: Lock,
}

impl Turn<'_> {
    pub async fn releases(&self, name: &str) -> Result<Vec<Release>> {
        self.store.releases_of(name).await
    }

    pub async fn record(&self, release: &Release, archive: Option<&[u8]>, what: &str, by: String) -> Result<()> {
        let event = ReleaseEvent {
            name: release.name.clone(),
            what: format!("{} {what}", release.label()),
            by,
            at: Timestamp::now(),
        };
        let archive = archive.map(|archive| (archive, crate::share::package::sha256(archive)));
        self.store.put_release(release, archive, &event).await?;
        self.refresh().await
    }

    async fn refresh(&self) -> Result<()> {
        self.runtime.refresh_releases().await?;
        self.runtime.take_up_edits().await
    }
}

impl Runtime {
    pub(super) async fn release_turn(&self) -> Result<Turn<'_>> {
        let store = self.store().await?;
        let lock = self.wait_for_lock("releases", Duration::from_millis(10)).await?;
        Ok(Turn { store, runtime: self, _lock: lock })
    }

    pub(super) fn may_see(&self, caller: &Caller, name: &str) -> bool {
        caller.may_use(&self.0.library.search.shelf.id(name), name)
    }

    /// The releases of one skill, or of all that the caller may use.
    pub async fn releases(&self, caller: &Caller, name: Option<&str>) -> Result<Releases> {
        self.refresh_releases().await?;
        let store = self.store().await?;
        let is_shown = |other: &str| name.is_none_or(|name| name == other) && self.may_see(caller, other);
        let mut found =
            Releases { releases: store.releases().await?, pins: store.pins().await?, ..Releases::default() };
        found.releases.retain(|release| is_shown(&release.name));
        found.releases.sort_by_cached_key(|release| (release.name.clone(), std::cmp::Reverse(release.rank())));
        found.pins.retain(|pin| is_shown(&pin.name) && (!caller.own_runs_only || pin.is_for(caller)));
        if let Some(name) = name {
            found.releases.first().ok_or_else(|| unreleased(name))?;
            found.history = store.release_log(name).await?;
            if let Some(canary) = rollout::canary(&found.releases) {
                found.trial = Some(store.trial(&canary.digest).await?);
            }
        }
        Ok(found)
    }

    /// `reference` is `NAME` or `NAME@VERSION`. With `digest`, nothing but the files that were looked at is acted on.
    pub async fn change_release(
        &self,
        caller: &Caller,
        reference: &str,
        action: ReleaseAction,
        digest: Option<&str>,
    ) -> Result<Release> {
        use ReleaseState::{Canary, Live, Pending, Rejected, RolledBack};
        let (name, wanted) = split(reference);
        let turn = self.release_turn().await?;
        let all = turn.releases(name).await?;
        if all.is_empty() || !self.may_see(caller, name) {
            return Err(unreleased(name));
        }
        let (states, lacking): (&[ReleaseState], _) = match action {
            ReleaseAction::Approve | ReleaseAction::Reject => (&[Pending], "waits for review"),
            ReleaseAction::Promote if wanted.is_none() => (&[Canary], "is a canary"),
            ReleaseAction::Promote => (&[Canary, RolledBack], "is a canary or was rolled back"),
            ReleaseAction::Rollback => (&[Canary, Live], "is in use"),
            ReleaseAction::Deprecate => (&[Live], "is live"),
        };
        let fits = |release: &&Release| {
            wanted.is_none_or(|wanted| release.matches(wanted)) && digest.is_none_or(|digest| release.digest == digest)
        };
        let newest = |state| {
            all.iter().filter(fits).filter(|release| release.state == state).max_by_key(|release| release.rank())
        };
        let Some(mut release) = states.iter().copied().find_map(newest).cloned() else {
            return conflict(format!(
                "no release of `{reference}`{} {lacking}",
                if digest.is_some() { " with that digest" } else { "" }
            ));
        };
        let what;
        (release.state, what) = match action {
            ReleaseAction::Approve if release.author == person(caller) => {
                let message = format!("{} must be approved by someone other than its author", release.label());
                return Err(Problem::new(Code::PermissionDenied, message));
            }
            ReleaseAction::Approve => (if release.canary_percent.is_some() { Canary } else { Live }, "approved"),
            ReleaseAction::Reject => (Rejected, "rejected"),
            ReleaseAction::Promote => (Live, "promoted"),
            ReleaseAction::Rollback
                if wanted.is_none() && !all.iter().any(|other| other.state == Live && *other != release) =>
            {
                return conflict(format!(
                    "there is no earlier release to go back to; name {}@{} to withdraw it",
                    name, release.version
                ));
            }
            ReleaseAction::Rollback => (RolledBack, "rolled back"),
            ReleaseAction::Deprecate => (Live, "deprecated"),
        };
        release.deprecated |= action == ReleaseAction::Deprecate;
        if action == ReleaseAction::Approve {
            release.reviewer = Some(person(caller));
        }
        turn.record(&release, None, what, person(caller)).await?;
        Ok(release)
    }

    /// Holds a key or an agent at `NAME@VERSION`. A bare `NAME` lets it go.
    pub async fn pin_release(&self, caller: &Caller, reference: &str, whom: &str) -> Result<Releases> {
        let (name, version) = split(reference);
        let turn = self.release_turn().await?;
        let releases = turn.releases(name).await?;
        if !self.may_see(caller, name)
            || (version.is_some() && rollout::stable(&releases, version).is_none())
            || releases.is_empty()
        {
            return Err(unreleased(reference));
        }
        let what = format!("{reference} {} for {whom}", if version.is_some() { "pinned" } else { "unpinned" });
        turn.store
            .put_pin(
                whom,
                version,
                &ReleaseEvent { name: name.to_owned(), what, by: person(caller), at: Timestamp::now() },
            )
            .await?;
        turn.refresh().await?;
        drop(turn);
        self.releases(&Caller { own_runs_only: false, ..caller.clone() }, Some(name)).await
    }

    /// Counts an ended run's calls toward any canary's trial, and rolls back one that is clearly worse.
    pub(crate) async fn judge_canaries(&self, run: &Run) -> Result<()> {
        for (skill, has_failed) in run.trial_calls() {
            let Some((own, canary)) =
                skill.release.as_ref().and_then(|release| Some((&release.digest, release.trial.as_ref()?)))
            else {
                continue;
            };
            let store = self.store().await?;
            store.count_trial_call(canary, own == canary, has_failed).await?;
            let trial = store.trial(canary).await?;
            if !trial.canary_is_clearly_worse() {
                continue;
            }
            let turn = self.release_turn().await?;
            if let Some(release) =
                rollout::canary(&turn.releases(skill.name()).await?).filter(|release| release.digest == *canary)
            {
                let (ours, theirs) = (trial.canary, trial.stable);
                let what = format!(
                    "rolled back: it failed {} of {} calls, against {} of {}",
                    ours.failures, ours.calls, theirs.failures, theirs.calls
                );
                turn.record(
                    &Release { state: ReleaseState::RolledBack, ..release.clone() },
                    None,
                    &what,
                    "skillway".to_owned(),
                )
                .await?;
                self.warn(&format!("the canary {} was {what}", release.label()));
            }
        }
        Ok(())
    }
}
