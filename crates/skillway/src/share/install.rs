//! Works out what installing, updating or removing skills would change, so that it can be shown first.

use std::path::Path;

use skillway_engine::{Access, Caller};
use skillway_skill::{Result, Skill};

use super::installation::{Change, ChangeKind, Installation, conflict};
use super::lock::Locked;
use super::package::Package;
use super::{Origin, invalid};
use crate::Runtime;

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
