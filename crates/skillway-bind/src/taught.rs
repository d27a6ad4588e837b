//! What a skill's author taught: the named groups of rules, and the marked spans of examples.

use skillway_skill::contract::{Example, Rule};

use crate::How;
use crate::assign::{Assignment, Candidate, ENOUGH};
use crate::convert::known;
use crate::find::{Kind, Request};
use crate::mention::mentions;
use crate::slot::{Slot, Topic, Want};
use crate::text::{Class, Text, Tokens};
use crate::words::{is_common, is_vague};

/// Binds the groups of the first rule that matches.
pub fn apply_rules(source: &str, rules: &[Rule], assignment: &mut Assignment) {
    let matched = rules.iter().find_map(|rule| match rule {
        Rule::Regex(pattern) if pattern.contains("(?<") || pattern.contains("(?P<") => {
            regex::Regex::new(pattern).ok()?.captures(source)
        }
        _ => None,
    });

    for (index, slot) in assignment.slots.iter().enumerate() {
        let Some(group) = matched.as_ref().and_then(|groups| groups.name(slot.name)) else { continue };
        let words = group.as_str().trim();
        if words.is_empty() {
            continue;
        }
        // A group may cut through a token, so it is read on its own.
        let alone = Request::read(words, assignment.request.now);
        let readings = match slot.want {
            Want::Text | Want::Expression if !slot.is_list => vec![words.into()],
            _ => known(&alone, &(0..alone.text.len()), slot),
        };
        let tokens = assignment.request.text.covering(&group.range());
        assignment.accept(&Candidate::new(index, tokens, readings, ENOUGH, How::Rule));
    }
}

/// An example as the fields it marks and the fixed words around them.
struct Pattern<'a> {
    text: Text<'a>,
    marks: Vec<(usize, Tokens)>,
}

/// Adds what the examples suggest, and favours candidates that stand among an example's words.
pub fn apply_examples(request: &Request, examples: &[Example], slots: &[Slot], candidates: &mut Vec<Candidate>) {
    let mut favoured = vec![false; candidates.len()];
    let mut added = Vec::new();
    for example in examples.iter().filter(|example| !example.spans.is_empty()) {
        let text = Text::new(&example.text);
        let mark = |span: &skillway_skill::contract::MarkedSpan| {
            Some((slots.iter().position(|slot| slot.name == span.field)?, text.covering(&span.range)))
        };
        let mut marks: Vec<_> = example.spans.iter().filter_map(mark).collect();
        marks.sort_by_key(|mark| mark.1.start);
        let pattern = Pattern { text, marks };
        added.extend(pattern.whole(request, slots).unwrap_or_default());
        for (slot, marked) in &pattern.marks {
            added.extend(pattern.between_neighbours(request, &slots[*slot], *slot, marked));
            for (candidate, favoured) in candidates.iter().zip(&mut favoured).filter(|pair| pair.0.slot == *slot) {
                let (left, right) = pattern.neighbours(request, marked, &candidate.tokens);
                *favoured |= left.max(right) >= 2
                    || left + right >= 1 && slots[*slot].want != Want::Text && candidate.score >= ENOUGH;
            }
        }
    }
    for (candidate, _) in candidates.iter_mut().zip(favoured).filter(|pair| pair.1) {
        (candidate.score, candidate.how) = (candidate.score + 3, How::Example);
    }
    candidates.extend(added);
}

impl Pattern<'_> {
    /// How well the words on each side agree: 1 for a common word, 2 or more for a telling one or for several.
    fn neighbours(&self, request: &Request, marked: &Tokens, tokens: &Tokens) -> (usize, usize) {
        let agree = |pairs: &mut dyn Iterator<Item = (usize, usize)>| {
            let same = |&(own, at): &(usize, usize)| {
                !self.text.is(own, Class::Mark)
                    && !self.text.word(own).is_empty()
                    && self.text.word(own) == request.text.word(at)
            };
            pairs
                .take(2)
                .take_while(same)
                .map(|(own, _)| if is_common(self.text.word(own)) || self.text.is(own, Class::Han) { 1 } else { 2 })
                .sum()
        };
        (agree(&mut (0..marked.start).rev().zip((0..tokens.start).rev())), agree(&mut (marked.end..).zip(tokens.end..)))
    }

    fn candidate(request: &Request, slot: &Slot, index: usize, tokens: Tokens, score: i32) -> Option<Candidate> {
        let tokens = request.text.trim(tokens);
        let readings = known(request, &tokens, slot);
        let is_empty_talk = slot.want != Want::Choice && tokens.clone().all(|at| is_common(request.text.word(at)));
        (!is_empty_talk).then(|| Candidate::new(index, tokens, readings, score, How::Example))
    }

    /// The request has all of the example's fixed words, in order; what lies between them fills the marks.
    fn whole(&self, request: &Request, slots: &[Slot]) -> Option<Vec<Candidate>> {
        let text = &request.text;
        let own_end = self.text.trim(0..self.text.len()).end;
        let find = |fixed: Tokens, from: usize| {
            let matches = |at: usize| fixed.clone().zip(at..).all(|(own, at)| self.text.word(own) == text.word(at));
            (from..text.len()).find(|&at| matches(at)).map(|at| at..at + fixed.len())
        };
        let lead = 0..self.marks.first()?.1.start;
        let mut at = if lead.is_empty() {
            text.skip(0, "please|请|请问|帮我|请帮我")
        } else {
            find(lead.clone(), 0)?.end
        };
        let mut fixed_words = lead.len();
        let mut found = Vec::new();
        for (position, (index, marked)) in self.marks.iter().enumerate() {
            let next = self.marks.get(position + 1);
            let fixed = marked.end..next.map_or(own_end, |next| next.1.start).max(marked.end);
            fixed_words += fixed.len();
            let slot = &slots[*index];
            let stop = match next {
                _ if !fixed.is_empty() => find(fixed, at + 1)?,
                None => text.len()..text.len(),
                // Two marks side by side: the first is as long as an option, or one word.
                Some(_) => {
                    let option = mentions(request, at..text.len().min(at + 8), slot.options());
                    let end = option
                        .first()
                        .map_or_else(|| (at + 1..).find(|&next| !text.glued(next)).unwrap_or(at), |found| found.0.end);
                    end..end
                }
            };
            let tokens = at..stop.start.min(text.len());
            at = stop.end;
            // A short value in the example does not teach that a whole clause is one.
            let is_open_ended = slot.topic == Topic::Prose || marked.len() > 3 || slot.is_list;
            let is_plain = is_open_ended || is_one_value(request, &text.trim(tokens.clone()), marked.len());
            let Some(candidate) = Self::candidate(request, slot, *index, tokens, 3 * ENOUGH) else { continue };
            let is_value = match slot.want {
                Want::Text | Want::Path => is_plain,
                // What stands in an option's place and is not one is asked about, not replaced by a later mention.
                Want::Choice => is_plain || !candidate.readings.is_empty(),
                // Typed values are found anyway, and the words between may hold other fields' values too.
                _ if candidate.readings.is_empty() => {
                    request.starting(candidate.tokens.start).next()?;
                    false
                }
                _ => request.exactly(&candidate.tokens).next().is_some(),
            };
            found.extend(is_value.then_some(candidate));
        }
        (fixed_words > 0).then_some(found)
    }

    /// Free text that has the same words on both sides as the mark, whatever the rest of the request is like.
    fn between_neighbours(&self, request: &Request, slot: &Slot, index: usize, marked: &Tokens) -> Vec<Candidate> {
        let text = &request.text;
        let (before, after) = (self.text.previous(marked.start), self.text.word(marked.end));
        if slot.want != Want::Text || before.is_empty() || after.is_empty() {
            return Vec::new();
        }
        let starts = (1..text.len()).filter(|&at| text.previous(at) == before);
        let candidate = |start: usize| {
            let inside =
                (start + 1..start + 8).take_while(|&at| !text.ends_clause(at - 1) && text.previous(at) != before);
            let tokens = start..inside.into_iter().find(|&at| text.word(at) == after)?;
            let (left, right) = self.neighbours(request, marked, &tokens);
            let is_telling = left + right >= 3 || text.is(tokens.end, Class::Han) && !is_common(after);
            (is_telling && is_one_value(request, &tokens, marked.len())).then_some(())?;
            Self::candidate(request, slot, index, tokens, 2 * ENOUGH)
        };
        starts.filter_map(candidate).collect()
    }
}

/// One span, or a few words with no grammar among them.
fn is_one_value(request: &Request, tokens: &Tokens, taught_length: usize) -> bool {
    let text = &request.text;
    let is_grammar = |at| is_common(text.word(at)) || text.ends_clause(at) || request.literal[at];
    let is_period = request.starting(tokens.start.wrapping_sub(1)).any(|span| span.kind == Kind::Period);
    if is_period || tokens.len() <= 2 && is_vague(text.word(tokens.start)) {
        return false;
    }
    request.exactly(tokens).next().is_some() || tokens.len() <= taught_length + 4 && !tokens.clone().any(is_grammar)
}
