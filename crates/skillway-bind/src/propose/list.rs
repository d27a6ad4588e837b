//! Lists: items that stand in a row, and JSON arrays.

use serde_json::Value;

use super::Proposer;
use crate::assign::{Candidate, ENOUGH};
use crate::convert::SEPARATORS;
use crate::cue::cue;
use crate::find::{Kind, Span};
use crate::slot::Want;
use crate::words::is_common;

impl Proposer<'_> {
    pub(super) fn lists(&self, items: Vec<Candidate>) -> Vec<Candidate> {
        let (request, text) = (self.request, &self.request.text);
        // Options are known wherever they stand; other items only in a row.
        let may_scatter = self.slot.want == Want::Choice;
        let mut rows: Vec<Vec<Candidate>> = Vec::new();
        for item in items {
            if request.negated[item.tokens.start] && !self.slot.excludes() || may_scatter && item.score < ENOUGH {
                continue;
            }
            match rows.last_mut().and_then(|row| Some((row.last()?.tokens.end, row))) {
                Some((end, _)) if item.tokens.start < end => {}
                Some((end, row)) if may_scatter || text.skip(end, SEPARATORS) == item.tokens.start => row.push(item),
                _ => rows.push(vec![item]),
            }
        }
        let arrays = request.spans.iter().filter_map(|span| self.array(span));
        rows.iter().filter_map(|row| self.row(row)).chain(arrays).collect()
    }

    fn row(&self, row: &[Candidate]) -> Option<Candidate> {
        let text = &self.request.text;
        let (first, last) = (row.first()?, row.last()?);
        let is_choice = self.slot.want == Want::Choice;
        let mut values: Vec<Value> = Vec::new();
        for item in row {
            match &item.readings[..] {
                [value] if is_choice && values.contains(value) => {}
                [value] => values.push(value.clone()),
                // The list waits for the answer about this item.
                readings => return Some(Candidate { readings: readings.to_vec(), ..item.clone() }),
            }
        }
        if is_choice {
            return Some(Candidate { readings: vec![values.into()], ..first.clone() });
        }
        // A row with an item that was not read would be bound in part.
        let is_item = |at: usize| !is_common(text.word(at)) && !text.word(at).is_empty();
        let goes_on = text.phrase(last.tokens.end, SEPARATORS).is_some_and(|next| {
            text.previous(next) == "、" || is_item(next) && (text.ends_clause(next + 1) || text.word(next + 1) == "and")
        });
        let has_lead =
            text.phrase_before(first.tokens.start, "and|, and|、|和").is_some() && self.slot.want == Want::Text;
        let is_uniform =
            self.slot.want != Want::Text || row.iter().all(|item| item.by_elimination == first.by_elimination);
        let score = first.score.max(last.score) + i32::from(row.len() > 1);
        (!goes_on && !has_lead && is_uniform).then(|| Candidate {
            by_elimination: row.len() > 1 && (self.slot.want != Want::Text || text.word(first.tokens.start).len() == 1),
            ..Candidate::new(self.index, first.tokens.start..last.tokens.end, vec![values.into()], score, first.how)
        })
    }

    fn array(&self, span: &Span) -> Option<Candidate> {
        let Kind::Json(list @ Value::Array(items)) = &span.kind else { return None };
        let suits = |item: &Value| match self.slot.want {
            Want::Integer | Want::Number => item.is_number(),
            Want::Object => item.is_object() || item.is_array(),
            Want::Choice => self.slot.options().contains(item),
            Want::Boolean => item.is_boolean(),
            _ => item.is_string(),
        };
        let cue = cue(self.request, &span.tokens, self.slot);
        items.iter().all(suits).then(|| self.candidate(span.tokens.clone(), vec![list.clone()], ENOUGH + 1, cue))
    }
}
