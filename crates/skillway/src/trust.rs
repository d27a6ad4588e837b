//! Grants: proposing, giving, listing and revoking them.

use jiff::Timestamp;
use serde::Serialize;
use skillway_engine::{Access, Caller, Grant};
use skillway_skill::{Code, Problem, Result};

use crate::Runtime;

/// A grant, and whether it still holds.
#[derive(Clone, Debug, Serialize)]
pub struct GrantStatus {
    /// What was granted, to which skill and by whom.
    #[serde(flatten)]
    pub grant: Grant,
    /// False once the skill's files have changed or gone.
    pub valid: bool,
}

impl Runtime {
    /// The grant that a person would be giving, for the skill's files as they are now. Nothing is stored.
    ///
    /// A skill with a contract gets what it declares. A plain one gets `access`, on top of what it already has.
    pub async fn propose_grant(&self, caller: &Caller, name: &str, access: Access) -> Result<Grant> {
        let skill = self.skill(caller, name).await?;
        if skill.is_executable() && !access.is_empty() {
            let message =
                format!("`{}` has a contract, so it gets the `permissions` declared there and no others", skill.name);
            return Err(Problem::new(Code::InvalidRequest, message));
        }
        let earlier = self.store().await?.grant(&skill.id).await?;
        let by = caller.name().to_owned();
        self.blocking(move |_| {
            let digest = Some(skill.digest()?);
            let access = if skill.is_executable() {
                Access::requested_by(&skill.contract)
            } else {
                let kept = earlier.filter(|grant| grant.digest == digest).map(|grant| grant.access);
                kept.unwrap_or_default().and(&access)
            };
            skillway_exec::check_access(&access)?;
            Ok(Grant {
                id: skill.id,
                name: skill.name,
                access,
                digest,
                location: Some(skill.location),
                by,
                at: Some(Timestamp::now()),
            })
        })
        .await
    }

    /// Stores a grant from [`Self::propose_grant`], in place of the skill's earlier one.
    pub async fn grant(&self, grant: &Grant) -> Result<()> {
        self.store().await?.put_grant(grant).await
    }

    /// Removes the grant of the skill with this id or name, whether or not the skill still exists.
    pub async fn revoke(&self, caller: &Caller, name: &str) -> Result<Vec<Grant>> {
        let store = self.store().await?;
        let mut grants = store.grants().await?;
        grants.retain(|grant| grant.id == name || grant.name == name);
        if grants.is_empty() {
            return Err(Problem::new(Code::NotFound, format!("`trust` has granted nothing to `{name}`")));
        }
        for grant in &grants {
            store.revoke_grant(&grant.id, caller.name(), Timestamp::now()).await?;
        }
        Ok(grants)
    }

    /// Those from `trust`, then those in the config.
    pub async fn grants(&self) -> Result<Vec<GrantStatus>> {
        let stored = self.store().await?.grants().await?;
        self.catch_up_if_able().await?;
        self.blocking(move |runtime| {
            let status = |grant: Grant| {
                let here = grant.location.as_ref().map(|at| runtime.0.library.search.shelf.here(&grant.id, at));
                let digest = here.and_then(|at| skillway_skill::load_at(&at).ok()?.digest().ok());
                GrantStatus { valid: grant.covers(digest.as_deref()), grant }
            };
            Ok(stored.into_iter().chain(runtime.0.config.grants()).map(status).collect())
        })
        .await
    }
}
