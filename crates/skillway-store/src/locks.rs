//! PostgreSQL's advisory locks, all of a process's on one connection. The server frees them when that ends.

use std::collections::HashMap;
use std::time::Duration;

use skillway_skill::{Code, Problem, Result};
use sqlx::{AssertSqlSafe, Executor, Row};
use tokio::sync::{mpsc, oneshot};

use crate::pool::{Pool, Session};
use crate::{Store, failed};

/// How soon a lost connection is noticed, and its locks are taken again.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// These statements wait for nothing, so a longer silence means that the connection is dead.
const PATIENCE: Duration = Duration::from_secs(3);
const CALLS_A_STATEMENT: usize = 500;

/// Held until it is dropped or its process dies. While the server restarts nobody holds it; it is then taken again,
/// unless another process was quicker.
#[derive(Debug)]
pub struct SharedLock {
    key: i64,
    keeper: Locks,
}

impl Drop for SharedLock {
    fn drop(&mut self) {
        // With no keeper there is no connection, and so no lock.
        let _ = self.keeper.0.send(Request::Release(self.key));
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Locks(mpsc::UnboundedSender<Request>);

enum Request {
    Take(Claimant),
    Release(i64),
}

struct Claimant {
    key: i64,
    keeper: Locks,
    reply: oneshot::Sender<Result<Option<SharedLock>>>,
}

impl Store {
    /// `None` when someone holds it, in this process or another. Only PostgreSQL has such locks.
    pub async fn try_lock(&self, name: &str) -> Result<Option<SharedLock>> {
        let missing = || Problem::new(Code::Internal, "this store keeps no locks");
        let keeper = self.locks.as_ref().ok_or_else(missing)?;
        let hash = skillway_engine::fingerprint([self.identity(), name.to_owned()].into());
        let key = hash.chars().rev().filter_map(|digit| digit.to_digit(16)).take(15);
        let key = key.fold(0, |key, digit| key << 4 | i64::from(digit));
        let (reply, replied) = oneshot::channel();
        keeper.0.send(Request::Take(Claimant { key, keeper: keeper.clone(), reply })).map_err(|_| missing())?;
        replied.await.map_err(|_| missing())?
    }
}

impl Locks {
    pub fn keep(pool: &Pool) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        tokio::spawn(Keeper { pool: pool.with_patience(PATIENCE), session: None, held: HashMap::new() }.run(requests));
        Self(sender)
    }
}

struct Keeper {
    pool: Pool,
    session: Option<Box<Session>>,
    /// What this process has handed out, and whether the server holds it for the present connection.
    held: HashMap<i64, bool>,
}

impl Keeper {
    async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        loop {
            let mut batch = Vec::new();
            tokio::select! {
                count = requests.recv_many(&mut batch, usize::MAX) => if count == 0 { return },
                () = tokio::time::sleep(HEARTBEAT), if self.session.is_some() || !self.held.is_empty() => {}
            }
            let (mut released, mut claimants) = (Vec::new(), Vec::new());
            batch.into_iter().for_each(|request| self.sort(request, &mut released, &mut claimants));
            let was_connected = self.session.is_some();
            let began = tokio::time::Instant::now();
            let mut outcome = self.settle(&released).await;
            // A connection from before a restart fails at once, and says nothing about the server as it is now.
            if outcome.is_err() && was_connected && began.elapsed() < PATIENCE / 3 {
                outcome = self.settle(&[]).await;
            }
            if outcome.is_err() {
                // Those who came meanwhile need not wait to hear the same.
                while let Ok(request) = requests.try_recv() {
                    self.sort(request, &mut released, &mut claimants);
                }
            }
            for Claimant { key, keeper, reply } in claimants {
                let lock = (self.held.get(&key) == Some(&true)).then(|| SharedLock { key, keeper });
                if lock.is_none() {
                    self.held.remove(&key);
                }
                // If the claimant has gone, this drops the lock.
                let _ = reply.send(outcome.clone().map(|()| lock));
            }
        }
    }

    fn sort(&mut self, request: Request, released: &mut Vec<i64>, claimants: &mut Vec<Claimant>) {
        match request {
            Request::Release(key) => released.extend((self.held.remove(&key) == Some(true)).then_some(key)),
            // The server would grant a connection the same lock twice.
            Request::Take(claimant) if self.held.contains_key(&claimant.key) => drop(claimant.reply.send(Ok(None))),
            Request::Take(claimant) => {
                self.held.insert(claimant.key, false);
                claimants.push(claimant);
            }
        }
    }

    /// Brings the server into line with `held`, as far as other processes' locks allow.
    async fn settle(&mut self, released: &[i64]) -> Result<()> {
        let outcome = self.exchange(released).await;
        if outcome.is_err() {
            self.session = None;
            self.held.values_mut().for_each(|is_granted| *is_granted = false);
        }
        outcome.map_err(failed)
    }

    async fn exchange(&mut self, released: &[i64]) -> sqlx::Result<()> {
        let session = match &mut self.session {
            Some(session) => session,
            None if self.held.is_empty() => return Ok(()),
            None => self.session.insert(self.pool.acquire().await?),
        };
        session.close_on_drop();
        let wanted = self.held.iter().filter(|(_, is_granted)| !**is_granted).map(|(key, _)| (*key, true));
        let calls: Vec<(i64, bool)> = released.iter().map(|key| (*key, false)).chain(wanted).collect();
        if calls.is_empty() {
            session.execute("SELECT 1").await?;
        }
        for calls in calls.chunks(CALLS_A_STATEMENT) {
            let call = |&(key, takes): &(i64, bool)| match takes {
                true => format!("pg_try_advisory_lock({key})"),
                false => format!("pg_advisory_unlock({key})"),
            };
            let sql = format!("SELECT {}", calls.iter().map(call).collect::<Vec<_>>().join(", "));
            let row = session.fetch_one(sqlx::raw_sql(AssertSqlSafe(sql))).await?;
            for (column, (key, _)) in calls.iter().enumerate().filter(|(_, (_, takes))| *takes) {
                self.held.insert(*key, row.try_get(column)?);
            }
        }
        Ok(())
    }
}
