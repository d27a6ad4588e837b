//! What an agent is shown of the library, a little at a time: candidates, then one skill, then one file.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use skillway_engine::Caller;
use skillway_router::{Decision, Entry, Router, Semantic};
use skillway_skill::{Code, Problem, Result, Schema, Skill, marked_name, portable_description, portable_name};

use crate::Runtime;
use crate::reload::FRESH;

const CANDIDATES: usize = 5;
/// When nothing fits, the nearest few are enough for an agent to judge.
const NEAREST: usize = 2;
/// How long a search waits for the encoder before it answers from keywords.
const ENCODER_PATIENCE: Duration = Duration::from_secs(5);
/// How long a list of resident skills waits for a first indexing.
const INDEX_PATIENCE: Duration = Duration::from_millis(50);
const MOST_LISTED_FILES: usize = 200;
const MOST_RECENT_BYTES: usize = 32 << 20;

/// What an agent's search for a skill gave.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// Whether the first candidate fits, may fit, or does not.
    pub decision: Decision,
    /// From 0 to 1: how likely it is that the library has a skill for the request.
    pub confidence: f64,
    /// Best first.
    pub candidates: Vec<Offer>,
    /// The encoder is not ready yet, so the same search may do better later.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keywords_only: bool,
}

/// Enough of a skill to choose it and to call it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Offer {
    /// Its id, when its name alone does not lead to it.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// Whether Skillway runs it. Otherwise it is instructions to load.
    pub executable: bool,
    /// The JSON Schema of the input that a caller gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Value>,
    /// How long its author says that a call takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_duration: Option<skillway_skill::Duration>,
    /// Why it should no longer be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<String>,
}

/// A skill as an agent takes it into its context.
#[derive(Clone, Debug, Serialize)]
pub struct LoadedSkill {
    /// How to call it.
    #[serde(flatten)]
    pub offer: Offer,
    /// Its Markdown, with placeholders filled in.
    pub instructions: String,
    /// Without its `SKILL.md`.
    pub files: Vec<String>,
    /// How many more files it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted_files: Option<usize>,
}

/// A skill under a name that is portable, and that no other skill in the same list has.
#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    /// The name to offer it under.
    pub alias: String,
    /// What to call it by in [`Runtime`]'s methods.
    pub id: String,
    /// What it does, and when to use it.
    pub description: String,
}

/// The skills that an agent is offered without a search.
#[derive(Clone, Debug, PartialEq)]
pub struct Residents {
    /// Each with the name and the parameters of its tool.
    pub skills: Vec<(Alias, Offer)>,
    /// False while the library is first being indexed; [`Runtime::library_changes`] tells when that is over.
    pub is_complete: bool,
}

/// What was loaded from one state of the library within the last moment, by name. It is as fresh as the library is.
pub(crate) struct RecentLoads {
    router: Router,
    since: Instant,
    bytes: usize,
    /// For callers on this machine, and for keys.
    skills: [HashMap<String, Arc<LoadedSkill>>; 2],
}

impl RecentLoads {
    fn with<T>(shared: &Mutex<Option<Self>>, router: &Router, work: impl FnOnce(&mut Self) -> T) -> T {
        let mut recent = shared.lock();
        recent.take_if(|old| !old.router.is(router) || old.since.elapsed() > FRESH || old.bytes > MOST_RECENT_BYTES);
        let empty = || Self { router: router.clone(), since: Instant::now(), bytes: 0, skills: Default::default() };
        work(recent.get_or_insert_with(empty))
    }
}

impl Runtime {
    /// The skills that fit a request, best first.
    pub async fn find(&self, caller: &Caller, request: &str) -> Result<Found> {
        let began = Instant::now();
        let mut route = self.route(caller, request, CANDIDATES).await?;
        while route.encoder == Semantic::Pending && began.elapsed() < ENCODER_PATIENCE {
            tokio::time::sleep(Duration::from_millis(200)).await;
            route = self.route(caller, request, CANDIDATES).await?;
        }
        let router = self.router().await?;
        // One that was removed a moment ago is no candidate any more.
        let entries = route.candidates.iter().filter_map(|candidate| router.resolve(&candidate.id).ok());
        let count = if route.decision == Decision::None { NEAREST } else { CANDIDATES };
        let offers = entries.take(count).map(|entry| Ok(self.offer(&router, caller, &entry.load()?)));
        let found = Found {
            decision: route.decision,
            confidence: route.confidence,
            candidates: offers.collect::<Result<_>>()?,
            keywords_only: route.encoder == Semantic::Pending,
        };
        self.note_search(caller, request, &found);
        Ok(found)
    }

    /// A skill's instructions and the names of its files. Nothing runs.
    pub async fn load(&self, caller: &Caller, name: &str, arguments: &str) -> Result<Arc<LoadedSkill>> {
        let (router, recent) = (self.router().await?, &self.0.library.recent);
        self.note_choice(caller, name);
        let is_remote = caller.key.is_some();
        // A name means the same skill to every model that has no limits and no picks of its own.
        let is_shared = caller.is_model && caller.skills.is_none() && caller.picked.is_empty() && arguments.is_empty();
        if is_shared
            && let Some(loaded) =
                RecentLoads::with(recent, &router, |recent| recent.skills[usize::from(is_remote)].get(name).cloned())
        {
            return Ok(loaded);
        }
        let (skill, arguments) = (self.skill(caller, name).await?, arguments.to_owned());
        self.note_load(&skill.name);
        // Which version of a release a caller gets depends on its pin and its task.
        let is_shared = is_shared && skill.id != self.0.library.search.shelf.id(&skill.name);
        let is_by_name = skill.name == name;
        let offer = if is_by_name { offer(&skill, name) } else { self.offer(&router, caller, &skill) };
        let loaded = self.blocking(move |runtime| {
            let instructions = match is_remote {
                true => skill.remote_instructions(&arguments)?,
                false => skill.instructions(&arguments, runtime.0.workspace.as_deref())?,
            };
            let mut files = skill.files()?;
            files.retain(|file| !file.eq_ignore_ascii_case("SKILL.md"));
            files.sort_by_key(|file| file.matches('/').count());
            let unlisted_files = files.len().checked_sub(MOST_LISTED_FILES).filter(|&more| more > 0);
            files.truncate(MOST_LISTED_FILES);
            Ok(Arc::new(LoadedSkill { offer, instructions, files, unlisted_files }))
        });
        let loaded = loaded.await?;
        if is_shared && is_by_name {
            RecentLoads::with(recent, &router, |recent| {
                recent.bytes += loaded.instructions.len();
                recent.skills[usize::from(is_remote)].insert(name.to_owned(), Arc::clone(&loaded));
            });
        }
        Ok(loaded)
    }

    /// One file inside a skill's folder.
    pub async fn skill_file(&self, caller: &Caller, name: &str, path: &str) -> Result<Vec<u8>> {
        let (skill, path) = (self.skill(caller, name).await?, path.to_owned());
        self.blocking(move |_| skill.read_file(within(&skill, &path))).await
    }

    /// The skills that an agent always has before it. None gets an alias that is `taken`.
    pub async fn residents(&self, caller: &Caller, taken: &[&str]) -> Result<Residents> {
        let router = self.router_within(INDEX_PATIENCE).await?;
        let is_resident = |entry: &Entry<'_>| self.is_resident(entry) && self.is_offered(caller, entry);
        let entries: Vec<Entry<'_>> = router.entries().filter(is_resident).collect();
        let describe = |(alias, entry): (Alias, &Entry<'_>)| Ok((alias, self.offer(&router, caller, &entry.load()?)));
        let skills = aliases(&entries, taken).into_iter().zip(&entries).map(describe).collect::<Result<_>>()?;
        Ok(Residents { skills, is_complete: !router.is_behind() })
    }

    pub(crate) fn is_resident(&self, entry: &Entry<'_>) -> bool {
        let overrides = &self.0.config.overrides;
        let set = overrides.get(entry.id()).or_else(|| overrides.get(entry.name()));
        set.and_then(|set| set.resident).unwrap_or(entry.is_resident())
    }

    /// The manual-only skills that a person may pick for this caller.
    pub async fn manual_skills(&self, caller: &Caller) -> Result<Vec<Alias>> {
        let (router, person) = (self.router().await?, Caller { is_model: false, ..caller.clone() });
        let is_manual = |entry: &Entry<'_>| entry.is_manual_only() && self.is_offered(&person, entry);
        Ok(aliases(&router.entries().filter(is_manual).collect::<Vec<_>>(), &[]))
    }

    fn offer(&self, router: &Router, caller: &Caller, skill: &Skill) -> Offer {
        let is_reached_by_name = self.entry(router, caller, &skill.name).is_ok_and(|entry| entry.id() == skill.id);
        match (is_reached_by_name, &caller.key) {
            (true, _) => offer(skill, &skill.name),
            (false, Some(_)) => offer(skill, &crate::public_id(&skill.id)),
            (false, None) => offer(skill, &skill.id),
        }
    }
}

fn offer(skill: &Skill, name: &str) -> Offer {
    let contract = &skill.contract;
    Offer {
        name: name.to_owned(),
        description: portable_description(&skill.name, &skill.description).to_owned(),
        executable: skill.is_executable(),
        parameters: contract.input_schema.as_ref().map(flat_schema),
        expected_duration: contract.expected_duration,
        deprecated: contract.deprecated.clone(),
    }
}

/// Instructions name files by absolute path once their folder placeholders are filled in.
fn within<'a>(skill: &Skill, path: &'a str) -> &'a std::path::Path {
    let path = std::path::Path::new(path);
    skill.folder.as_ref().and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(path)
}

fn aliases(entries: &[Entry<'_>], taken: &[&str]) -> Vec<Alias> {
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
    };
    let wanted =
        |entry: &Entry<'_>| if is_plain(entry.name()) { entry.name().to_owned() } else { portable_name(entry.name()) };
    let mut counts: HashMap<String, usize> = taken.iter().map(|&name| (name.to_owned(), 1)).collect();
    entries.iter().for_each(|entry| *counts.entry(wanted(entry)).or_default() += 1);
    let alias = |entry: &Entry<'_>| {
        let name = wanted(entry);
        Alias {
            alias: if counts[&name] == 1 { name } else { marked_name(&name, entry.id()) },
            id: entry.id().to_owned(),
            description: portable_description(entry.name(), entry.description()).to_owned(),
        }
    };
    entries.iter().map(alias).collect()
}

/// The schema that callers see, with its references written out, because some clients refuse `$defs`.
pub fn flat_schema(schema: &Schema) -> Value {
    let mut flat = schema.for_callers();
    if let Some(members) = flat.as_object_mut() {
        members.retain(|key, _| !matches!(key.as_str(), "$defs" | "definitions" | "$schema" | "$id"));
    }
    write_out(&mut flat, schema.json(), &mut Vec::new(), &mut 200);
    flat
}

/// A [`flat_schema`] as a tool's parameters. Model providers insist on an object with properties, and refuse
/// alternatives at the top. The skill's own schema still checks the input.
pub fn tool_schema(flat: Option<Value>) -> skillway_skill::Object {
    let mut schema = flat.and_then(|schema| schema.as_object().cloned()).unwrap_or_default();
    schema.retain(|key, _| !matches!(key.as_str(), "allOf" | "anyOf" | "oneOf" | "not" | "enum"));
    schema.insert("type".to_owned(), "object".into());
    schema.entry("properties").or_insert(json!({}));
    schema
}

/// A reference to itself, or one past the `allowance`, is dropped. The full schema still checks the input.
fn write_out(value: &mut Value, root: &Value, open: &mut Vec<String>, allowance: &mut usize) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| write_out(item, root, open, allowance)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| write_out(member, root, open, allowance));
            let Some(reference) = members.get("$ref").and_then(Value::as_str).map(str::to_owned) else { return };
            members.shift_remove("$ref");
            let target =
                reference.strip_prefix('#').filter(|pointer| !pointer.is_empty()).and_then(|at| root.pointer(at));
            let Some(target) = target.filter(|_| *allowance > 0 && !open.contains(&reference)) else { return };
            let mut target = target.clone();
            *allowance -= 1;
            open.push(reference);
            write_out(&mut target, root, open, allowance);
            open.pop();
            for (key, member) in target.as_object().into_iter().flatten() {
                members.entry(key).or_insert_with(|| member.clone());
            }
        }
        _ => {}
    }
}

/// A skill's input as models send it: an object, that object as JSON text, or nothing.
pub fn input_object(input: Value) -> Result<skillway_skill::Object> {
    let parsed = match input {
        Value::Null => json!({}),
        Value::String(text) if text.trim().is_empty() => json!({}),
        Value::String(text) => serde_json::from_str(&text)
            .map_err(|error| Problem::new(Code::InvalidInput, format!("`input` is not valid JSON: {error}")))?,
        other => other,
    };
    match parsed {
        Value::Object(input) => Ok(input),
        _ => Err(Problem::new(Code::InvalidInput, "`input` must be a JSON object")),
    }
}
