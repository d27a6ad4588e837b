//! Free text. Any span is text, so its kind has to suit what the field names, or a label has to set it apart.

use serde_json::Value;

use super::Proposer;
use crate::How;
use crate::assign::{Candidate, ENOUGH};
use crate::convert::known;
use crate::cue::{Cue, cue, names};
use crate::find::{Kind, Span};
use crate::mention::mentions;
use crate::slot::{Role, Topic, Want};
use crate::text::{Class, Tokens, listed};
use crate::words::{is_common, is_vague};

const ID_WORDS: &str = "id|identifier|编";

impl Proposer<'_> {
    /// The fit, and whether the span may be bound by elimination.
    pub(super) fn text_fit(&self, span: &Span, cue: &mut Cue) -> Option<(i32, bool)> {
        let (request, slot, text) = (self.request, self.slot, &self.request.text);
        let content = request.content(span);
        let leads = |list| text.phrase_before(span.tokens.start, list).is_some();
        if slot.schema["pattern"].is_string() {
            return slot.allows(&content.into()).then_some((3, true));
        }
        // "The column of Sales" says where the column is, not what it is called.
        if !self.resembles_samples(content) || leads("of") && self.is_kind() {
            return None;
        }
        // A name is no address, and a word in quotation marks is an id only when it is called one.
        let is_called_id =
            || (span.tokens.start.saturating_sub(5)..span.tokens.end + 2).any(|at| listed(ID_WORDS, text.word(at)));
        let is_plain_word = span.kind == Kind::Quoted && content.chars().all(char::is_alphabetic);
        if slot
            .description
            .split('.')
            .next()
            .is_some_and(|opening| opening.contains("email address") && !opening.contains(" or "))
            && !content.contains('@')
            || slot.is_named("id") && slot.words.len() > 1 && is_plain_word && !is_called_id()
        {
            return None;
        }
        // In "rename 'a' to 'b'" the first is the old value.
        if slot.description.starts_with("the new ")
            && text.word(span.tokens.end) == "to"
            && request.starting(span.tokens.end + 1).any(|next| next.kind == span.kind)
        {
            return None;
        }
        // A place that is only mentioned is neither end of a journey.
        if slot.topic == Topic::Place
            && slot.role.is_some()
            && !slot.is_named("pickup|dropoff")
            && leads("in|near|around")
            && cue.label < 3
        {
            return None;
        }
        if !matches!(slot.topic, Topic::Place | Topic::Person) {
            cue.role = cue.role.min(1);
        }
        let has_shape = slot.samples.iter().any(|sample| shape(sample) == shape(content));
        Some(match (&span.kind, slot.topic) {
            (Kind::Quoted, _) => (2, true),
            (_, Topic::Prose) => return None,
            (Kind::Code, Topic::Id | Topic::Other) if has_shape => (3, true),
            (Kind::Code, Topic::Id) => (2, true),
            (Kind::Number(amount), Topic::Id) if !amount.spelled && text.is_edge(span.tokens.end) => {
                (1, content.len() > 4)
            }
            (Kind::Number(amount), Topic::Other) if !amount.spelled && cue.label >= 3 && content.len() > 4 => {
                (1, false)
            }
            (Kind::Url, Topic::Other) if slot.is_named("domain|host|hostname|site") => (ENOUGH, true),
            (Kind::Ip, Topic::Other | Topic::Place) if slot.says("ip address") || slot.is_named("host") => {
                (ENOUGH, true)
            }
            (Kind::Email, _) if slot.says("email") => (ENOUGH, true),
            (Kind::Address | Kind::Name, Topic::Place) => self.place_fit(span)?,
            (Kind::Name, Topic::Person) => {
                let acts = slot.is_named("cast|starring|actor");
                let directs = slot.is_named("director|directed");
                let is_led = if directs || leads("directed by") {
                    directs && leads("directed by")
                } else if acts {
                    span.tokens.len() > 1 && leads("with|featuring|features|feature|stars|acted by|played by")
                } else if slot.role == Some(Role::To) {
                    leads("friend|colleague|brother|sister") && cue.role == 0
                } else {
                    leads("by")
                };
                (if is_led { ENOUGH } else { 1 }, leads("to|with|for"))
            }
            // In "the details of Ann's order" the name is only the owner.
            (Kind::Name, Topic::Other) if text.phrase(span.tokens.end, "'s").is_none() => (1, false),
            (Kind::Code | Kind::Url | Kind::Email | Kind::Ip | Kind::Path, Topic::Other) => (1, false),
            (Kind::Email, Topic::Person) => (2, true),
            _ => return None,
        })
    }

    fn place_fit(&self, span: &Span) -> Option<(i32, bool)> {
        let (request, slot, text) = (self.request, self.slot, &self.request.text);
        let leads = |list| text.phrase_before(span.tokens.start, list).is_some();
        let wants_one_name = !slot.samples.is_empty() && !slot.samples.iter().any(|sample| sample.contains(','));
        if span.kind == Kind::Address {
            let is_street = text.is(span.tokens.start, Class::Digits);
            // In "Odeon Cinema Lyon, FR" the town cannot be told from the building.
            let first_part = span.tokens.clone().take_while(|&at| text.word(at) != ",").count();
            if !is_street
                && slot.says("city")
                && first_part > 2
                && text.word(span.tokens.start + first_part - 1) != "city"
            {
                return None;
            }
            let suits = !wants_one_name && is_street == (slot.says("street") || is_street && slot.says("address"));
            return suits.then_some((3 + i32::from(is_street || leads("in|at|for|near|of|to|from|around")), true));
        }
        let opens_address = request.starting(span.tokens.start).any(|other| other.kind == Kind::Address);
        if slot.is_named("country") {
            let closes_address = text.previous(span.tokens.start) == "," && text.word(span.tokens.end) != ",";
            return (!opens_address).then_some((if closes_address { 3 } else { 1 }, closes_address));
        }
        let fit = if leads("in|near|around") { ENOUGH } else { 1 + i32::from(leads("at|for|to|visiting")) };
        (!opens_address || wants_one_name).then_some((fit, fit > 1))
    }

    /// When the schema asks for "Lyon, FR", neither "Lyon" nor "Lyon, France" is yet the value.
    fn resembles_samples(&self, content: &str) -> bool {
        let slot = self.slot;
        let all = |holds: &dyn Fn(&str) -> bool| !slot.samples.is_empty() && slot.samples.iter().all(|s| holds(s));
        let ends_in_code = |text: &str| {
            let last = text.rsplit(',').next().unwrap_or_default().trim();
            last.is_ascii() && last.len() <= 5 && (last.len() == 2 || !last.contains(char::is_lowercase))
        };
        let has_parts = slot.topic == Topic::Place && (all(&|sample| sample.contains(',')) || slot.says("city, "));
        let is_street = content.starts_with(|c: char| c.is_ascii_digit());
        // Samples such as `low` and `high` are the words that the skill knows, which 中等 is not.
        let is_keyword = |sample: &str| sample.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        (content.is_ascii() || !all(&is_keyword) || slot.topic == Topic::Prose)
            && (!has_parts || content.contains(','))
            && (!all(&ends_in_code) || ends_in_code(content) || is_street)
    }

    /// The values that the schema shows as examples are known like the options of an enum.
    pub(super) fn samples(&self) -> Vec<Candidate> {
        let (request, slot, text) = (self.request, self.slot, &self.request.text);
        let is_telling = |sample: &&&str| sample.len() > 2 && !is_common(sample) && slot.topic != Topic::Prose;
        let samples: Vec<Value> = slot.samples.iter().filter(is_telling).map(|&sample| sample.into()).collect();
        let candidate = |(tokens, sample): (Tokens, Value)| {
            // "York" is not meant by "New York", nor "iPhone 12" by "iPhone 12 Pro".
            let is_capital =
                |at: usize| at > 0 && text.is(at, Class::Word) && text.raw_at(at).contains(char::is_uppercase);
            let is_part = is_capital(tokens.start.wrapping_sub(1))
                || is_capital(tokens.end)
                || text.is(tokens.end, Class::Digits);
            let cue = cue(request, &tokens, slot);
            (!is_part).then(|| self.candidate(tokens, vec![sample], ENOUGH, cue))
        };
        mentions(request, 0..text.len(), &samples).into_iter().filter_map(candidate).collect()
    }

    /// Plain words that a label sets apart: "column: price", "the price column", "名称为晨光".
    pub(super) fn labelled(&self) -> impl Iterator<Item = Candidate> {
        let is_kind = self.is_kind();
        let (request, slot) = (self.request, self.slot);
        (0..request.text.len()).filter_map(move |at| {
            let beside = || Some((at..is_kind.then(|| self.beside_label(at))??, ENOUGH + 1));
            let (tokens, score) = self.after_link(at).or_else(beside)?;
            let readings = known(request, &request.text.trim(tokens.clone()), slot);
            let resembles = readings.first()?.as_str().is_none_or(|value| self.resembles_samples(value));
            resembles.then(|| Candidate::new(self.index, tokens, readings, score, How::Label))
        })
    }

    /// Only a kind of thing is named without a link: "the price column", but not "the first name".
    fn is_kind(&self) -> bool {
        const KINDS: &str = "column|branch|channel|table|folder|directory|repo|repository|field|tag|label|\
            namespace|sheet|queue|bucket|project|database|package|cluster|env|environment";
        let slot = self.slot;
        slot.want == Want::Text
            && !slot.is_list
            && slot.is_named(KINDS)
            && slot.words.iter().all(|word| listed(KINDS, word) || word == "name")
    }

    /// From a colon or its like to the end of the clause.
    fn after_link(&self, at: usize) -> Option<(Tokens, i32)> {
        let (request, slot, text) = (self.request, self.slot, &self.request.text);
        let links = if slot.is_list { ":|=|为|是|包括|包含" } else { ":|=|为|是|叫" };
        text.phrase_before(at, links)?;
        // A span that starts here is proposed as what it is, unless the field takes a whole sentence.
        let is_span = slot.topic != Topic::Prose
            && !slot.is_list
            && request.starting(at).any(|span| {
                text.ends_clause(span.tokens.end)
                    && !matches!(span.kind, Kind::Number(_) | Kind::Period | Kind::Duration(..))
            });
        let is_numbered = text.is(at, Class::Digits) && matches!(text.word(at + 1), "." | ")") && !text.glued(at + 2);
        if is_span
            || names(text, at, slot)
            || is_numbered && slot.is_list
            || text.is(at, Class::Mark)
            || request.literal[at - 1]
        {
            return None;
        }
        let label = cue(request, &(at..at), slot).label;
        let limit = if slot.topic == Topic::Prose {
            400
        } else if slot.is_list {
            60
        } else {
            10
        };
        let is_sentence = slot.topic == Topic::Prose;
        let ends = |&next: &usize| {
            let leads_to_label = |reach: usize| (next + 2..next + reach).any(|at| matches!(text.word(at), ":" | "="));
            let leads_to_value =
                || (next + 1..next + 4).any(|at| request.starting(at).any(|span| span.kind != Kind::Name));
            match text.word(next) {
                "," => !(is_sentence || slot.is_list && text.raw_at(next) == ",") || leads_to_label(4),
                "的" | "和" => !is_sentence && (text.word(next) == "的" || !slot.is_list),
                "and" | "with" | "to" | "for" | "in" | "from" | "on" => {
                    leads_to_label(4) || !is_sentence && !slot.is_list && leads_to_value()
                }
                _ => text.ends_sentence(next) || next > at && text.is(next, Class::Word) && text.word(next + 1) == "=",
            }
        };
        let end = (at..=at + limit).take_while(|_| label >= 3).find(ends)?;
        // The words before a second colon are a label themselves.
        let has_label = (at..end.min(at + 6)).any(|next| text.word(next) == ":" && !request.literal[next]);
        (!has_label).then_some((at..end, label + 1))
    }

    /// The end of the word or two that start here, if the field's label is next to it.
    fn beside_label(&self, at: usize) -> Option<usize> {
        let (request, slot, text) = (self.request, self.slot, &self.request.text);
        let is_label =
            |at| names(text, at, slot) && text.word(at) != "name" || text.phrase(at, &slot.synonyms).is_some();
        if text.is(at, Class::Han) {
            (matches!(text.previous(at), "的" | "中" | "里") && text.word(at) != "的").then_some(())?;
            let inside = (at + 1..at + 7).take_while(|&next| text.is(next, Class::Han) && text.word(next) != "的");
            return inside.into_iter().find(|&next| is_label(next));
        }
        if !text.is(at, Class::Word) || text.glued(at) && !text.is(at - 1, Class::Han) {
            return None;
        }
        let end = (at + 1..at + 16).find(|&next| text.is_edge(next) && text.is_alphanumeric(next - 1))?;
        let is_second_word = text.previous(at) == "the"
            && text.is(end, Class::Word)
            && !is_common(text.word(end))
            && !is_label(end)
            && !is_vague(text.word(end));
        if is_second_word && is_label(end + 1) && !is_common(text.word(at)) && !is_vague(text.word(at)) {
            return Some(end + 1);
        }
        let opens = listed("the|in|on|my|our|of", text.previous(at)) || text.is(at.wrapping_sub(1), Class::Han);
        let label = text.phrase_before(at, "named|called").unwrap_or(at).wrapping_sub(1);
        let follows = text.is(label, Class::Word)
            && is_label(label)
            && !request.literal[label]
// "This branch" is complete, so the word after it is no name.
&& (label + 1 < at || !listed("the|this|that|my|our|your|each|which", text.previous(label)))
            && (text.ends_clause(end) || is_common(text.word(end)));
        let is_plain = end > at + 1 || !(is_common(text.word(at)) || is_label(at) || is_vague(text.word(at)));
        (is_plain && (opens && is_label(end) || follows)).then_some(end)
    }
}

/// `AB-12` gives `A-9`.
fn shape(text: &str) -> String {
    let class = |c: char| match c {
        '0'..='9' => '9',
        _ if c.is_alphabetic() => 'A',
        _ => c,
    };
    let mut shape: Vec<_> = text.chars().map(class).collect();
    shape.dedup();
    shape.into_iter().collect()
}
