//! Remembers which folders were found intact a moment ago.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A check holds for this long, and for a hundred times what it took, so that checking never costs much.
const HOLDS: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub struct Checked(Arc<Mutex<HashMap<PathBuf, Instant>>>);

impl Checked {
    pub fn is_intact(&self, folder: &Path, check: impl FnOnce() -> bool) -> bool {
        let (known, began) = (|| self.0.lock(), Instant::now());
        if known().get(folder).is_some_and(|until| began < *until) && folder.exists() {
            return true;
        }
        let is_intact = check();
        let mut known = known();
        known.retain(|_, until| began < *until);
        known.extend(is_intact.then(|| (folder.to_owned(), Instant::now() + HOLDS + 100 * began.elapsed())));
        is_intact
    }
}
