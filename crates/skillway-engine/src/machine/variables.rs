//! What an inline step takes along from its composite.

use std::collections::BTreeSet;

use skillway_skill::Object;
use skillway_skill::contract::Step;

use super::Run;
use super::node::NodeId;

/// The variables that a runner's templates read. Were each item of a list to take the list along, a loop's memory
/// would grow with the square of its length.
pub(super) enum Reads {
    Everything,
    Only(BTreeSet<Vec<String>>),
}

impl Reads {
    pub fn of_runner(step: &Step) -> Self {
        Self::Only(Step { input: None, when: None, for_each: None, ..step.clone() }.references())
    }

    fn part_of(&self, variable: &str, whole: &Object) -> Object {
        let Self::Only(references) = self else { return whole.clone() };
        let members = references.iter().filter(|reference| reference.first().is_some_and(|name| name == variable));
        let member = |reference: &Vec<String>| whole.get_key_value(reference.get(1)?);
        // A reference that names no member may be to the whole.
        let part: Option<Vec<_>> = members.map(member).collect();
        part.unwrap_or_else(|| whole.iter().collect()).into_iter().map(|(k, v)| (k.clone(), v.clone())).collect()
    }
}

impl Run {
    pub(super) fn prepare_inline(&mut self, at: NodeId, composite: NodeId, step: &Step, reads: &Reads, steps: &Object) {
        let (composite, none) = (&self.nodes[composite], Object::new());
        let outer = composite.bound_input.as_ref().unwrap_or(&none);
        let inherited = step.input.is_none().then(|| outer.clone());
        let (mut visible, paths) = (reads.part_of("input", outer), composite.paths.clone());
        let node = &mut self.nodes[at];
        visible.extend(node.input.clone());
        node.input = inherited.unwrap_or(std::mem::take(&mut node.input));
        node.paths = paths;
        node.variables.insert("input".into(), visible.into());
        node.variables.insert("steps".into(), reads.part_of("steps", steps).into());
    }
}
