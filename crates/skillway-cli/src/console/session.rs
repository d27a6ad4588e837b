//! Who is signed in. A browser sends its cookies to every port of a host, so the cookie names a session in this
//! process and never holds the key.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use skillway::{Envelope, Key};
use tokio::task::JoinHandle;
use uuid::Uuid;

pub const LIFE: Duration = Duration::from_secs(12 * 3600);
const MOST_PER_KEY: usize = 32;
const MOST_UNSEEN_RESULTS: usize = 8;

pub struct Session {
    pub id: String,
    /// Every form carries it, and no other site can read it.
    pub token: String,
    /// Checked again on every request.
    pub secret: String,
    pub key: Key,
    ends_at: Timestamp,
    /// A sensitive output is given once and never recorded, so it waits here for the run's page.
    unseen: Mutex<VecDeque<(String, JoinHandle<Envelope>)>>,
}

#[derive(Clone, Default)]
pub struct Sessions(Arc<Mutex<HashMap<String, Arc<Session>>>>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn random() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

impl Sessions {
    pub fn begin(&self, key: Key, secret: String) -> Arc<Session> {
        let (mut all, now) = (lock(&self.0), Timestamp::now());
        all.retain(|_, session| session.ends_at > now);
        let own: Vec<_> = all.values().filter(|session| session.key.id == key.id).cloned().collect();
        if let Some(oldest) = own.iter().min_by_key(|session| session.ends_at).filter(|_| own.len() >= MOST_PER_KEY) {
            all.remove(&oldest.id);
        }
        let (id, token, unseen) = (random(), random(), Mutex::default());
        let session = Arc::new(Session { id, token, secret, key, ends_at: now + LIFE, unseen });
        all.insert(session.id.clone(), Arc::clone(&session));
        session
    }

    pub fn find(&self, id: &str) -> Option<Arc<Session>> {
        lock(&self.0).get(id).filter(|session| session.ends_at > Timestamp::now()).cloned()
    }

    pub fn end(&self, session: &Session) {
        lock(&self.0).remove(&session.id);
    }
}

impl Session {
    pub fn keep_result(&self, run: &str, result: JoinHandle<Envelope>) {
        let mut unseen = lock(&self.unseen);
        unseen.push_front((run.to_owned(), result));
        unseen.truncate(MOST_UNSEEN_RESULTS);
    }

    pub fn take_result(&self, run: &str) -> Option<JoinHandle<Envelope>> {
        let mut unseen = lock(&self.unseen);
        let at = unseen.iter().position(|(id, _)| id == run)?;
        unseen.remove(at).map(|(_, result)| result)
    }
}
