//! Pairs each field with the spans that could fill it, and scores the evidence.
//!
//! A score is how well the span's kind fits the field, plus the [`Cue`] of the words around it. A date, a path or
//! an option of an enum is [`ENOUGH`] by its kind alone; a number or a name needs words that point to the field.

mod choice;
mod list;
mod text;

use serde_json::Value;

use crate::How;
use crate::assign::{Candidate, ENOUGH};
use crate::convert::readings;
use crate::cue::{Cue, cue, role};
use crate::find::{Amount, Kind, Request, Span, TimeUnit};
use crate::slot::{Slot, Want};
use crate::text::{Class, Tokens, listed};
use crate::words::stem;

/// Past this many tokens a request holds pasted material, where a fitting word may be an accident.
const LONG_REQUEST: usize = 300;

pub fn candidates(request: &Request, slot: &Slot, index: usize) -> Vec<Candidate> {
    let proposer = Proposer { request, slot, index };
    let mut found = match slot.want {
        Want::Boolean => proposer.flags(),
        Want::Choice => proposer.choices(),
        _ => request.spans.iter().filter_map(|span| proposer.typed(span)).collect(),
    };
    if slot.want == Want::Text {
        found.extend(proposer.samples());
        found.sort_by_key(|candidate| candidate.tokens.start);
    }
    if slot.is_list {
        found = proposer.lists(found);
    } else {
        share_between_alternatives(request, &mut found);
    }
    if matches!(slot.want, Want::Text | Want::Path) {
        found.extend(proposer.labelled());
    }
    if request.text.len() > LONG_REQUEST {
        let is_structured =
            |found: &Candidate| found.readings.iter().any(|value| value.is_array() || value.is_object());
        found.retain(|found| found.score > ENOUGH + 1 || found.score >= ENOUGH && is_structured(found));
    }
    found
}

/// Words that speak of an optional field's time without giving its value, so that its default would be wrong.
pub fn unreadable(request: &Request, slot: &Slot, index: usize) -> impl Iterator<Item = Candidate> {
    let wants_days = matches!(slot.want, Want::Date | Want::DateTime) || slot.unit >= Some(TimeUnit::Day);
    let wants_hours = matches!(slot.want, Want::Time | Want::DateTime);
    let concerns = move |span: &&Span| match &span.kind {
        _ if slot.needed || request.text.len() > LONG_REQUEST => false,
        Kind::Date(_) | Kind::Period => wants_days,
        Kind::Time(..) => wants_hours,
        Kind::Number(_) => wants_hours && request.text.previous(span.tokens.start) == "at",
        _ => false,
    };
    let is_meant = |span: &&Span| !request.negated[span.tokens.start] && cue(request, &span.tokens, slot).role >= 0;
    let candidate = move |span: &Span| Candidate::new(index, span.tokens.clone(), Vec::new(), ENOUGH, How::Type);
    request.spans.iter().filter(concerns).filter(is_meant).map(candidate)
}

/// In "on Monday or Tuesday" the words that point to the first value point to the second too.
fn share_between_alternatives(request: &Request, found: &mut [Candidate]) {
    const ALTERNATIVES: &str =
        "or|, or|or on|or in|or at|or to|, sorry,|, no,|, no wait,|, i mean|, actually|或|或者|还是|,不对,";
    for at in 1..found.len() {
        let (first, second) = (&found[at - 1], &found[at]);
        let joins = |list| request.text.phrase(first.tokens.end, list) == Some(second.tokens.start);
        let is_pair = joins("and|、|和") && second.how == How::Type && role(&request.text, &second.tokens).is_none();
        // "Tomorrow 2027-03-15" says one day twice, and has to agree with itself.
        let is_date = |found: &Candidate| request.exactly(&found.tokens).any(|span| matches!(span.kind, Kind::Date(_)));
        let restates =
            is_date(first) && is_date(second) && request.text.skip(first.tokens.end, ",|(") == second.tokens.start;
        if is_pair || restates || joins(ALTERNATIVES) {
            let score = first.score.max(second.score);
            (found[at - 1].score, found[at].score) = (score, score);
        }
    }
}

struct Proposer<'a> {
    request: &'a Request<'a>,
    slot: &'a Slot<'a>,
    index: usize,
}

impl Proposer<'_> {
    fn candidate(&self, tokens: Tokens, readings: Vec<Value>, fit: i32, cue: Cue) -> Candidate {
        let how = if cue.total() >= 2 { How::Label } else { How::Type };
        Candidate::new(self.index, tokens, readings, fit + cue.total(), how)
    }

    fn typed(&self, span: &Span) -> Option<Candidate> {
        let (request, slot) = (self.request, self.slot);
        let values = readings(request, span, slot)?;
        let mut cue = cue(request, &span.tokens, slot);
        let (fit, by_elimination) = match (slot.want, &span.kind) {
            (Want::Text, _) => self.text_fit(span, &mut cue)?,
            (Want::Path, Kind::Quoted) => {
                let holds_path = request.within(&span.tokens).any(|inner| inner.kind == Kind::Path);
                (if holds_path { ENOUGH } else { 1 }, true)
            }
            // A length of time is meant for this field even when it does not come out as a value that fits.
            (Want::Integer | Want::Number, Kind::Duration(..)) => (ENOUGH + 1, false),
            (_, Kind::Number(amount)) => self.number_fit(&span.tokens, amount, &mut cue),
            _ => (ENOUGH, false),
        };
        Some(Candidate { by_elimination, ..self.candidate(span.tokens.clone(), values, fit, cue) })
    }

    /// The fit, and whether the number may be bound by elimination.
    fn number_fit(&self, tokens: &Tokens, amount: &Amount, cue: &mut Cue) -> (i32, bool) {
        let (slot, text) = (self.slot, &self.request.text);
        let unit = text.skip(tokens.end, "-");
        let is_article = amount.spelled && amount.float() == 1.0;
        let is_money = listed("$|€|£|¥", text.previous(tokens.start))
            || text.phrase(unit, "dollars|bucks|usd|euros|元|美元|块").is_some();
        let wants_money = slot.is_named("amount|price|cost|budget|salary|income|fee") || slot.says("usd|dollars|金额");
        let is_year =
            tokens.len() == 1 && text.word(tokens.start).len() == 4 && (1900.0..2100.0).contains(&amount.float());
        let is_timestamp = slot.says("timestamp|epoch|unix");
        // "From" and "to" stand before all sorts of numbers.
        if cue.label < 3 {
            cue.role = cue.role.min(2);
        }
        let fit = if is_timestamp {
            if amount.float() >= 1e9 { ENOUGH } else { -ENOUGH }
        } else if is_money {
            if wants_money { ENOUGH } else { 0 }
        } else if is_year && slot.is_named("year") {
            ENOUGH
        } else if amount.percent && slot.says("percent|百分|rate|率") {
            3
        } else if is_article && text.is(tokens.start, Class::Han) {
            0
        } else {
            1 + i32::from(slot.stems.iter().any(|own| own == stem(text.word(unit))))
        };
        (fit, !is_article && !is_year && text.lookup(unit, TimeUnit::NAMES).is_none())
    }
}
