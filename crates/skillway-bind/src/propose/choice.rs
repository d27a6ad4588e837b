//! Options of an enum, and flags.

use serde_json::Value;

use super::Proposer;
use crate::How;
use crate::assign::{Candidate, ENOUGH};
use crate::convert::{NO, YES};
use crate::cue::{Cue, cue, names};
use crate::find::Kind;
use crate::mention::mentions;
use crate::text::{Tokens, is_han, listed};
use crate::words::{is_common, stem};

impl Proposer<'_> {
    pub(super) fn choices(&self) -> Vec<Candidate> {
        let (request, text, options) = (self.request, &self.request.text, self.slot.options());
        let candidate = |(tokens, option): (Tokens, Value)| {
            let word = text.word(tokens.start);
            let cue = cue(request, &tokens, self.slot);
            let is_faint = is_common(word) || word.chars().count() == 1 || listed("true|false|yes|none", word);
            if request.exactly(&tokens).any(|span| matches!(span.kind, Kind::Number(_))) {
                let is_year = word.len() == 4 && word.starts_with(['1', '2']);
                let is_bare = text.previous(tokens.start) == "for" && text.ends_clause(tokens.end);
                let found = self.candidate(tokens, vec![option], if is_year { ENOUGH } else { 1 }, cue);
                Candidate { by_elimination: is_bare, ..found }
            } else if is_faint && tokens.len() == 1 {
                // "All" and "a" stand next to any label, so such an option has to be stated.
                let is_stated = listed(":|=|is|to|'|\"|为|是|很|较", text.previous(tokens.start))
                    || text.raw(&tokens).chars().all(char::is_uppercase) && word != "i" && tokens.start > 0;
                self.candidate(tokens, vec![option], 1, if is_stated { cue } else { Cue::default() })
            } else {
                // "English" may be meant for another field than the one whose option is `en`.
                let is_alias = option.as_str().is_some_and(|code| code.len() == 2) && text.raw(&tokens).len() > 3;
                // "Point out" and "odd points" do not choose `point` for a field that could be left alone.
                let is_verb = text.ends_clause(tokens.start.wrapping_sub(1))
                    && listed("out|me|the|a|my|to", text.word(tokens.end));
                let is_plural =
                    !self.slot.is_list && option.as_str().is_some_and(|name| word.strip_suffix('s') == Some(name));
                let is_passing = !self.slot.needed && (is_verb || is_plural);
                let fit = if is_passing || is_alias && self.slot.role.is_some() { 1 } else { ENOUGH };
                self.candidate(tokens, vec![option], fit, cue)
            }
        };
        mentions(request, 0..text.len(), options).into_iter().map(candidate).collect()
    }

    /// A flag is set by saying its name, and cleared by negating it.
    pub(super) fn flags(&self) -> Vec<Candidate> {
        let (request, text) = (self.request, &self.request.text);
        let candidate = |tokens: Tokens| {
            let value_at =
                (0..4).fold(tokens.end, |at, _| text.skip(at, ":|=|is|are|to|set|be|should|turned|flag|'|\"|为"));
            let stated = text.lookup(value_at, &[(YES, true), (NO, false)]).filter(|&(_, end)| {
                listed("true|false", text.word(value_at)) || text.ends_clause(end) || text.word(end) == "and"
            });
            let is_negated = request.negated[tokens.start];
            let is_off =
                text.phrase_before(tokens.start, "turn off|switch off|turn off the|hide|remove|关闭|关掉").is_some()
                    || text.phrase(value_at, "not|isn't|aren't|unwanted|-free|free|disabled").is_some();
            // In "no_cache" the negation is part of the name.
            let is_inverse =
                self.slot.name.starts_with("no_") || self.slot.is_named("skip|ignore|exclude|disable|without");
            let value = stated.map_or(!is_off, |found| found.0) != (is_negated && !is_inverse);
            let score = ENOUGH + if stated.is_some() { 3 } else { 0 };
            let said_inverse = || text.phrase_before(tokens.start, "not|don't|never").is_none() && is_negated;
            let is_indifferent = (tokens.start.saturating_sub(8)..tokens.end + 3)
                .any(|at| listed("care|concerned|mind|matter|whether", text.word(at)));
            (stated.is_some() || !is_indifferent && (!is_inverse || said_inverse())).then(|| {
                let tokens = tokens.start..stated.map_or(tokens.end, |found| found.1);
                Candidate::new(self.index, tokens, vec![value.into()], score, How::Label)
            })
        };
        let is_prose = |tokens: &Tokens| {
            (!request.quoted[tokens.start] || text.raw(tokens) == self.slot.name && tokens.len() > 1)
                && text.is_edge(tokens.end)
                || text.phrase(tokens.end, "-free|:|\":|':").is_some()
        };
        self.flag_names().into_iter().chain(self.flag_descriptions()).filter(is_prose).filter_map(candidate).collect()
    }

    /// Where the words of the name stand together. Words that the description does not repeat may be left out.
    fn flag_names(&self) -> Vec<Tokens> {
        const FILLERS: &str = "include|enable|enabled|allow|allowed|flag|only|option|options|available|required|\
            offers|needed|skip|ignore|exclude|disable|without";
        let (request, slot, text) = (self.request, self.slot, &self.request.text);
        let mut telling: Vec<_> =
            slot.words.iter().filter(|word| !listed(FILLERS, word)).map(|word| stem(word)).collect();
        if telling.iter().any(|word| slot.description.contains(word)) {
            telling.retain(|word| slot.description.contains(word));
        }
        let mut found = Vec::new();
        let mut at = 0;
        while at < text.len() {
            let is_part = |next| {
                names(text, next, slot)
                    || next > at && matches!(text.word(next), "_" | "-") && names(text, next + 1, slot)
            };
            let tokens = at..at + (at..at + 8).take_while(|&next| is_part(next)).count();
            at = tokens.end.max(at + 1);
            let is_said = |word: &&str| tokens.clone().any(|at| stem(text.word(at)) == *word);
            let is_exact = slot.words.iter().any(|word| word == text.word(tokens.start));
            let is_name = !is_exact
                && request.starting(tokens.start).any(|span| span.kind == Kind::Name && span.tokens.end > tokens.end);
            let is_whole = !tokens.is_empty() && text.raw(&tokens).eq_ignore_ascii_case(slot.name);
            if is_whole || !is_name && !telling.is_empty() && telling.iter().all(is_said) {
                found.push(tokens);
            }
        }
        found
    }

    /// Where the request repeats what a description of the form 是否… asks about.
    fn flag_descriptions(&self) -> Vec<Tokens> {
        let text = &self.request.text;
        let Some((_, subject)) = self.slot.description.split_once("是否") else { return Vec::new() };
        let subject = subject.split(|c| !is_han(c)).next().unwrap_or_default();
        let lead = ["需要", "包括", "包含", "启用", "开启", "进行", "使用"];
        let subject = lead.iter().fold(subject, |rest, verb| rest.strip_prefix(verb).unwrap_or(rest));
        let wanted = subject.chars().count().clamp(2, 4);
        let is_shared = |at: usize| {
            at + wanted <= text.len() && {
                // The end of the phrase names what the flag is about, which a request may mention without asking for it.
                let place = subject.find(text.raw(&(at..at + wanted)));
                place.is_some_and(|place| subject[..place].chars().count() <= 2)
            }
        };
        (0..text.len())
            .filter(|&at| is_shared(at) && (at == 0 || !is_shared(at - 1)))
            .map(|at| at..at + wanted)
            .collect()
    }
}
