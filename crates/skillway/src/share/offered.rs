//! The skills that an origin has to install.

use std::path::{Path, PathBuf};

use skillway_skill::{Code, Problem, Result, Severity, Skill, Source};

use super::lock::Locked;
use super::package::Package;
use super::{Origin, invalid};
use crate::Runtime;

impl Runtime {
    /// Those that load; with `wanted`, only those. Each comes with its entry for the lock file, and its files.
    pub(super) async fn offered(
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
}
