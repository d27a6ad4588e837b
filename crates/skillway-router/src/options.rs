//! What a caller can set.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillway_skill::{Code, Problem, Result, Source};

use crate::Entry;
use crate::index::{folder, lock_file};

/// The config's `[routing]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// `false` routes on keywords alone, and never looks for a model.
    pub encoder: bool,
    /// A folder to load the English model from. Default: the download.
    pub model: Option<PathBuf>,
    /// A folder to load the model for other languages from. Default: the download.
    pub multilingual_model: Option<PathBuf>,
    /// The least confidence for `match`.
    pub match_threshold: f32,
    /// The least confidence for `suggest`.
    pub suggest_threshold: f32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { encoder: true, model: None, multilingual_model: None, match_threshold: 0.7, suggest_threshold: 0.25 }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        let (suggest, matching) = (self.suggest_threshold, self.match_threshold);
        if 0.0 <= suggest && suggest <= matching && matching <= 1.0 {
            return Ok(());
        }
        let rule = "[routing] needs 0 <= suggest_threshold <= match_threshold <= 1";
        Err(Problem::new(Code::InvalidConfig, format!("{rule}, but they are {suggest} and {matching}")))
    }
}

/// A person's word on which skill a request is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lesson {
    pub request: String,
    /// A skill's id or name; `None` when no skill should take the request.
    pub skill: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Counts files.
    Reading,
    /// Counts bytes.
    Downloading,
    /// Counts texts.
    Encoding,
}

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A stage is over when `done` equals `total`, or at a warning.
    Progress {
        stage: Stage,
        done: u64,
        total: u64,
    },
    Warning(&'a str),
}

pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

#[derive(Clone)]
pub struct RouterOptions {
    pub sources: Vec<Source>,
    pub cache_dir: PathBuf,
    pub settings: Settings,
    /// Oldest first; of two about the same request, the later holds.
    pub lessons: Vec<Lesson>,
    /// The operator's additions to `not_for`, by skill name.
    pub not_for: BTreeMap<String, Vec<String>>,
    /// Read changed files only if they are few. Otherwise use what is indexed, and set [`crate::Router::is_behind`].
    pub hurry: bool,
    pub observer: Observer,
}

impl RouterOptions {
    pub fn new(sources: Vec<Source>, cache_dir: impl Into<PathBuf>) -> Self {
        Self {
            sources,
            cache_dir: cache_dir.into(),
            settings: Settings::default(),
            lessons: Vec::new(),
            not_for: BTreeMap::new(),
            hurry: false,
            observer: Arc::new(|_| {}),
        }
    }

    /// The right to be the one process that indexes this library in the background, until the file is dropped.
    /// `None` if another has it.
    pub fn claim_background_work(&self) -> Option<File> {
        lock_file(&folder(self).join("background.lock")).filter(|file| file.try_lock().is_ok())
    }
}

/// What to do when the model or the library's vectors are not there yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    /// Download and encode first.
    #[default]
    UntilReady,
    /// Answer from keywords while one thread of this process gets them ready.
    Background,
    /// Answer from keywords and start nothing.
    Never,
}

/// Only skills that it accepts are candidates.
pub type Filter<'a> = &'a (dyn Fn(&Entry) -> bool + Sync);

#[derive(Clone, Copy)]
pub struct RouteOptions<'a> {
    /// How many candidates to return.
    pub top: usize,
    pub wait: Wait,
    pub filter: Option<Filter<'a>>,
}

impl Default for RouteOptions<'_> {
    fn default() -> Self {
        Self { top: 5, wait: Wait::default(), filter: None }
    }
}

impl RouteOptions<'_> {
    pub(crate) fn allows(&self, entry: &Entry) -> bool {
        self.filter.is_none_or(|filter| filter(entry))
    }
}
