//! From words to a plan: route the request, bind its parameters, and apply the rule gate.

use jiff::ZonedDateTime;
use serde_json::{Value, json};
use skillway_bind::Binding;
use skillway_engine::{Bundle, Caller, Consent, Event, PlanStep, Question, plan};
use skillway_router::{Decision, Part};
use skillway_skill::{Code, Contract, Problem, Result, Skill};

use crate::{Plan, PlannedStep, Runtime};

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
        let steps = steps.into_iter().map(|step| PlannedStep::new(step, &bundle)).collect::<Result<_>>()?;
        Ok(Plan { steps, unmatched, ..Plan::default() })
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
        let mut picks = Vec::new();
        let mut chosen = Chosen::default();
        if let Some(name) = named {
            let (name, text) = (name.to_owned(), request.to_owned());
            picks.push(Pick { name, words: text.clone(), text, is_guess: false, follows: false });
        } else {
            let mut parts = self.route_parts(caller, request, CANDIDATES).await?;
            if parts.len() > 1 && parts.iter().all(|part| part.route.decision != Decision::Match) {
                let route = self.route(caller, request, CANDIDATES).await?;
                parts = vec![Part { text: request.to_owned(), route, follows: false }];
            }
            let parts = self.join_repeats(caller, request, parts).await?;
            events.extend(
                parts.iter().map(|part| Event::Routed { request: part.text.clone(), route: json!(part.route) }),
            );
            let parts = self.judged(caller, parts, events).await?;
            if let [whole] = &parts[..]
                && whole.route.matched().is_none()
            {
                return Ok(Choice::NotMade(Box::new(undecided(whole))));
            }
            for part in parts {
                match Pick::of(&part) {
                    Some(pick) => picks.push(pick),
                    None => chosen.unmatched.push(part.text),
                }
            }
        }

        // `--yes` was given for the whole request, and the part that is left out may be what made a write safe.
        let yes = yes && chosen.unmatched.is_empty();
        for pick in picks {
            let skill = self.skill(caller, &pick.name).await?;
            let now = local_time(caller)?;
            let binding = bind(&pick, &skill.contract, &now);
            let binding = self.extract(caller, (&skill, &pick.words), binding, &now, events).await;
            chosen.steps.push(PlanStep {
                skill: skill.id.clone(),
                open: open_question(&binding, &skill.contract, &pick.words),
                sources: json!(binding.sources),
                input: binding.input,
                arguments: pick.words,
                consent: if yes && !pick.is_guess { Consent::Skill } else { Consent::None },
                follows: pick.follows,
                ..PlanStep::default()
            });
            chosen.skills.push(skill);
        }
        Ok(Choice::Made(chosen))
    }

    /// Neighbouring parts for one skill are one call, unless they give a parameter different values.
    async fn join_repeats(&self, caller: &Caller, request: &str, parts: Vec<Part>) -> Result<Vec<Part>> {
        let mut joined: Vec<Part> = Vec::new();
        let mut rest = request;
        for part in parts {
            let (link, after) = rest.split_once(&part.text).unwrap_or((" ", rest));
            rest = after;
            if let Some(last) = joined.last_mut()
                && let Some((first, second)) = Pick::of(last).zip(Pick::of(&part))
                && first.name == second.name
            {
                let (skill, now) = (self.skill(caller, &first.name).await?, local_time(caller)?);
                let [ours, theirs] = [&first, &second].map(|pick| bind(pick, &skill.contract, &now).input);
                if ours.iter().all(|(name, value)| theirs.get(name).is_none_or(|other| other == value)) {
                    last.text.extend([link, &second.text]);
                    last.route.request.extend([link, &second.words]);
                    if second.is_guess {
                        last.route.chosen = skillway_router::Chosen::Ranked;
                    }
                    continue;
                }
            }
            joined.push(part);
        }
        Ok(joined)
    }

    /// Pins the skills and puts the steps in order, with those that they need.
    pub(crate) async fn arrange(
        &self,
        caller: &Caller,
        chosen: Chosen,
        will_run: bool,
    ) -> Result<(Vec<PlanStep>, Bundle)> {
        let (router, Chosen { steps, skills, .. }) = (self.router().await?, chosen);
        let asker = caller.clone();
        let pin = move |runtime: &Self| {
            let bundle = runtime.pin(&asker, runtime.gather(&router, &asker, skills)?, will_run.then_some(&steps))?;
            Ok((plan::order(steps, &bundle)?, bundle))
        };
        let (mut steps, bundle) = self.blocking(pin).await?;
        for step in steps.iter_mut().filter(|step| step.implied && !step.arguments.is_empty()) {
            let binding =
                skillway_bind::bind(&step.arguments, bundle.get(&step.skill)?.contract(), &local_time(caller)?);
            // A default must not stand in for words that were unclear. The asker leaves that question to this step.
            step.open = open_question(&binding, bundle.get(&step.skill)?.contract(), &step.arguments);
            step.sources = json!(binding.sources);
            step.input = binding.input.into_iter().chain(std::mem::take(&mut step.input)).collect();
        }
        plan::drop_fed_questions(&mut steps, &bundle);
        Ok((steps, bundle))
    }
}

const CANDIDATES: usize = 5;

/// One part of a request, and the skill that takes it.
struct Pick {
    name: String,
    text: String,
    /// The text without the words that named the skill.
    words: String,
    /// Neither a name nor a rule picked it.
    is_guess: bool,
    follows: bool,
}

impl Pick {
    fn of(part: &Part) -> Option<Self> {
        Some(Self {
            name: part.route.matched()?.id.clone(),
            text: part.text.clone(),
            words: part.route.request.clone(),
            is_guess: part.route.chosen == skillway_router::Chosen::Ranked,
            follows: part.follows,
        })
    }
}

fn bind(pick: &Pick, contract: &Contract, now: &ZonedDateTime) -> Binding {
    // A rule's pattern may begin with the very `/name` that was taken off.
    let has_pattern = contract.rules.iter().any(|rule| matches!(rule, skillway_skill::contract::Rule::Regex(_)));
    skillway_bind::bind(if has_pattern { &pick.text } else { &pick.words }, contract, now)
}

fn undecided(whole: &Part) -> Event {
    let candidates: Vec<Value> = whole.route.candidates.iter().map(|candidate| json!(candidate)).collect();
    match whole.route.decision {
        Decision::Suggest => Event::ChoiceNeeded { question: which_one(&whole.text, &candidates), candidates },
        _ => Event::NoMatch { candidates },
    }
}

/// What is left to ask, in the language of `words`.
pub(crate) fn open_question(binding: &Binding, contract: &Contract, words: &str) -> Option<Question> {
    let missing = binding.asked();
    (!missing.is_empty()).then(|| Question {
        text: skillway_bind::question(contract, &missing, &binding.doubts, words),
        missing,
        offered: skillway_bind::offered(contract, &binding.doubts),
    })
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
