//! Skills as one run sees them. The journal holds them, so a run resumes and replays on the versions it began with.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use skillway_skill::contract::{Effect, Pool, Retry, Run, Step};
use skillway_skill::{Code, Contract, Duration, Field, Problem, Result, Schema, Skill, TemplateTree};

use crate::{Access, Overrides};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const OPEN_ENDED_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pinned {
    #[serde(flatten)]
    pub skill: Skill,
    /// Of its files, taken when the run depends on their staying the same.
    pub digest: Option<String>,
    pub overrides: Overrides,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<crate::rollout::Released>,
}

impl Pinned {
    pub fn new(mut skill: Skill, digest: Option<String>, overrides: Overrides) -> Self {
        // Every run journals this, so what no run reads is dropped.
        skill.front_matter.clear();
        if skill.is_executable() {
            skill.body.clear();
        }
        Self { skill, digest, overrides, release: None }
    }

    pub fn name(&self) -> &str {
        &self.skill.name
    }

    pub fn contract(&self) -> &Contract {
        &self.skill.contract
    }

    pub fn is_composite(&self) -> bool {
        !self.contract().steps.is_empty()
    }

    /// Whether its own `run` is a write. A composite skill's steps each answer for themselves.
    pub fn writes(&self) -> bool {
        let contract = self.contract();
        let is_able = || self.skill.is_function() || Access::requested_by(contract).can_write();
        contract.run.is_some() && contract.effect.map_or_else(is_able, |said| said == Effect::Write)
    }

    pub fn timeout(&self) -> Duration {
        let open_ended = matches!(self.contract().run, None | Some(Run::Prompt(_)));
        self.stated_timeout().unwrap_or(if open_ended { OPEN_ENDED_TIMEOUT } else { CALL_TIMEOUT })
    }

    pub(crate) fn stated_timeout(&self) -> Option<Duration> {
        self.overrides.timeout.or(self.contract().timeout)
    }

    pub(crate) fn stated_retry(&self) -> Option<Retry> {
        self.overrides.retry.or(self.contract().retry)
    }

    /// How long a result is fresh, and how much longer it may stand in for a failure. `None` when none is kept.
    pub fn cache(&self) -> Option<(Duration, Duration)> {
        let none = Duration::from_secs(0);
        let fresh = self.overrides.cache.or(self.contract().cache).unwrap_or(none);
        let stale = self.contract().stale_if_error.unwrap_or(none);
        let sensitive = self.contract().output_schema.as_ref().is_some_and(crate::redact::has_sensitive_fields);
        (self.contract().run.is_some() && !self.writes() && !sensitive && (fresh > none || stale > none))
            .then_some((fresh, stale))
    }

    pub fn max_concurrency(&self) -> Option<u32> {
        self.overrides.max_concurrency.or(self.contract().max_concurrency)
    }

    /// Most calls wait on something, and one that computes says so.
    pub fn pool(&self) -> Pool {
        self.contract().pool.unwrap_or(Pool::Io)
    }

    /// An inline `run` step, as a skill with its composite's files, id and permissions.
    pub(crate) fn inline(&self, step: &Step) -> Self {
        let outer = self.contract();
        let contract = Contract {
            version: outer.version.clone(),
            run: step.run.clone(),
            effect: outer.effect,
            idempotent: outer.idempotent,
            permissions: outer.permissions.clone(),
            dependencies: outer.dependencies.clone(),
            model: outer.model.clone(),
            pool: outer.pool,
            max_concurrency: outer.max_concurrency,
            timeout: outer.timeout,
            retry: outer.retry,
            failure_modes: outer.failure_modes.clone(),
            ..Contract::default()
        };
        let Skill { id, name, location, folder, common, manual_only, .. } = &self.skill;
        let skill = Skill {
            id: id.clone(),
            name: name.clone(),
            description: String::new(),
            body: String::new(),
            location: location.clone(),
            folder: folder.clone(),
            common: common.clone(),
            front_matter: Default::default(),
            contract,
            manual_only: *manual_only,
        };
        // Its composite is what stands trial.
        let release = self.release.clone().map(|release| crate::rollout::Released { trial: None, ..release });
        Self {
            skill,
            release,
            digest: self.digest.clone(),
            overrides: Overrides { cache: None, ..self.overrides.clone() },
        }
    }
}

/// The skills that a contract names, each with whether a call cannot do without it.
pub fn references(contract: &Contract) -> impl Iterator<Item = (&str, bool)> {
    let required = contract.needs.iter().chain(contract.steps.iter().filter_map(|step| step.skill.as_ref()));
    required.map(|name| (name.as_str(), true)).chain(contract.fallback_skill.as_deref().map(|name| (name, false)))
}

/// The inputs that a contract hands to those `fields` of the skills that it names.
fn passed_on<'a>(contract: &Contract, fields: impl Fn(&str) -> Option<&'a BTreeSet<String>>) -> Vec<String> {
    let by_name = contract.needs.iter().chain(&contract.fallback_skill).filter_map(|name| fields(name));
    let mut passed: Vec<String> = by_name.flatten().cloned().collect();
    for step in &contract.steps {
        let Some((input, names)) = step.input.as_ref().zip(step.skill.as_deref().and_then(&fields)) else { continue };
        for name in names {
            // An input that is one expression, such as `{{ input }}`, hands its members on by name.
            let Some(members) = input.0.as_object() else {
                passed.push(name.clone());
                continue;
            };
            let read =
                members.get(name).and_then(|value| TemplateTree(value.clone()).references().ok()).unwrap_or_default();
            passed.extend(
                read.iter().filter_map(|path| path.strip_prefix("input.")?.split('.').next()).map(str::to_owned),
            );
        }
    }
    passed
}

/// Every skill that a run may call, under the name or id by which its plan and contracts refer to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bundle(pub IndexMap<String, Arc<Pinned>>);

/// How deep composite skills and `needs` may nest.
const DEEPEST: usize = 16;

impl Bundle {
    pub fn get(&self, reference: &str) -> Result<&Arc<Pinned>> {
        (self.0.get(reference)).ok_or_else(|| Problem::new(Code::NotFound, format!("no skill is named `{reference}`")))
    }

    /// The key of a skill that `user` knows by a name which others in the run use for another, as a working copy and a
    /// release may.
    pub fn own_key(user: &Skill, name: &str) -> String {
        format!("{} uses {name}", user.id)
    }

    /// The key of the skill that `user` means by this name.
    pub(crate) fn key_for(&self, user: &Pinned, name: &str) -> String {
        Some(Self::own_key(&user.skill, name)).filter(|key| self.0.contains_key(key)).unwrap_or_else(|| name.to_owned())
    }

    /// The skill that `user` means by this name, as a step, a need or a fallback.
    pub fn used_by(&self, user: &Pinned, name: &str) -> Result<&Arc<Pinned>> {
        self.get(&self.key_for(user, name))
    }

    /// By skill id, the inputs that are `sensitive` or that it would pass on to such an input. A value is no less
    /// sensitive because the run ended before the step that it was meant for.
    pub(crate) fn sensitive_inputs(&self) -> HashMap<&str, BTreeSet<String>> {
        let own = |pinned: &Pinned| {
            let fields = pinned.contract().input_schema.iter().flat_map(Schema::fields);
            fields.filter(Field::is_sensitive).map(|field| field.name.to_owned()).collect::<BTreeSet<_>>()
        };
        let mut found: HashMap<_, _> = self.0.values().map(|pinned| (pinned.skill.id.as_str(), own(pinned))).collect();
        let mut has_grown = found.values().any(|names| !names.is_empty());
        while std::mem::take(&mut has_grown) {
            for pinned in self.0.values() {
                let passed =
                    passed_on(pinned.contract(), |name| found.get(self.used_by(pinned, name).ok()?.skill.id.as_str()));
                let names = found.entry(&pinned.skill.id).or_default();
                passed.into_iter().for_each(|name| has_grown |= names.insert(name));
            }
        }
        found
    }

    /// Whether the skill, or any step under it, is a write.
    pub(crate) fn may_write(&self, pinned: &Pinned) -> bool {
        let mut seen = HashSet::new();
        let mut pending = vec![pinned];
        while let Some(next) = pending.pop() {
            let steps = &next.contract().steps;
            if next.writes() || steps.iter().any(|step| step.run.is_some() && next.inline(step).writes()) {
                return true;
            }
            let inner = steps.iter().flat_map(|step| &step.skill).filter_map(|name| self.used_by(next, name).ok());
            pending.extend(inner.filter(|inner| seen.insert(Arc::as_ptr(*inner))).map(|inner| &**inner));
        }
        false
    }

    /// Fails when a step or need is missing or leads back to its own skill, so that no flow stops halfway for it.
    pub fn check(&self) -> Result<()> {
        let mut heights = IndexMap::new();
        self.0.values().try_for_each(|skill| self.height(skill, &mut Vec::new(), &mut heights).map(drop))
    }

    fn height<'a>(
        &'a self,
        pinned: &'a Pinned,
        trail: &mut Vec<&'a Pinned>,
        known: &mut IndexMap<(&'a str, Option<&'a str>), usize>,
    ) -> Result<usize> {
        let key = (pinned.skill.id.as_str(), pinned.digest.as_deref());
        if let Some(&height) = known.get(&key) {
            return Ok(height);
        }
        if let Some(start) = trail.iter().position(|earlier| earlier.skill.id == pinned.skill.id) {
            let names: Vec<&str> = trail[start..].iter().map(|skill| skill.name()).chain([pinned.name()]).collect();
            return Err(Problem::new(Code::InvalidSkill, format!("these skills form a cycle: {}", names.join(" -> "))));
        }
        trail.push(pinned);
        let mut height = 0;
        for (reference, _) in references(pinned.contract()).filter(|(_, is_required)| *is_required) {
            let inner = self.used_by(pinned, reference).map_err(|problem| problem.context(pinned.name()))?;
            height = height.max(1 + self.height(inner, trail, known)?);
        }
        trail.pop();
        if height > DEEPEST {
            let message = format!("`{}` nests skills more than {DEEPEST} deep", pinned.name());
            return Err(Problem::new(Code::InvalidSkill, message));
        }
        known.insert(key, height);
        Ok(height)
    }
}
