//! Who is signed in. A browser sends its cookies to every port of a host, so the cookie names a session in the store
//! and never holds the key.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use skillway::{Envelope, Key, Result, Runtime, Tickets};
use tokio::task::JoinHandle;
use uuid::Uuid;

pub const LIFE: Duration = Duration::from_secs(12 * 3600);
const MOST_PER_KEY: u32 = 32;
const MOST_UNSEEN_PER_KEY: u32 = 32;
const SEALED_LIFE: Duration = Duration::from_secs(3600);

pub struct Session {
    id: String,
    /// Every form carries it, and no other site can read it.
    pub token: String,
    /// As it was when this request came.
    pub key: Key,
    unseen: UnseenByKey,
    /// In place of `unseen`, where the run's page may be asked of another node.
    sealed: Option<Tickets>,
}

/// A sensitive output is given once and never recorded, so it waits in this process for the run's page.
struct Unseen {
    session: String,
    run: String,
    result: JoinHandle<Envelope>,
}

#[derive(Clone, Default)]
struct UnseenByKey(Arc<Mutex<HashMap<String, VecDeque<Unseen>>>>);

impl UnseenByKey {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, VecDeque<Unseen>>> {
        self.0.lock()
    }
}

#[derive(Clone)]
pub struct Sessions {
    runtime: Runtime,
    tickets: Tickets,
    unseen: UnseenByKey,
}

impl Sessions {
    pub fn new(runtime: &Runtime) -> Self {
        Self { runtime: runtime.clone(), tickets: runtime.tickets("console", LIFE), unseen: UnseenByKey::default() }
    }

    /// Gives the session's id.
    pub async fn begin(&self, key: &Key) -> Result<String> {
        let id = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
        self.tickets.issue(&id, &key.id, "").await?;
        self.tickets.trim(&key.id, MOST_PER_KEY).await?;
        Ok(id)
    }

    /// It is for the gate to refuse a key that has been revoked since.
    pub async fn find(&self, id: &str) -> Result<Option<Arc<Session>>> {
        let Some(ticket) = self.tickets.find(id).await? else { return Ok(None) };
        let sealed = self.runtime.shares_store().then(|| self.runtime.tickets("console-result", SEALED_LIFE));
        let (token, unseen) = (self.tickets.token(id), self.unseen.clone());
        let session = |key| Arc::new(Session { id: id.to_owned(), token, key, unseen, sealed });
        Ok(self.runtime.key(&ticket.owner).await?.map(session))
    }

    pub async fn end(&self, session: &Session) -> Result<()> {
        if let Some(unseen) = self.unseen.lock().get_mut(&session.key.id) {
            unseen.retain(|unseen| unseen.session != session.id);
        }
        self.tickets.end(&session.id).await
    }
}

impl Session {
    /// Leaves a result that has more than the journal in a shared store, where only this session's cookie opens it.
    pub async fn share_result(&self, runtime: &Runtime, whole: &Envelope) -> Result<()> {
        let Some(sealed) = &self.sealed else { return Ok(()) };
        if runtime.result(&self.key.caller(), &whole.trace_id).await? != *whole {
            sealed.seal(&self.seal_of(&whole.trace_id), &self.key.id, &json!(whole).to_string()).await?;
            sealed.trim(&self.key.id, MOST_UNSEEN_PER_KEY).await?;
        }
        Ok(())
    }

    fn seal_of(&self, run: &str) -> String {
        format!("{} {run}", self.id)
    }

    pub fn keep_result(&self, run: &str, result: JoinHandle<Envelope>) {
        if self.sealed.is_some() {
            return;
        }
        let mut all = self.unseen.lock();
        let unseen = all.entry(self.key.id.clone()).or_default();
        unseen.push_front(Unseen { session: self.id.clone(), run: run.to_owned(), result });
        unseen.truncate(MOST_UNSEEN_PER_KEY as usize);
    }

    pub async fn take_result(&self, run: &str) -> Result<Option<Envelope>> {
        if let Some(sealed) = &self.sealed {
            return Ok(sealed
                .take_sealed(&self.seal_of(run))
                .await?
                .and_then(|text| serde_json::from_slice(&text).ok()));
        }
        let Some(unseen) = self.take_unseen(run) else { return Ok(None) };
        Ok(unseen.await.ok())
    }

    fn take_unseen(&self, run: &str) -> Option<JoinHandle<Envelope>> {
        let mut all = self.unseen.lock();
        let unseen = all.get_mut(&self.key.id)?;
        let at = unseen.iter().position(|unseen| unseen.session == self.id && unseen.run == run)?;
        unseen.remove(at).map(|unseen| unseen.result)
    }
}
