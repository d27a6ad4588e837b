//! The second half of binding: the best-supported pairs of field and span win, and a tie becomes a question.

use serde_json::Value;
use skillway_skill::Object;

use crate::find::Request;
use crate::slot::{Role, Slot, Want};
use crate::text::Tokens;
use crate::{Binding, Doubt, Evidence, How, Reason, propose};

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

impl Candidate {
    pub fn new(slot: usize, tokens: Tokens, readings: Vec<Value>, score: i32, how: How) -> Self {
        Self { slot, tokens, readings, score, how, by_elimination: false }
    }
}

fn overlap(a: &Tokens, b: &Tokens) -> bool {
    a.start < b.end && b.start < a.end
}

pub struct Assignment<'a> {
    pub request: &'a Request<'a>,
    pub slots: &'a [Slot<'a>],
    pub binding: Binding,
    /// Each word gives at most one value.
    spent: Vec<Tokens>,
}

impl<'a> Assignment<'a> {
    pub fn new(request: &'a Request<'a>, slots: &'a [Slot<'a>], input: Object) -> Self {
        Self { request, slots, binding: Binding { input, ..Binding::default() }, spent: Vec::new() }
    }

    pub fn candidates(&self) -> Vec<Candidate> {
        let open = self.slots.iter().enumerate().filter(|&(index, _)| self.is_open(index));
        open.flat_map(|(index, slot)| propose::candidates(self.request, slot, index)).collect()
    }

    pub fn settle(&mut self, mut candidates: Vec<Candidate>) {
        let mut refused = Vec::new();
        candidates.retain(|candidate| {
            let is_negated = self.is_negated(candidate);
            refused.extend((is_negated && candidate.score >= ENOUGH).then(|| candidate.clone()));
            // A value that does not fit is asked about if it was clearly meant, and is otherwise for another field.
            let is_meant = candidate.score > ENOUGH || candidate.score == ENOUGH && candidate.how != How::Type;
            !is_negated && (is_meant || candidate.readings.iter().all(|value| self.fits(candidate, value)))
        });
        candidates.sort_by_key(|c| (-c.score, std::cmp::Reverse(c.tokens.len()), c.tokens.start, c.slot));
        loop {
            candidates.retain(|candidate| self.is_open(candidate.slot) && self.is_unspent(&candidate.tokens));
            match candidates.first() {
                Some(best) if best.score >= ENOUGH => self.settle_best(&candidates),
                _ => match self.last_possible(&candidates) {
                    Some(only) => self.accept(only),
                    None if self.settle_operands(&candidates) => {}
                    None => break,
                },
            }
        }
        for (index, slot) in self.slots.iter().enumerate() {
            let unreadable =
                propose::unreadable(self.request, slot, index).find(|found| self.is_unspent(&found.tokens));
            if let Some(found) = unreadable.filter(|_| self.is_open(index)) {
                self.accept(&found);
            }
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
        let reads_negation = slot.want == Want::Boolean || slot.excludes();
        self.request.negated[candidate.tokens.start] && !reads_negation
    }

    fn fits(&self, candidate: &Candidate, value: &Value) -> bool {
        let slot = &self.slots[candidate.slot];
        value.as_array().map_or_else(|| slot.allows(value), |items| items.iter().all(|item| slot.allows(item)))
    }

    pub fn is_unspent(&self, tokens: &Tokens) -> bool {
        !self.spent.iter().any(|spent| overlap(spent, tokens))
    }

    pub fn is_open(&self, slot: usize) -> bool {
        let name = self.slots[slot].name;
        !self.binding.input.contains_key(name) && !self.binding.doubts.contains_key(name)
    }

    /// Closes at least one field.
    fn settle_best(&mut self, candidates: &[Candidate]) {
        let best = &candidates[0];
        let tied = || candidates.iter().take_while(|other| other.score == best.score);
        let mut values = vec![best];
        // One point is too little to choose by, unless another field wants the runner-up.
        let close = || candidates.iter().take_while(|other| other.score >= ENOUGH.max(best.score - 1));
        for other in close().filter(|other| other.slot == best.slot).take(50) {
            let is_new =
                values.iter().all(|seen| !overlap(&seen.tokens, &other.tokens) && seen.readings != other.readings);
            let is_wanted = || close().any(|rival| rival.slot != other.slot && rival.tokens == other.tokens);
            if is_new && values.len() < 5 && (other.score == best.score || !is_wanted()) {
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
                for pair in pairs {
                    self.accept(&Candidate { how: How::Order, ..pair.clone() });
                }
                return;
            }
        }
        // A field of the value's own type goes before one that takes any text, and a needed one before an optional one.
        if fields.iter().any(|field| self.slots[field.slot].want != Want::Text) {
            fields.retain(|field| self.slots[field.slot].want != Want::Text);
        }
        if fields.iter().any(|field| self.slots[field.slot].needed) {
            fields.retain(|field| self.slots[field.slot].needed);
        }
        if let ([field], [_]) = (&fields[..], &values[..]) {
            return self.accept(field);
        }
        let readings: Vec<_> = values.iter().flat_map(|value| value.readings.clone()).collect();
        let reason = if values.len() > 1 { Reason::SeveralValues } else { Reason::SeveralFields };
        for field in fields {
            self.doubt(field.slot, reason, &best.tokens, readings.clone());
        }
    }

    /// A start and an end, or fields that differ only by a number or a letter: `a` and `b`, `file1` and `file2`.
    fn are_ordered(&self, fields: &[&Candidate]) -> bool {
        let slots: Vec<_> = fields.iter().map(|field| &self.slots[field.slot]).collect();
        let base =
            |slot: &Slot| slot.name.char_indices().last().map_or(String::new(), |(at, _)| slot.name[..at].to_owned());
        matches!(slots[..], [a, b] if !matches!(a.want, Want::Choice | Want::Text) && a.role.is_some() && b.role.is_some() && a.role != b.role)
            || slots.iter().all(|slot| base(slot) == base(slots[0]))
    }

    /// "Add 3 and 4" fills `a` and `b`. Only a plain row does, since "subtract 3 from 4" turns the order round.
    fn settle_operands(&mut self, candidates: &[Candidate]) -> bool {
        let is_operand = |c: &&Candidate| {
            let slot = &self.slots[c.slot];
            c.by_elimination && slot.needed && !slot.is_list && slot.role.is_none()
        };
        let mut operands: Vec<_> = candidates.iter().filter(is_operand).take(5).collect();
        operands.sort_by_key(|c| (c.slot, c.tokens.start));
        let [first, _, _, second] = operands[..] else { return false };
        let is_row = self.request.text.skip(first.tokens.end, "and|,|和|与|、") == second.tokens.start;
        let is_pair = is_row && first.slot != second.slot && self.are_ordered(&[first, second]);
        for operand in [first, second].into_iter().filter(|_| is_pair) {
            self.accept(&Candidate { how: How::Order, ..operand.clone() });
        }
        is_pair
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

    pub fn accept(&mut self, candidate: &Candidate) {
        let Candidate { slot, tokens, how, .. } = candidate;
        let mut readings: Vec<_> =
            candidate.readings.iter().filter(|value| self.fits(candidate, value)).take(5).cloned().collect();
        match readings.len() {
            0 => self.doubt(*slot, Reason::NotAllowed, tokens, readings),
            1 => self.bind(*slot, readings.remove(0), self.request.text.raw(tokens), *how),
            _ => self.doubt(*slot, Reason::SeveralReadings, tokens, readings),
        }
        self.spent.push(tokens.clone());
    }

    fn bind(&mut self, slot: usize, value: Value, words: &str, how: How) {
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
