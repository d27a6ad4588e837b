//! Proper names, as far as capital letters show them.

use super::{Kind, Span};
use crate::text::{Class, Text, listed};
use crate::words::is_common;

pub fn all(text: &Text, opaque: &[bool]) -> Vec<Span> {
    let is_capital = |at| {
        text.is(at, Class::Word) && !opaque[at] && text.raw_at(at).contains(char::is_uppercase) && text.word(at) != "i"
    };
    let mut names: Vec<Span> = Vec::new();
    let mut at = 0;
    while at < text.len() {
        let opens_sentence = at == 0 || text.ends_sentence(at - 1);
        if !is_capital(at) || opens_sentence {
            // A sentence's first capital says nothing, so the name that it may begin is unknown too.
            let is_unknown = is_capital(at) && !is_common(text.word(at)) && text.len() > 1 && at > 0;
            at += 1;
            while is_unknown && is_capital(at) {
                at += 1;
            }
            continue;
        }
        let mut end = at + 1;
        loop {
            let is_short = text.previous(end).len() == 1 || listed("st|dr|mr|mrs|ms|mt|jr", text.previous(end));
            let link = match text.word(end) {
                "-" | "'" if text.glued(end) && text.glued(end + 1) && text.word(end + 1) != "s" => {
                    end += 1 + usize::from(text.is_alphanumeric(end + 1));
                    continue;
                }
                "." if is_short => end + 1,
                _ => text.skip(end, "of|of the|de|del|da|la|van|von|der|&|'s"),
            };
            if !is_capital(link) {
                break;
            }
            end = link + 1;
        }
        if end > at + 1
            || !is_common(text.word(at))
            || text.raw_at(at).len() > 1 && !text.raw_at(at).contains(char::is_lowercase)
        {
            names.push(Span { tokens: at..end, kind: Kind::Name });
        }
        at = end;
    }
    let joined = |a: &Span, b: &Span| text.word(a.tokens.end) == "," && b.tokens.start == a.tokens.end + 1;
    let addresses: Vec<_> = (names.chunk_by(joined).filter(|run| matches!(run.len(), 2 | 3)))
        .map(|run| {
            let start = run[0].tokens.start;
            let has_number = text.is(start.wrapping_sub(1), Class::Digits) && !opaque[start - 1];
            Span { tokens: start - usize::from(has_number)..run[run.len() - 1].tokens.end, kind: Kind::Address }
        })
        .collect();
    names.extend(addresses);
    names
}
