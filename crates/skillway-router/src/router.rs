//! The router's life: opening, refreshing, and the catalog.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use skillway_skill::{Code, FileProblem, Problem, Result};

use crate::direct::Direct;
use crate::index::vectors::Vectors;
use crate::index::{Index, Scanned};
use crate::models::Model;
use crate::{Entry, Lesson, RouteOptions, RouterOptions, Wait, hash, is_foreign};

pub const MAX_REQUEST_BYTES: usize = 1 << 20;

/// A library at one moment. It never changes, and is cheap to clone.
#[derive(Clone)]
pub struct Router(pub(crate) Arc<State>);

pub(crate) struct State {
    options: RouterOptions,
    index: Index,
    pub models: Arc<[Model; 2]>,
    /// The library under each of them.
    pub vectors: [OnceLock<Vectors>; 2],
    pub direct: OnceLock<Direct>,
}

impl Router {
    /// Scans the sources and brings the index up to date, reading only the files that changed. Touches no model.
    pub fn open(options: RouterOptions) -> Result<Self> {
        options.settings.check()?;
        let index = Index::open(&options, Scanned::new(&options.sources), None)?;
        Ok(Self::new(options, index, Arc::default()))
    }

    fn new(options: RouterOptions, index: Index, models: Arc<[Model; 2]>) -> Self {
        Self(Arc::new(State { options, index, models, vectors: Default::default(), direct: OnceLock::new() }))
    }

    /// Scans again. `None` if nothing changed. A skill whose file no longer loads keeps its last good version, and
    /// the mistake is among the [`Router::problems`].
    pub fn refresh(&self) -> Result<Option<Self>> {
        let scanned = Scanned::new(&self.options().sources);
        if scanned.fingerprint == self.index().fingerprint && !self.is_behind() {
            return Ok(None);
        }
        let index = Index::open(self.options(), scanned, Some(self.index()))?;
        Ok(Some(Self::new(self.options().clone(), index, self.0.models.clone())))
    }

    /// The same library with these lessons in place of its own.
    pub fn with_lessons(&self, lessons: Vec<Lesson>) -> Result<Self> {
        let options = RouterOptions { lessons, ..self.options().clone() };
        let index = self.index().retaught(&options)?;
        Ok(Self::new(options, index, self.0.models.clone()))
    }

    /// A refreshed router with these options in place of its own. It keeps the models that are loaded.
    pub fn with_options(&self, options: RouterOptions) -> Result<Self> {
        let index = Index::open(&options, Scanned::new(&options.sources), Some(self.index()))?;
        Ok(Self::new(options, index, self.0.models.clone()))
    }

    /// Whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn options(&self) -> &RouterOptions {
        &self.0.options
    }

    pub(crate) fn index(&self) -> &Index {
        &self.0.index
    }

    /// Whether [`RouterOptions::hurry`] left changed files unread.
    pub fn is_behind(&self) -> bool {
        self.index().behind
    }

    /// Downloads the model that the library needs and encodes the library. `multilingual` does the same for requests
    /// that are not in English. Fails when a model cannot be had.
    pub fn prepare(&self, multilingual: bool) -> Result<()> {
        self.ready(true, multilingual).map_or(Ok(()), |why| Err(Problem::new(Code::Unavailable, why)))
    }

    /// Gets what these requests need, and gives the options with which to route them in parallel. Those never wait,
    /// because encoding the library takes the pool's threads, and so must not start from one of them.
    pub fn prepare_for<'r, 'o>(
        &self,
        requests: impl IntoIterator<Item = &'r str>,
        options: &RouteOptions<'o>,
    ) -> RouteOptions<'o> {
        if options.wait != Wait::UntilReady {
            return *options;
        }
        let languages: HashSet<bool> = requests.into_iter().map(is_foreign).collect();
        self.ready(languages.contains(&false), languages.contains(&true));
        RouteOptions { wait: Wait::Never, ..*options }
    }

    /// The skills in the order of their sources, without those that an earlier source hides.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.index().visible().map(|slot| self.index().entry(slot))
    }

    /// The skills whose name an earlier source has taken. Only their ids reach them.
    pub fn hidden(&self) -> impl Iterator<Item = Entry<'_>> {
        self.index().members.iter().filter(|member| member.hidden).map(|member| self.index().entry(member.slot))
    }

    pub fn problems(&self) -> Vec<FileProblem> {
        self.index().problems()
    }

    pub fn resolve(&self, name_or_id: &str) -> Result<Entry<'_>> {
        self.resolve_among(name_or_id, &|_| true)
    }

    /// As [`Router::resolve`], as if the library held only what `filter` accepts: errors name no other skill.
    pub fn resolve_among(&self, name_or_id: &str, filter: crate::Filter) -> Result<Entry<'_>> {
        let (index, key) = (self.index(), hash(name_or_id));
        let mut members = index.members.iter().map(|member| index.entry(member.slot));
        if let Some(entry) = members.find(|entry| entry.row().id == key && filter(entry)) {
            return Ok(entry);
        }
        let named: Vec<Entry> =
            index.named(name_or_id).into_iter().map(|slot| index.entry(slot)).filter(filter).collect();
        match named[..] {
            [entry] => Ok(entry),
            [] => {
                let hint = self.nearest(name_or_id, filter).map(|name| format!("; did you mean `{name}`?"));
                let name = crate::text::head(name_or_id, 200);
                Err(Problem::new(Code::NotFound, format!("no skill is named `{name}`{}", hint.unwrap_or_default())))
            }
            _ => {
                let ids = named.iter().map(Entry::id).collect::<Vec<_>>().join(", ");
                let message = format!("{} skills are named `{name_or_id}`; use one of their ids: {ids}", named.len());
                Err(Problem::new(Code::Ambiguous, message))
            }
        }
    }

    fn nearest(&self, name: &str, filter: crate::Filter) -> Option<&str> {
        let name = crate::text::head(name, 200).to_lowercase();
        let likeness = |entry: &Entry| strsim::jaro_winkler(&name, &entry.name().to_lowercase());
        let close = self
            .entries()
            .map(|entry| (likeness(&entry), entry))
            .filter(|(likeness, entry)| *likeness > 0.8 && filter(entry));
        close.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, entry)| entry.name())
    }
}
