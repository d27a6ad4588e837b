//! Teaches the router, and keeps a router that knows what was taught.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillway_engine::Caller;
use skillway_router::{Lesson, Router};
use skillway_skill::{Code, Problem, Result};
use skillway_store::Feedback;
use tokio::sync::Mutex;

use crate::Runtime;

/// How soon a running process notices feedback that another process took.
const RECHECK: Duration = Duration::from_secs(1);
const MAX_REQUEST_BYTES: usize = 64 << 10;

/// The request that feedback is about.
#[derive(Clone, Debug)]
pub enum Subject {
    /// That of the run with this `trace_id`.
    Run(String),
    /// These words.
    Request(String),
}

#[derive(Default)]
pub(crate) struct Lessons(Mutex<Option<Taught>>);

impl Lessons {
    /// Has the next request read the feedback again.
    pub async fn outdate(&self) {
        self.0.lock().await.iter_mut().for_each(|taught| taught.checked = None);
    }
}

/// What routing needs of a [`Feedback`].
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Learned {
    request: String,
    skill: Option<String>,
    skill_id: Option<String>,
}

impl From<Feedback> for Learned {
    fn from(Feedback { request, skill, skill_id, .. }: Feedback) -> Self {
        Self { request, skill, skill_id }
    }
}

struct Taught {
    library: Router,
    feedback: Vec<Learned>,
    router: Router,
    checked: Option<Instant>,
}

impl Runtime {
    /// Teaches that `skill` is the one for a request, or with `None` that no skill is. It holds for every caller.
    pub async fn teach(&self, caller: &Caller, subject: Subject, skill: Option<&str>) -> Result<Feedback> {
        let invalid = |message: String| Problem::new(Code::InvalidRequest, message);
        let request = match subject {
            Subject::Request(request) => request,
            Subject::Run(id) => {
                let request = self.recorded(caller, &id).await?.0.origin().request.clone();
                request.ok_or_else(|| {
                    invalid(format!("run `{id}` called a skill by name, so it has no request to learn from"))
                })?
            }
        };
        if request.len() > MAX_REQUEST_BYTES {
            return Err(Problem::new(Code::TooLarge, "feedback takes a request of up to 64 KiB"));
        }
        if !request.chars().any(char::is_alphanumeric) {
            return Err(invalid("the request has no words to learn from".into()));
        }
        let skill = match skill {
            Some(name) => Some(self.skill(caller, name).await?),
            None => None,
        };
        if let Some(skill) = skill.as_ref().filter(|skill| skill.manual_only) {
            return Err(invalid(format!("`{}` is manual-only, so only its name can pick it", skill.name)));
        }
        let (skill, skill_id) = skill.map(|skill| (skill.name, skill.id)).unzip();
        let (at, caller, request) = (Timestamp::now(), caller.name().to_owned(), request.trim().to_owned());
        let added = self.store().await?.add_feedback(Feedback { id: 0, at, caller, request, skill, skill_id }).await?;
        self.take_up_feedback().await;
        Ok(added)
    }

    /// Notes that a person had to put a run's result right, or takes that back. Reports count it; routing does not.
    pub async fn mark_corrected(&self, caller: &Caller, id: &str, corrected: bool) -> Result<()> {
        if self.recorded(caller, id).await?.0.headline().is_none() {
            return Err(Problem::new(
                Code::InvalidRequest,
                format!("run `{id}` called no skill, so none was corrected"),
            ));
        }
        self.store().await?.set_corrected(id, caller.name(), corrected).await
    }

    /// Oldest first. A caller that may read only its own runs sees only its own feedback.
    pub async fn feedback(&self, caller: &Caller) -> Result<Vec<Feedback>> {
        let mut feedback = self.store().await?.feedback().await?;
        feedback.retain(|one| !caller.own_runs_only || one.caller == caller.name());
        Ok(feedback)
    }

    /// Takes back the feedback with this id, or else the latest, and returns it.
    pub async fn undo_feedback(&self, caller: &Caller, id: Option<i64>) -> Result<Feedback> {
        let found = self.feedback(caller).await?.into_iter().rfind(|one| id.is_none_or(|id| one.id == id));
        let which = id.map_or("to undo".to_owned(), |id| format!("with the id {id}"));
        let found = found.ok_or_else(|| Problem::new(Code::NotFound, format!("there is no feedback {which}")))?;
        self.store().await?.remove_feedback(found.id).await?;
        self.take_up_feedback().await;
        Ok(found)
    }

    /// The library as it is now, with all feedback applied.
    pub(crate) async fn taught_router(&self) -> Result<Router> {
        let library = self.router().await?;
        let mut taught = self.0.lessons.0.lock().await;
        let known = taught.as_ref().filter(|taught| taught.library.is(&library));
        if let Some(known) = known.filter(|known| known.checked.is_some_and(|at| at.elapsed() < RECHECK)) {
            return Ok(known.router.clone());
        }
        let feedback = self.stored_feedback().await.unwrap_or_else(|problem| {
            if taught.is_none() {
                self.warn(&format!("routing without feedback: {problem}"));
            }
            taught.as_ref().map(|taught| taught.feedback.clone()).unwrap_or_default()
        });
        let router = match known.filter(|known| known.feedback == feedback) {
            Some(known) => known.router.clone(),
            None if feedback.is_empty() => library.clone(),
            None => {
                let (library, feedback) = (library.clone(), feedback.clone());
                self.blocking(move |_| library.with_lessons(lessons(&library, feedback))).await?
            }
        };
        Ok(taught.insert(Taught { library, feedback, router, checked: Some(Instant::now()) }).router.clone())
    }

    async fn take_up_feedback(&self) {
        // The change is stored, so a failure here only delays it until the next look at the store.
        let _ = self.catch_up().await;
        self.0.lessons.outdate().await;
    }

    /// Routing alone never creates the database, and never asks a shared one.
    async fn stored_feedback(&self) -> Result<Vec<Learned>> {
        if self.shares_store() {
            self.copied_lessons()
        } else if self.has_store() {
            Ok(self.store().await?.feedback().await?.into_iter().map(Learned::from).collect())
        } else {
            Ok(Vec::new())
        }
    }
}

/// Feedback belongs to a skill's id. When the library has no such id, as after a move or a release, the name carries it.
fn lessons(library: &Router, feedback: Vec<Learned>) -> Vec<Lesson> {
    let taught: HashSet<&str> = feedback.iter().filter_map(|one| one.skill_id.as_deref()).collect();
    let present: HashSet<&str> = library.entries().map(|entry| entry.id()).filter(|id| taught.contains(id)).collect();
    let lesson = |one: Learned| Lesson {
        request: one.request,
        skill: one.skill_id.filter(|id| present.contains(id.as_str())).or(one.skill),
    };
    feedback.into_iter().map(lesson).collect()
}
