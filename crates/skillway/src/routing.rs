//! Opens the router, and routes for a caller.

use std::sync::Arc;

use skillway_engine::Caller;
use skillway_router::{Entry, Route, RouteOptions, Router, RouterOptions, Wait};
use skillway_skill::Result;

use crate::Runtime;

impl Runtime {
    /// The best `top` skills for a request, and whether any of them fits.
    pub async fn route(&self, caller: &Caller, request: &str, top: usize) -> Result<Route> {
        let (router, caller, request) = (self.router().await?, caller.clone(), request.to_owned());
        self.blocking(move |runtime| {
            let is_offered = |entry: &Entry<'_>| runtime.is_offered(&caller, entry);
            let sees_all = caller.skills.is_none() && runtime.0.config.overrides.is_empty();
            let wait = if runtime.0.options.long_running { Wait::Background } else { Wait::UntilReady };
            router.route(&request, &RouteOptions { top, wait, filter: if sees_all { None } else { Some(&is_offered) } })
        })
        .await
    }

    /// The library as it is now.
    pub(crate) async fn router(&self) -> Result<Router> {
        let open = || self.blocking(|runtime| Router::open(runtime.router_options()));
        self.0.library.router.get_or_try_init(open).await.cloned()
    }

    fn router_options(&self) -> RouterOptions {
        let config = &self.0.config;
        let not_for = config.overrides.iter().filter(|(_, overrides)| !overrides.not_for.is_empty());
        RouterOptions {
            settings: config.routing.clone(),
            not_for: not_for.map(|(name, overrides)| (name.clone(), overrides.not_for.clone())).collect(),
            observer: self.0.options.observer.clone().unwrap_or_else(|| Arc::new(|_| {})),
            ..RouterOptions::new(self.0.library.sources.clone(), self.0.state.join("index"))
        }
    }
}
