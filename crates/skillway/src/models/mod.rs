//! The config's language models, and the jobs in which one only advises: if it fails, the request goes on without it.

mod extract;
mod judge;
mod reply;
mod trials;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use skillway_engine::{Caller, Event, Job, Key};
use skillway_exec::{Chat, Model, Reply};
use skillway_skill::{Code, Contract, Problem, Skill};

pub use self::trials::{Arm, Comparison, JudgeReport, ParameterReport, Tally, Usage};
use crate::{Config, Runtime};

const ADVICE_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a model that is down is left alone, so that each request does not wait for it again.
const REST: Duration = Duration::from_secs(30);
/// In bytes. A longer request holds pasted material, which is not sent for advice.
const LONGEST_REQUEST: usize = 64 << 10;

pub(crate) struct Models {
    entries: BTreeMap<String, Model>,
    down_since: Mutex<BTreeMap<String, Instant>>,
}

impl Models {
    pub fn new(config: &Config) -> Self {
        let entries = config.models.iter().map(|(name, entry)| (name.clone(), Model::new(name.clone(), entry.clone())));
        Self { entries: entries.collect(), down_since: Mutex::default() }
    }

    /// The entry that the skill names, else the one named after the job, else `default`.
    pub fn for_job(&self, job: Job, contract: Option<&Contract>) -> Option<&Model> {
        let does_it = |model: &&Model| match &model.settings.jobs {
            Some(jobs) => jobs.contains(&job),
            None => job != Job::Answer || model.name == job.as_str(),
        };
        // A skill that names a model keeps its data to that one.
        match contract.and_then(|contract| self.named_by(contract)) {
            Some(own) => Some(own).filter(does_it),
            None => [job.as_str(), "default"].into_iter().filter_map(|name| self.entries.get(name)).find(does_it),
        }
    }

    fn named_by(&self, contract: &Contract) -> Option<&Model> {
        self.entries.get(contract.model.as_ref()?)
    }

    /// The model that follows a plain skill for this caller. An agent follows one itself.
    pub fn follower(&self, caller: &Caller, skill: &Skill) -> Option<&Model> {
        self.for_job(Job::Follow, Some(&skill.contract)).filter(|_| !caller.is_model && !skill.is_executable())
    }

    fn down_since(&self) -> MutexGuard<'_, BTreeMap<String, Instant>> {
        self.down_since.lock()
    }
}

impl Runtime {
    /// What `read` makes of the model's next reply. With no usable reply, warns and gives `None`.
    pub(crate) async fn consult<T>(
        &self,
        caller: &Caller,
        (model, job): (&Model, Job),
        chat: &mut Chat,
        events: &mut Vec<Event>,
        read: impl FnOnce(Reply) -> Result<T, &'static str>,
    ) -> Option<T> {
        let models = &self.0.models;
        if models.down_since().get(&model.name).is_some_and(|since| since.elapsed() < REST) {
            self.warn(&format!("the model `{}` was down a moment ago; going on without it", model.name));
            return None;
        }
        // A reply is part of a call that has been paid for. The other jobs may lead to no call at all.
        if job != Job::Reply
            && let Some(unpaid) = self.charge_for(caller, job.as_str(), Key::DEFAULT_COST).await.unwrap_or_else(Some)
        {
            self.warn(&format!("{unpaid}; going on without the model `{}`", model.name));
            return None;
        }
        // Advice must leave the request most of its time.
        let share = self.0.config.request_timeout.map_or(Duration::MAX, |whole| whole.0 / 4);
        let timeout = model.settings.timeout.map_or(ADVICE_TIMEOUT, |timeout| timeout.0).min(share);
        let (reply, mut record) = model.reply(chat, job, timeout).await;
        let nonsense = |why| Problem::new(Code::ModelFailed, format!("the model `{}` {why}", model.name));
        let advice = reply.and_then(|reply| read(reply).map_err(nonsense));
        if let Err(problem) = &advice {
            self.warn(&format!("{problem}; going on without it"));
            if problem.retryable {
                models.down_since().insert(model.name.clone(), Instant::now());
            }
            record.error = Some(problem.clone());
        }
        events.push(Event::ModelCalled(record));
        advice.ok()
    }
}

/// The start of a text, and how much was left out.
pub(crate) fn clip(text: &str, bytes: usize) -> String {
    let (shown, rest) = text.split_at(text.floor_char_boundary(bytes));
    if rest.is_empty() { shown.to_owned() } else { format!("{shown}\n[{} more bytes are not shown]", rest.len()) }
}
