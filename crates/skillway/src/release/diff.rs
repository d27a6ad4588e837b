//! What a change to a skill does: to its files, its access, its contract, and to which skill gets each request.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillway_engine::rollout::ReleaseState;
use skillway_engine::{Access, Caller, breaking_changes};
use skillway_router::{Entry, RouteOptions, Router, RouterOptions};
use skillway_skill::{Code, Problem, Result, Skill, Source};

use super::shelf::load_folder;
use super::{split, unreleased};
use crate::Runtime;
use crate::share::package::Package;
use crate::share::{archive, git, scratch};

/// Each is routed twice. The skill's own come first, so it is the far end of a large library that is left out.
const MOST_REQUESTS: usize = 5_000;
const JOURNAL_REQUESTS: u32 = 1_000;
const LONGEST_PATCHED_FILE: usize = 1 << 20;

/// What a change to a skill does.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    /// The skill's name.
    pub name: String,
    /// The release or git revision that it is compared with; none for a first release.
    pub base: Option<String>,
    /// Of the new files.
    pub digest: String,
    /// Only those that differ.
    pub files: Vec<FileChange>,
    /// What it asks for and did not before.
    pub access_added: Access,
    /// What it no longer asks for.
    pub access_removed: Access,
    /// The keys of the contract that changed, and `description` if it did.
    pub contract: Vec<String>,
    /// What would break callers of the old version.
    pub breaking: Vec<String>,
    /// How many known requests were routed before and after the change.
    pub requests: usize,
    /// Those of them that are now routed differently.
    pub moved: Vec<Move>,
}

/// One file that differs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    /// Relative to the skill's folder.
    pub path: String,
    /// `added`, `removed`, `changed` or `mode`.
    pub change: String,
    /// A unified diff, for text.
    pub patch: Option<String>,
}

/// A known request that a change routes differently.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    /// Withheld when it is another caller's.
    pub request: Option<String>,
    /// `test`, `example`, `feedback` or `journal`.
    pub source: String,
    /// The skill that it matched, if any did.
    pub from: Option<String>,
    /// The skill that it would match, if any would.
    pub to: Option<String>,
}

impl Runtime {
    /// Compares a working copy with its current release, with `against` a version, or with `revision` in git. With no
    /// release and neither given, that is `HEAD`.
    pub async fn diff(
        &self,
        caller: &Caller,
        name: &str,
        against: Option<&str>,
        revision: Option<&str>,
    ) -> Result<Diff> {
        let skill = self.skill(caller, name).await?;
        let releases = self.releases_here(&skill.name).await?;
        match (self.0.library.search.shelf.base(&releases, against)?, against, revision) {
            (Some(base), _, None) => self.changes(caller, Some(base), &skill).await,
            (None, Some(version), None) => Err(unreleased(&format!("{}@{version}", skill.name))),
            _ => {
                let base = self.at_revision(&skill, revision.unwrap_or("HEAD")).await;
                let unpublished = |problem: Problem| {
                    problem.context(format!("`{}` has no release, and git has nothing to compare", skill.name))
                };
                self.changes(caller, Some(if revision.is_some() { base? } else { base.map_err(unpublished)? }), &skill)
                    .await
            }
        }
    }

    /// What a reviewer sees: the release that waits, or else the canary or newest, against the one before it.
    pub async fn release_diff(&self, caller: &Caller, reference: &str) -> Result<Diff> {
        let (name, wanted) = split(reference);
        let mut releases = self.releases(caller, Some(name)).await?.releases;
        releases.retain(|release| release.state != ReleaseState::Rejected);
        let fitting = releases.iter().filter(|release| wanted.is_none_or(|wanted| release.matches(wanted)));
        let new = fitting.max_by_key(|release| (release.state == ReleaseState::Pending, release.rank())).cloned();
        let new = new.ok_or_else(|| unreleased(reference))?;
        releases.retain(|release| release.rank() < new.rank());
        let shelf = &self.0.library.search.shelf;
        self.changes(caller, shelf.base(&releases, None)?, &shelf.load(&new)?).await
    }

    async fn at_revision(&self, skill: &Skill, revision: &str) -> Result<(String, Skill)> {
        let folder = skill.folder.as_deref().ok_or_else(|| Problem::new(Code::InvalidRequest, "it has no folder"))?;
        let top = git::text(git::git(folder, &["rev-parse", "--show-toplevel"]).await?);
        let commit = git::text(
            git::git(folder, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]).await?,
        );
        let scratch = scratch()?;
        let root = scratch
            .path()
            .canonicalize()
            .map_err(|error| Problem::io("open", scratch.path(), error))?
            .join(crate::share::folder_name(&skill.name)?);
        std::fs::create_dir(&root).map_err(|error| Problem::io("make", &root, error))?;
        let mut unpacked = Vec::new();
        for own in [Some(folder), skill.common.as_deref().filter(|common| !common.starts_with(folder))] {
            let inside = own.and_then(|own| own.strip_prefix(&top).ok());
            let exported = match inside {
                Some(inside) => Some(git::export(&top, &commit, Some(&Path::new(".").join(inside))).await),
                None => None,
            };
            // The library may have had no `common/` yet.
            let exported = if unpacked.is_empty() { exported.transpose()? } else { exported.and_then(Result::ok) };
            exported.as_ref().map(|(_, bytes)| archive::unpack(bytes, &root)).transpose()?;
            unpacked.push(exported.and(inside).map(|inside| root.join(inside)));
        }
        let old = load_folder(unpacked[0].as_deref().unwrap_or(&root))?;
        let package = Package::of(&Skill { common: unpacked[1].clone().or(old.common.clone()), ..old }, &root)?;
        let kept =
            self.0.library.search.shelf.unpack(&skill.name, &package.digest(), async { package.to_archive() }).await?;
        Ok((revision.to_owned(), load_folder(&kept)?))
    }

    pub(super) async fn changes(&self, caller: &Caller, base: Option<(String, Skill)>, new: &Skill) -> Result<Diff> {
        let store = self.store().await?;
        let taught =
            store.feedback().await?.into_iter().map(|feedback| (feedback.request, "feedback", feedback.caller));
        let asked =
            store.recent_requests(JOURNAL_REQUESTS).await?.into_iter().map(|(request, by)| (request, "journal", by));
        let recorded: Vec<_> = taught.chain(asked).collect();
        let (router, caller, new) = (self.router().await?, caller.clone(), new.clone());
        self.blocking(move |runtime| {
            let (label, old) = base.unzip();
            let (before, after) =
                (old.as_ref().map(|old| runtime.package(old)).transpose()?.unwrap_or_default(), runtime.package(&new)?);
            let had = old.as_ref().map(|old| Access::requested_by(&old.contract)).unwrap_or_default();
            let has = Access::requested_by(&new.contract);

            let others =
                router.entries().filter(|entry| entry.name() != new.name && runtime.is_offered(&caller, entry));
            let skills = [new.clone()]
                .into_iter()
                .chain(old.clone())
                .chain(others.take(MOST_REQUESTS).filter_map(|entry| entry.load().ok()));
            let mut written = skills.map(|skill| written_requests(&skill));
            let own: Vec<_> = written.by_ref().take(1 + usize::from(old.is_some())).flatten().collect();
            let recorded = recorded
                .into_iter()
                .map(|(request, source, by)| (request, (source, !caller.own_runs_only || by == caller.name())));
            let mut requests = IndexMap::new();
            for (request, known) in own.into_iter().chain(recorded).chain(written.flatten()).take(MOST_REQUESTS) {
                requests.entry(request).or_insert(known);
            }
            Ok(Diff {
                name: new.name.clone(),
                base: label,
                digest: after.digest(),
                files: file_changes(&before, &after),
                access_added: has.without(&had),
                access_removed: had.without(&has),
                contract: old.as_ref().map(|old| changed_keys(old, &new)).unwrap_or_default(),
                breaking: old.as_ref().map(|old| breaking_changes(&old.contract, &new.contract)).unwrap_or_default(),
                requests: requests.len(),
                moved: runtime.moves(&router, &caller, old.as_ref(), &new, requests)?,
            })
        })
        .await
    }

    fn moves(
        &self,
        library: &Router,
        caller: &Caller,
        old: Option<&Skill>,
        new: &Skill,
        requests: IndexMap<String, (&str, bool)>,
    ) -> Result<Vec<Move>> {
        // A source hides the namesakes in those after it, so the library is tried with each version in front.
        let with = |skill: Option<&Skill>| {
            let first = skill.and_then(|skill| skill.folder.clone()).map(Source::Folder);
            let rest = library.options().sources.iter().filter(|source| Some(*source) != first.as_ref());
            library.with_options(RouterOptions {
                sources: first.iter().chain(rest).cloned().collect(),
                hurry: false,
                ..library.options().clone()
            })
        };
        let (before, after) = (with(old)?, with(Some(new))?);
        let matched = |router: &Router, has_skill: bool, request: &str| {
            let counts = |entry: &Entry<'_>| self.is_offered(caller, entry) && (has_skill || entry.name() != new.name);
            let route = router.route(request, &RouteOptions { filter: Some(&counts), ..RouteOptions::default() });
            route.ok().and_then(|route| Some(route.matched()?.name.clone()))
        };
        let moved = requests.into_iter().filter_map(|(request, (source, is_visible))| {
            let (from, to) = (matched(&before, old.is_some(), &request), matched(&after, true, &request));
            (from != to).then(|| Move { request: is_visible.then_some(request), source: source.to_owned(), from, to })
        });
        Ok(moved.collect())
    }
}

fn written_requests(skill: &Skill) -> Vec<(String, (&'static str, bool))> {
    let tests = skillway_skill::cases(skill).unwrap_or_default().into_iter().filter_map(|case| case.request);
    let examples = skill.contract.examples.iter().map(|example| (example.text.clone(), ("example", true)));
    tests.map(|request| (request, ("test", true))).chain(examples).collect()
}

fn changed_keys(old: &Skill, new: &Skill) -> Vec<String> {
    let described = |skill: &Skill| {
        let mut contract = json!(skill.contract);
        contract["description"] = skill.description.as_str().into();
        contract
    };
    let (old, new) = (described(old), described(new));
    let keys: BTreeSet<&String> =
        [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|members| members.keys()).collect();
    keys.into_iter().filter(|key| old[key.as_str()] != new[key.as_str()]).cloned().collect()
}

fn file_changes(old: &Package, new: &Package) -> Vec<FileChange> {
    let paths: BTreeSet<&std::path::PathBuf> = old.0.keys().chain(new.0.keys()).collect();
    let change = |path: &std::path::PathBuf| {
        let (before, after) = (old.0.get(path), new.0.get(path));
        let change = match (before, after) {
            (None, _) => "added",
            (_, None) => "removed",
            (Some(before), Some(after)) if before.bytes != after.bytes => "changed",
            (Some(before), Some(after)) if (before.mode ^ after.mode) & 0o100 != 0 => "mode",
            _ => return None,
        };
        // Bytes that are not text are replaced, not hidden: one stray byte must not keep a script from its reviewer.
        let texts = [before, after].map(|file| file.map_or(&[][..], |file| &file.bytes));
        let is_shown = change != "mode"
            && texts.iter().all(|text| {
                text.len() <= LONGEST_PATCHED_FILE
                    && (text.starts_with(b"#!") || !text.iter().take(8_000).any(|byte| *byte == 0))
            });
        let patch = is_shown.then(|| {
            let [before, after] = texts.map(String::from_utf8_lossy);
            let diff =
                similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&*before, &*after);
            diff.unified_diff().to_string()
        });
        Some(FileChange { path: path.display().to_string(), change: change.to_owned(), patch })
    };
    paths.into_iter().filter_map(change).collect()
}
