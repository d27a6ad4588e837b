//! How strongly the words around a span point to a field.

use crate::find::Request;
use crate::slot::{Role, Slot};
use crate::text::{Class, Text, Tokens, listed};
use crate::words::{is_common, stem};

/// What may stand between a label and its value.
pub const LINKS: &str = ":|=|is|are|of|as|to|be|being|at|was|set|should|will|would|must|named|called|the|a|an|\
    value|number|equal|equals|which|that|(|[|#|$|about|around|approximately|exactly|at least|at most|above|below|over|under|\
    up to|叫做|为|是|叫|设为|设置为|设定为|分别是|分别为|包括|包含|很|较|定为|在|到|约";

#[derive(Clone, Copy, Debug, Default)]
pub struct Cue {
    /// From the field's name: 3 or more when it stands next to the span.
    pub label: i32,
    /// From the field's description.
    pub described: i32,
    /// From "from", "until", "at least" and their like; negative when they point to the other end.
    pub role: i32,
}

impl Cue {
    pub fn total(self) -> i32 {
        self.label + self.described + self.role
    }
}

/// Whether this token is one of the words of the field's name.
pub fn names(text: &Text, at: usize, slot: &Slot) -> bool {
    let word = text.word(at);
    text.is_alphanumeric(at)
        && (slot.words.iter().any(|own| own == word || stem(own) == stem(word))
            || slot.words.len() > 1
                && slot.words.iter().try_fold(word, |rest, own| rest.strip_prefix(own.as_str())) == Some("")
            || text.raw_at(at) == slot.name && !is_common(word))
}

fn describes(text: &Text, at: usize, slot: &Slot) -> bool {
    text.is(at, Class::Word) && slot.stems.iter().any(|own| own == stem(text.word(at)))
}

/// How many Chinese characters from this token on, or back from it, stand together in the description.
fn shared_han(text: &Text, at: usize, backwards: bool, slot: &Slot) -> usize {
    let run = |length: usize| if backwards { (at + 1).saturating_sub(length)..at + 1 } else { at..at + length };
    let opening = slot.description.split(['，', '。', '（', ',', '(']).next().unwrap_or_default();
    let is_shared =
        |tokens: Tokens| tokens.clone().all(|at| text.is(at, Class::Han)) && opening.contains(text.raw(&tokens));
    let length = (1..=8).take_while(|&length| run(length).len() == length && is_shared(run(length))).count();
    // 的 follows any noun, so sharing it says nothing.
    length - usize::from(!backwards && length > 0 && text.word(at + length - 1) == "的")
}

/// The start of the links that lead up to this token.
pub fn before_links(text: &Text, mut at: usize) -> usize {
    for _ in 0..5 {
        let is_quote = matches!(text.previous(at), "'" | "\"" | "“" | "`");
        at = text.phrase_before(at, LINKS).unwrap_or(at - usize::from(is_quote));
    }
    at
}

pub fn cue(request: &Request, tokens: &Tokens, slot: &Slot) -> Cue {
    let text = &request.text;
    let mut cue = Cue::default();
    let left = before_links(text, tokens.start);
    let is_quote = matches!(text.word(tokens.end), "'" | "\"" | "”" | "`" | "-");
    let right = text.skip(tokens.end + usize::from(is_quote), "as|as the|as my|for the|is the|个|位|名|张|条|这一|这");
    let is_word = |at: usize| at < text.len() && !request.in_value(at);

    // In "3 adults 2 rooms" each word counts the number before it, and in "width 3 height 4" it labels the next.
    let is_plural = |at: usize| text.word(at).ends_with('s') && !is_common(text.word(at));
    let counts = |word: usize| {
        text.is(word.wrapping_sub(1), Class::Digits)
            && is_plural(word)
            && text.is(word + 1, Class::Digits)
            && is_plural(word + 2)
    };
    let is_counted = counts(tokens.start.wrapping_sub(1).min(text.len()));
    let follows_label = (left.saturating_sub(1)..tokens.start).any(|at| is_word(at) && names(text, at, slot))
        || text.phrase_before(left, &slot.synonyms).is_some();
    let adjacent_left = follows_label && !is_counted
        || matches!(text.previous(tokens.start), "=" | ":")
            && text.phrase_before(tokens.start - 1, slot.name).is_some();

    let labels_next = matches!(text.word(right + 1), ":" | "=")
        || !counts(right) && request.starting(text.skip(right + 1, "of|is")).any(|span| span.is_plain_value());
    let adjacent_right =
        !labels_next && (is_word(right) && names(text, right, slot) || text.phrase(right, &slot.synonyms).is_some());

    let before = (left.saturating_sub(4)..left).rev().take_while(|&at| !text.ends_clause(at) && is_word(at));
    let after = (right..right + 2)
        .take_while(|&at| !labels_next && is_word(at) && text.is(at, Class::Word) && !is_common(text.word(at)));
    let near: Vec<_> = before.chain(after).collect();
    let named = near.iter().filter(|&&at| names(text, at, slot)).count().min(slot.words.len()) as i32;
    cue.label = if adjacent_left || adjacent_right { 2 + named.max(1) } else { named };

    let is_adjacent = |at: usize| at + 1 == left || at == right;
    let described = near.iter().filter(|&&at| !names(text, at, slot) && describes(text, at, slot));
    cue.described = described.map(|&at| 1 + i32::from(is_adjacent(at))).sum::<i32>().min(2);
    let shared = shared_han(text, left.wrapping_sub(1).min(text.len()), true, slot).max(shared_han(
        text,
        text.skip(right, "的"),
        false,
        slot,
    ));
    // Two characters may be shared by chance, unless a link makes them a label.
    if shared >= 3 || shared == 2 && (left < tokens.start || text.is(tokens.start, Class::Digits)) {
        cue.label = cue.label.max(2 + shared as i32 / 2);
    }
    if let (Some(own), Some(given)) = (slot.role, role(text, tokens)) {
        cue.role = if own == given { 3 } else { -3 };
    }
    cue
}

pub fn role(text: &Text, tokens: &Tokens) -> Option<Role> {
    const FROM: &str = "from|since|after|between|starting|starting on|starting at|beginning|leaving|leaving on|\
        departing|departing on|in on|at least|above|over|more than|no less than|minimum of|从|自|至少|不低于|不少于|高于|大于";
    const TO: &str = "to|until|till|through|before|into|ending|ending on|ending at|returning|returning on|back on|\
        out on|at most|up to|below|under|less than|no more than|within|not exceeding|到|至|最多|不超过|低于|小于|截至|前往";
    let start = tokens.start - usize::from(listed("the|$|'|\"", text.previous(tokens.start)));
    let (from, to) = (text.phrase_before(start, FROM), text.phrase_before(start, TO));
    let closes_between =
        text.previous(start) == "and" && (start.saturating_sub(10)..start).any(|at| text.word(at) == "between");
    match (from, to) {
        (Some(from), Some(to)) => Some(if from < to { Role::From } else { Role::To }),
        (Some(_), None) => Some(Role::From),
        (None, Some(_)) => Some(Role::To),
        _ if closes_between || text.phrase(tokens.end, "or less|or fewer|以下|以内|结束|为止|之前").is_some() => {
            Some(Role::To)
        }
        _ => text.phrase(tokens.end, "to|until|or more|or higher|or above|到|至|以上|开始|起|出发").map(|_| Role::From),
    }
}
