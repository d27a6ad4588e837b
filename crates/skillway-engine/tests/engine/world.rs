//! A simulated driver, whose skills, people and crashes follow a seed. It checks the invariants as it goes.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use skillway_engine::*;
use skillway_skill::{Code, Duration, Problem};

use crate::library;

enum Job {
    Queued(Box<Call>),
    Running(Box<Admitted>),
}

pub struct World {
    pub run: Run,
    pub journal: Vec<Entry>,
    seed: u64,
    rng: Rng,
    now: Timestamp,
    /// The chance of each kind of mishap, at each turn.
    trouble: f32,
    jobs: Vec<Job>,
    /// For each write that must not repeat, how many more times it may take effect.
    allowance: HashMap<String, i32>,
    succeeded: HashSet<String>,
}

impl World {
    pub fn run(seed: u64, trouble: f32) -> Self {
        let mut world = Self::new(seed, trouble, library::random(&mut Rng::with_seed(seed)));
        world.drive(None);
        world
    }

    /// Nothing goes wrong, except for one crash once the journal has this many events.
    pub fn calm(seed: u64, crash_after: Option<usize>) -> Self {
        let mut world = Self::new(seed, 0.0, library::random(&mut Rng::with_seed(seed)));
        world.drive(crash_after);
        world
    }

    pub fn approved_after(days: i64) -> Self {
        let mut bundle = Bundle::default();
        library::add(&mut bundle, "send", json!({"run": {"command": ["true"]}, "effect": "write"}));
        let mut world = Self::new(0, 0.0, bundle);
        world.advance_a_job();
        world.now += SignedDuration::from_hours(24 * days);
        world.drive(None);
        world
    }

    fn new(seed: u64, trouble: f32, skills: Bundle) -> Self {
        let timeout = Duration::from_secs(300);
        let origin = Origin {
            node: None,
            caller: Caller::named("test"),
            request: None,
            yes: false,
            sources: Vec::new(),
            workspace: None,
            timeout,
        };
        let now = Timestamp::UNIX_EPOCH;
        let mut world = Self {
            run: Run::new("run".into(), origin.clone(), now),
            journal: vec![Entry { at: now, event: Event::Requested(origin) }],
            seed,
            rng: Rng::with_seed(seed),
            now,
            trouble,
            jobs: Vec::new(),
            allowance: HashMap::new(),
            succeeded: HashSet::new(),
        };
        let consent = if seed % 2 == 1 { Consent::All } else { Consent::None };
        let step = PlanStep { skill: skills.0.last().unwrap().0.clone(), consent, ..PlanStep::default() };
        let steps = plan::order(vec![step], &skills).unwrap();
        world.record(Event::Planned { steps, unmatched: Vec::new(), skills });
        world
    }

    /// What another process would make of the journal.
    pub fn recovered(&self) -> Run {
        let stored = serde_json::to_string(&self.journal).unwrap();
        Run::replay("run".into(), &serde_json::from_str::<Vec<Entry>>(&stored).unwrap()).unwrap()
    }

    fn mishap(&mut self, weight: f32) -> bool {
        self.rng.f32() < self.trouble * weight
    }

    fn record(&mut self, event: Event) {
        self.now += SignedDuration::from_millis(1);
        let entry = Entry { at: self.now, event };
        for command in self.run.apply(&entry) {
            match command {
                Command::Call(call) => self.jobs.push(Job::Queued(call)),
                Command::Withdraw(step) => {
                    self.jobs.retain(|job| !matches!(job, Job::Queued(call) if call.step == step))
                }
                Command::Stop => {}
            }
        }
        self.journal.push(entry);
    }

    fn drive(&mut self, mut crash_after: Option<usize>) {
        for _ in 0..10_000 {
            if self.run.is_finished() {
                assert!(self.jobs.is_empty(), "seed {}: the run ended with calls under way", self.seed);
                return;
            }
            if crash_after.take_if(|events| self.journal.len() >= *events).is_some() || self.mishap(0.3) {
                self.jobs.clear();
                self.run = self.recovered();
                self.record(Event::Resumed { by: "test".into() });
            } else if self.mishap(0.05) {
                self.record(Event::Cancelled { by: "test".into() });
            } else if self.jobs.is_empty() {
                self.decide();
            } else {
                self.advance_a_job();
            }
        }
    }

    fn decide(&mut self) {
        let waiting = self.run.waiting();
        let (call, wait) =
            waiting.first().unwrap_or_else(|| panic!("seed {}: idle, yet waiting for nobody", self.seed));
        let (step, by, in_doubt, is_approval) =
            (call.step.clone(), "person".to_owned(), call.in_doubt, matches!(wait, Wait::Approval(_)));
        self.record(Event::Resumed { by: by.clone() });
        if !is_approval {
            self.record(Event::Finished { step, outcome: Outcome::Success(Success::default()) });
        } else if self.mishap(2.0) {
            self.record(Event::Rejected { step, by });
        } else {
            // Only a person who was told of the doubt can allow a write to be made again.
            *self.allowance.entry(step.clone()).or_insert(1) += i32::from(in_doubt);
            self.record(Event::Approved { step, by });
        }
    }

    fn advance_a_job(&mut self) {
        let event = match self.jobs.swap_remove(self.rng.usize(..self.jobs.len())) {
            Job::Queued(call) => self.begin(*call),
            Job::Running(admitted) => {
                Event::Finished { step: admitted.call().step.clone(), outcome: self.outcome(&admitted) }
            }
        };
        self.record(event);
    }

    fn begin(&mut self, call: Call) -> Event {
        let step = call.step.clone();
        if !self.run.may_start(&step) {
            return Event::Refused { step, failure: Failure::refused(Code::Cancelled, "stopped") };
        }
        let caller = Caller::named("test");
        let facts = Facts {
            now: self.now,
            caller: &caller,
            overrides: &Overrides::default(),
            grants: &[],
            breaker: Breaker::default(),
            repeats: Repeats::default(),
            missing_programs: &[],
            cached: false,
            unpaid: None,
        };
        let admitted = match admit(BoundCall::new(call, &caller.context, |name| Ok(name.into())).unwrap(), &facts) {
            Admission::Granted(admitted) => admitted,
            Admission::NeedsApproval(call) => return Event::ApprovalNeeded { step, call },
            Admission::Refused(failure) => return Event::Refused { step, failure },
        };
        self.check_order(&step);
        assert!(!self.succeeded.contains(&step), "seed {}: {step} had finished and ran again", self.seed);
        if admitted.writes() && !admitted.call().skill.contract().idempotent {
            let allowance = self.allowance.entry(step.clone()).or_insert(1);
            *allowance -= 1;
            assert!(*allowance >= 0, "seed {}: the write {step} ran twice", self.seed);
        }
        let started = admitted.started(Default::default());
        if *admitted.action() != Action::Steps {
            self.jobs.push(Job::Running(admitted));
        }
        started
    }

    /// Judged from the contracts and the journal, not from the machine's own links.
    fn check_order(&self, step: &str) {
        let views = self.run.steps();
        let view = |place: &str| views.iter().find(|view| view.step == place);
        let Some((outer, id)) = step.rsplit_once('/') else { return };
        let Some(composite) = view(outer).and_then(|view| view.skill.as_ref()) else { return };
        let steps = &self.run.bundle().get(composite).unwrap().contract().steps;
        let Some(declared) = steps.iter().find(|step| id.split(['[', '!']).next() == Some(&step.id)) else { return };
        for earlier in steps.iter().filter(|other| declared.depends_on().contains(&other.id)) {
            let state = view(&format!("{outer}/{}", earlier.id)).unwrap().state;
            let tolerated =
                earlier.on_error == skillway_skill::contract::OnError::Continue && state == StepState::Failed;
            let skipped = earlier.when.is_some() && state == StepState::Skipped;
            assert!(
                state == StepState::Succeeded || tolerated || skipped,
                "seed {}: {step} began while {} was {state:?}",
                self.seed,
                earlier.id
            );
        }
    }

    fn outcome(&mut self, admitted: &Admitted) -> Outcome {
        if *admitted.action() == Action::Instructions {
            return Outcome::Instructions(Instructions { text: String::new(), files: Vec::new() });
        }
        if self.mishap(3.0) {
            let (cause, code) = self
                .rng
                .choice([
                    (Cause::Reported, Code::SkillFailed),
                    (Cause::NotReached, Code::SkillFailed),
                    (Cause::Broke, Code::SkillFailed),
                    (Cause::BadOutput, Code::InvalidOutput),
                ])
                .unwrap();
            return Outcome::Failure(Failure::new(cause, Problem::new(code, "failed").retryable(self.rng.bool())));
        }
        self.succeeded.insert(admitted.call().step.clone());
        Outcome::Success(Success { data: json!({ "inputs": admitted.input().len() }), ..Success::default() })
    }
}
