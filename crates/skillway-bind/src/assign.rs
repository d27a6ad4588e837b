//! The second half of binding: the best-supported pairs of field and span win, and a tie becomes a question.

use serde_json::Value;

use crate::find::Request;
use crate::slot::{Role, Slot, Want};
use crate::text::Tokens;
use crate::{Binding, Doubt, Evidence, How, Reason};

/// The score at which a value is bound.
pub const ENOUGH: i32 = 4;

#[derive(Clone, Debug)]
pub struct Candidate {
    pub slot: usize,
    pub tokens: Tokens,
    pub readings: Vec<Value>,
    pub score: i32,
    pub how: How,
    /// Enough without a label, if it is the only such span left for the only such field that is needed.
    pub by_elimination: bool,
}

fn overlap(a: &Tokens, b: &Tokens) -> bool {
    a.start < b.end && b.start < a.end
}

pub struct Assignment<'a> {
    pub request: &'a Request<'a>,
    pub slots: &'a [Slot<'a>],
    pub binding: Binding,
}

impl Assignment<'_> {
    pub fn settle(&mut self, mut candidates: Vec<Candidate>) {
        let mut refused = Vec::new();
        candidates.retain(|candidate| {
            let is_negated = self.is_negated(candidate);
            refused.extend((is_negated && candidate.score >= ENOUGH).then(|| candidate.clone()));
            !is_negated
                && (candidate.score > ENOUGH || candidate.readings.iter().all(|value| self.fits(candidate, value)))
        });
        candidates.sort_by_key(|c| (-c.score, std::cmp::Reverse(c.tokens.len()), c.tokens.start, c.slot));
        loop {
            candidates.retain(|candidate| self.is_open(candidate.slot));
            let taken = match candidates.first() {
                Some(best) if best.score >= ENOUGH => self.settle_best(&candidates),
                _ => match self.last_possible(&candidates) {
                    Some(only) => vec![self.accept(only)],
                    None => break,
                },
            };
            candidates.retain(|candidate| !taken.iter().any(|tokens| overlap(tokens, &candidate.tokens)));
        }
        // "Not in Celsius" must not end in a default of Celsius.
        for candidate in refused {
            if self.is_open(candidate.slot)
                && self.slots[candidate.slot].default.is_some_and(|value| candidate.readings.contains(value))
            {
                self.doubt(candidate.slot, Reason::Negated, &candidate.tokens, Vec::new());
            }
        }
    }

    fn is_negated(&self, candidate: &Candidate) -> bool {
        let slot = &self.slots[candidate.slot];
        let reads_negation =
            slot.want == Want::Boolean || slot.is_named("exclude|excluded|ignore|skip|except|without|avoid");
        self.request.negated[candidate.tokens.start] && !reads_negation && candidate.how != How::Rule
    }

    fn fits(&self, candidate: &Candidate, value: &Value) -> bool {
        let slot = &self.slots[candidate.slot];
        value.as_array().map_or_else(|| slot.allows(value), |items| items.iter().all(|item| slot.allows(item)))
    }

    pub fn is_open(&self, slot: usize) -> bool {
        let name = self.slots[slot].name;
        !self.binding.input.contains_key(name) && !self.binding.doubts.contains_key(name)
    }

    /// Closes at least one field, and returns the tokens that are now spent.
    fn settle_best(&mut self, candidates: &[Candidate]) -> Vec<Tokens> {
        let best = &candidates[0];
        let tied = || candidates.iter().take_while(|other| other.score == best.score);
        let mut values = vec![best];
        for other in tied().filter(|other| other.slot == best.slot) {
            if values.len() < 5
                && values.iter().all(|seen| !overlap(&seen.tokens, &other.tokens) && seen.readings != other.readings)
            {
                values.push(other);
            }
        }
        values.sort_by_key(|value| value.tokens.start);
        let mut fields: Vec<_> = tied().filter(|other| other.tokens == best.tokens).collect();
        fields.dedup_by_key(|field| field.slot);

        if fields.len() > 1 && fields.len() == values.len() && self.are_ordered(&fields) {
            fields.sort_by_key(|field| self.slots[field.slot].role == Some(Role::To));
            let pair = |(field, value): (&&Candidate, &&Candidate)| {
                tied().find(|c| c.slot == field.slot && c.tokens == value.tokens)
            };
            if let Some(pairs) = fields.iter().zip(&values).map(pair).collect::<Option<Vec<_>>>() {
                return pairs
                    .into_iter()
                    .map(|pair| self.accept(&Candidate { how: How::Order, ..pair.clone() }))
                    .collect();
            }
        }
        if fields.iter().any(|field| self.slots[field.slot].needed) {
            fields.retain(|field| self.slots[field.slot].needed);
        }
        if let ([field], [_]) = (&fields[..], &values[..]) {
            return vec![self.accept(field)];
        }
        let readings: Vec<_> = values.iter().flat_map(|value| value.readings.clone()).collect();
        let reason = if values.len() > 1 { Reason::SeveralValues } else { Reason::SeveralFields };
        for field in fields {
            self.doubt(field.slot, reason, &best.tokens, readings.clone());
        }
        Vec::new()
    }

    /// A start and an end, or fields that differ only by a number or a letter: `a` and `b`, `file1` and `file2`.
    fn are_ordered(&self, fields: &[&Candidate]) -> bool {
        let slots: Vec<_> = fields.iter().map(|field| &self.slots[field.slot]).collect();
        let base =
            |slot: &Slot| slot.name.char_indices().last().map_or(String::new(), |(at, _)| slot.name[..at].to_owned());
        matches!(slots[..], [a, b] if a.role.is_some() && b.role.is_some() && a.role != b.role)
            || slots.iter().all(|slot| base(slot) == base(slots[0]))
    }

    fn last_possible<'c>(&self, candidates: &'c [Candidate]) -> Option<&'c Candidate> {
        let possible = || candidates.iter().filter(|c| c.by_elimination && c.score > 0);
        (0..self.slots.len()).filter(|&slot| self.slots[slot].needed).find_map(|slot| {
            let only = possible().find(|candidate| candidate.slot == slot)?;
            let competes = |other: &Candidate| {
                if other.slot == slot {
                    other.readings != only.readings && !overlap(&other.tokens, &only.tokens)
                } else {
                    overlap(&other.tokens, &only.tokens)
                        && other.score + i32::from(self.slots[other.slot].needed) > only.score
                }
            };
            (!possible().any(competes)).then_some(only)
        })
    }

    pub fn accept(&mut self, candidate: &Candidate) -> Tokens {
        let Candidate { slot, tokens, how, .. } = candidate;
        let mut readings: Vec<_> =
            candidate.readings.iter().filter(|value| self.fits(candidate, value)).take(5).cloned().collect();
        match readings.len() {
            0 => self.doubt(*slot, Reason::NotAllowed, tokens, readings),
            1 => self.bind(*slot, readings.remove(0), self.request.text.raw(tokens), *how),
            _ => self.doubt(*slot, Reason::SeveralReadings, tokens, readings),
        }
        tokens.clone()
    }

    pub fn bind(&mut self, slot: usize, value: Value, words: &str, how: How) {
        let name = self.slots[slot].name;
        self.binding.input.insert(name.to_owned(), value);
        self.binding.sources.insert(name.to_owned(), Evidence { words: words.to_owned(), how });
    }

    fn doubt(&mut self, slot: usize, reason: Reason, tokens: &Tokens, readings: Vec<Value>) {
        let words = self.request.text.raw(tokens).to_owned();
        self.binding.doubts.insert(self.slots[slot].name.to_owned(), Doubt { reason, words, readings });
    }

    /// Puts the fields in the schema's order and lists those that are still needed.
    pub fn finish(mut self) -> Binding {
        for slot in self.slots {
            match self.binding.input.shift_remove(slot.name) {
                Some(value) => drop(self.binding.input.insert(slot.name.to_owned(), value)),
                None if slot.needed => self.binding.missing.push(slot.name.to_owned()),
                None => {}
            }
        }
        self.binding
    }
}
