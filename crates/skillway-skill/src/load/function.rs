//! Skills that a program registers, and that no file can declare.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::Loaded;
use super::assemble::{Draft, Layer};
use crate::contract::Run;
use crate::yaml::Node;
use crate::{Code, Location, Object, Problem, Result, Skill, SkillFile};

/// Stands where other skills have a path.
pub const FUNCTION: &str = "@function";

/// The name in a function's id, which is `@function#NAME`.
pub fn function_name(id: &str) -> Option<&str> {
    id.strip_prefix(FUNCTION)?.strip_prefix('#')
}

impl Skill {
    /// A function's skill. `contract` is read as strictly as a `skillway.yaml`; `revision` tells its code apart.
    pub fn of_function(name: &str, description: &str, contract: Object, revision: &str) -> Result<Self> {
        let invalid = |why: &str| Problem::new(Code::InvalidSkill, format!("cannot register `{name}`: {why}"));
        if name.trim().is_empty() || name.contains(['@', '#']) {
            return Err(invalid("a name must not be empty, or hold `@` or `#`"));
        } else if description.trim().is_empty() {
            return Err(invalid("it needs a description, which is what requests are routed by"));
        } else if let Some(key) = ["run", "steps", "result"].into_iter().find(|key| contract.contains_key(*key)) {
            return Err(invalid(&format!("the function is what runs, so it has no `{key}`")));
        } else if contract.contains_key("permissions") {
            return Err(invalid("a function is not sandboxed, so nothing would hold it to `permissions`"));
        }
        let path = PathBuf::from(FUNCTION);
        let layer = |keys: Object, is_sidecar| Layer {
            path: path.clone(),
            line: 0,
            members: keys.into_iter().map(|(key, value)| (key, Node::from_json(value, 0))).collect(),
            is_sidecar,
            repairs: Vec::new(),
        };
        let identity = [("name", name), ("description", description)];
        let identity = identity.into_iter().map(|(key, text)| (key.to_owned(), Value::from(text))).collect();
        let draft = Draft {
            layers: vec![layer(contract, true), layer(identity, false)],
            run: Some(Run::Function(blake3::hash(revision.as_bytes()).to_hex()[..16].to_owned())),
            ..Draft::default()
        };
        let Loaded { mut skills, problems } = draft.assemble(Location { path, entry: None });
        let skill = skills.pop().ok_or_else(|| invalid(problems.first().map_or("", |found| &found.problem.message)))?;
        Ok(Self { id: format!("{FUNCTION}#{}", skill.name), ..skill })
    }

    /// Whether it runs in the program that registered it.
    pub fn is_function(&self) -> bool {
        matches!(self.contract.run, Some(Run::Function(_)))
    }
}

/// A program's functions at one moment, as a [`crate::Source`]. Each comes with a stamp of what it holds.
#[derive(Clone, Debug, Default)]
pub struct Functions(Arc<Vec<(u64, Arc<Skill>)>>);

impl Functions {
    /// Adds the skill, in place of any with its id.
    pub fn insert(&mut self, skill: Skill) {
        let mut stamp = DefaultHasher::new();
        serde_json::json!(skill).hash(&mut stamp);
        let all = Arc::make_mut(&mut self.0);
        all.retain(|(_, other)| other.id != skill.id);
        let place = all.partition_point(|(_, other)| other.id < skill.id);
        all.insert(place, (stamp.finish(), Arc::new(skill)));
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One for each function, so that a change to one has no other indexed again.
    pub(crate) fn files(&self, source: usize) -> impl Iterator<Item = SkillFile> {
        let file = move |(stamp, skill): &(u64, Arc<Skill>)| SkillFile {
            source,
            path: skill.id.clone().into(),
            stamp: *stamp,
            depth: 0,
            release: None,
        };
        self.0.iter().map(file)
    }

    pub(crate) fn load(&self, file: &SkillFile) -> Loaded {
        let found = self.0.iter().filter(|(stamp, _)| *stamp == file.stamp);
        Loaded { skills: found.map(|(_, skill)| Skill::clone(skill)).collect(), problems: Vec::new() }
    }
}

impl PartialEq for Functions {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.iter().map(|one| one.0).eq(other.0.iter().map(|one| one.0))
    }
}

impl Eq for Functions {}

/// By ids alone, as a folder is by its path: an index outlives edits, and two programs do not share one.
impl Hash for Functions {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.iter().for_each(|(_, skill)| skill.id.hash(state));
    }
}
