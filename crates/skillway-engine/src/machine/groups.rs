//! Groups of nodes: opening one, starting each node when those before it have ended, and concluding it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};
use skillway_skill::contract::{OnError, Step};
use skillway_skill::{Code, Object, Problem, Result, Scope};

use super::node::{Ending, Group, Node, NodeId, Phase, ROOT, Role};
use super::variables::Reads;
use super::{Command, Run, Wait, Work};
use crate::{Cause, Failure, Pinned, PlanStep, Success, bound, plan, verify};

const MAX_ITEMS: usize = 1_000;
const MAX_NODES: usize = 100_000;
const OTHERS_WROTE: &str = " Other steps have already made changes, which were not undone.";

impl Run {
    /// Gives `parent` its children. Each starts once the nodes that [`Self::link`] puts before it have ended.
    pub(super) fn open(
        &mut self,
        parent: NodeId,
        group: Group,
        children: impl IntoIterator<Item = (String, Role)>,
    ) -> Range<NodeId> {
        let first = self.nodes.len();
        let (consent, deadline) = (self.nodes[parent].consent, self.nodes[parent].deadline);
        for (step, role) in children {
            self.by_step.insert(step.clone(), self.nodes.len());
            self.work.push_back(Work::Start(self.nodes.len()));
            self.nodes.push(Node::new(step, role, Some(parent), consent, deadline));
        }
        let children = first..self.nodes.len();
        let node = &mut self.nodes[parent];
        (node.phase, node.children, node.open_children) = (Phase::Open(group), children.clone(), children.len());
        node.culprit = None;
        if children.is_empty() {
            self.work.push_back(Work::Conclude(parent));
        }
        children
    }

    fn link<'a, A>(&mut self, children: Range<NodeId>, order: impl Iterator<Item = (&'a str, A)> + Clone)
    where
        A: IntoIterator<Item: AsRef<str>>,
    {
        let by_id: HashMap<&str, NodeId> = order.clone().map(|(id, _)| id).zip(children.clone()).collect();
        for (child, (_, after)) in children.zip(order) {
            for &earlier in after.into_iter().filter_map(|id| by_id.get(id.as_ref())) {
                self.nodes[earlier].dependents.push(child);
                self.nodes[child].after.push(earlier);
                self.nodes[child].unmet += 1;
            }
        }
    }

    fn place(&self, parent: NodeId, id: &str) -> String {
        if parent == ROOT { id.to_owned() } else { format!("{}/{id}", self.nodes[parent].step) }
    }

    pub(super) fn open_plan(&mut self, parent: NodeId, steps: Vec<PlanStep>) {
        let roles: Vec<_> =
            steps.iter().map(|step| (self.place(parent, &step.id), Role::Planned(Box::new(step.clone())))).collect();
        let children = self.open(parent, Group::Plan, roles);
        self.link(children.clone(), steps.iter().map(|step| (step.id.as_str(), &step.after)));
        for (child, step) in children.zip(steps) {
            let node = &mut self.nodes[child];
            node.sources.push(step.sources);
            (node.skill, node.input, node.consent) =
                (self.bundle.get(&step.skill).ok().cloned(), step.input, step.consent);
        }
    }

    pub(super) fn open_steps(&mut self, parent: NodeId) {
        let Some(skill) = self.nodes[parent].skill.clone() else { return };
        self.nodes[parent].scope = self.scope_of(parent);
        let steps = &skill.contract().steps;
        let roles: Vec<_> =
            (steps.iter().enumerate()).map(|(at, step)| (self.place(parent, &step.id), Role::Step(at))).collect();
        let children = self.open(parent, Group::Steps, roles);
        self.link(children.clone(), steps.iter().map(|step| (step.id.as_str(), step.depends_on())));
        if let Some(timeout) = skill.stated_timeout() {
            let deadline = self.nodes[parent].deadline.min(self.active_now() + timeout.0);
            children.for_each(|child| self.nodes[child].deadline = deadline);
        }
    }

    fn scope_of(&self, at: NodeId) -> Scope {
        let node = &self.nodes[at];
        bound::scope(node.bound_input.as_ref().unwrap_or(&node.input), &Object::new(), &self.origin.caller.context)
    }

    pub(super) fn start(&mut self, at: NodeId) {
        let node = &self.nodes[at];
        if node.unmet > 0 || !matches!(node.phase, Phase::Pending) {
            return;
        }
        if self.is_halted(at) {
            return self.skip_for_halt(at);
        }
        self.nodes[at].began_at = Some(self.now);
        let started = match self.nodes[at].role.clone() {
            Role::Planned(step) => self.start_planned(at, &step),
            Role::Step(position) => self.start_step(at, position),
            Role::Root | Role::Item | Role::Fallback => self.start_call(at),
        };
        if let Err(problem) = started {
            self.end(at, Ending::Failed(problem.into()));
        }
    }

    fn start_planned(&mut self, at: NodeId, step: &PlanStep) -> Result<()> {
        let skill = Arc::clone(self.bundle.get(&step.skill)?);
        for earlier in self.nodes[at].after.clone() {
            let Some(success) = self.nodes[earlier].success() else {
                self.end(at, Ending::Skipped);
                return Ok(());
            };
            let feeds = self.nodes[earlier].planned().is_some_and(|earlier| step.fed_by.contains(&earlier.id));
            if let Some(output) = success.data.as_object().filter(|_| feeds) {
                let fed = plan::inputs_for(&skill, output);
                self.nodes[at].input.extend(fed);
            }
        }
        let input = &self.nodes[at].input;
        match step.open.as_ref().filter(|open| open.missing.iter().any(|name| !input.contains_key(name))) {
            Some(question) => self.wait(at, Wait::Input(question.clone())),
            None => self.queue(at, None),
        }
        Ok(())
    }

    fn start_step(&mut self, at: NodeId, position: usize) -> Result<()> {
        let parent = self.nodes[at].parent.unwrap_or(ROOT);
        let Some(composite) = self.nodes[parent].skill.clone() else { return Ok(()) };
        let step = &composite.contract().steps[position];
        // Only the steps that this one reads are copied, so a step costs the same however long the flow is.
        let outputs = self.outputs(&composite, self.nodes[at].after.iter().copied());
        let scope = self.nodes[parent].scope.clone().with("steps", &outputs);
        if let Some(when) = &step.when
            && self.evaluate(at, "when", || when.holds(&scope).map(Value::from))? == false
        {
            self.end(at, Ending::Skipped);
            return Ok(());
        }
        let skill = match &step.skill {
            Some(name) => Arc::clone(self.bundle.used_by(&composite, name)?),
            None => Arc::new(composite.inline(step)),
        };
        let Some(for_each) = &step.for_each else {
            self.prepare(at, step, &skill, &scope)?;
            if step.run.is_some() {
                self.prepare_inline(at, parent, step, &Reads::Everything, &outputs);
            }
            return self.start_call(at);
        };

        let items = match self.evaluate(at, "items", || Ok(for_each.value(&scope)?.unwrap_or_default()))? {
            Value::Array(items) => items,
            Value::Null => Vec::new(),
            _ => return Err(Problem::new(Code::InvalidInput, format!("`{}` is not a list", for_each.0))),
        };
        let most = step.max_items.unwrap_or(MAX_ITEMS).min(MAX_NODES.saturating_sub(self.nodes.len()));
        if items.len() > most {
            let message = format!("`{}` has {} items, and `for_each` takes at most {most}", for_each.0, items.len());
            return Err(Problem::new(Code::TooLarge, message));
        }
        let place = self.nodes[at].step.clone();
        let children =
            self.open(at, Group::Items, (0..items.len()).map(|item| (format!("{place}[{item}]"), Role::Item)));
        let reads = Reads::of_runner(step);
        for (child, item) in children.zip(items) {
            // An item that failed here may have halted the rest.
            if self.nodes[child].ending().is_some() {
                continue;
            }
            match self.prepare(child, step, &skill, &scope.clone().with("item", &item)) {
                Ok(()) if step.run.is_some() => {
                    self.prepare_inline(child, parent, step, &reads, &outputs);
                    self.nodes[child].variables.insert("item".into(), item);
                }
                Ok(()) => {}
                Err(problem) => self.end(child, Ending::Failed(problem.into())),
            }
        }
        Ok(())
    }

    /// Gives the node of a step, or of one of its items, its skill and input.
    fn prepare(&mut self, at: NodeId, step: &Step, skill: &Arc<Pinned>, scope: &Scope) -> Result<()> {
        self.nodes[at].input =
            match step.input.as_ref().map(|input| self.evaluate(at, "input", || input.value(scope))).transpose()? {
                Some(Value::Object(input)) => input,
                None => Object::new(),
                Some(_) => return Err(Problem::new(Code::InvalidInput, "a step's `input` must give an object")),
            };
        self.nodes[at].skill = Some(Arc::clone(skill));
        Ok(())
    }

    /// A skill with `needs` becomes a small plan of its own, which ends with it.
    fn start_call(&mut self, at: NodeId) -> Result<()> {
        if self.nodes.len() > MAX_NODES {
            return Err(Problem::new(Code::TooLarge, format!("a run may have at most {MAX_NODES} steps")));
        }
        let node = &mut self.nodes[at];
        let needy = node.skill.as_ref().filter(|skill| !skill.contract().needs.is_empty());
        let Some((key, _)) = needy.and_then(|needy| self.bundle.0.iter().find(|(_, skill)| Arc::ptr_eq(skill, needy)))
        else {
            self.queue(at, None);
            return Ok(());
        };
        let step =
            PlanStep { skill: key.clone(), input: node.input.clone(), consent: node.consent, ..PlanStep::default() };
        let steps = plan::order(vec![step], &self.bundle)?;
        node.skill = None;
        self.open_plan(at, steps);
        Ok(())
    }

    /// What templates see as `steps`. A step that failed under `on_error: continue` shows its `error`.
    fn outputs(&self, composite: &Pinned, nodes: impl Iterator<Item = NodeId>) -> Object {
        let output = |at: NodeId| {
            let node = &self.nodes[at];
            let Role::Step(position) = node.role else { return None };
            Some((composite.contract().steps[position].id.clone(), Self::output(node)?))
        };
        nodes.filter_map(output).collect()
    }

    fn output(node: &Node) -> Option<Value> {
        match node.ending()? {
            Ending::Succeeded(success) => Some(success.data.clone()),
            Ending::Failed(failure) => Some(json!({ "error": failure.problem })),
            _ => None,
        }
    }

    pub(super) fn end(&mut self, at: NodeId, ending: Ending) {
        let stopped = matches!(ending, Ending::Cancelled);
        let failed = matches!(ending, Ending::Failed(_));
        self.nodes[at].phase = Phase::Done(ending);
        self.nodes[at].ended_at = Some(self.now);
        for dependent in self.nodes[at].dependents.clone() {
            self.nodes[dependent].unmet -= 1;
            self.work.push_back(Work::Start(dependent));
        }
        let Some(parent) = self.nodes[at].parent else { return };
        let (wrote, is_fatal) = (self.nodes[at].wrote, failed && !self.tolerates_failure(at));
        let group = &mut self.nodes[parent];
        group.wrote |= wrote;
        group.cut_short |= stopped;
        group.open_children -= 1;
        if group.open_children == 0 {
            self.work.push_back(Work::Conclude(parent));
        }
        if is_fatal && group.culprit.is_none() {
            group.culprit = Some(at);
            if matches!(group.phase, Phase::Open(Group::Steps | Group::Items)) {
                self.halt(parent);
            }
        }
    }

    fn tolerates_failure(&self, at: NodeId) -> bool {
        let node = &self.nodes[at];
        let Some(parent) = node.parent else { return false };
        match (&node.role, &self.nodes[parent].skill) {
            (Role::Step(position), Some(skill)) => skill.contract().steps[*position].on_error == OnError::Continue,
            (Role::Item, _) => self.tolerates_failure(parent),
            _ => false,
        }
    }

    /// Ends what waits under a group. What is running goes on to its own end, and nothing new starts.
    pub(super) fn halt(&mut self, group: NodeId) {
        for child in self.nodes[group].children.clone() {
            match self.nodes[child].phase {
                Phase::Pending => self.skip_for_halt(child),
                Phase::Waiting(_) => self.stop(child),
                Phase::Queued { .. } => {
                    self.commands.push(Command::Withdraw(self.nodes[child].step.clone()));
                    self.stop(child);
                }
                Phase::Open(_) => self.halt(child),
                _ => {}
            }
        }
    }

    fn skip_for_halt(&mut self, at: NodeId) {
        self.nodes[at].parent.into_iter().for_each(|parent| self.nodes[parent].cut_short = true);
        self.end(at, if self.cancelled_by.is_some() { Ending::Cancelled } else { Ending::Skipped });
    }

    pub(super) fn conclude(&mut self, at: NodeId) {
        let node = &self.nodes[at];
        let Phase::Open(group) = node.phase.clone() else { return };
        let children = &self.nodes[node.children.clone()];
        // Of several failures, one that may have written matters most to whoever reads it.
        let unknown = |child: &NodeId| self.nodes[*child].failure().is_some_and(|f| f.problem.is(Code::OutcomeUnknown));
        let culprit = node.culprit.map(|first| node.children.clone().find(unknown).unwrap_or(first));
        let failure = culprit.and_then(|culprit| self.nodes[culprit].failure().cloned());
        let degraded = children.iter().any(|child| child.success().is_some_and(|success| success.degraded));
        let (cut_short, last) = (node.cut_short, children.last().and_then(Node::success).cloned());
        self.nodes[at].culprit = culprit;

        match (group, failure) {
            (Group::Fallback(first), failure) => self.conclude_fallback(at, first, failure, last),
            (Group::Steps, Some(mut failure)) => {
                if let Some(Role::Step(position)) = culprit.map(|culprit| &self.nodes[culprit].role)
                    && let Some(skill) = &self.nodes[at].skill
                {
                    failure
                        .problem
                        .message
                        .insert_str(0, &format!("step `{}`: ", skill.contract().steps[*position].id));
                }
                // The step's own message may say that nothing was done, which is true of that step alone.
                let wrote = |child: NodeId| Some(child) != culprit && self.nodes[child].wrote;
                if self.nodes[at].children.clone().any(wrote) && !failure.problem.user_message.ends_with(OTHERS_WROTE) {
                    failure.problem.user_message += OTHERS_WROTE;
                }
                self.fail(at, failure);
            }
            (_, Some(failure)) => self.end(at, Ending::Failed(failure)),
            _ if cut_short => self.end(at, Ending::Cancelled),
            (Group::Plan, None) => self.end(at, last.map_or(Ending::Skipped, Ending::Succeeded)),
            (Group::Items, None) => {
                let children = self.nodes[at].children.clone();
                let data = self.nodes[children].iter().map(|child| Self::output(child).unwrap_or_default()).collect();
                self.end(at, Ending::Succeeded(Success { data, degraded, ..Success::default() }));
            }
            (Group::Steps, None) => match self.work_out(at, "result", |run| run.result(at)) {
                Ok(success) => self.end(at, Ending::Succeeded(Success { degraded, ..success })),
                Err(failure) => self.fail(at, failure),
            },
        }
    }

    /// A composite's output: its `result`, or else every step's output by id.
    fn result(&self, at: NodeId) -> Result<Success, Failure> {
        let node = &self.nodes[at];
        let Some(skill) = &node.skill else { return Ok(Success::default()) };
        let outputs = self.outputs(skill, node.children.clone());
        let scope = node.scope.clone().with("steps", &outputs);
        let data = match &skill.contract().result {
            Some(result) => result.value(&scope).map_err(|problem| Failure::new(Cause::BadOutput, problem))?,
            None => outputs.into(),
        };
        verify(skill.contract(), &scope, data)
    }

    fn conclude_fallback(&mut self, at: NodeId, mut first: Failure, failure: Option<Failure>, answer: Option<Success>) {
        let node = &self.nodes[at];
        let name = self.nodes[node.children.start].skill.as_ref().map(|skill| skill.name().to_owned());
        let verified = match (failure, answer, node.skill.clone()) {
            (Some(failure), ..) => Err(failure),
            (None, Some(answer), Some(skill)) => self
                .work_out(at, "fallback", |run| verify(skill.contract(), &run.scope_of(at), answer.data))
                .map(|success| Success { reply: answer.reply.or(success.reply), ..success }),
            _ => return self.end(at, Ending::Cancelled),
        };
        match verified {
            Ok(success) => {
                let success = Success { answered_by: name, ..success.in_place_of(*first.problem) };
                self.end(at, Ending::Succeeded(success));
            }
            // The fallback wrote, so neither the first error nor a message that nothing happened would be true.
            Err(failure) if self.nodes[at].wrote => self.end(at, Ending::Failed(failure)),
            Err(failure) => {
                let name = name.unwrap_or_default();
                first.problem.message += &format!("; the fallback `{name}` failed too: {}", failure.problem);
                self.nodes[at].culprit = None;
                self.give_up(at, first);
            }
        }
    }
}
