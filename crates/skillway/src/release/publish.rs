//! The gate that a skill passes to become a release.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway_engine::rollout::{self, Release, ReleaseState};
use skillway_engine::{Access, Caller, breaking_changes};
use skillway_skill::lint::{Finding, Review, hidden_in};
use skillway_skill::{Code, Contract, Problem, Result, Skill};

use super::shelf::load_folder;
use super::{Diff, conflict, person};
use crate::authoring::TestOptions;
use crate::share::package::Package;
use crate::share::{archive, scratch};
use crate::{Options, Runtime};

/// Front matter that only steers routing, and so needs no new version.
const ROUTING_KEYS: [&str; 6] = ["description", "triggers", "trigger", "trigger_conditions", "when_to_use", "not_for"];

/// What [`Runtime::publish`] made.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Published {
    /// Its state says whether it is live, a canary or in review.
    pub release: Release,
    /// Against the release before it.
    pub diff: Diff,
}

/// Files that are on the shelf, and are not a release yet.
struct Candidate {
    name: String,
    digest: String,
    archive: Vec<u8>,
    folder: std::path::PathBuf,
    canary_percent: Option<u8>,
}

impl Runtime {
    /// A working copy that has passed `lint` and `test`, as the archive that a server's [`Self::publish_archive`] takes.
    pub async fn pack(&self, caller: &Caller, name: &str) -> Result<Vec<u8>> {
        let skill = self.skill(caller, name).await?;
        self.pass_checks(caller, &skill, true).await?;
        self.blocking(move |runtime| shippable(&runtime.package(&skill)?, &Review::of(&skill))).await
    }

    /// A link may lead anywhere in the source that the skill was found in.
    pub(super) fn package(&self, skill: &Skill) -> Result<Package> {
        let folder = skill.folder.clone().unwrap_or_default();
        let source =
            self.0.library.sources.iter().map(|source| source.path()).find(|source| folder.starts_with(source));
        Package::of(skill, source.unwrap_or(&folder))
    }

    /// Checks a skill and makes an immutable release of it, for all calls or for a canary's share.
    pub async fn publish(&self, caller: &Caller, name: &str, canary_percent: Option<u8>) -> Result<Published> {
        let working_copy = self.skill(caller, name).await?;
        let archive = self.package(&working_copy)?.to_archive()?;
        self.release(caller, &archive, Some(&working_copy.name), canary_percent, Some(&working_copy)).await
    }

    /// Checks and publishes the very files that will be served. `name` stands in when they do not give one.
    pub async fn publish_archive(
        &self,
        caller: &Caller,
        archive: &[u8],
        name: Option<&str>,
        canary_percent: Option<u8>,
    ) -> Result<Published> {
        self.release(caller, archive, name, canary_percent, None).await
    }

    /// The tests run on the `working_copy` where there is one, since it may have grants that they need.
    async fn release(
        &self,
        caller: &Caller,
        archive: &[u8],
        name: Option<&str>,
        canary_percent: Option<u8>,
        working_copy: Option<&Skill>,
    ) -> Result<Published> {
        if canary_percent.is_some_and(|percent| !(1..=100).contains(&percent)) {
            return Err(Problem::new(Code::InvalidRequest, "a canary's share is from 1 to 100 percent"));
        }
        let (package, name, archive) = opened(archive, name)?;
        if !self.may_see(caller, &name) {
            return Err(Problem::new(Code::PermissionDenied, format!("`{name}` is outside this key's scope")));
        }
        let digest = package.digest();
        self.refresh_releases().await?;
        let folder = self.0.library.search.shelf.unpack(&name, &digest, async { Ok(archive.clone()) }).await?;
        let candidate =
            Candidate { name: name.clone(), digest: digest.clone(), archive, folder: folder.clone(), canary_percent };
        let published = self.examine(caller, candidate, working_copy).await;
        if published.is_err() {
            // It may have been refused for holding a key.
            let turn = self.release_turn().await?;
            if !turn.releases(&name).await?.iter().any(|release| release.digest == digest) {
                std::fs::remove_dir_all(&folder).map_err(|error| Problem::io("remove", &folder, error))?;
            }
        }
        published
    }

    async fn examine(&self, caller: &Caller, candidate: Candidate, working_copy: Option<&Skill>) -> Result<Published> {
        let Candidate { name, digest, archive, folder, canary_percent } = candidate;
        let skill = load_folder(&folder)?;
        let mut release = Release {
            name: name.clone(),
            version: rollout::version(skill.contract.version.as_deref().ok_or_else(|| unversioned(&name))?)?
                .to_string(),
            revision: 1,
            digest,
            description: skill.description.clone(),
            state: ReleaseState::Pending,
            canary_percent,
            deprecated: skill.contract.deprecated.is_some(),
            public: skill.contract.public,
            author: person(caller),
            reviewer: None,
            published_at: Timestamp::now(),
        };
        // What can be told at once comes before the tests, and again after them, when nobody else can be publishing.
        let known = self.releases_here(&name).await?;
        self.revision(&release, &skill, &known)?;
        release.deprecated |= known.iter().any(|other| other.version == release.version && other.deprecated);
        for (used, _) in skillway_engine::references(&skill.contract).filter(|(_, is_required)| *is_required) {
            if skill.is_executable() && self.0.library.search.shelf.current(used)?.is_none() {
                return conflict(format!("`{name}` uses `{used}`, which has no release; publish that first"));
            }
        }
        match working_copy {
            Some(working_copy) => self.pass_checks(caller, working_copy, true).await?,
            None => {
                // Nobody has granted these files anything, so tests that need access ran only where they were packed.
                let can_test = Access::requested_by(&skill.contract).is_empty();
                // What the tests spend is not the key's to pay for, but its scope holds.
                self.beside(&skill)?.pass_checks(&Caller { key: None, ..caller.clone() }, &skill, can_test).await?;
            }
        }
        if working_copy.map(|copy| self.package(copy)).transpose()?.is_some_and(|now| now.digest() != release.digest) {
            return conflict(format!("the files of `{name}` changed while they were being tested"));
        }
        let earlier: Vec<Release> = known.into_iter().filter(|other| other.rank().0 <= release.rank().0).collect();
        let base = self.0.library.search.shelf.base(&earlier, None)?;
        let diff = self.changes(caller, base, &skill).await?;

        let turn = self.release_turn().await?;
        release.revision = self.revision(&release, &skill, &self.releases_here(&name).await?)?;
        if !self.0.config.releases.require_review {
            release.state = if canary_percent.is_some() { ReleaseState::Canary } else { ReleaseState::Live };
        }
        turn.record(&release, Some(&archive), "published", person(caller)).await?;
        Ok(Published { release, diff })
    }

    /// This library and the releases, with the skill in the place of its namesake.
    fn beside(&self, skill: &Skill) -> Result<Self> {
        let library = [skill.id.clone()].into_iter().chain(self.0.library.source_names());
        let skills: indexmap::IndexSet<String> = library.chain([super::RELEASED.to_owned()]).collect();
        Self::open(Options {
            skills: skills.into_iter().collect(),
            long_running: false,
            is_server: false,
            ..self.0.options.clone()
        })
    }

    async fn pass_checks(&self, caller: &Caller, skill: &Skill, with_tests: bool) -> Result<()> {
        let names = [skill.id.clone()];
        let mut failures = Box::pin(self.lint(caller, &names)).await?.failures();
        if failures.is_empty() && with_tests {
            failures = Box::pin(self.test(caller, &names, TestOptions::default())).await?.failures();
        }
        if failures.is_empty() {
            return Ok(());
        }
        let failures = failures.join("\n").replace(&format!("{}/", skill.id), "");
        Err(Problem::new(Code::InvalidSkill, format!("`{}` was not published, because of:\n{failures}", skill.name)))
    }

    /// The revision that a release gets among those of its name, if it may join them at all.
    fn revision(&self, new: &Release, skill: &Skill, known: &[Release]) -> Result<u32> {
        let (name, shelf) = (&new.name, &self.0.library.search.shelf);
        if let Some(open) =
            known.iter().find(|release| matches!(release.state, ReleaseState::Pending | ReleaseState::Canary))
        {
            let next = if open.state == ReleaseState::Pending {
                "waits for review; approve or reject"
            } else {
                "is a canary; promote or roll back"
            };
            return conflict(format!("{} {next} it first", open.label()));
        }
        let current = rollout::stable(known, None);
        if new.canary_percent.is_some() && current.is_none_or(|current| current.rank().0 > new.rank().0) {
            return conflict(format!(
                "a canary stands in for the current release of `{name}`, so there must be one, of no higher version"
            ));
        }
        let same_version = known.iter().filter(|release| release.version == new.version);
        let next = same_version.clone().map(|release| release.revision + 1).max().unwrap_or(1);
        if let Some(last) = same_version
            .filter(|release| release.state != ReleaseState::Rejected)
            .max_by_key(|release| release.revision)
        {
            if last.digest == new.digest {
                let label = last.label();
                return conflict(match last.state {
                    ReleaseState::RolledBack => {
                        format!("{label} was rolled back; `skillway release promote {label}` brings it back")
                    }
                    _ => format!("{label} is already published"),
                });
            }
            if !self.differs_only_in_routing(&shelf.load(last)?, skill)? {
                return conflict(format!(
                    "{name}@{} is published and cannot change; give this a new `version`",
                    new.version
                ));
            }
            return Ok(next);
        }
        let major = |release: &Release| release.rank().0.map(|version| version.major);
        let earlier = |release: &&Release| {
            release.state == ReleaseState::Live && major(release) == major(new) && release.rank() < new.rank()
        };
        let Some(before) = known
            .iter()
            .filter(earlier)
            .filter(|release| !release.is_prerelease())
            .max_by_key(|release| release.rank())
        else {
            return Ok(next);
        };
        match breaking_changes(&shelf.load(before)?.contract, &skill.contract) {
            changes if changes.is_empty() => Ok(next),
            changes => conflict(format!(
                "this would break callers of {}, so it needs a new major version: {}",
                before.label(),
                changes.join("; ")
            )),
        }
    }

    fn differs_only_in_routing(&self, old: &Skill, new: &Skill) -> Result<bool> {
        let rest = |skill: &Skill| {
            let mut files = self.package(skill)?.0;
            files.retain(|path, _| {
                !["skill.md", "skillway.yaml", "skillway.yml"]
                    .iter()
                    .any(|own| path.as_os_str().eq_ignore_ascii_case(own))
            });
            let mut front_matter = skill.front_matter.clone();
            front_matter.retain(|key, _| !ROUTING_KEYS.contains(&key.as_str()));
            let contract = Contract { triggers: Vec::new(), not_for: Vec::new(), ..skill.contract.clone() };
            Ok::<_, Problem>((files, front_matter, contract, skill.body.clone()))
        };
        Ok(rest(old)? == rest(new)?)
    }
}

/// The archive of a package, unless it holds what `lint` does not see and nobody means to share.
fn shippable(package: &Package, review: &Review<'_>) -> Result<Vec<u8>> {
    for (path, file) in &package.0 {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_sample = ["example", "sample", "template"].iter().any(|word| name.ends_with(word));
        let reason = if (name == ".env" || name.starts_with(".env.")) && !is_sample {
            Some("such a file usually holds secrets; move it out of the skill".to_owned())
        } else if path.starts_with(skillway_skill::PACKED_COMMON) {
            let found = hidden_in(path, &file.bytes).into_iter().find(|found| !review.allows(found.rule));
            found.map(|Finding { message, rule, .. }| {
                format!(
                    "{message}; if it belongs there, add `# skillway-allow: {}` to the skill's skillway.yaml",
                    rule.name()
                )
            })
        } else {
            None
        };
        if let Some(reason) = reason {
            return Err(Problem::new(Code::InvalidSkill, format!("{} cannot be published: {reason}", path.display())));
        }
    }
    package.to_archive()
}

fn unversioned(name: &str) -> Problem {
    Problem::new(Code::InvalidSkill, format!("`{name}` has no version; add `version: 1.0.0` to its skillway.yaml"))
}

/// The files of an archive, the name of the skill that they are, and the archive to keep of them.
fn opened(archive: &[u8], name: Option<&str>) -> Result<(Package, String, Vec<u8>)> {
    let scratch = scratch()?;
    let last = name.and_then(|name| crate::share::folder_name(name).ok());
    let folder = scratch.path().join(last.as_deref().unwrap_or("skill"));
    let folder = std::fs::create_dir(&folder)
        .and_then(|()| folder.canonicalize())
        .map_err(|error| Problem::io("make", &folder, error))?;
    if !archive::unpack(archive, &folder)?.is_empty() {
        return Err(Problem::new(Code::InvalidSkill, "the archive has a link that leads out of it"));
    }
    let (package, skill) = (Package::read(&folder, &folder)?, load_folder(&folder)?);
    let archive = shippable(&package, &Review::of(&skill))?;
    Ok((package, skill.name, archive))
}
