//! Who is signed in. A browser sends its cookies to every port of a host, so the cookie names a session in the store
//! and never holds the key.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use skillway::{Envelope, Key, Result, Runtime, Tickets};
use tokio::task::JoinHandle;
use uuid::Uuid;

pub const LIFE: Duration = Duration::from_secs(12 * 3600);
const MOST_PER_KEY: u32 = 32;
const MOST_UNSEEN_PER_KEY: usize = 32;

pub struct Session {
    id: String,
    /// Every form carries it, and no other site can read it.
    pub token: String,
    /// As it was when this request came.
    pub key: Key,
    unseen: UnseenByKey,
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
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
        let session = |key| {
            Arc::new(Session { id: id.to_owned(), token: self.tickets.token(id), key, unseen: self.unseen.clone() })
        };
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
    pub fn keep_result(&self, run: &str, result: JoinHandle<Envelope>) {
        let mut all = self.unseen.lock();
        let unseen = all.entry(self.key.id.clone()).or_default();
        unseen.push_front(Unseen { session: self.id.clone(), run: run.to_owned(), result });
        unseen.truncate(MOST_UNSEEN_PER_KEY);
    }

    pub fn take_result(&self, run: &str) -> Option<JoinHandle<Envelope>> {
        let mut all = self.unseen.lock();
        let unseen = all.get_mut(&self.key.id)?;
        let at = unseen.iter().position(|unseen| unseen.session == self.id && unseen.run == run)?;
        unseen.remove(at).map(|unseen| unseen.result)
    }
}
