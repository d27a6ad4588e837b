//! Begins a run.

use jiff::Timestamp;
use skillway_engine::{Caller, Consent, Entry, Event, Origin, PlanStep, Script};
use skillway_skill::{Code, Duration, Object, Problem, Result};

use crate::driver::{Driver, Recorder, new_run_id};
use crate::planning::{Choice, Chosen};
use crate::state::Lock;
use crate::{Running, Runtime};

pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
const LONGEST_REQUEST: usize = 1 << 20;

/// What a run is to do.
#[derive(Clone, Debug)]
pub enum Request {
    /// Words to route, or with `skill` only to bind.
    Ask {
        /// What the user said, up to 1 MiB.
        request: String,
        /// A skill's name or id, which skips routing.
        skill: Option<String>,
    },
    /// A skill, with its input as data.
    Run {
        /// Its name, its id or `NAME@VERSION`.
        skill: String,
        /// It is checked against the skill's schema.
        input: Object,
    },
    /// One of a plain skill's scripts.
    Exec {
        /// Its name or id.
        skill: String,
        /// Which script, with its arguments.
        script: Script,
    },
}

/// What [`Runtime::submit`] takes.
#[derive(Clone, Debug)]
pub struct Submission {
    /// What to do.
    pub request: Request,
    /// Confirms writes in advance. For words, that covers only a skill that they name or that a rule matched.
    pub yes: bool,
}

impl Submission {
    /// Words for which a skill is to be picked and its parameters filled.
    pub fn ask(request: impl Into<String>) -> Self {
        Self { request: Request::Ask { request: request.into(), skill: None }, yes: false }
    }

    /// A call of one skill, by its name, its id or `NAME@VERSION`.
    pub fn run(skill: impl Into<String>, input: Object) -> Self {
        Self { request: Request::Run { skill: skill.into(), input }, yes: false }
    }
}

impl Runtime {
    /// Plans the request and sets it going. A request that cannot be planned is still a run, which ends with the reason.
    pub async fn submit(&self, caller: &Caller, submission: Submission) -> Result<Running> {
        self.submit_as(caller, submission, new_run_id(), None).await
    }

    /// `lock` is the run's, if the caller already holds it.
    pub(crate) async fn submit_as(
        &self,
        caller: &Caller,
        submission: Submission,
        id: String,
        lock: Option<Lock>,
    ) -> Result<Running> {
        let words = match &submission.request {
            Request::Ask { request, .. } if request.len() > LONGEST_REQUEST => {
                return Err(Problem::new(Code::TooLarge, "the request is longer than the limit of 1 MiB"));
            }
            Request::Ask { request, .. } => Some(request.clone()),
            Request::Run { .. } | Request::Exec { .. } => None,
        };
        let origin = Origin {
            caller: caller.clone(),
            request: words,
            yes: submission.yes,
            sources: self.0.library.source_names(),
            workspace: self.0.workspace.clone(),
            node: self.node_name().map(str::to_owned),
            timeout: self.0.config.request_timeout.unwrap_or(REQUEST_TIMEOUT),
        };
        let requested = Entry { at: Timestamp::now(), event: Event::Requested(origin) };
        let (store, events) = tokio::join!(self.store(), self.opening(caller, submission));
        let recorder = Recorder::begin(self, store?, id, requested)?;
        self.share_files(recorder.run.bundle(), &events).await?;
        if self.0.cluster.is_some() && !crate::functions::calls_functions(&recorder.run, &events) {
            return self.begin_in_cluster(recorder, events).await;
        }
        let lock = match lock {
            Some(lock) => lock,
            None => (self.try_lock(recorder.run.id()).await?)
                .ok_or_else(|| Problem::new(Code::Internal, "a run id repeated"))?,
        };
        Ok(Driver::new(recorder, lock).spawn(events))
    }

    /// The events that lead from a request to its plan, or to the reason that it has none.
    pub(crate) async fn opening(&self, caller: &Caller, submission: Submission) -> Vec<Event> {
        let mut events = Vec::new();
        let mut again = self.0.library.search.shelf.folder.exists().then(|| submission.clone());
        let mut next = submission;
        let last = loop {
            let planned = self.planned(caller, next, &mut events).await;
            let may_be_damage =
                |problem: &Problem| matches!(problem.kind(), Code::NotFound | Code::InvalidSkill | Code::Io);
            let Some(retry) = again.take().filter(|_| planned.as_ref().is_err_and(may_be_damage)) else {
                break planned;
            };
            if !Box::pin(async { self.mend_releases().await && self.take_up_edits().await.is_ok() }).await {
                break planned;
            }
            events.clear();
            next = retry;
        };
        events.push(last.unwrap_or_else(|problem| Event::Abandoned { problem }));
        events
    }

    async fn planned(&self, caller: &Caller, submission: Submission, events: &mut Vec<Event>) -> Result<Event> {
        let consent = if submission.yes { Consent::All } else { Consent::None };
        let step = PlanStep { consent, ..PlanStep::default() };
        let chosen = match submission.request {
            Request::Ask { request, skill } => {
                match self.choose(caller, &request, skill.as_deref(), submission.yes, events).await? {
                    Choice::Made(chosen) => chosen,
                    Choice::NotMade(event) => return Ok(*event),
                }
            }
            Request::Run { skill, input } => {
                skillway_engine::check_depth(input.values(), Code::InvalidInput)?;
                self.note_choice(caller, &skill);
                Chosen::one(self.skill(caller, &skill).await?, PlanStep { input, ..step })
            }
            Request::Exec { skill, script } => {
                Chosen::one(self.skill(caller, &skill).await?, PlanStep { script: Some(script), ..step })
            }
        };
        let unmatched = chosen.unmatched.clone();
        let (steps, skills) = self.arrange(caller, chosen, true).await?;
        Ok(Event::Planned { steps, unmatched, skills })
    }
}
