//! Skills that are functions of the embedding program.
//!
//! Only a process that has a function can call it. Any other records what it is told and leaves the call queued, as a
//! crash would, so that `resume` in the right process goes on from there.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde_json::Value;
use skillway_engine::{Context, Envelope, Event, Pinned, Run, Status};
use skillway_exec::{FunctionError, FunctionWork};
use skillway_skill::{Code, Contract, Functions, Object, Problem, Result, Skill, Source};

use crate::Runtime;

type Body = Arc<dyn Fn(FunctionCall) -> FunctionWork + Send + Sync>;

/// What [`Runtime::register`] needs to know about a function.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Hides any skill of the same name in the library.
    pub name: String,
    /// What requests are routed by.
    pub description: String,
    /// An object with the keys of a `skillway.yaml`, except `run`, `steps`, `result` and `permissions`.
    pub contract: Value,
    /// Any text that changes with the function's code. Cached results and the breaker belong to one revision.
    pub revision: String,
}

impl Function {
    /// A function with no revision.
    pub fn new(name: impl Into<String>, description: impl Into<String>, contract: Value) -> Self {
        Self { name: name.into(), description: description.into(), contract, revision: String::new() }
    }
}

/// What a function is called with.
#[derive(Clone, Debug, Serialize)]
pub struct FunctionCall {
    /// It has met the contract, and has its defaults.
    pub input: Object,
    /// That of the caller who began the run.
    pub context: Context,
    /// The run's id.
    pub trace_id: String,
    /// The same for every attempt at one step of one run.
    pub idempotency_key: String,
}

#[derive(Clone, Default)]
pub(crate) struct Registry(Arc<Mutex<Registered>>);

#[derive(Default)]
struct Registered {
    skills: Functions,
    /// By id, with what each promises.
    bodies: HashMap<String, (Contract, Body)>,
}

/// A run that waited goes on after the function's code has changed, as it would with a server's, but not after its
/// contract has.
fn promise(skill: &Skill) -> Contract {
    Contract { run: None, ..skill.contract.clone() }
}

impl Registry {
    fn lock(&self) -> MutexGuard<'_, Registered> {
        self.0.lock()
    }

    /// The functions as they are now, and then the sources that are files.
    pub fn before(&self, sources: Vec<Source>) -> Vec<Source> {
        let functions = Some(self.lock().skills.clone()).filter(|functions| !functions.is_empty());
        functions.map(Source::Functions).into_iter().chain(sources.into_iter().filter(Source::is_on_disk)).collect()
    }

    /// Whether nothing has been registered since [`Self::before`] gave these.
    pub fn is_in(&self, sources: &[Source]) -> bool {
        let skills = &self.lock().skills;
        skills.is_empty() || matches!(sources.first(), Some(Source::Functions(known)) if known == skills)
    }

    pub fn body(&self, pinned: &Pinned) -> Result<Body> {
        let name = pinned.name();
        let why = match self.lock().bodies.get(&pinned.skill.id) {
            Some((promised, body)) if *promised == promise(&pinned.skill) => return Ok(Arc::clone(body)),
            Some(_) => format!("`{name}` has another contract than this run began with; cancel it and call again"),
            None => format!("`{name}` is a function in another program, and runs when that program resumes the run"),
        };
        Err(Problem::new(Code::Conflict, why))
    }

    /// Why this process cannot call the skill, if it is a function.
    pub fn lacks(&self, pinned: &Pinned) -> Option<Problem> {
        pinned.skill.is_function().then(|| self.body(pinned).err())?
    }
}

/// Whether the run, once it has these events, may call a function. No cluster carries such a run.
pub(crate) fn calls_functions(run: &Run, events: &[Event]) -> bool {
    let planned = events.iter().filter_map(|event| match event {
        Event::Planned { skills, .. } => Some(skills),
        _ => None,
    });
    planned.chain([run.bundle()]).any(|bundle| bundle.0.values().any(|pinned| pinned.skill.is_function()))
}

impl Runtime {
    /// Makes a function a skill of this runtime, in place of any function of the same name. It is routed, admitted,
    /// verified and journalled like any other, and is a write unless its contract says `read`.
    ///
    /// It is not sandboxed, and neither a timeout nor a cancellation stops it. It runs as a Tokio task, so it must
    /// not block.
    ///
    /// ```no_run
    /// # fn example(runtime: &skillway::Runtime) -> skillway::Result<()> {
    /// use serde_json::json;
    /// use skillway::Function;
    ///
    /// let contract = json!({"effect": "read", "input": {"text": {"type": "string", "required": true}}});
    /// runtime.register(Function::new("word-count", "Count the words in a text.", contract), |call| async move {
    ///     Ok(json!({"words": call.input["text"].as_str().unwrap_or_default().split_whitespace().count()}))
    /// })?;
    /// # Ok(()) }
    /// ```
    pub fn register<Work>(
        &self,
        function: Function,
        body: impl Fn(FunctionCall) -> Work + Send + Sync + 'static,
    ) -> Result<()>
    where
        Work: Future<Output = Result<Value, FunctionError>> + Send + 'static,
    {
        let Function { name, description, contract, revision } = function;
        let contract = match contract {
            Value::Object(keys) => keys,
            Value::Null => Object::new(),
            _ => return Err(Problem::new(Code::InvalidSkill, format!("the contract of `{name}` must be an object"))),
        };
        let skill = Skill::of_function(&name, &description, contract, &revision)?;
        let body: Body = Arc::new(move |call| Box::pin(body(call)));
        let mut registered = self.0.functions.lock();
        registered.bodies.insert(skill.id.clone(), (promise(&skill), body));
        registered.skills.insert(skill);
        Ok(())
    }

    /// Why this process must leave one of a run's calls to another.
    pub(crate) fn out_of_reach(&self, run: &Run, skill: &Pinned) -> Option<Problem> {
        let functions = &self.0.functions;
        // Another node's workspace is out of sight too, so there its other calls wait along with the function.
        let others = run.bundle().0.values().take_while(|_| !self.is_from_this_node(run));
        others.map(|other| &**other).chain([skill]).find_map(|pinned| functions.lacks(pinned))
    }

    /// The run's envelope, whose `reply` says so if it waits for another program.
    pub(crate) fn standing(&self, run: &Run) -> Envelope {
        let mut envelope = run.envelope();
        if envelope.status == Status::Running && !run.is_executing() {
            envelope.reply = self.only_elsewhere(run).map(|why| format!("{why}."));
        }
        envelope
    }

    /// Why going on with the run here would do nothing, if that is so.
    pub(crate) fn only_elsewhere(&self, run: &Run) -> Option<Problem> {
        let reasons: Option<Vec<Problem>> = run.open_skills().map(|skill| self.out_of_reach(run, skill)).collect();
        reasons?.into_iter().next()
    }
}

#[cfg(test)]
mod tests;
