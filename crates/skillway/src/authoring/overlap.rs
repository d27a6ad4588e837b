//! The lint rules between skills: names, references, and what the router makes of them.

use std::collections::{BTreeSet, HashMap, HashSet};

use rayon::prelude::*;
use skillway_engine::Caller;
use skillway_router::{Candidate, Chosen, Entry, RouteOptions, Router, Wait};
use skillway_skill::lint::{Finding, Review, Rule};
use skillway_skill::{Result, Skill};
use unicode_normalization::UnicodeNormalization;

/// Cyrillic and Greek letters, and digits, each followed by the letter that it passes for.
const LOOK_ALIKES: &str = "аa еe оo рp сc уy хx іi јj ѕs οo αa νv ρp 0o 1l";

pub(super) struct Overlap<'a> {
    runtime: &'a crate::Runtime,
    router: &'a Router,
    options: RouteOptions<'a>,
    /// The skills in use, under what their names look like.
    by_look: HashMap<String, Vec<Entry<'a>>>,
}

impl<'a> Overlap<'a> {
    pub fn new(runtime: &'a crate::Runtime, router: &'a Router, options: &RouteOptions<'a>, caller: &Caller) -> Self {
        let mut by_look: HashMap<String, Vec<Entry>> = HashMap::new();
        for entry in router.entries().filter(|entry| caller.may_use(entry.id(), entry.name())) {
            by_look.entry(look(entry.name())).or_default().push(entry);
        }
        // A verdict from keywords alone would differ from the one that a warm router gives.
        Self { runtime, router, options: RouteOptions { wait: Wait::UntilReady, ..*options }, by_look }
    }

    pub fn check<'s>(&self, skills: &[&'s Skill]) -> Result<Vec<Finding>> {
        let offered = self.router.entries().filter(|entry| self.options.filter.is_none_or(|filter| filter(entry)));
        let routable: HashMap<&str, Entry> =
            offered.filter(|entry| !entry.is_manual_only()).map(|entry| (entry.id(), entry)).collect();
        let routed = |skill: &Skill| routable.get(skill.id.as_str()).filter(|_| routable.len() > 1);
        // Most skills are far ahead on their own words, and need no pass through the encoder.
        let is_contested = |skill: &&Skill| {
            skill.description.contains(char::is_alphanumeric)
                && routed(skill).is_some_and(|entry| !self.router.stands_out(entry, &self.options))
        };
        let contested: Vec<bool> = skills.par_iter().map(is_contested).collect();
        let descriptions = skills.iter().zip(&contested).filter(|(_, is)| **is).map(|(skill, _)| &skill.description);
        let examples = skills.iter().filter(|skill| routed(skill).is_some()).flat_map(|skill| &skill.contract.examples);
        let texts = descriptions.chain(examples.map(|example| &example.text));
        let options = &self.router.prepare_for(texts.map(String::as_str), &self.options);

        let review = |(skill, is_contested): (&&'s Skill, bool)| {
            let mut review = Review::of(skill);
            self.names(&mut review);
            self.references(&mut review);
            if routed(skill).is_some() {
                self.examples(&mut review, options)?;
            }
            Ok((review, if is_contested { self.rival(skill, options)? } else { None }))
        };
        let reviews: Vec<_> = skills.par_iter().zip(contested).map(review).collect::<Result<_>>()?;
        let (mut findings, mut pairs) = (Vec::new(), HashSet::new());
        for (mut review, rival) in reviews {
            let skill = review.skill;
            if let Some(rival) =
                rival.filter(|rival| pairs.insert(BTreeSet::from([skill.id.clone(), rival.id.clone()])))
            {
                let (name, other) = (&skill.name, rival.name);
                let message = format!("the router cannot tell `{name}` from `{other}`, even by its own description");
                review.report(Rule::LookAlike, &["description"], message);
            }
            findings.append(&mut review.findings);
        }
        Ok(findings)
    }

    fn names(&self, review: &mut Review) {
        let skill = review.skill;
        let alike = self.by_look.get(&look(&skill.name)).map_or(&[][..], Vec::as_slice);
        let mut others = alike.iter().filter(|entry| entry.id() != skill.id);
        if let Some(namesake) = others.clone().find(|entry| entry.name() == skill.name) {
            let (rule, how) = match alike.iter().any(|entry| entry.id() == skill.id) {
                true => (Rule::DuplicateName, "so neither can be called by it"),
                false => (Rule::HiddenSkill, "and hides this skill from an earlier source"),
            };
            review.report(rule, &["name"], format!("{} has the name `{}` too, {how}", namesake.id(), skill.name));
        } else if let Some(other) = others.next() {
            review.report(
                Rule::ConfusableName,
                &["name"],
                format!("`{}` is easily taken for `{}`", skill.name, other.name()),
            );
        }
    }

    fn references(&self, review: &mut Review) {
        let skill = review.skill;
        // Other tools give `needs` other meanings, and it runs nothing until the skill itself does.
        if !skill.is_executable() {
            return;
        }
        for found in self.runtime.link_problems(self.router, skill) {
            review.add(Finding::new(Rule::SkillReference, &found.path, found.line, found.problem.message));
        }
        if let Some(Err(problem)) = skill
            .contract
            .fallback_skill
            .as_ref()
            .map(|name| self.runtime.referenced(self.router, &Caller::default(), skill, name))
        {
            review.report(Rule::SkillReference, &["fallback_skill"], problem.message);
        }
    }

    /// No request suits a skill better than its own description, so one that loses or ties there always will.
    fn rival(&self, skill: &Skill, options: &RouteOptions) -> Result<Option<Candidate>> {
        let route = self.router.route(&skill.description, options)?;
        let rival = match &route.candidates[..] {
            _ if route.chosen != Chosen::Ranked => None,
            [first, second, ..] if first.id == skill.id => Some(second).filter(|_| route.tied),
            [first, ..] => Some(first).filter(|first| first.id != skill.id),
            [] => None,
        };
        Ok(rival.filter(|rival| rival.name != skill.name).cloned())
    }

    fn examples(&self, review: &mut Review, options: &RouteOptions) -> Result<()> {
        let skill = review.skill;
        let examples = skill.contract.examples.iter().enumerate();
        for (position, example) in examples.filter(|(_, example)| example.text.contains(char::is_alphanumeric)) {
            let route = self.router.route(&example.text, options)?;
            let contenders = route.candidates.iter().take(if route.tied { 2 } else { 1 });
            let Some(rival) = contenders.into_iter().find(|candidate| candidate.name != skill.name) else { continue };
            let (keys, text) = (["examples", &position.to_string()], &example.text);
            match route.tied {
                true => review.report(
                    Rule::LookAlike,
                    &keys,
                    format!("the example \"{text}\" fits `{}` as well", rival.name),
                ),
                false => review.report(
                    Rule::ExampleMisrouted,
                    &keys,
                    format!("the example \"{text}\" goes to `{}`", rival.name),
                ),
            }
        }
        Ok(())
    }
}

/// The same for names that differ only in case, separators, plurals, the order of words or look-alike letters.
fn look(name: &str) -> String {
    let plain = |c: char| LOOK_ALIKES.split(' ').find_map(|pair| pair.strip_prefix(c)?.chars().next()).unwrap_or(c);
    let mut spaced = String::new();
    for c in name.nfkc() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let folded: String = spaced.to_lowercase().chars().map(plain).collect();
    let words = folded.split(['-', '_', ' ', '.', ':', '/']).map(|word| word.strip_suffix('s').unwrap_or(word));
    let mut words: Vec<&str> = words.collect();
    // `csv-to-json` and `json-to-csv` are two things.
    if !words.contains(&"to") {
        words.sort_unstable();
    }
    words.concat()
}
