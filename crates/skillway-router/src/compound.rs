//! Splits a request that asks for several things, and routes each on its own.

use std::ops::Range;

use skillway_skill::Result;

use crate::decide::check;
use crate::rank::query::MAX_PARTS;
use crate::text::clauses::{self, Clause, Link};
use crate::text::terms;
use crate::{Decision, Route, RouteOptions, Router};

/// A longer request is a task with its material, not a list of tasks.
const MAX_COMPOUND_BYTES: usize = 2_000;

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
        let mut tasks: Vec<Task> = Vec::new();
        for Clause { range, link } in clauses {
            let task = Task { route: self.route(&request[range.clone()], options)?, range, link };
            match tasks.last_mut() {
                Some(last) if belong_together(last, &task, request) => {
                    last.range.end = task.range.end;
                    last.route = self.route(&request[last.range.clone()], options)?;
                }
                _ => tasks.push(task),
            }
        }
        let all_match = tasks.iter().all(|task| task.route.decision == Decision::Match);
        if tasks.len() == 1 || (claimed && !all_match) || tasks.iter().all(|task| task.skill().is_none()) {
            return Ok(vec![whole]);
        }
        Ok(tasks
            .into_iter()
            .map(|task| Part {
                text: request[task.range].to_owned(),
                follows: task.link == Link::Sequencer,
                route: task.route,
            })
            .collect())
    }
}

fn belong_together(first: &Task, second: &Task, request: &str) -> bool {
    let text = |task: &Task| &request[task.range.clone()];
    let both_sure = [first, second].iter().all(|task| task.route.decision == Decision::Match);
    let same_skill = first.skill().is_some() && first.skill() == second.skill();
    if second.link == Link::Sequencer {
        return same_skill && !both_sure;
    }
    // "I have a list of reviews" sets the scene for what follows, whatever skill it resembles.
    let first_asks = clauses::split(text(first)).iter().any(|clause| clauses::asks(&text(first)[clause.range.clone()]));
    if !first_asks && (second.link == Link::Pause || !both_sure) {
        return true;
    }
    if same_skill {
        // One skill is meant twice when each part brings values of its own.
        let has_values = |task| text(task).contains(|one: char| one.is_ascii_digit() || "\"“".contains(one));
        return !(both_sure && has_values(first) && has_values(second));
    }
    // With no "and" between them, a wish or a question that fits nothing well is context for its neighbour.
    let is_context = |task: &Task| task.route.decision != Decision::Match && !clauses::orders(text(task));
    if second.link == Link::Pause && (is_context(first) || is_context(second)) {
        return true;
    }
    // "Explain why" asks for nothing more.
    second.skill().is_none() && terms::content(text(second)).len() < 2
}

/// The clauses that begin a task, each extended over those that follow and do not.
fn tasks(request: &str) -> Vec<Clause> {
    let mut tasks: Vec<Clause> = Vec::new();
    for clause in clauses::split(request) {
        match tasks.last_mut() {
            Some(last) if !clause.opens_task(request) => last.range.end = clause.range.end,
            _ => tasks.push(clause),
        }
    }
    tasks
}
