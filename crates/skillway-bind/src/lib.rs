//! Fills a skill's parameters from a request, with no language model, no I/O and no clock.
//!
//! Typed spans are found in the request (`find`), paired with the fields that they could fill (`propose`, `taught`)
//! and assigned (`assign`). Every value comes from words of the request; when in doubt, the field is left out.

mod assign;
mod convert;
mod cue;
mod find;
mod propose;
mod question;
pub mod score;
mod slot;
mod taught;
mod text;
mod words;

use indexmap::IndexMap;
use jiff::Zoned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillway_skill::{Contract, Field, Object};

pub use question::question;

use assign::{Assignment, Candidate, ENOUGH};
use find::Request;
use slot::{Slot, Want};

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
pub fn bind(request: &str, contract: &Contract, now: &Zoned) -> Binding {
    let slots = slots(contract);
    if slots.is_empty() {
        return Binding::default();
    }
    let read = Request::read(request, now);
    let mut assignment = Assignment { request: &read, slots: &slots, binding: Binding::default() };
    let spent = taught::apply_rules(request, &contract.rules, &mut assignment);
    let mut candidates = candidates(&assignment);
    taught::apply_examples(&read, &contract.examples, &slots, &mut candidates);
    candidates.retain(|c| spent.iter().all(|tokens| c.tokens.end <= tokens.start || tokens.end <= c.tokens.start));
    assignment.settle(candidates);
    assignment.finish()
}

/// Reads the reply to a [`question`] about the `asked` fields. The result's `input` includes what was `known`.
pub fn bind_answer(answer: &str, contract: &Contract, known: &Object, asked: &[String], now: &Zoned) -> Binding {
    let mut slots = slots(contract);
    let was_needed: Vec<_> = slots.iter().map(|slot| slot.needed).collect();
    let is_asked = |slot: &Slot| asked.iter().any(|name| name == slot.name) && !known.contains_key(slot.name);
    for slot in &mut slots {
        slot.needed = is_asked(slot);
    }
    let read = Request::read(answer, now);
    let binding = Binding { input: known.clone(), ..Binding::default() };
    let mut assignment = Assignment { request: &read, slots: &slots, binding };
    let open: Vec<_> = (0..slots.len()).filter(|&index| slots[index].needed).collect();
    let mut found = candidates(&assignment);
    // A field that was not asked about takes a value only by its label, and never out of a free-text answer.
    let is_prose =
        matches!(open[..], [only] if slots[only].topic == slot::Topic::Prose && slots[only].want == Want::Text);
    found.retain(|c| !is_prose && (slots[c.slot].needed || c.how == How::Label));
    assignment.settle(found);

    let text = &read.text;
    let whole =
        if is_prose { 0..text.len() } else { text.trim(text.skip(0, "it's|it is|use|就用|用|就是")..text.len()) };
    let parts = if open.len() > 1 { convert::split(&read, &whole) } else { vec![whole] };
    let is_untouched =
        assignment.binding.input.len() == known.len() && (open.len() == 1 || assignment.binding.doubts.is_empty());
    let declines = text.phrase(0, "i don't know|i do not know|not sure|no idea|不知道|不清楚").is_some();
    if is_untouched && parts.len() == open.len() && !declines {
        for (&index, tokens) in open.iter().zip(parts).filter(|(_, tokens)| !tokens.is_empty()) {
            let slot = &slots[index];
            let is_negated = !is_prose && slot.want != Want::Boolean && read.negated[tokens.end - 1];
            if assignment.is_open(index) && !is_negated {
                let readings = convert::known(&read, &tokens, slot);
                assignment.accept(&Candidate {
                    slot: index,
                    tokens,
                    readings,
                    score: ENOUGH,
                    how: How::Answer,
                    by_elimination: false,
                });
            }
        }
    }
    // A question that got no answer stands, so that an optional field does not slip back to its default.
    for &index in open.iter().filter(|&&index| !was_needed[index]) {
        if assignment.is_open(index) {
            let doubt = Doubt { reason: Reason::NotAllowed, words: answer.trim().to_owned(), readings: Vec::new() };
            assignment.binding.doubts.insert(slots[index].name.to_owned(), doubt);
        }
    }
    let mut binding = assignment.finish();
    let still_needed =
        slots.iter().zip(was_needed).filter(|(slot, needed)| *needed && !binding.input.contains_key(slot.name));
    binding.missing = still_needed.map(|(slot, _)| slot.name.to_owned()).collect();
    binding
}

/// Whether these words of a request can mean this value, and nothing else, for a field with this schema.
pub fn supports(quote: &str, value: &Value, field_schema: &Value, now: &Zoned) -> bool {
    let slot = Slot::new(Field { name: "", schema: field_schema, required: true });
    let read = Request::read(quote, now);
    let all = 0..read.text.len();
    let is_quoted = |value: &Value| {
        let is_literal = |found: &(text::Tokens, Value)| !read.negated[found.0.start];
        convert::mentions(&read, all.clone(), std::slice::from_ref(value)).iter().any(is_literal)
            || value.as_str().is_some_and(|text| !text.is_empty() && text == quote.trim())
    };
    let supports_item = |value: &Value| match (slot.want, value) {
        (Want::Object, Value::Object(fields)) => {
            fields.iter().all(|(name, value)| supports(quote, value, &slot.schema["properties"][name], now))
        }
        (Want::Object, Value::Array(_)) => supports(quote, value, slot.schema, now),
        // Which words mean a flag is the reader's judgement; whether they affirm or deny it is checked.
        (Want::Boolean, &Value::Bool(flag)) => {
            let denies =
                read.negated.contains(&true) || all.clone().any(|at| read.text.phrase(at, convert::NO).is_some());
            !all.is_empty() && flag != denies
        }
        (Want::Text | Want::Path, _) => value.is_string() && is_quoted(value),
        _ => convert::typed(&read, &all, &slot).iter().any(|readings| match (&readings[..], value) {
            ([Value::Number(a)], Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
            ([Value::String(a)], Value::String(b)) if slot.want == Want::Expression => {
                a.replace(' ', "") == b.replace(' ', "")
            }
            (readings, _) => readings == std::slice::from_ref(value),
        }),
    };
    match value {
        Value::Array(items) if slot.is_list => !items.is_empty() && items.iter().all(supports_item),
        _ => !slot.is_list && supports_item(value),
    }
}

/// The fields that a request may fill.
fn slots(contract: &Contract) -> Vec<Slot<'_>> {
    let fields = contract.input_schema.iter().flat_map(|schema| schema.fields());
    fields.filter(|field| field.context_key().is_none()).map(Slot::new).collect()
}

fn candidates(assignment: &Assignment) -> Vec<Candidate> {
    let open = assignment.slots.iter().enumerate().filter(|&(index, _)| assignment.is_open(index));
    open.flat_map(|(index, slot)| propose::candidates(assignment.request, slot, index)).collect()
}
