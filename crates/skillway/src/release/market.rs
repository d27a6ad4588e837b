//! Finding and downloading releases.

use serde::Serialize;
use skillway_engine::Caller;
use skillway_engine::rollout::{self, Release};
use skillway_router::{Decision, Entry, RouteOptions, RouterOptions};
use skillway_skill::Result;

use super::{split, unreleased};
use crate::Runtime;

const MOST_FOUND: usize = 20;

/// An entry of the well-known index.
#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    /// The release that is on offer.
    pub release: Release,
    /// The SHA-256 of the archive's bytes.
    pub archive_digest: String,
}

impl Runtime {
    /// The current releases whose name or description has the words, and those that the router would consider for them.
    pub async fn search_releases(&self, caller: &Caller, words: &str) -> Result<Vec<Release>> {
        let current = self.downloadable(Some(caller), None).await?;
        let (router, caller, request) = (self.router().await?, caller.clone(), words.to_owned());
        let route = self.blocking(move |runtime| {
            let sources = vec![runtime.0.library.search.shelf.source()?];
            let is_offered = |entry: &Entry<'_>| runtime.is_offered(&caller, entry);
            let options = RouteOptions { top: MOST_FOUND, filter: Some(&is_offered), ..RouteOptions::default() };
            router
                .with_options(RouterOptions { sources, hurry: false, ..router.options().clone() })?
                .route(&request, &options)
        });
        let route = route.await?;
        let best = route.candidates.first().map_or(0.0, |leader| leader.score);
        let near = route
            .candidates
            .iter()
            .filter(|candidate| route.decision != Decision::None && candidate.score >= best / 2.0);
        let words = words.trim().to_lowercase();
        let has_words =
            |release: &&Release| format!("{} {}", release.name, release.description).to_lowercase().contains(&words);
        let names: indexmap::IndexSet<&String> = near
            .map(|candidate| &candidate.name)
            .chain(current.iter().filter(has_words).map(|release| &release.name))
            .collect();
        Ok(names
            .into_iter()
            .filter_map(|name| current.iter().find(|release| release.name == *name))
            .take(MOST_FOUND)
            .cloned()
            .collect())
    }

    /// What a caller may download; with no caller, what is public. `wanted` is `NAME` or `NAME@VERSION`.
    pub async fn offers(&self, caller: Option<&Caller>, wanted: Option<&str>) -> Result<Vec<Offer>> {
        let mut offers = Vec::new();
        for release in self.downloadable(caller, wanted).await? {
            offers.push(Offer { archive_digest: self.store().await?.archive_digest(&release.digest).await?, release });
        }
        Ok(offers)
    }

    /// A `.tar.gz` of the release's files.
    pub async fn download(&self, caller: Option<&Caller>, reference: &str) -> Result<Vec<u8>> {
        let release = self.downloadable(caller, Some(reference)).await?.pop().ok_or_else(|| unreleased(reference))?;
        self.store().await?.package(&release.digest).await
    }

    async fn downloadable(&self, caller: Option<&Caller>, wanted: Option<&str>) -> Result<Vec<Release>> {
        let (name, version) = wanted.map(split).unzip();
        let mut releases = self.store().await?.releases().await?;
        releases.retain(|release| {
            name.is_none_or(|name| release.name == name)
                && caller.is_none_or(|caller| self.may_see(caller, &release.name))
        });
        releases.sort_by(|a, b| a.name.cmp(&b.name));
        let offered = |all: &[Release]| {
            let release = rollout::stable(all, version.flatten())?;
            // A skill that is public no longer takes its earlier versions with it.
            (caller.is_some() || (release.public && rollout::stable(all, None)?.public)).then(|| release.clone())
        };
        Ok(releases.chunk_by(|a, b| a.name == b.name).filter_map(offered).collect())
    }
}
