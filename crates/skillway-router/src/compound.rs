//! Splits a request that asks for several things, and routes each on its own.

use std::ops::Range;

use skillway_skill::Result;

use crate::decide::check;
use crate::rank::query::MAX_PARTS;
use crate::text::clauses::{self, Clause, Link};
use crate::text::{terms, words};
use crate::{Decision, Route, RouteOptions, Router};

/// A longer request is a task with its material, not a list of tasks.
const MAX_COMPOUND_BYTES: usize = 2_000;
/// A neighbour's skill is looked for among this many of a clause's candidates.
const CONSIDERED: usize = 20;
/// A clause stays with a neighbour whose skill has this share of its leader's score.
const NEARLY_AS_WELL: f64 = 0.85;
/// This share is enough for a clause that has no `match` of its own, or does not read as a task.
const PASSABLY: f64 = 0.6;
/// In a small library every skill is near the leader of a clause that fits none. So the skill must also have this share
/// of the score that it has on its own clause.
const OF_ITS_OWN: f64 = 0.35;
const ANSWERING_WORDS: &str =
    "tell let know show give provide explain help assist list details information results answer suggestions";

/// One thing that a request asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub text: String,
    pub route: Route,
    /// The request puts it after the parts before it, as "and then" does.
    pub follows: bool,
}

struct Task {
    range: Range<usize>,
    link: Link,
    route: Route,
}

impl Task {
    fn skill(&self) -> Option<&str> {
        self.route.candidates.first().filter(|_| self.route.decision != Decision::None).map(|leader| leader.id.as_str())
    }

    fn is_sure(&self) -> bool {
        self.route.decision == Decision::Match
    }

    /// Whether this task's skill has `share` of the best score on `other`.
    fn could_take(&self, other: &Self, share: f64) -> bool {
        let (Some(own), [leader, ..]) = (self.route.matched(), &other.route.candidates[..]) else { return false };
        let least = (share * leader.score).max(OF_ITS_OWN * own.score);
        other.route.candidates.iter().any(|candidate| candidate.id == own.id && candidate.score >= least)
    }
}

impl Router {
    /// The request's parts, in its order; just one if it asks for one thing.
    ///
    /// A clause that only says more about its neighbour stays with it. One that asks for something that no skill fits
    /// is a part whose decision is `none`.
    pub fn route_parts(&self, request: &str, options: &RouteOptions) -> Result<Vec<Part>> {
        let request = check(request)?;
        let whole = Part { text: request.to_owned(), route: self.route(request, options)?, follows: false };
        // A rule or a leading `/name` claims the whole text, whatever follows.
        let claimed = request.starts_with(['/', '$']) || whole.route.chosen == crate::Chosen::Rule;
        let clauses = if request.len() > MAX_COMPOUND_BYTES { Vec::new() } else { tasks(request) };
        if !(2..=MAX_PARTS).contains(&clauses.len()) {
            return Ok(vec![whole]);
        }
        let wanted = self.wanted(request, options);
        let route = |range: &Range<usize>, top| {
            self.route(&request[range.clone()], &RouteOptions { top, filter: Some(&wanted), ..*options })
        };
        let mut tasks: Vec<Task> = Vec::new();
        for Clause { range, link } in clauses {
            let task = Task { route: route(&range, CONSIDERED)?, range, link };
            match tasks.last_mut() {
                Some(last) if belong_together(last, &task, request) => {
                    last.range.end = task.range.end;
                    last.route = route(&last.range, CONSIDERED)?;
                }
                _ => tasks.push(task),
            }
        }
        let all_match = tasks.iter().all(Task::is_sure);
        if tasks.len() == 1 || (claimed && !all_match) || tasks.iter().all(|task| task.skill().is_none()) {
            return Ok(vec![whole]);
        }
        let part = |Task { range, link, .. }| {
            Ok(Part {
                route: route(&range, options.top)?,
                text: request[range].to_owned(),
                follows: link >= Link::Addition,
            })
        };
        tasks.into_iter().map(part).collect()
    }
}

fn belong_together(first: &Task, second: &Task, request: &str) -> bool {
    let text = |task: &Task| &request[task.range.clone()];
    let (both_sure, asks) = (first.is_sure() && second.is_sure(), clauses::asks(text(second)));
    let same_skill = first.skill().is_some() && first.skill() == second.skill();
    if !second.is_sure()
        && (clauses::gives_detail(text(second)) || (second.link == Link::Addition && !asks && has_values(text(second))))
    {
        return true;
    }
    if second.link == Link::Sequencer {
        return same_skill && !both_sure;
    }
    // "I have a list of reviews" sets the scene for what follows, whatever skill it resembles.
    let first_asks = clauses::split(text(first)).iter().any(|clause| clauses::asks(&text(first)[clause.range.clone()]));
    if !first_asks && (second.link == Link::Pause || (second.link == Link::Joiner && !both_sure)) {
        return true;
    }
    if same_skill {
        // Across a mere pause, one skill is meant twice only when each part brings values of its own.
        return !(both_sure && (second.link != Link::Pause || (has_values(text(first)) && has_values(text(second)))));
    }
    let bar = if second.is_sure() && asks { NEARLY_AS_WELL } else { PASSABLY };
    if first.could_take(second, bar) || (both_sure && second.could_take(first, NEARLY_AS_WELL)) {
        return true;
    }
    // With no "and" between them, a wish, a question or a remark that fits nothing well is context for its neighbour.
    let is_context =
        |task: &Task| !task.is_sure() && (!clauses::orders(text(task)) || clauses::refers_back(text(task)));
    if second.link == Link::Pause && (is_context(first) || is_context(second)) {
        return true;
    }
    !second.is_sure() && asks_only_for_the_answer(text(second))
}

fn has_values(text: &str) -> bool {
    text.contains(|one: char| one.is_ascii_digit() || "\"“".contains(one))
}

/// As "explain why", "give me the details" and "tell me what number it is" do.
fn asks_only_for_the_answer(text: &str) -> bool {
    let (words, answering) = (terms::content(text), terms::content(ANSWERING_WORDS));
    let others = words.iter().filter(|word| !answering.contains(word)).count();
    others == 0 || (others == 1 && words.len() > 1 && clauses::refers_back(text))
}

/// The clauses that begin a task, each extended over those that follow and do not.
fn tasks(request: &str) -> Vec<Clause> {
    let mut tasks: Vec<Clause> = Vec::new();
    for mut clause in clauses::split(request) {
        // "Could you also find" adds a task as plainly as "Also, find" does.
        let text = &request[clause.range.clone()];
        if clauses::asks(text) && words(text).take(3).any(|word| word == "also") {
            clause.link = clause.link.max(Link::Addition);
        }
        match tasks.last_mut() {
            Some(last) if !clause.opens_task(request) => last.range.end = clause.range.end,
            _ => tasks.push(clause),
        }
    }
    tasks
}
