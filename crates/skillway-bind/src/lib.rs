//! Fills a skill's parameters from a request, with no language model, no I/O and no clock.
//!
//! Typed spans are found in the request (`find`), paired with the fields that they could fill (`propose`, `taught`)
//! and assigned (`assign`). Every value comes from words of the request; when in doubt, the field is left out.

mod answer;
mod assign;
mod convert;
mod cue;
mod extraction;
mod find;
mod mention;
mod offer;
mod propose;
mod question;
pub mod score;
mod slot;
mod support;
mod taught;
mod text;
mod words;

use indexmap::IndexMap;
use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::{Contract, Object};

pub use answer::bind_answer;
pub use extraction::{Extraction, Review};
pub use offer::{bind_reply, choose, offered};
pub use question::{is_chinese, question};
pub use support::supports;

use assign::Assignment;
use find::Request;
use slot::Slot;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    /// Only what the request gave: no defaults.
    pub input: Object,
    pub sources: IndexMap<String, Evidence>,
    /// Required fields that have no value, no default and no `from`.
    pub missing: Vec<String>,
    /// Fields, optional ones too, that the request spoke of without settling.
    pub doubts: Doubts,
}

pub type Doubts = IndexMap<String, Doubt>;

/// Where a value came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// Exactly as in the request.
    pub words: String,
    pub how: How,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    /// A rule's named group.
    Rule,
    /// The place of a marked span in an example.
    Example,
    /// The words next to it.
    Label,
    /// It is the only thing of the field's type.
    Type,
    /// Its position among values of one type.
    Order,
    /// A reply to a question about the field.
    Answer,
    /// A language model read it, and the words were checked.
    Model,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub reason: Reason,
    pub words: String,
    /// The values to choose from, if any.
    pub readings: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The words can be read in several ways, as `03/04/2027` can.
    SeveralReadings,
    /// The request has several values that fit equally well.
    SeveralValues,
    /// The value fits another field equally well.
    SeveralFields,
    /// The words are not a value that the schema allows.
    NotAllowed,
    /// The request rules out the default.
    Negated,
}

impl Binding {
    /// The fields to ask about: the missing ones, then the other doubtful ones.
    pub fn asked(&self) -> Vec<String> {
        self.missing.iter().chain(self.doubts.keys().filter(|name| !self.missing.contains(name))).cloned().collect()
    }

    pub fn is_complete(&self) -> bool {
        self.missing.is_empty() && self.doubts.is_empty()
    }
}

/// Reads a skill's input out of a request. `now` carries the caller's time zone.
pub fn bind(request: &str, contract: &Contract, now: &ZonedDateTime) -> Binding {
    let slots = Slot::all(contract);
    if slots.is_empty() {
        return Binding::default();
    }
    let read = Request::read(request, now);
    let mut assignment = Assignment::new(&read, &slots, Object::new());
    taught::apply_rules(request, &contract.rules, &mut assignment);
    let mut candidates = assignment.candidates();
    taught::apply_examples(&read, &contract.examples, &slots, &mut candidates);
    assignment.settle(candidates);
    assignment.finish()
}
