//! Spares a run of quick steps the same look-up for each.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

/// Far less than a call may wait between its admission and its start.
const FRESH_FOR: Duration = Duration::from_millis(20);

/// What one run read from the store a moment ago.
pub(super) struct Recent<T>(Mutex<HashMap<String, (Instant, T)>>);

impl<T: Clone> Recent<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub async fn get<E>(&self, key: &str, read: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        if let Some((_, value)) = self.values().get(key).filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            return Ok(value.clone());
        }
        let asked = Instant::now();
        let value = read.await?;
        self.values().insert(key.to_owned(), (asked, value.clone()));
        Ok(value)
    }

    /// For when this run has changed it.
    pub fn forget(&self, key: &str) {
        self.values().remove(key);
    }

    fn values(&self) -> MutexGuard<'_, HashMap<String, (Instant, T)>> {
        self.0.lock()
    }
}
