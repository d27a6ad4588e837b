//! Keys, and the counters behind their rates and quotas. Each counter moves in one statement, so that processes
//! which share the database share the limit exactly.

use std::time::Duration;

use jiff::Timestamp;
use skillway_engine::{Allowance, Key, KeyTerms};
use skillway_skill::{Code, Problem, Result};

use crate::{Store, decode, encode, failed, time};

/// Costs are counted in millionths, so that ten calls of 0.1 make exactly 1.
const UNIT: f64 = 1e6;

type Row = (String, String, String, i64, Option<i64>, i64, i64);

macro_rules! select_keys {
    ($rest:literal) => {
        sqlx::query_as::<_, Row>(concat!(
            "SELECT id, terms, created_by, created_at, revoked_at, quota_used, quota_since FROM api_keys ",
            $rest
        ))
    };
}

impl Store {
    /// Fails when a key that is not revoked has the name.
    pub async fn create_key(&self, terms: &KeyTerms, hash: &str, by: &str, now: Timestamp) -> Result<Key> {
        let earlier = sqlx::query_scalar("SELECT COUNT(*) FROM api_keys WHERE name = $1").bind(&terms.name);
        let id = match earlier.fetch_one(&self.main).await.map_err(failed)? {
            0i64 => format!("{}{}", Key::PREFIX, terms.name),
            earlier => format!("{}{}#{}", Key::PREFIX, terms.name, earlier + 1),
        };
        let insert = sqlx::query(
            "INSERT INTO api_keys (id, name, hash, terms, created_by, created_at) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(&id).bind(&terms.name).bind(hash).bind(encode(terms)?).bind(by);
        if insert.bind(now.as_microsecond()).execute(&self.main).await.map_err(failed)?.rows_affected() == 0 {
            let message = format!("there is already a key named `{}`; revoke it, or choose another name", terms.name);
            return Err(Problem::new(Code::Conflict, message));
        }
        key((id, encode(terms)?, by.to_owned(), now.as_microsecond(), None, 0, 0), now)
    }

    /// Oldest first, with the revoked ones.
    pub async fn keys(&self, now: Timestamp) -> Result<Vec<Key>> {
        let rows = select_keys!("ORDER BY created_at, id").fetch_all(&self.browse).await.map_err(failed)?;
        rows.into_iter().map(|row| key(row, now)).collect()
    }

    pub async fn key(&self, id: &str, now: Timestamp) -> Result<Option<Key>> {
        let row = select_keys!("WHERE id = $1").bind(id).fetch_optional(&self.browse).await.map_err(failed)?;
        row.map(|row| key(row, now)).transpose()
    }

    pub async fn key_with_hash(&self, hash: &str, now: Timestamp) -> Result<Option<Key>> {
        let row = select_keys!("WHERE hash = $1").bind(hash).fetch_optional(&self.browse).await.map_err(failed)?;
        row.map(|row| key(row, now)).transpose()
    }

    /// The id of the key that was revoked, if one was in use under this name or id.
    pub async fn revoke_key(&self, name: &str, by: &str, now: Timestamp) -> Result<Option<String>> {
        let update = sqlx::query_scalar(
            "UPDATE api_keys SET revoked_by = $1, revoked_at = $2
             WHERE (name = $3 OR id = $3) AND revoked_at IS NULL RETURNING id",
        );
        Ok(update.bind(by).bind(now.as_microsecond()).bind(name).fetch_all(&self.main).await.map_err(failed)?.pop())
    }

    /// Counts a request against the key's rate. When there is no room, counts nothing and says how long to wait.
    pub async fn take_rate(&self, key: &Key, now: Timestamp) -> Result<Option<Duration>> {
        let Some(rate) = key.terms.rate else { return Ok(None) };
        let (now, each) = (now.as_microsecond(), interval(rate));
        let latest = now + period(rate) - each;
        let update = sqlx::query(
            "UPDATE api_keys SET rate_clear_at = CASE WHEN rate_clear_at > $1 THEN rate_clear_at ELSE $1 END + $2
             WHERE id = $3 AND rate_clear_at <= $4",
        );
        let update = update.bind(now).bind(each).bind(&key.id).bind(latest);
        if update.execute(&self.main).await.map_err(failed)?.rows_affected() == 1 {
            return Ok(None);
        }
        let query = sqlx::query_scalar("SELECT rate_clear_at FROM api_keys WHERE id = $1").bind(&key.id);
        let clear_at: i64 = query.fetch_one(&self.browse).await.map_err(failed)?;
        Ok(Some(wait(clear_at - latest)))
    }

    /// Counts `requests` more against the key's rate, room or not, so that later ones wait for them.
    pub async fn add_to_rate(&self, key: &Key, requests: f64) -> Result<()> {
        let Some(rate) = key.terms.rate else { return Ok(()) };
        let owed = (requests.min(rate.amount.into()) * interval(rate) as f64) as i64;
        let update = sqlx::query("UPDATE api_keys SET rate_clear_at = rate_clear_at + $1 WHERE id = $2");
        update.bind(owed).bind(&key.id).execute(&self.main).await.map(drop).map_err(failed)
    }

    /// Takes `cost` from the key's quota. When too little is left, takes nothing and says when it is renewed.
    pub async fn take_quota(&self, key: &Key, cost: f64, now: Timestamp) -> Result<Option<Duration>> {
        let Some(quota) = key.terms.quota else { return Ok(None) };
        let (cost, amount) = ((cost * UNIT).round() as i64, i64::from(quota.amount) * UNIT as i64);
        let since = period_start(key.created_at, quota, now);
        let update = sqlx::query(
            "UPDATE api_keys SET quota_used = CASE WHEN quota_since < $1 THEN 0 ELSE quota_used END + $2,
                                 quota_since = CASE WHEN quota_since < $1 THEN $1 ELSE quota_since END
             WHERE id = $3 AND CASE WHEN quota_since < $1 THEN 0 ELSE quota_used END <= $4",
        );
        let update = update.bind(since).bind(cost).bind(&key.id).bind(amount - cost);
        let taken = update.execute(&self.main).await.map_err(failed)?.rows_affected() == 1;
        Ok((!taken).then(|| wait(since + period(quota) - now.as_microsecond())))
    }
}

fn key((id, terms, created_by, created_at, revoked_at, used, since): Row, now: Timestamp) -> Result<Key> {
    let (terms, created_at): (KeyTerms, _) = (decode(&terms)?, time(created_at));
    let is_current = terms.quota.is_some_and(|quota| since >= period_start(created_at, quota, now));
    let quota_used = if is_current { used as f64 / UNIT } else { 0.0 };
    Ok(Key { id, terms, quota_used, created_by, created_at, revoked_at: revoked_at.map(time) })
}

fn period(allowance: Allowance) -> i64 {
    allowance.period.millis() * 1000
}

fn interval(rate: Allowance) -> i64 {
    period(rate) / i64::from(rate.amount)
}

/// A quota's periods follow one another from when its key was made.
fn period_start(created_at: Timestamp, quota: Allowance, now: Timestamp) -> i64 {
    let age = (now.as_microsecond() - created_at.as_microsecond()).max(0);
    created_at.as_microsecond() + age - age % period(quota)
}

fn wait(microseconds: i64) -> Duration {
    Duration::from_micros(microseconds.try_into().unwrap_or(0))
}
