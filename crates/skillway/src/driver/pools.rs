//! Bounds how many calls run at once: by pool within a process, and by skill across processes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use skillway_engine::Pinned;
use skillway_skill::contract::Pool;
use skillway_skill::{Code, Problem, Result};
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::state::Lock;
use crate::{Runtime, config};

const SLOT_POLL: Duration = Duration::from_millis(10);

pub(crate) struct Pools {
    cpu: Semaphore,
    io: Semaphore,
    /// By skill and limit. Calls queue here in order, so that only those at the front poll for a slot.
    queues: Mutex<HashMap<(String, u32), Arc<Semaphore>>>,
}

/// A call's right to run, until it is dropped.
pub(super) struct Turn<'a> {
    /// Under the skill's own limit.
    pub slot: Option<(Lock, OwnedSemaphorePermit)>,
    _permit: SemaphorePermit<'a>,
}

impl Pools {
    pub fn new(sizes: config::Pools) -> Self {
        Self { cpu: Semaphore::new(sizes.cpu()), io: Semaphore::new(sizes.io()), queues: Mutex::default() }
    }

    pub(super) async fn enter(&self, skill: &Pinned, runtime: &Runtime) -> Result<Turn<'_>> {
        // The skill's own limit comes first, so that its queue does not fill the pool.
        let slot = match skill.max_concurrency() {
            Some(slots) => {
                let place = self.queue(skill, slots.max(1)).acquire_owned().await.map_err(closed)?;
                Some((take_slot(skill, slots.max(1), runtime).await?, place))
            }
            None => None,
        };
        let pool = if skill.pool() == Pool::Cpu { &self.cpu } else { &self.io };
        let permit = pool.acquire().await.map_err(closed)?;
        Ok(Turn { slot, _permit: permit })
    }

    fn queue(&self, skill: &Pinned, slots: u32) -> Arc<Semaphore> {
        let mut queues = self.queues.lock();
        let queue = queues.entry((skill.skill.id.clone(), slots));
        Arc::clone(queue.or_insert_with(|| Arc::new(Semaphore::new(slots as usize))))
    }
}

fn closed(error: AcquireError) -> Problem {
    Problem::new(Code::Internal, error.to_string())
}

async fn take_slot(skill: &Pinned, slots: u32, runtime: &Runtime) -> Result<Lock> {
    let name = skillway_engine::fingerprint(skill.skill.id.as_str().into());
    loop {
        for slot in 0..slots {
            if let Some(lock) = runtime.try_lock(&format!("{name}.{slot}")).await? {
                return Ok(lock);
            }
        }
        tokio::time::sleep(SLOT_POLL).await;
    }
}
