//! The library as hosts that follow the Agent Skills specification want it: valid names, front matter and files.

use std::collections::HashMap;

use skillway_engine::Caller;
use skillway_skill::{Portable, Result, Skill, marked_name, portable_description, portable_name};

use crate::Runtime;

/// Where a skill is among the portable ones.
#[derive(Clone, Debug, PartialEq)]
pub struct PortablePlace {
    /// Its portable name, inside a folder of its own when other skills have that name too.
    pub folder: String,
    /// A name that every host accepts.
    pub name: String,
    /// A description that every host accepts.
    pub description: String,
    /// The id of the skill that it is made from.
    pub id: String,
}

/// A skill whose `SKILL.md` is the repaired one.
#[derive(Clone, Debug)]
pub struct PortableSkill {
    skill: Skill,
    /// Its strict form.
    pub form: Portable,
}

impl Runtime {
    /// Sorted by folder.
    pub async fn portable_places(&self, caller: &Caller) -> Result<Vec<PortablePlace>> {
        let router = self.router().await?;
        let offered = router.entries().filter(|entry| self.is_offered(caller, entry));
        let named: Vec<_> = offered.map(|entry| (portable_name(entry.name()), entry)).collect();
        let mut counts: HashMap<&str, usize> = HashMap::new();
        named.iter().for_each(|(name, _)| *counts.entry(name).or_default() += 1);
        let mut places = Vec::new();
        for (name, entry) in &named {
            // No portable name has a dot, so such a folder is never a skill's own.
            let apart = || format!("{}.d/{name}", marked_name("id", entry.id()));
            places.push(PortablePlace {
                folder: if counts[name.as_str()] == 1 { name.clone() } else { apart() },
                name: name.clone(),
                description: portable_description(entry.name(), entry.description()).to_owned(),
                id: entry.id().to_owned(),
            });
        }
        places.sort_by(|a, b| a.folder.cmp(&b.folder));
        Ok(places)
    }

    /// One skill, in the strict form that every host accepts.
    pub async fn portable_skill(&self, caller: &Caller, name: &str) -> Result<PortableSkill> {
        let skill = self.skill(caller, name).await?;
        Ok(PortableSkill { form: skill.portable(), skill })
    }
}

impl PortableSkill {
    /// `SKILL.md` comes first. Reads the disk.
    pub fn files(&self) -> Result<Vec<String>> {
        let others = self.skill.files()?.into_iter().filter(|file| !file.eq_ignore_ascii_case("SKILL.md"));
        Ok(["SKILL.md".to_owned()].into_iter().chain(others).collect())
    }

    /// Reads the disk.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        if path == "SKILL.md" { Ok(self.form.text.clone().into_bytes()) } else { self.skill.read_file(path) }
    }
}
