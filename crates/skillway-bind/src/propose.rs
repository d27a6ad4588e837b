//! Pairs each field with the spans that could fill it, and scores the evidence.

use serde_json::Value;

use crate::How;
use crate::assign::{Candidate, ENOUGH};
use crate::convert::{NO, SEPARATORS, YES, known, mentions, readings};
use crate::cue::{Cue, before_links, cue, names, role};
use crate::find::{Kind, Request, Span};
use crate::slot::{Role, Slot, Topic, Want};
use crate::text::{Class, Tokens, listed};
use crate::words::is_common;

pub fn candidates(request: &Request, slot: &Slot, index: usize) -> Vec<Candidate> {
    let proposer = Proposer { request, slot, index };
    let mut found = match slot.want {
        Want::Boolean => proposer.flags(),
        Want::Choice => proposer.choices(),
        _ => request.spans.iter().filter_map(|span| proposer.typed(span)).collect(),
    };
    if slot.is_list {
        found = proposer.lists(found);
    } else {
        share_between_alternatives(request, &mut found);
    }
    if matches!(slot.want, Want::Text | Want::Path) {
        found.extend((0..request.text.len()).filter_map(|at| proposer.labelled(at)));
    }
    found
}

/// In "on Monday or Tuesday" the words that point to the first value point to the second too.
fn share_between_alternatives(request: &Request, found: &mut [Candidate]) {
    for at in 1..found.len() {
        let (first, second) = (&found[at - 1], &found[at]);
        let joins = |list| request.text.phrase(first.tokens.end, list) == Some(second.tokens.start);
        let is_pair = joins("and|、|和") && second.how == How::Type && role(&request.text, &second.tokens).is_none();
        if is_pair || joins("or|, or|或|或者|还是") {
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
        Candidate { slot: self.index, tokens, readings, score: fit + cue.total(), how, by_elimination: false }
    }

    fn typed(&self, span: &Span) -> Option<Candidate> {
        let (request, slot, text) = (self.request, self.slot, &self.request.text);
        let values = readings(request, span, slot)?;
        let mut cue = cue(request, &span.tokens, slot);
        let mut by_elimination = false;
        let fit = match (slot.want, &span.kind) {
            (Want::Text, _) => {
                by_elimination =
                    matches!(span.kind, Kind::Quoted) || span.kind == Kind::Code && slot.topic == Topic::Id;
                self.text_fit(span, &mut cue)?
            }
            (Want::Path, Kind::Quoted) => {
                let inner = span.tokens.start + 1..span.tokens.end;
                if request.within(&inner).any(|inner| inner.kind == Kind::Path) { ENOUGH } else { 1 }
            }
            (_, Kind::Number(amount)) => {
                let is_article = amount.spelled && amount.float() == 1.0;
                let is_money = listed("$|€|£|¥", text.previous(span.tokens.start))
                    || text.phrase(span.tokens.end, "dollars|bucks|usd|euros|元|美元|块").is_some();
                let wants_money =
                    slot.is_named("amount|price|cost|budget|salary|income|fee") || slot.says("usd|dollars|金额");
                let is_year = span.tokens.len() == 1 && (1900.0..2100.0).contains(&amount.float()) && !is_money;
                by_elimination =
                    !is_article && !is_year && text.lookup(span.tokens.end, crate::find::TimeUnit::NAMES).is_none();
                if cue.label < 3 && cue.role > 0 {
                    cue.role = 2;
                }
                match () {
                    () if is_money => {
                        if wants_money {
                            ENOUGH
                        } else {
                            0
                        }
                    }
                    () if is_year && slot.is_named("year") => ENOUGH,
                    () if amount.percent && slot.says("percent|百分|rate|率") => 3,
                    () if is_article && text.is(span.tokens.start, Class::Han) => 0,
                    () => 1 + i32::from(describes_unit(request, span, slot)),
                }
            }
            _ => ENOUGH,
        };
        Some(Candidate { by_elimination, ..self.candidate(span.tokens.clone(), values, fit, cue) })
    }

    /// Any span is text, so its kind has to suit what the field names.
    fn text_fit(&self, span: &Span, cue: &mut Cue) -> Option<i32> {
        let (slot, text) = (self.slot, &self.request.text);
        let content = self.request.content(span);
        let leads = |list| text.phrase_before(span.tokens.start, list).is_some();
        if slot.pattern().is_some() {
            return slot.allows(&content.into()).then_some(3);
        }
        if slot.samples.iter().any(|sample| sample.eq_ignore_ascii_case(content)) {
            return Some(ENOUGH);
        }
        if !resembles_samples(content, slot) {
            return None;
        }
        if !matches!(slot.topic, Topic::Place | Topic::Person) {
            cue.role = cue.role.min(1);
        }
        Some(match (&span.kind, slot.topic) {
            (Kind::Quoted, _) => 2,
            (_, Topic::Prose) => return None,
            (Kind::Code, Topic::Id) => {
                2 + i32::from(slot.samples.iter().any(|sample| shape(sample) == shape(content))) * 2
            }
            (Kind::Number(amount), Topic::Id) if !amount.spelled && text.is_edge(span.tokens.end) => 1,
            (Kind::Address, Topic::Place) => 3 + i32::from(leads("in|at|for|near|of|to|from|around")),
            (Kind::Name, Topic::Place)
                if text.word(span.tokens.end) == ","
                    && self.request.starting(span.tokens.start).any(|other| other.kind == Kind::Address) =>
            {
                return None;
            }
            (Kind::Name, Topic::Place) => 1 + 3 * i32::from(leads("in|near|around")) + i32::from(leads("at|for|to")),
            (Kind::Name, Topic::Person) => {
                let acts = slot.is_named("cast|starring|actor");
                1 + 3 * i32::from(if acts {
                    leads("with|featuring|features|feature|stars")
                } else {
                    leads("by") && slot.role.is_none() && !leads("directed by")
                        || leads("directed by") && slot.says("direct")
                })
            }
            (Kind::Name | Kind::Code | Kind::Url | Kind::Email | Kind::Ip | Kind::Path, Topic::Other) => 1,
            (Kind::Email, Topic::Person) => 2,
            _ => return None,
        })
    }

    fn choices(&self) -> Vec<Candidate> {
        let (request, text) = (self.request, &self.request.text);
        let candidate = |(tokens, option): (Tokens, Value)| {
            let word = text.word(tokens.start);
            let is_number = request.exactly(&tokens).any(|span| matches!(span.kind, Kind::Number(_)));
            let is_year = is_number && word.len() == 4;
            let is_faint = tokens.len() == 1
                && (is_common(word) || word.chars().count() == 1 || listed("true|false|yes|none", word));
            let fit = if is_year || !(is_number || is_faint) { ENOUGH } else { 1 };
            let cue = cue(request, &tokens, self.slot);
            // "the", "all" and "a" stand next to any label.
            let is_stated = is_number || listed(":|=|is|to|'|\"", text.previous(tokens.start));
            self.candidate(tokens, vec![option], fit, if is_faint && !is_stated { Cue::default() } else { cue })
        };
        let mut found: Vec<_> =
            mentions(request, 0..text.len(), self.slot.options()).into_iter().map(candidate).collect();
        let truth = |wanted: &str| {
            self.slot
                .options()
                .iter()
                .find(|option| option.as_str().is_some_and(|name| name.eq_ignore_ascii_case(wanted)))
        };
        if let (Some(yes), Some(no)) = (truth("true"), truth("false")) {
            let as_option = |flag: Candidate| Candidate {
                readings: vec![if flag.readings[0] == true { yes } else { no }.clone()],
                ..flag
            };
            found = self.flags().into_iter().map(as_option).collect();
        }
        found
    }

    /// A flag is set by saying its name, and cleared by negating it.
    fn flags(&self) -> Vec<Candidate> {
        let (request, slot, text) = (self.request, self.slot, &self.request.text);
        let is_filler = |word: &str| {
            listed(
                "include|enable|enabled|allow|allowed|flag|only|option|options|available|required|offers|service",
                word,
            )
        };
        let telling = slot.words.iter().filter(|word| !is_filler(word)).count();
        let mut found = Vec::new();
        let mut at = 0;
        while at < text.len() {
            let run = (at..at + 6)
                .take_while(|&next| names(text, next, slot) || next > at && matches!(text.word(next), "_" | "-"))
                .count();
            let tokens = at..at + run;
            at += run.max(1);
            let said = tokens.clone().filter(|&at| names(text, at, slot) && !is_filler(text.word(at))).count();
            if said == 0 || said < telling && text.joined(tokens.clone()) != slot.words.concat() {
                continue;
            }
            let value_at = (0..3).fold(tokens.end, |at, _| text.skip(at, ":|=|is|to|set|be|should|turned|'|\"|为"));
            let stated = text.lookup(value_at, &[(YES, true), (NO, false)]).filter(|found| {
                value_at > tokens.end || text.ends_clause(found.1) || listed("true|false", text.word(value_at))
            });
            let is_off = request.negated[tokens.start]
                || text.phrase_before(tokens.start, "turn off|switch off|turn off the|hide|remove").is_some()
                || text.phrase(value_at, "not|isn't|-free|free").is_some();
            let value = stated.map_or(!is_off, |found| found.0);
            found.push(Candidate {
                how: How::Label,
                ..self.candidate(
                    tokens.start..stated.map_or(tokens.end, |found| found.1),
                    vec![value.into()],
                    ENOUGH + 2 * i32::from(stated.is_some()),
                    Cue::default(),
                )
            });
        }
        found
    }

    /// Joins items that stand in a row. Options of a list need not: each mention adds one.
    fn lists(&self, items: Vec<Candidate>) -> Vec<Candidate> {
        let (request, text) = (self.request, &self.request.text);
        let is_choice = self.slot.want == Want::Choice;
        let mut rows: Vec<Vec<Candidate>> = Vec::new();
        for item in
            items.into_iter().filter(|item| !request.negated[item.tokens.start] && (!is_choice || item.score >= ENOUGH))
        {
            match rows.last_mut().and_then(|row| Some((row.last()?.tokens.end, row))) {
                Some((end, _)) if item.tokens.start < end => {}
                Some((end, row)) if is_choice || text.skip(end, SEPARATORS) == item.tokens.start => row.push(item),
                _ => rows.push(vec![item]),
            }
        }
        let join = |row: Vec<Candidate>| {
            let (first, last) = (&row[0], &row[row.len() - 1]);
            let mut values: Vec<Value> = Vec::new();
            for item in &row {
                let [value] = &item.readings[..] else { return None };
                if !(is_choice && values.contains(value)) {
                    values.push(value.clone());
                }
            }
            // A row that goes on with something unread would be bound in part.
            let is_cut = !is_choice
                && (text.word(last.tokens.end) == "、"
                    || row.len() > 1 && text.word(last.tokens.end) == "," && text.ends_clause(last.tokens.end + 2));
            let score = first.score.max(last.score) + if row.len() > 1 { 2 } else { 0 };
            let tokens = if is_choice { first.tokens.clone() } else { first.tokens.start..last.tokens.end };
            let by_elimination = row.len() > 1;
            (!is_cut).then(|| Candidate {
                tokens,
                readings: vec![values.into()],
                score,
                by_elimination,
                ..first.clone()
            })
        };
        let mut lists: Vec<_> = rows.into_iter().filter_map(join).collect();
        for span in &request.spans {
            let Kind::Json(list @ Value::Array(items)) = &span.kind else { continue };
            let suits = |item: &Value| match self.slot.want {
                Want::Integer | Want::Number => item.is_number(),
                Want::Object => item.is_object() || item.is_array(),
                Want::Choice => self.slot.options().contains(item),
                _ => item.is_string(),
            };
            if items.iter().all(suits) {
                lists.push(self.candidate(
                    span.tokens.clone(),
                    vec![list.clone()],
                    ENOUGH + 1,
                    cue(request, &span.tokens, self.slot),
                ));
            }
        }
        lists
    }

    /// Plain words that a label at this token sets apart: "column: price", "the price column", "名称为晨光".
    fn labelled(&self, at: usize) -> Option<Candidate> {
        let (request, slot, text) = (self.request, self.slot, &self.request.text);
        let is_plain = |at: usize| text.is(at, Class::Word) && !is_common(text.word(at)) && !names(text, at, slot);
        let stated = matches!(text.previous(at), ":" | "=" | "为" | "是" | "叫") && !request.literal[at];
        let (tokens, score) = if stated && !text.is(at, Class::Mark) && before_links(text, at) > 0 {
            let ends = |&next: &usize| {
                let is_next_label = next > at && text.is(next, Class::Word) && text.word(next + 1) == "=";
                let is_pause =
                    text.ends_clause(next) && !(text.word(next) == "," && (slot.is_list || slot.topic == Topic::Prose));
                is_pause
                    || is_next_label
                    || slot.topic != Topic::Prose
                        && text.phrase(next, if slot.is_list { "的" } else { "的|and|with|和" }).is_some()
            };
            let label = cue(request, &(at..at), slot).label;
            (label >= 3 && text.previous(at) != "是" || label >= 4 || label >= 3 && !text.is(at, Class::Han))
                .then_some(())?;
            let end = (at..at + 200).find(ends)?;
            (slot.topic == Topic::Prose || end - at <= if slot.is_list { 40 } else { 10 }).then_some(())?;
            (at..end, label + 1)
        } else {
            // Only a kind of thing is named in this way: "the price column", but not "the first name".
            const KINDS: &str = "column|branch|channel|table|folder|directory|repo|repository|field|tag|label|namespace|sheet|queue|bucket";
            let is_label = |at| names(text, at, slot) || text.phrase(at, &slot.synonyms).is_some();
            (slot.is_named(KINDS) && !slot.is_list).then_some(())?;
            let is_order = listed(
                "first|second|third|last|current|whole|entire|right|left|next|numeric|git|local|remote|every",
                text.word(at),
            );
            let end = if text.is(at, Class::Han) && text.previous(at) == "的" {
                (at + 1..at + 7)
                    .take_while(|&next| text.is(next, Class::Han) && text.word(next) != "的")
                    .find(|&next| is_label(next))?
            } else {
                let end =
                    request.starting(at).find(|span| span.kind == Kind::Code).map_or(at + 1, |span| span.tokens.end);
                let end = (end..at + 9)
                    .step_by(2)
                    .find(|&next| !(text.word(next) == "-" && text.glued(next) && text.glued(next + 1)))?;
                let opens = listed("the|in|on|my|our", text.previous(at)) || text.is(at.wrapping_sub(1), Class::Han);
                let follows = at > 0
                    && text.is(at - 1, Class::Word)
                    && is_label(at - 1)
                    && !request.literal[at - 1]
                    && (text.ends_clause(end) || is_common(text.word(end)));
                (is_plain(at) && !is_order && text.is_edge(end) && (opens && is_label(end) || follows))
                    .then_some(end)?
            };
            (at..end, ENOUGH + 1)
        };
        let readings = known(request, &text.trim(tokens.clone()), slot);
        let fits =
            readings.first().is_some_and(|value| value.as_str().is_none_or(|value| resembles_samples(value, slot)));
        fits.then(|| Candidate { how: How::Label, ..self.candidate(tokens, readings, score, Cue::default()) })
    }
}

/// Whether the word after a number is the unit that the description names.
fn describes_unit(request: &Request, span: &Span, slot: &Slot) -> bool {
    let unit = request.text.word(request.text.skip(span.tokens.end, "-"));
    let is_counted = slot.stems.iter().any(|own| own == crate::words::stem(unit));
    is_counted && slot.role != Some(Role::From)
}

/// `AB-12` gives `A-9`.
fn shape(text: &str) -> String {
    let mut shape: Vec<_> = text
        .chars()
        .map(|c| {
            if c.is_ascii_digit() {
                '9'
            } else if c.is_alphabetic() {
                'A'
            } else {
                c
            }
        })
        .collect();
    shape.dedup();
    shape.into_iter().collect()
}

/// When the schema asks for "Lyon, France" or for "FR", then "Lyon" or "France" is not yet the value.
fn resembles_samples(content: &str, slot: &Slot) -> bool {
    let all =
        |holds: &dyn Fn(&str) -> bool| !slot.samples.is_empty() && slot.samples.iter().all(|sample| holds(sample));
    let is_short = |text: &str| text.len() <= 5 && (!text.contains(char::is_lowercase) || text.len() == 2);
    let has_parts = slot.topic == Topic::Place && (all(&|sample| sample.contains(',')) || slot.says("city, "));
    (!has_parts || content.contains(',')) && (!all(&is_short) || is_short(content))
}
