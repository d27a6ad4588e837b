//! Keys: making, checking and revoking them, and metering what they use. Each request reads its key from the store, so a
//! change holds at once in every process.

use jiff::Timestamp;
use skillway_engine::{Caller, Key, KeyTerms};
use skillway_skill::{Code, Problem, Result};
use uuid::Uuid;

use crate::Runtime;

/// A secret is random and long, so a quick hash is as safe as a slow one.
fn hash(secret: &str) -> String {
    skillway_engine::fingerprint(secret.into())
}

impl Runtime {
    /// The key and its secret, which cannot be had again.
    pub async fn create_key(&self, by: &Caller, terms: KeyTerms) -> Result<(Key, String)> {
        let terms = terms.checked()?;
        let secret = format!("sw_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
        let key = self.store().await?.create_key(&terms, &hash(&secret), by.name(), Timestamp::now()).await?;
        Ok((key, secret))
    }

    /// Oldest first, with the revoked ones.
    pub async fn keys(&self) -> Result<Vec<Key>> {
        self.store().await?.keys(Timestamp::now()).await
    }

    /// Ends the key of this name. Its runs stay in the journal.
    pub async fn revoke_key(&self, by: &Caller, name: &str) -> Result<Key> {
        let (store, now) = (self.store().await?, Timestamp::now());
        let unknown = || Problem::new(Code::NotFound, format!("no key named `{name}` is in use"));
        let id = store.revoke_key(name, by.name(), now).await?.ok_or_else(unknown)?;
        store.key(&id, now).await?.ok_or_else(unknown)
    }

    /// The key with this secret. Counts one request against its rate.
    pub async fn authenticate(&self, secret: &str) -> Result<Key> {
        self.let_in(self.store().await?.key_with_hash(&hash(secret), Timestamp::now()).await?).await
    }

    /// The key with this id, revoked or not.
    pub async fn key(&self, id: &str) -> Result<Option<Key>> {
        self.store().await?.key(id, Timestamp::now()).await
    }

    /// As [`Self::authenticate`], for a key that was read a moment ago on the strength of a session.
    pub async fn let_in(&self, key: Option<Key>) -> Result<Key> {
        let (store, now) = (self.store().await?, Timestamp::now());
        let key = (key.filter(|key| key.revoked_at.is_none()))
            .ok_or_else(|| Problem::new(Code::Unauthenticated, "the key is unknown or has been revoked"))?;
        match key.terms.rate.zip(store.take_rate(&key, now).await?) {
            Some((rate, wait)) => {
                let message = format!("the key `{}` is over its rate of {rate}", key.terms.name);
                Err(Problem::new(Code::RateLimited, message).retry_after(wait))
            }
            None => Ok(key),
        }
    }

    /// Charges a cost to the caller's key. Gives the reason when the key cannot pay, and then charges nothing.
    pub(crate) async fn charge_for(&self, caller: &Caller, what: &str, cost: f64) -> Result<Option<Problem>> {
        let Some(id) = &caller.key else { return Ok(None) };
        let key = self.store().await?.key(id, Timestamp::now()).await?;
        self.charge(caller, key, what, cost).await
    }

    /// As [`Self::charge_for`], with the key as it was read a moment ago.
    pub(crate) async fn charge(
        &self,
        caller: &Caller,
        key: Option<Key>,
        what: &str,
        cost: f64,
    ) -> Result<Option<Problem>> {
        let (store, now, name) = (self.store().await?, Timestamp::now(), &caller.context.caller);
        let Some(key) = key.filter(|key| key.revoked_at.is_none()) else {
            return Ok(Some(Problem::new(Code::PermissionDenied, format!("the key `{name}` has been revoked"))));
        };
        if let Some((quota, wait)) = key.terms.quota.zip(store.take_quota(&key, cost, now).await?) {
            let message = format!("`{what}` costs {cost}, and the key `{name}` has less left of its quota of {quota}");
            return Ok(Some(Problem::new(Code::QuotaExceeded, message).retry_after(wait)));
        }
        // The request itself has counted as one.
        if cost > 1.0 {
            store.add_to_rate(&key, cost - 1.0).await?;
        }
        Ok(None)
    }
}
