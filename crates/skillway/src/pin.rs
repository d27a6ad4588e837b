//! Fixes the skills of a run before it starts.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use skillway_engine::{Access, Bundle, Caller, Pinned, PlanStep};
use skillway_router::Router;
use skillway_skill::{FileProblem, Result, Skill};

use crate::Runtime;
use crate::library::why_missing;

impl Runtime {
    /// A skill that `user` names. The caller's scope is applied when it is admitted.
    pub(crate) fn referenced(&self, router: &Router, caller: &Caller, user: &Skill, name: &str) -> Result<Skill> {
        let shelf = &self.0.library.search.shelf;
        // A release keeps to releases, although a working copy of the same name may come first in the library.
        let released = || if user.id == shelf.id(&user.name) { shelf.current(name) } else { Ok(None) };
        let in_library = || router.resolve(name).map_err(|problem| why_missing(router, name, problem))?.load();
        self.versioned(&Caller { skills: None, is_model: false, ..caller.clone() }, name, || {
            released()?.map_or_else(in_library, Ok)
        })
    }

    /// What is wrong in a library: in each skill's own files, and between skills.
    pub(crate) fn problems(&self, router: &Router) -> Vec<FileProblem> {
        let executable = router.entries().filter(|entry| entry.is_executable()).filter_map(|entry| entry.load().ok());
        router.problems().into_iter().chain(executable.flat_map(|skill| self.link_problems(router, &skill))).collect()
    }

    /// What is wrong with a skill's use of other skills.
    pub(crate) fn link_problems(&self, router: &Router, skill: &Skill) -> Vec<FileProblem> {
        let (found, anyone) = (RefCell::new(HashMap::new()), Caller::default());
        let find = |name: &str| self.referenced(router, &anyone, skill, name);
        skill.link_problems(&|name| found.borrow_mut().entry(name.to_owned()).or_insert_with(|| find(name)).clone())
    }

    /// The chosen skills, under their ids, and all that they may lead to. Their files are not looked at.
    pub(crate) fn gather(
        &self,
        router: &Router,
        caller: &Caller,
        chosen: Vec<Skill>,
    ) -> Result<IndexMap<String, Skill>> {
        let mut skills: IndexMap<String, Skill> = chosen.into_iter().map(|skill| (skill.id.clone(), skill)).collect();
        let mut next = 0;
        while let Some((_, skill)) = skills.get_index(next) {
            next += 1;
            if let Some(mistake) = self.link_problems(router, skill).into_iter().next() {
                return Err(mistake.into());
            }
            let names: IndexSet<&str> = skillway_engine::references(&skill.contract).map(|(name, _)| name).collect();
            let mut found = Vec::new();
            for name in names.into_iter().filter(|name| !skills.contains_key(&Bundle::own_key(skill, name))) {
                match self.referenced(router, caller, skill, name) {
                    Ok(other) => match skills.get(name) {
                        None => found.push((name.to_owned(), other)),
                        Some(known) if known.id != other.id => found.push((Bundle::own_key(skill, name), other)),
                        Some(_) => {}
                    },
                    // Steps and needs were checked above, and a call can do without its fallback.
                    Err(problem) => self.warn(&format!("`{}` cannot fall back on `{name}`: {problem}", skill.name)),
                }
            }
            skills.extend(found);
        }
        Ok(skills)
    }

    /// `steps` is `None` for a plan that will not run, whose files need no copy.
    pub(crate) fn pin(
        &self,
        caller: &Caller,
        skills: IndexMap<String, Skill>,
        steps: Option<&[PlanStep]>,
    ) -> Result<Bundle> {
        let is_flow = skills.len() > 1 || skills.values().any(|skill| !skill.contract.steps.is_empty());
        let runs_script = steps.is_some_and(|steps| steps.iter().any(|step| step.script.is_some()));
        let mut bundle = Bundle::default();
        for (key, skill) in skills {
            let overrides = self.0.config.overrides(&skill.id, &skill.name);
            let mut pinned = Pinned::new(skill.clone(), None, overrides);
            pinned.release = self.0.library.search.shelf.released(&skill)?;
            let depends_on_bytes = is_flow
                || self.0.options.long_running
                || pinned.writes()
                || pinned.cache().is_some()
                || pinned.overrides.confirm.is_some()
                || !Access::requested_by(&skill.contract).is_empty()
                || (skill.is_executable() && !skillway_exec::packages(&skill).is_empty());
            let is_followed = self.0.models.follower(caller, &skill).is_some();
            let may_travel =
                self.0.cluster.is_some() && (is_flow || skill.is_executable() || self.0.options.answers_only);
            if steps.is_some()
                && (runs_script || is_followed || may_travel || (skill.is_executable() && depends_on_bytes))
            {
                pinned.digest = Some(self.snapshot(&skill)?);
            }
            bundle.0.insert(key, Arc::new(pinned));
        }
        bundle.check()?;
        Ok(bundle)
    }
}
