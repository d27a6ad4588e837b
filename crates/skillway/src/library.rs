//! The skills that a runtime serves: where they are, and finding one.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::Serialize;
use skillway_engine::Caller;
use skillway_router::{Entry, Router};
use skillway_skill::{Code, FileProblem, Host, Problem, Result, Skill, Source};

use crate::agent::RecentLoads;
use crate::release::RELEASED;
use crate::release::shelf::Shelf;
use crate::reload::LiveRouter;
use crate::{Config, Options, Runtime};

pub(crate) struct Library {
    pub search: Search,
    /// What the search found when the runtime was opened.
    pub sources: Vec<Source>,
    /// Its index is the catalog too, so that no command has to parse every skill.
    pub router: LiveRouter,
    pub recent: Mutex<Option<RecentLoads>>,
}

/// Where sources are looked for.
pub(crate) struct Search {
    /// With none, the usual folders.
    named: Vec<String>,
    working_folder: PathBuf,
    host: Option<Host>,
    pub shelf: Shelf,
    /// There may be releases that this state folder has not heard of yet.
    shares_store: bool,
}

impl Search {
    pub fn sources(&self) -> Result<Vec<Source>> {
        if self.named.is_empty() {
            let usual =
                skillway_skill::default_sources(&self.working_folder, std::env::home_dir().as_deref(), self.host);
            let released = if self.shares_store { Some(self.shelf.source()?) } else { self.shelf.existing_source() };
            return Ok(usual.into_iter().chain(released).collect());
        }
        let source = |name: &String| {
            if name == RELEASED { self.shelf.source() } else { Source::parse(self.working_folder.join(name)) }
        };
        self.named.iter().filter(|name| *name != skillway_skill::FUNCTION).map(source).collect()
    }
}

/// A library, as one caller may see it.
#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    /// Those that loaded.
    pub skills: Vec<SkillSummary>,
    /// Files that did not load, or that needed a repair.
    pub problems: Vec<FileProblem>,
}

/// A skill's line in a [`Listing`].
#[derive(Clone, Debug, Serialize)]
pub struct SkillSummary {
    /// Its source and path. Unlike a name, it never repeats.
    pub id: String,
    /// From its front matter.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// Its `SKILL.md`, or the manifest that holds it.
    pub path: PathBuf,
    /// From its contract.
    pub version: Option<String>,
}

/// One skill in full.
#[derive(Clone, Debug, Serialize)]
pub struct SkillDetails {
    /// Its instructions and its contract.
    #[serde(flatten)]
    pub skill: Skill,
    /// Its `SKILL.md`, or the manifest that holds it.
    pub path: PathBuf,
    /// From its contract.
    pub version: Option<String>,
    /// Relative to its folder.
    pub files: Vec<String>,
}

impl Library {
    pub fn new(options: &Options, config: &Config, working_folder: &Path, state: &Path) -> Result<Self> {
        let named = match &options.skills {
            _ if options.is_server && config.releases.require_review => vec![RELEASED.to_owned()],
            given if given.is_empty() => config.skills.clone(),
            given => given.clone(),
        };
        let search = Search {
            named,
            working_folder: working_folder.to_owned(),
            host: options.host,
            shelf: Shelf::new(state),
            shares_store: config.store.is_shared(),
        };
        Ok(Self { sources: search.sources()?, search, router: LiveRouter::default(), recent: Mutex::default() })
    }

    /// The sources, as `--skills` would name them from any folder.
    pub fn source_names(&self) -> Vec<String> {
        let router = self.router.get();
        let sources = router.as_ref().map_or(&self.sources, |router| &router.options().sources);
        sources.iter().filter(|source| source.is_on_disk()).map(Source::name).collect()
    }
}

impl Runtime {
    /// The skills that the caller may use, and the problems in their files.
    pub async fn list(&self, caller: &Caller) -> Result<Listing> {
        let router = self.router().await?;
        // A problem's path would tell a caller about skills outside its scope.
        let problems = if caller.skills.is_none() { self.problems(&router) } else { Vec::new() };
        Ok(Listing { skills: self.skills(caller).await?, problems })
    }

    /// Quicker than [`Self::list`], which loads every executable skill to find its problems.
    pub async fn skills(&self, caller: &Caller) -> Result<Vec<SkillSummary>> {
        let router = self.router().await?;
        let summary = |entry: Entry<'_>| SkillSummary {
            id: entry.id().to_owned(),
            name: entry.name().to_owned(),
            description: entry.description().to_owned(),
            path: entry.path().to_owned(),
            version: entry.version().map(str::to_owned),
        };
        Ok(router.entries().filter(|entry| self.is_offered(caller, entry)).map(summary).collect())
    }

    /// One skill, by its name, its id or `NAME@VERSION`.
    pub async fn show(&self, caller: &Caller, name: &str) -> Result<SkillDetails> {
        let skill = self.skill(caller, name).await?;
        let (path, version) = (skill.location.path.clone(), skill.contract.version.clone());
        self.blocking(move |_| Ok(SkillDetails { files: skill.files()?, skill, path, version })).await
    }

    /// The skill with this name or id, among those that the caller may use.
    pub async fn skill(&self, caller: &Caller, name: &str) -> Result<Skill> {
        let router = self.router().await?;
        self.versioned(caller, name, || self.entry(&router, caller, name)?.load())
    }

    pub(crate) fn entry<'a>(&self, router: &'a Router, caller: &Caller, name: &str) -> Result<Entry<'a>> {
        let in_scope = |entry: &Entry<'_>| caller.may_use(entry.id(), entry.name());
        // A person may look at a skill that is turned off, and is told so on running it.
        let in_reach =
            |entry: &Entry<'_>| if caller.is_model { self.is_offered(caller, entry) } else { in_scope(entry) };
        // A key is offered the public id of a skill that its name alone does not lead to.
        let is_public_id = |entry: &Entry<'_>| in_reach(entry) && crate::public_id(entry.id()) == name;
        let public = || name.starts_with(crate::serving::PUBLIC_ID).then(|| router.entries().find(is_public_id))?;
        router.resolve_among(name, &in_reach).or_else(|problem| public().ok_or(problem)).map_err(|problem| {
            let is_on = |entry: &Entry<'_>| in_scope(entry) && self.0.config.is_enabled(entry.id(), entry.name());
            if !problem.is(Code::NotFound) {
                problem
            } else if caller.is_model && router.resolve_among(name, &is_on).is_ok() {
                Problem::new(Code::PermissionDenied, format!("only a person may pick `{name}`"))
            } else if caller.skills.is_none() {
                why_missing(router, name, problem)
            } else {
                problem
            }
        })
    }

    /// Whether a skill is listed and routed to for this caller.
    pub(crate) fn is_offered(&self, caller: &Caller, entry: &Entry<'_>) -> bool {
        let is_withheld = caller.is_model && entry.is_manual_only() && !caller.picked.iter().any(|id| id == entry.id());
        !is_withheld && caller.may_use(entry.id(), entry.name()) && self.0.config.is_enabled(entry.id(), entry.name())
    }
}

/// A skill that did not load has no name, but its folder usually has it.
pub(crate) fn why_missing(router: &Router, name: &str, not_found: Problem) -> Problem {
    if let Some(name) = skillway_skill::function_name(name) {
        return Problem::new(Code::NotFound, format!("`{name}` is a function that this program has not registered"));
    }
    let is_cause = |found: &FileProblem| {
        found.severity == skillway_skill::Severity::Error
            && found.path.parent().is_some_and(|folder| folder.ends_with(name))
    };
    router
        .problems()
        .into_iter()
        .find(is_cause)
        .map_or(not_found, |cause| Problem::from(cause).context(format!("`{name}` did not load")))
}
