//! Installs, updates and removes skills. Each is worked out and shown first, and only then applied.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillway_engine::{Access, Caller};
use skillway_skill::{Code, Problem, Result, Severity, Skill, Source};

use super::lock::{LockFile, Locked};
use super::package::Package;
use super::{Origin, invalid};
use crate::Runtime;

/// Changes to one folder of skills that have not been made yet.
#[derive(Debug, Serialize)]
pub struct Installation {
    /// The folder.
    pub target: PathBuf,
    /// One for each skill.
    pub changes: Vec<Change>,
    #[serde(skip)]
    lock: LockFile,
}

/// What happens to one skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// It is new to the folder.
    Install,
    /// Its files are replaced.
    Update,
    /// Its folder is deleted.
    Remove,
    /// It has these files already.
    Unchanged,
}

/// One skill's part in an [`Installation`].
#[derive(Debug, Serialize)]
pub struct Change {
    /// What happens to it.
    pub change: ChangeKind,
    /// The skill's name.
    pub name: String,
    /// From its contract.
    pub version: Option<String>,
    /// Its folder in the target.
    pub path: PathBuf,
    /// Of its files.
    pub digest: String,
    /// What it will ask for. Installing grants none of it.
    pub access: Access,
    /// The ids of skills elsewhere in the library with its name.
    pub namesakes: Vec<String>,
    /// Skills that take the requests that it is meant for today.
    pub overlaps: Vec<String>,
    #[serde(skip)]
    folder: String,
    #[serde(skip)]
    new: Option<(Locked, Package)>,
}

fn conflict<T>(message: String) -> Result<T> {
    Err(Problem::new(Code::Conflict, message))
}

/// A name is any text, so its folder gets only the letters and digits.
pub(crate) fn folder_name(name: &str) -> Result<String> {
    let words: Vec<&str> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let folder = words.join("-").to_lowercase();
    // A folder named `common` would be on the import path of every skill beside it.
    if folder.is_empty() || folder.len() > 200 || folder == "common" {
        return Err(invalid(format!("`{name}` cannot be the name of a skill's folder")));
    }
    Ok(folder)
}

impl Runtime {
    /// Installing the skills of `origin` into `target`; with `wanted`, only those.
    pub async fn plan_install(
        &self,
        caller: &Caller,
        origin: &Origin,
        wanted: &[String],
        target: &Path,
    ) -> Result<Installation> {
        let mut installation = Installation::new(target)?;
        let mut used = Vec::new();
        for (skill, locked, package) in self.offered(origin, None, wanted).await? {
            let folder = folder_name(&skill.name)?;
            if let Some(earlier) =
                installation.lock.skills.get(&folder).filter(|earlier| earlier.source.to_string() != origin.to_string())
            {
                return conflict(format!(
                    "`{}` is already installed from {}; remove it first",
                    skill.name, earlier.source
                ));
            }
            self.add(caller, &mut installation, &skill, locked, package).await?;
            let required = skillway_engine::references(&skill.contract).filter(|(_, is_required)| *is_required);
            used.extend(
                required.filter(|_| skill.is_executable()).map(|(name, _)| (skill.name.clone(), name.to_owned())),
            );
        }
        for (user, name) in used {
            if !installation.changes.iter().any(|change| change.name == name)
                && self.skill(caller, &name).await.is_err()
            {
                self.warn(&format!("`{user}` cannot run until `{name}` is installed too"));
            }
        }
        Ok(installation)
    }

    /// Bringing installed skills up to date; or with `as_locked`, putting back missing ones exactly as they were.
    /// The key goes only to the server at `keyed_url`.
    pub async fn plan_update(
        &self,
        caller: &Caller,
        names: &[String],
        target: &Path,
        as_locked: bool,
        keyed_url: Option<&str>,
    ) -> Result<Installation> {
        let mut installation = Installation::new(target)?;
        let mut pending = installation.locked(names)?;
        pending.retain(|(folder, _)| !(as_locked && installation.target.join(folder).exists()));
        while let Some((_, first)) = pending.first().cloned() {
            let is_together = |(_, other): &mut (String, Locked)| {
                other.source == first.source && (!as_locked || other.commit == first.commit)
            };
            let group: Vec<Locked> = pending.extract_if(.., is_together).map(|(_, locked)| locked).collect();
            let wanted = group.iter().map(|locked| match if as_locked { &locked.version } else { &locked.wanted } {
                Some(version) => format!("{}@{version}", locked.name),
                None => locked.name.clone(),
            });
            let commit = first.commit.as_deref().filter(|_| as_locked);
            let mut source = first.source.clone();
            if let Origin::Server { url, keyed } = &mut source {
                *keyed = keyed_url.is_some_and(|named| named.trim_end_matches('/') == url.trim_end_matches('/'));
            }
            for (skill, mut locked, package) in self.offered(&source, commit, &wanted.collect::<Vec<_>>()).await? {
                locked.wanted =
                    group.iter().find(|earlier| earlier.name == locked.name).and_then(|earlier| earlier.wanted.clone());
                if as_locked && !group.iter().any(|earlier| earlier.digest == locked.digest) {
                    return conflict(format!(
                        "`{}` at {} is no longer what was locked; --update takes it as it is now",
                        skill.name, first.source
                    ));
                }
                self.add(caller, &mut installation, &skill, locked, package).await?;
            }
        }
        Ok(installation)
    }

    /// What removing these installed skills from `target` would do. Nothing is changed yet.
    pub fn plan_removal(&self, names: &[String], target: &Path) -> Result<Installation> {
        let mut installation = Installation::new(target)?;
        for (folder, locked) in installation.locked(names)? {
            installation.changes.push(Change::new(ChangeKind::Remove, &installation.target, folder, &locked));
        }
        installation.check()?;
        Ok(installation)
    }

    async fn offered(
        &self,
        origin: &Origin,
        commit: Option<&str>,
        wanted: &[String],
    ) -> Result<Vec<(Skill, Locked, Package)>> {
        let fetched = origin.fetch(commit, wanted).await?;
        let scan = skillway_skill::scan(&[Source::Folder(fetched.root.clone())]);
        let (mut skills, mut problems) = (Vec::new(), scan.problems);
        for loaded in scan.files.iter().filter(|file| file.path.starts_with(&fetched.folder)).map(skillway_skill::load)
        {
            skills.extend(loaded.skills);
            problems.extend(loaded.problems);
        }
        for found in problems.iter().filter(|found| found.severity == Severity::Error) {
            self.warn(&format!("left out: {found}"));
        }
        let names: Vec<&str> = wanted.iter().filter_map(|wanted| wanted.split('@').next()).collect();
        let hint = if matches!(origin, Origin::Server { keyed: false, .. }) {
            " that is public; --server URL sends your key"
        } else {
            ""
        };
        if let Some(name) = names.iter().find(|name| !skills.iter().any(|skill| skill.name == **name)) {
            return Err(Problem::new(Code::NotFound, format!("{origin} has no skill named `{name}`{hint}")));
        }
        skills.retain(|skill| names.is_empty() || names.contains(&skill.name.as_str()));
        let folders: Vec<PathBuf> = skills.iter().filter_map(|skill| skill.folder.clone()).collect();
        // A skill inside another comes along with it.
        skills.retain(|skill| {
            !folders.iter().any(|outer| {
                skill.folder.as_deref().and_then(Path::parent).is_some_and(|above| above.starts_with(outer))
            })
        });
        if skills.is_empty() {
            return Err(Problem::new(Code::NotFound, format!("{origin} has no skill that loads")));
        }
        let pack = |skill: Skill| {
            if let Some(link) = fetched
                .dropped_links
                .iter()
                .find(|link| skill.folder.iter().chain(&skill.common).any(|own| link.starts_with(own)))
            {
                let link = link.strip_prefix(&fetched.root).unwrap_or(link).display();
                return Err(invalid(format!("{link} is a link that leads out of {origin}")));
            }
            let package = Package::of(&skill, &fetched.root)?;
            let (name, version) = (skill.name.clone(), skill.contract.version.clone());
            let locked = Locked {
                name,
                version,
                wanted: wanted
                    .iter()
                    .map(|wanted| crate::release::split(wanted))
                    .find(|(name, _)| *name == skill.name)
                    .and_then(|(_, version)| version.map(str::to_owned)),
                source: origin.clone(),
                commit: fetched.commit.clone(),
                digest: package.digest(),
            };
            Ok((skill, locked, package))
        };
        skills.into_iter().map(pack).collect()
    }

    async fn add(
        &self,
        caller: &Caller,
        installation: &mut Installation,
        skill: &Skill,
        locked: Locked,
        package: Package,
    ) -> Result<()> {
        let folder = folder_name(&skill.name)?;
        match installation.changes.iter().find(|other| other.folder == folder) {
            // Repositories often keep one copy for each host.
            Some(other) if other.digest == locked.digest => return Ok(()),
            Some(_) => {
                return conflict(format!(
                    "{} has two different skills named `{}`; install one from its own folder",
                    locked.source, skill.name
                ));
            }
            None => {}
        }
        let mut change = Change::new(ChangeKind::Install, &installation.target, folder, &locked);
        if let Some(earlier) = installation.lock.skills.get(&change.folder).filter(|_| change.path.exists()) {
            change.change = if earlier.digest == locked.digest { ChangeKind::Unchanged } else { ChangeKind::Update };
        }
        let router = self.router().await?;
        let is_other = |id: &str| !Path::new(id).starts_with(&change.path) && id != skill.id;
        let namesakes =
            router.entries().chain(router.hidden()).filter(|entry| entry.name() == skill.name && is_other(entry.id()));
        let namesakes: Vec<String> = namesakes.map(|entry| entry.id().to_owned()).collect();
        if let Some(id) = namesakes.iter().find(|id| Path::new(id).starts_with(&installation.target)) {
            return conflict(format!("{id} is also named `{}`, and one folder cannot tell the two apart", skill.name));
        }
        let mut overlaps = Vec::new();
        let requests = skill.contract.examples.iter().map(|example| &example.text).chain([&skill.description]);
        for request in requests.filter(|request| !request.trim().is_empty() && router.entries().next().is_some()) {
            let route = self.route(caller, request, 1).await?;
            let rival = route.matched().filter(|rival| is_other(&rival.id) && !overlaps.contains(&rival.name));
            overlaps.extend(rival.map(|rival| rival.name.clone()));
        }
        let change = Change {
            access: Access::requested_by(&skill.contract),
            namesakes,
            overlaps,
            new: Some((locked, package)),
            ..change
        };
        installation.check_one(&change)?;
        installation.changes.push(change);
        Ok(())
    }
}

impl Change {
    fn new(change: ChangeKind, target: &Path, folder: String, locked: &Locked) -> Self {
        Self {
            change,
            name: locked.name.clone(),
            version: locked.version.clone(),
            path: target.join(&folder),
            digest: locked.digest.clone(),
            access: Access::default(),
            namesakes: Vec::new(),
            overlaps: Vec::new(),
            folder,
            new: None,
        }
    }
}

impl Installation {
    fn new(target: &Path) -> Result<Self> {
        let target = target
            .canonicalize()
            .or_else(|_| std::path::absolute(target))
            .map_err(|error| Problem::io("open", target, error))?;
        Ok(Self { lock: LockFile::read(&target)?, target, changes: Vec::new() })
    }

    /// The named skills, or all, each with its folder.
    fn locked(&self, names: &[String]) -> Result<Vec<(String, Locked)>> {
        let all = self.lock.skills.iter().map(|(folder, locked)| (folder.clone(), locked.clone()));
        let found: Vec<_> = all.filter(|(_, locked)| names.is_empty() || names.contains(&locked.name)).collect();
        let target = self.target.display();
        match names.iter().find(|name| !found.iter().any(|(_, locked)| locked.name == **name)) {
            Some(name) => Err(Problem::new(Code::NotFound, format!("`install` did not put `{name}` in {target}"))),
            None if found.is_empty() => {
                Err(Problem::new(Code::NotFound, format!("`install` has put nothing in {target}")))
            }
            None => Ok(found),
        }
    }

    fn check(&self) -> Result<()> {
        self.changes.iter().try_for_each(|change| self.check_one(change))
    }

    /// Only a folder that is exactly as `install` left it may be replaced or removed.
    fn check_one(&self, change: &Change) -> Result<()> {
        let path = &change.path;
        if change.change == ChangeKind::Unchanged || path.symlink_metadata().is_err() {
            return Ok(());
        }
        let Some(locked) = self.lock.skills.get(&change.folder).filter(|_| !path.is_symlink()) else {
            return conflict(format!("{} is already there, and `install` did not make it", path.display()));
        };
        if path.join(".git").exists()
            || Package::read(path, path).map(|package| package.digest()).as_ref() != Ok(&locked.digest)
        {
            return conflict(format!("{} has local edits; move it away to go on", path.display()));
        }
        Ok(())
    }

    /// Each skill appears or changes whole, so an agent never sees half of one.
    pub fn apply(&mut self) -> Result<()> {
        let failed = |error| Problem::io("change", &self.target, error);
        fs::create_dir_all(&self.target).map_err(failed)?;
        let turn = fs::File::open(&self.target).map_err(failed)?;
        turn.lock().map_err(failed)?;
        self.lock = LockFile::read(&self.target)?;
        self.check()?;
        for change in &self.changes {
            if change.change == ChangeKind::Unchanged {
                // The same files may now be followed at another revision.
                self.lock.skills.extend(change.new.iter().map(|(locked, _)| (change.folder.clone(), locked.clone())));
                self.lock.write(&self.target)?;
                continue;
            }
            let staging = tempfile::Builder::new().prefix(".installing-").tempdir_in(&self.target).map_err(failed)?;
            // Scans pass over a folder of this name.
            let hidden = staging.path().join(skillway_skill::SNAPSHOTS);
            fs::create_dir(&hidden).map_err(failed)?;
            change.new.iter().try_for_each(|(_, package)| package.write(&hidden.join("new")))?;
            match &change.new {
                Some((locked, _)) => self.lock.skills.insert(change.folder.clone(), locked.clone()),
                None => self.lock.skills.remove(&change.folder),
            };
            self.lock.write_with(&self.target, || {
                let (old, new) = (hidden.join("old"), hidden.join("new"));
                if change.path.exists() {
                    fs::rename(&change.path, &old)?;
                }
                let placed = change.new.iter().try_for_each(|_| fs::rename(&new, &change.path));
                placed.inspect_err(|_| _ = fs::rename(&old, &change.path))
            })?;
        }
        Ok(())
    }
}
