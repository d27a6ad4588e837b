//! Gets a model, and the library's vectors under it, when a request first needs them.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skillway_encoder::{ENGLISH, Encoder, Hub, MULTILINGUAL, Projection};

use crate::index::vectors::{Bridge, Vectors};
use crate::{Event, Router, RouterOptions, Semantic, Stage, Wait};

/// How long a model that could not be had is left alone, so that each request does not wait for a dead network.
const RETRY_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    English,
    Any,
}

/// One for each [`Language`], shared by a router and all those refreshed from it.
#[derive(Default)]
pub(crate) struct Model {
    encoder: OnceLock<Arc<Encoder>>,
    failure: Mutex<Option<(Instant, String)>>,
    /// Held while it downloads.
    fetching: Mutex<()>,
    /// Whether a background thread is at work with it.
    busy: AtomicBool,
}

impl Model {
    fn failure(&self) -> Option<String> {
        self.failure.lock().as_ref().filter(|(when, _)| when.elapsed() < RETRY_AFTER).map(|(_, why)| why.clone())
    }
}

/// Where quantised models are kept. Beside the downloads, one copy serves every state folder.
fn derived_files(options: &RouterOptions) -> PathBuf {
    let shared = Hub::from_env().assets.join("skillway");
    if fs::create_dir_all(&shared).is_ok() { shared } else { options.cache_dir.join("models") }
}

impl Router {
    /// The model for a request. A library that is mostly not in English needs the multilingual one for any request.
    pub(crate) fn language(&self, foreign_request: bool) -> Language {
        let statistics = &self.index().statistics;
        if foreign_request || statistics.foreign * 2 > statistics.count { Language::Any } else { Language::English }
    }

    /// Waits for all that English or other requests need. Returns why a model could not be had, if so.
    pub(crate) fn ready(&self, english: bool, foreign: bool) -> Option<String> {
        // The multilingual model comes first, since the English one's vectors make use of it.
        let languages = [foreign.then_some(Language::Any), english.then(|| self.language(false))];
        let failure = |language| {
            self.vectors(language, Wait::UntilReady).err().and_then(|_| self.0.models[language as usize].failure())
        };
        languages.into_iter().flatten().filter_map(failure).reduce(|first, _| first)
    }

    pub(crate) fn vectors(&self, language: Language, wait: Wait) -> Result<&Vectors, Semantic> {
        let cell = &self.0.vectors[language as usize];
        if let Some(vectors) = cell.get() {
            return Ok(vectors);
        }
        if !self.options().settings.encoder || self.index().statistics.count == 0 {
            return Err(Semantic::Off);
        }
        let patient = wait == Wait::UntilReady;
        let vectors = self.encoder(language, patient).and_then(|encoder| {
            let bridge = if language == Language::English { self.bridge(encoder, patient) } else { None };
            Vectors::open(self.index(), self.options(), encoder, bridge.as_ref(), patient).ok_or(Semantic::Pending)
        });
        let busy = &self.0.models[language as usize].busy;
        if matches!(vectors, Err(Semantic::Pending)) && wait == Wait::Background && !busy.swap(true, Ordering::AcqRel) {
            let router = self.clone();
            std::thread::spawn(move || {
                // A failure has gone to the observer.
                let _ = router.vectors(language, Wait::UntilReady);
                router.0.models[language as usize].busy.store(false, Ordering::Release);
            });
        }
        vectors.map(|vectors| cell.get_or_init(|| vectors))
    }

    /// Only with a multilingual model that is already here: an English request never downloads it.
    fn bridge(&self, english: &Encoder, patient: bool) -> Option<Bridge> {
        let is_here =
            || self.options().settings.multilingual_model.is_some() || Hub::from_env().cached(&MULTILINGUAL).is_some();
        if !self.index().statistics.foreign_texts.contains(&true) || !is_here() {
            return None;
        }
        let (encoder, cache) = (self.encoder(Language::Any, false).ok()?, derived_files(self.options()));
        let fit = || patient.then(|| Projection::fit(encoder, english, &cache).ok()).flatten();
        Some(Bridge {
            projection: Projection::cached(encoder, english, &cache).or_else(fit)?,
            encoder: encoder.clone(),
        })
    }

    fn encoder(&self, language: Language, download: bool) -> Result<&Arc<Encoder>, Semantic> {
        let (model, options) = (&self.0.models[language as usize], self.options());
        let _fetching = download.then(|| model.fetching.lock());
        if let Some(encoder) = model.encoder.get() {
            return Ok(encoder);
        }
        if model.failure().is_some() {
            return Err(Semantic::Unavailable);
        }
        let (pinned, named) = match language {
            Language::English => (&ENGLISH, &options.settings.model),
            Language::Any => (&MULTILINGUAL, &options.settings.multilingual_model),
        };
        let progress = |done, total| (options.observer)(Event::Progress { stage: Stage::Downloading, done, total });
        let (hub, cache) = (Hub::from_env(), derived_files(options));
        let open = |folder: PathBuf| Encoder::open_checked(&folder, &cache, &|| hub.verify(pinned));
        let opened = match (named, hub.cached(pinned).filter(|_| named.is_none()).map(open)) {
            (Some(folder), _) => Encoder::open(folder, &cache),
            // Unless its files turned out to be damaged, and were removed.
            (None, Some(opened)) if opened.is_ok() || hub.offline || hub.cached(pinned).is_some() => opened,
            _ if download || hub.offline => hub.fetch(pinned, &progress).and_then(open),
            _ => return Err(Semantic::Pending),
        };
        match opened {
            Ok(encoder) => Ok(model.encoder.get_or_init(|| Arc::new(encoder))),
            Err(error) => {
                (options.observer)(Event::Warning(&format!("routing on keywords only: {error}")));
                *model.failure.lock() = Some((Instant::now(), error.to_string()));
                Err(Semantic::Unavailable)
            }
        }
    }
}
