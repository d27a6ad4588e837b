//! From words to a plan: route the request, bind its parameters, and apply the rule gate.

use jiff::ZonedDateTime;
use serde::Serialize;
use serde_json::{Value, json};
use skillway_bind::Binding;
use skillway_engine::{Bundle, Caller, Consent, Event, PlanStep, Question, plan};
use skillway_router::Decision;
use skillway_skill::{Code, Contract, Object, Problem, Result, Skill};

use crate::Runtime;

/// What `ask` would do.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    pub steps: Vec<PlannedStep>,
    /// Parts of the request that no skill fits.
    pub unmatched: Vec<String>,
    /// When several skills might fit: the question that `ask` would put.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// The nearest skills, when there are no steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Value>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlannedStep {
    pub id: String,
    pub skill: String,
    /// Only what the request gave.
    pub input: Object,
    pub missing: Vec<String>,
    /// The words that each value came from.
    pub sources: Value,
    /// The ids of steps that must succeed first.
    pub after: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
}

/// Skills with their inputs, before the rule gate.
#[derive(Default)]
pub(crate) struct Chosen {
    pub steps: Vec<PlanStep>,
    pub skills: Vec<Skill>,
    pub unmatched: Vec<String>,
}

pub(crate) enum Choice {
    Made(Chosen),
    /// The event that says why not.
    NotMade(Box<Event>),
}

impl Chosen {
    pub fn one(skill: Skill, step: PlanStep) -> Self {
        let step = PlanStep { skill: skill.id.clone(), ..step };
        Self { steps: vec![step], skills: vec![skill], unmatched: Vec::new() }
    }
}

impl Runtime {
    /// Runs nothing and records nothing. With `skill`, only binds.
    pub async fn plan(&self, caller: &Caller, request: &str, skill: Option<&str>) -> Result<Plan> {
        let choice = self.choose(caller, request, skill, false, &mut Vec::new()).await?;
        let chosen = match choice {
            Choice::Made(chosen) => chosen,
            Choice::NotMade(event) => return Ok(without_steps(*event, request)),
        };
        let unmatched = chosen.unmatched.clone();
        let (steps, bundle) = self.arrange(caller, chosen, false).await?;
        let describe = |step: PlanStep| {
            let skill = bundle.get(&step.skill)?.name().to_owned();
            let (missing, question) = step.open.map(|open| (open.missing, Some(open.text))).unwrap_or_default();
            Ok(PlannedStep {
                id: step.id,
                skill,
                input: step.input,
                missing,
                sources: step.sources,
                after: step.after,
                question,
            })
        };
        Ok(Plan { steps: steps.into_iter().map(describe).collect::<Result<_>>()?, unmatched, ..Plan::default() })
    }

    /// Picks the skills for a request and binds their inputs, adding what it learned on the way to `events`.
    pub(crate) async fn choose(
        &self,
        caller: &Caller,
        request: &str,
        named: Option<&str>,
        yes: bool,
        events: &mut Vec<Event>,
    ) -> Result<Choice> {
        let now = local_time(caller)?;
        let (name, words, was_named) = match named {
            Some(name) => (name.to_owned(), request.to_owned(), true),
            None => {
                let route = self.route(caller, request, CANDIDATES).await?;
                let record = json!(route);
                let candidates = record["candidates"].as_array().cloned().unwrap_or_default();
                events.push(Event::Routed { request: request.to_owned(), route: record });
                match (route.decision, route.candidates.first()) {
                    (Decision::Match, Some(leader)) => {
                        (leader.id.clone(), route.request.clone(), route.chosen != skillway_router::Chosen::Ranked)
                    }
                    (Decision::Suggest, _) => {
                        let question = which_one(request, &candidates);
                        return Ok(Choice::NotMade(Box::new(Event::ChoiceNeeded { question, candidates })));
                    }
                    _ => return Ok(Choice::NotMade(Box::new(Event::NoMatch { candidates }))),
                }
            }
        };
        let skill = self.skill(caller, &name).await?;
        let consent = if yes && was_named { Consent::Skill } else { Consent::None };
        // A rule's pattern may begin with the very `/name` that was taken off.
        let has_pattern =
            skill.contract.rules.iter().any(|rule| matches!(rule, skillway_skill::contract::Rule::Regex(_)));
        let binding = skillway_bind::bind(if has_pattern { request } else { &words }, &skill.contract, &now);
        let step = PlanStep { consent, ..bound_step(binding, &skill.contract, words) };
        Ok(Choice::Made(Chosen::one(skill, step)))
    }

    /// Pins the skills and puts the steps in order, with those that they need.
    pub(crate) async fn arrange(
        &self,
        caller: &Caller,
        chosen: Chosen,
        will_run: bool,
    ) -> Result<(Vec<PlanStep>, Bundle)> {
        let (router, Chosen { steps, skills, .. }) = (self.router().await?, chosen);
        let pin = move |runtime: &Self| {
            let bundle = runtime.pin(runtime.gather(&router, skills)?, will_run.then_some(&steps))?;
            Ok((plan::order(steps, &bundle)?, bundle))
        };
        let (mut steps, bundle) = self.blocking(pin).await?;
        for step in steps.iter_mut().filter(|step| step.implied && !step.arguments.is_empty()) {
            let binding =
                skillway_bind::bind(&step.arguments, bundle.get(&step.skill)?.contract(), &local_time(caller)?);
            step.sources = json!(binding.sources);
            step.input = binding.input.into_iter().chain(std::mem::take(&mut step.input)).collect();
        }
        plan::drop_fed_questions(&mut steps, &bundle);
        Ok((steps, bundle))
    }
}

const CANDIDATES: usize = 5;

fn bound_step(binding: Binding, contract: &Contract, words: String) -> PlanStep {
    PlanStep {
        open: open_question(&binding, contract, &words),
        sources: json!(binding.sources),
        input: binding.input,
        arguments: words,
        ..PlanStep::default()
    }
}

/// What is left to ask, in the language of `words`.
pub(crate) fn open_question(binding: &Binding, contract: &Contract, words: &str) -> Option<Question> {
    let missing = binding.asked();
    (!missing.is_empty())
        .then(|| Question { text: skillway_bind::question(contract, &missing, &binding.doubts, words), missing })
}

fn which_one(request: &str, candidates: &[Value]) -> String {
    let names: Vec<&str> = candidates.iter().filter_map(|candidate| candidate["name"].as_str()).collect();
    if request.chars().any(|c| ('\u{4e00}'..='\u{9fff}').contains(&c)) {
        format!("要使用哪个技能：{}？", names.join("、"))
    } else {
        format!("Which skill do you mean: {}?", names.join(", "))
    }
}

fn without_steps(event: Event, request: &str) -> Plan {
    match event {
        Event::ChoiceNeeded { question, candidates } => {
            Plan { question: Some(question), candidates, ..Plan::default() }
        }
        Event::NoMatch { candidates } => Plan { unmatched: vec![request.to_owned()], candidates, ..Plan::default() },
        _ => Plan::default(),
    }
}

/// Now, where the caller is.
pub(crate) fn local_time(caller: &Caller) -> Result<ZonedDateTime> {
    let Some(zone) = &caller.context.timezone else { return Ok(ZonedDateTime::now()) };
    (jiff::Timestamp::now().in_tz(zone))
        .map_err(|_| Problem::new(Code::InvalidRequest, format!("`{zone}` is not a time zone such as Asia/Shanghai")))
}
