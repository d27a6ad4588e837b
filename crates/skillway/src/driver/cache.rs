//! A read-only call's place in the result cache.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use skillway_engine::{BoundCall, Success, verify};
use skillway_skill::Result;
use skillway_store::Cached;

use super::call::CallContext;

pub(super) struct CacheSlot {
    key: String,
    fresh_for: SignedDuration,
    kept_for: SignedDuration,
    found: Option<Cached>,
}

impl CacheSlot {
    /// `None` when the call's results are not cached.
    pub async fn of(context: &CallContext, bound: &BoundCall) -> Result<Option<Self>> {
        let skill = &bound.call().skill;
        let Some((fresh, stale)) = skill.cache() else { return Ok(None) };
        let paths = bound.paths().to_vec();
        let Some(files) = context.runtime.blocking(move |_| Ok(skillway_exec::stamp(&paths))).await? else {
            return Ok(None);
        };
        let who = &context.caller.context;
        let identity = json!([
            skill.skill.id,
            skill.digest,
            bound.input(),
            bound.action(),
            files,
            context.caller.name(),
            who.user,
            who.timezone
        ]);
        let key = skillway_engine::fingerprint(identity);
        let found = context.store.cached(&key, Timestamp::now()).await?;
        let fresh_for = SignedDuration::from_millis(fresh.millis());
        Ok(Some(Self { key, fresh_for, kept_for: fresh_for + SignedDuration::from_millis(stale.millis()), found }))
    }

    pub fn fresh(&self, bound: &BoundCall) -> Option<Success> {
        self.younger_than(self.fresh_for, bound)
    }

    /// A result that may stand in for a failure.
    pub fn stale(&self, bound: &BoundCall) -> Option<Success> {
        self.younger_than(self.kept_for, bound)
    }

    fn younger_than(&self, age: SignedDuration, bound: &BoundCall) -> Option<Success> {
        let found = self.found.as_ref().filter(|found| Timestamp::now().duration_since(found.stored_at) < age)?;
        let success = verify(bound.call().skill.contract(), bound.scope(), found.data.clone()).ok()?;
        Some(Success { cached: true, ..success })
    }

    pub async fn keep(&self, context: &CallContext, data: Value) -> Result<()> {
        let stored_at = Timestamp::now();
        context
            .store
            .cache(&self.key, context.caller.name(), &Cached { data, stored_at }, stored_at + self.kept_for)
            .await
    }
}
