//! Opens the router, and routes for a caller.

use std::fs::File;
use std::sync::Arc;

use serde::Serialize;
use skillway_engine::Caller;
use skillway_router::{Entry, Part, Route, RouteOptions, Router, RouterOptions, Wait};
use skillway_skill::Result;

use crate::Runtime;

/// What `index` did.
#[derive(Clone, Debug, Serialize)]
pub struct Indexed {
    /// How many are in the index.
    pub skills: usize,
    /// How many problems their files have; [`Runtime::list`] gives them.
    pub problems: usize,
    /// Whether the skills have vectors, rather than keywords alone.
    pub encoder: bool,
}

impl Runtime {
    /// The best `top` skills for a request, and whether any of them fits.
    pub async fn route(&self, caller: &Caller, request: &str, top: usize) -> Result<Route> {
        let request = request.to_owned();
        self.routing(caller, top, move |router, options| router.route(&request, options)).await
    }

    /// Each thing that a request asks for, with its own route.
    pub async fn route_parts(&self, caller: &Caller, request: &str, top: usize) -> Result<Vec<Part>> {
        let request = request.to_owned();
        self.routing(caller, top, move |router, options| router.route_parts(&request, options)).await
    }

    /// Fetches the model and encodes the library; with `multilingual`, for requests in other languages too. With no
    /// model to be had, the observer is told and the keywords are indexed all the same.
    pub async fn index(&self, multilingual: bool) -> Result<Indexed> {
        let router = self.taught_router().await?;
        self.blocking(move |_| {
            let encoder = router.prepare(multilingual).is_ok() && router.options().settings.encoder;
            Ok(Indexed { skills: router.entries().count(), problems: router.problems().len(), encoder })
        })
        .await
    }

    /// The right to be the only process that indexes this library in the background, until the file is dropped.
    pub fn claim_background_work(&self) -> Option<File> {
        self.router_options().claim_background_work()
    }

    /// Whether [`crate::Options::hurry`] left changed skills unread.
    pub async fn is_behind(&self) -> Result<bool> {
        Ok(self.taught_router().await?.is_behind())
    }

    /// Runs `work` with the router and the options that this caller's requests get.
    pub(crate) async fn routing<T: Send + 'static>(
        &self,
        caller: &Caller,
        top: usize,
        work: impl FnOnce(&Router, &RouteOptions) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (router, caller) = (self.taught_router().await?, caller.clone());
        self.blocking(move |runtime| {
            let is_offered = |entry: &Entry<'_>| runtime.is_offered(&caller, entry);
            let wait = match &runtime.0.options {
                options if options.hurry => Wait::Never,
                options if options.long_running && !options.embedded => Wait::Background,
                _ => Wait::UntilReady,
            };
            work(&router, &RouteOptions { top, wait, filter: Some(&is_offered) })
        })
        .await
    }

    /// A long-running process opens in a hurry so that it can begin to answer; [`Self::router`] reads the rest.
    pub(crate) async fn open_router(&self) -> Result<Router> {
        let hurry = self.0.options.hurry || self.0.options.long_running;
        self.blocking(move |runtime| Router::open(RouterOptions { hurry, ..runtime.router_options() })).await
    }

    fn router_options(&self) -> RouterOptions {
        let config = &self.0.config;
        let not_for = config.overrides.iter().filter(|(_, overrides)| !overrides.not_for.is_empty());
        RouterOptions {
            settings: config.routing.clone(),
            not_for: not_for.map(|(name, overrides)| (name.clone(), overrides.not_for.clone())).collect(),
            hurry: self.0.options.hurry,
            observer: self.0.options.observer.clone().unwrap_or_else(|| Arc::new(|_| {})),
            ..RouterOptions::new(self.0.functions.before(self.0.library.sources.clone()), self.0.state.join("routing"))
        }
    }
}
