//! Tells a node when the runs that its callers wait for have stopped, with one query for all of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use skillway_store::Store;
use tokio::sync::oneshot;

const EVERY: Duration = Duration::from_millis(25);

/// `None` while no task is asking the store.
type Waiters = Option<HashMap<String, Vec<oneshot::Sender<()>>>>;

#[derive(Default)]
pub(super) struct Watch(Arc<Mutex<Waiters>>);

impl Watch {
    /// Returns when the run may have stopped, or the store has failed. The journal tells which.
    pub async fn until_stopped(&self, store: &Store, id: &str) {
        let (tell, told) = oneshot::channel();
        {
            let mut waiters = self.0.lock();
            if waiters.is_none() {
                tokio::spawn(ask(store.clone(), Arc::clone(&self.0)));
            }
            waiters.get_or_insert_default().entry(id.to_owned()).or_default().push(tell);
        }
        // Dropping the sender is the message.
        told.await.unwrap_or_default();
    }
}

async fn ask(store: Store, shared: Arc<Mutex<Waiters>>) {
    loop {
        tokio::time::sleep(EVERY).await;
        let ids: Vec<String> = {
            let mut waiters = shared.lock();
            let runs = waiters.get_or_insert_default();
            runs.values_mut().for_each(|tells| tells.retain(|tell| !tell.is_closed()));
            runs.retain(|_, tells| !tells.is_empty());
            if runs.is_empty() {
                *waiters = None;
                return;
            }
            runs.keys().cloned().collect()
        };
        let running = store.still_running(&ids).await.unwrap_or_default();
        let mut waiters = shared.lock();
        for id in ids.iter().filter(|id| !running.contains(*id)) {
            waiters.get_or_insert_default().remove(id);
        }
    }
}
