//! Keeps a state folder's copies of releases and feedback in step with a store that other machines change too.
//!
//! Routing and calls read only the copies, so they never wait for the store, and routing goes on while it is away.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::json;
use skillway_skill::{Code, Problem, Result};
use skillway_store::Marks;
use tokio::time::{sleep, timeout};

use crate::Runtime;
use crate::feedback::Learned;
use crate::retention::remove_folder;
use crate::runtime::Shared;

const POLL: Duration = Duration::from_millis(400);
/// For the store to say whether anything changed. Fetching what did may take as long as it needs.
const PATIENCE: Duration = Duration::from_secs(3);
/// For all of it, when a person's prompt is waiting.
const HURRIED_PATIENCE: Duration = Duration::from_millis(200);
/// How long after that was not enough a process in a hurry leaves the store to one in the background.
const LEFT_ALONE: Duration = Duration::from_secs(60);

/// The right to change the copies, among the processes of one state folder.
pub(crate) struct CopyLock {
    _file: File,
}

impl Runtime {
    /// Whether processes with other state folders may use the same store.
    pub fn shares_store(&self) -> bool {
        self.0.config.store.is_shared()
    }

    /// Takes up what other nodes have published and taught. A long-running process does so by itself.
    pub async fn catch_up(&self) -> Result<()> {
        if self.shares_store() && self.update_copies().await? {
            self.0.lessons.outdate().await;
            self.take_up_edits().await?;
        }
        Ok(())
    }

    /// For before the copies are first read. Old ones will do when the store is away, but a server must have some.
    pub(crate) async fn catch_up_if_able(&self) -> Result<()> {
        if !self.0.options.hurry {
            self.mend_releases().await;
        }
        if !self.shares_store() || self.0.options.hurry && self.store_was_slow() {
            return Ok(());
        }
        if self.0.options.hurry {
            if !matches!(timeout(HURRIED_PATIENCE, self.update_copies()).await, Ok(Ok(_))) {
                // Without the note, the next prompt tries again.
                let _ = fs::write(self.slow_note(), "The store did not answer the prompt hook in time.\n");
            }
            return Ok(());
        }
        match self.update_copies().await {
            Err(problem) if self.0.options.is_server && self.copied_marks().is_none() => return Err(problem),
            Err(problem) => self.warn_of_old_copies(&problem),
            Ok(_) => {}
        }
        Ok(())
    }

    pub(crate) fn store_was_slow(&self) -> bool {
        let age = || fs::metadata(self.slow_note()).ok()?.modified().ok()?.elapsed().ok();
        self.shares_store() && age().is_some_and(|age| age < LEFT_ALONE)
    }

    pub(crate) fn keep_copies_current(&self) {
        if self.shares_store() {
            tokio::spawn(poll(Arc::downgrade(&self.0)));
        }
    }

    pub(crate) fn copied_lessons(&self) -> Result<Vec<Learned>> {
        Ok(read_json(&self.lessons_file())?.unwrap_or_default())
    }

    /// Removes the words of erased feedback from this state folder now, and from every other when it next catches up.
    pub(crate) async fn erase_lesson_traces(&self) -> Result<()> {
        if !self.shares_store() {
            return self.remove_taught_indexes().await;
        }
        self.store().await?.mark_erased().await?;
        self.catch_up().await
    }

    /// The routing index holds the lessons' words, and `texts` their vectors. Both are built again.
    async fn remove_taught_indexes(&self) -> Result<()> {
        let routing = self.0.state.join("routing");
        self.blocking(move |_| ["index", "texts"].iter().try_for_each(|name| remove_folder(&routing.join(name)))).await
    }

    pub(crate) async fn lock_copies(&self) -> Result<CopyLock> {
        let path = self.0.state.join("copies.lock");
        let file = File::create(&path).map_err(|error| crate::state::unwritable(&self.0.state, error))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(CopyLock { _file: file }),
                Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(10)).await,
                Err(TryLockError::Error(error)) => return Err(Problem::io("lock", &path, error)),
            }
        }
    }

    /// False, after one small query, when the copies were current.
    async fn update_copies(&self) -> Result<bool> {
        let late = |_| Problem::new(Code::Unavailable, "the store does not answer");
        let marks = timeout(PATIENCE, async { self.store().await?.marks().await }).await.map_err(late)??;
        if self.copied_marks() == Some(marks) {
            return Ok(false);
        }
        let (store, lock) = (self.store().await?, self.lock_copies().await?);
        // Another process may have had the lock, and have left newer copies than those marks.
        let (had, marks) = (self.copied_marks(), store.marks().await?);
        if had.is_none_or(|had| had.releases != marks.releases) {
            self.mirror_releases(store, &lock).await?;
        }
        if had.is_none_or(|had| had.feedback != marks.feedback) {
            let lessons: Vec<Learned> = store.feedback().await?.into_iter().map(Learned::from).collect();
            replace(&self.lessons_file(), &json!(lessons).to_string())?;
        }
        if had.unwrap_or_default().erased != marks.erased {
            self.remove_taught_indexes().await?;
        }
        replace(&self.marks_file(), &json!(marks).to_string())?;
        Ok(true)
    }

    fn copied_marks(&self) -> Option<Marks> {
        read_json(&self.marks_file()).ok()?
    }

    fn warn_of_old_copies(&self, problem: &Problem) {
        self.warn(&format!("releases and feedback may be out of date: {problem}"));
    }

    /// With the releases, so that removing their folder has them fetched again.
    fn marks_file(&self) -> PathBuf {
        self.0.library.search.shelf.folder.join("marks.json")
    }

    fn lessons_file(&self) -> PathBuf {
        self.0.state.join("lessons.json")
    }

    fn slow_note(&self) -> PathBuf {
        self.0.state.join("store-was-slow")
    }
}

/// Warns once for each outage, however its errors are worded.
async fn poll(shared: Weak<Shared>) {
    let mut is_failing = false;
    loop {
        sleep(POLL).await;
        let Some(runtime) = shared.upgrade().map(Runtime) else { return };
        let outcome = runtime.catch_up().await;
        match &outcome {
            Err(problem) if !is_failing => runtime.warn_of_old_copies(problem),
            Ok(()) if is_failing => runtime.warn("releases and feedback are up to date again"),
            _ => {}
        }
        is_failing = outcome.is_err();
    }
}

/// `None` when there is no such file.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map(Some).map_err(|error| Problem::io("read", path, error)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Problem::io("read", path, error)),
    }
}

/// In one step, so that a reader sees the old text or the new. An unchanged file is left alone.
pub(crate) fn replace(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        Ok(())
    } else {
        write().map_err(|error| Problem::io("write", path, error))
    }
}
