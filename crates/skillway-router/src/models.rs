//! Gets a model, and the library's vectors under it, when a request first needs them.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use skillway_encoder::{ENGLISH, Encoder, Hub, MULTILINGUAL};

use crate::index::vectors::{Scope, Vectors};
use crate::{Event, Router, RouterOptions, Semantic, Stage, Wait};

/// How long a model that could not be had is left alone, so that each request does not wait for a dead network.
const RETRY_AFTER: Duration = Duration::from_secs(300);

/// A model, and the skills that it is used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    English,
    Multilingual,
    /// The multilingual model on the few skills that an English request would otherwise miss. Never downloads.
    Bridge,
}

impl Reader {
    fn model(self) -> usize {
        usize::from(self != Self::English)
    }
}

/// Shared by a router and all those refreshed from it.
#[derive(Default)]
pub(crate) struct Models {
    encoders: [OnceLock<Arc<Encoder>>; 2],
    failures: [Mutex<Option<(Instant, String)>>; 2],
    /// Held while a model downloads.
    fetching: [Mutex<()>; 2],
    /// Whether a background thread is at work, by [`Reader`].
    busy: [AtomicBool; 3],
}

/// One router's vectors, by [`Reader`].
#[derive(Default)]
pub(crate) struct Readings([OnceLock<Vectors>; 3]);

impl Models {
    fn failure(&self, reader: Reader) -> Option<String> {
        let failure = self.failures[reader.model()].lock().unwrap_or_else(PoisonError::into_inner);
        failure.as_ref().filter(|(when, _)| when.elapsed() < RETRY_AFTER).map(|(_, why)| why.clone())
    }

    fn encoder(&self, options: &RouterOptions, reader: Reader, download: bool) -> Result<Arc<Encoder>, Semantic> {
        let model = reader.model();
        let _fetching = download.then(|| self.fetching[model].lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(encoder) = self.encoders[model].get() {
            return Ok(encoder.clone());
        }
        if self.failure(reader).is_some() {
            return Err(Semantic::Unavailable);
        }
        let (hub, settings) = (Hub::from_env(), &options.settings);
        let (pinned, named) = [(&ENGLISH, &settings.model), (&MULTILINGUAL, &settings.multilingual_model)][model];
        let progress = |done, total| (options.observer)(Event::Progress { stage: Stage::Downloading, done, total });
        let folder = match named.clone().or_else(|| hub.cached(pinned)) {
            Some(folder) => Ok(folder),
            None if download || (hub.offline && reader != Reader::Bridge) => hub.fetch(pinned, &progress),
            None => return Err(Semantic::Pending),
        };
        // Beside the download, one quantised copy serves every state folder.
        let shared = hub.assets.join("skillway");
        let is_usable = named.is_none() && folder.is_ok() && fs::create_dir_all(&shared).is_ok();
        let cache = if is_usable { shared } else { options.cache_dir.join("models") };
        match folder.and_then(|folder| Encoder::open(&folder, &cache)) {
            Ok(encoder) => Ok(self.encoders[model].get_or_init(|| Arc::new(encoder)).clone()),
            Err(error) => {
                (options.observer)(Event::Warning(&format!("routing on keywords only: {error}")));
                *self.failures[model].lock().unwrap_or_else(PoisonError::into_inner) =
                    Some((Instant::now(), error.to_string()));
                Err(Semantic::Unavailable)
            }
        }
    }
}

impl Router {
    /// The model for a request. A library that is mostly not in English needs the multilingual one for any request.
    pub(crate) fn reader(&self, foreign_request: bool) -> Reader {
        let statistics = &self.index().statistics;
        if foreign_request || statistics.foreign * 2 > statistics.count {
            Reader::Multilingual
        } else {
            Reader::English
        }
    }

    /// Waits for all that English or other requests need. Returns why a model could not be had, if so.
    pub(crate) fn ready(&self, english: bool, foreign: bool) -> Option<String> {
        let mut failure = None;
        for reader in
            [english.then(|| self.reader(false)), foreign.then_some(Reader::Multilingual)].into_iter().flatten()
        {
            if self.vectors(reader, Wait::UntilReady).is_err() {
                failure = failure.or(self.0.models.failure(reader));
            }
        }
        if english && self.reader(false) == Reader::English && self.index().statistics.foreign > 0 {
            // It is only there when the multilingual model already is.
            let _ = self.vectors(Reader::Bridge, Wait::UntilReady);
        }
        failure
    }

    pub(crate) fn vectors(&self, reader: Reader, wait: Wait) -> Result<&Vectors, Semantic> {
        let (state, options) = (&*self.0, self.options());
        let (cell, busy) = (&state.readings.0[reader as usize], &state.models.busy[reader as usize]);
        if let Some(vectors) = cell.get() {
            return Ok(vectors);
        }
        if !options.settings.encoder || self.index().statistics.count == 0 {
            return Err(Semantic::Off);
        }
        let patient = wait == Wait::UntilReady;
        let scope = if reader == Reader::Bridge { Scope::Foreign } else { Scope::All };
        let encoder = state.models.encoder(options, reader, patient && reader != Reader::Bridge);
        let worth_starting = encoder.is_ok() || (reader != Reader::Bridge && matches!(encoder, Err(Semantic::Pending)));
        let vectors = encoder
            .and_then(|encoder| Vectors::open(self.index(), options, encoder, scope, patient).ok_or(Semantic::Pending));
        if vectors.is_err() && wait == Wait::Background && worth_starting && !busy.swap(true, Ordering::AcqRel) {
            let router = self.clone();
            std::thread::spawn(move || {
                // A failure has gone to the observer.
                let _ = router.vectors(reader, Wait::UntilReady);
                router.0.models.busy[reader as usize].store(false, Ordering::Release);
            });
        }
        vectors.map(|vectors| cell.get_or_init(|| vectors))
    }
}
