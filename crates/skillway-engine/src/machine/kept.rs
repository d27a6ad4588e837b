//! What is kept of a run's ending when its sensitive values are erased.

use serde::{Deserialize, Serialize};

use super::{Notes, Run, StepView};
use crate::{Envelope, Redactor};

/// A condition or a schema treats `[redacted]` differently from the value that it replaced, so this is not replayed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    pub result: Envelope,
    pub steps: Vec<StepView>,
    pub notes: Notes,
}

impl Run {
    /// `None` when there is nothing to erase.
    pub fn to_keep(&self, sensitive: &Redactor) -> Option<Box<Kept>> {
        if sensitive.is_empty() {
            return None;
        }
        let mut kept = Kept { result: self.envelope(), steps: self.steps(), notes: self.notes(sensitive) };
        sensitive.envelope(&mut kept.result);
        erase_instructions(sensitive, &mut kept.result);
        kept.steps.iter_mut().flat_map(|step| &mut step.error).for_each(|code| sensitive.text(code));
        Some(Box::new(kept))
    }
}

/// An agent gets these whole, once, since it must act on them.
fn erase_instructions(sensitive: &Redactor, envelope: &mut Envelope) {
    envelope.instructions.iter_mut().for_each(|text| sensitive.text(text));
    envelope.input.iter_mut().for_each(|input| sensitive.object(input));
    envelope.steps.iter_mut().for_each(|step| erase_instructions(sensitive, step));
}
