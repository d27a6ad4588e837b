//! Things that are taken as typed: URLs, addresses, paths, codes, quotations and JSON.

use serde_json::Value;

use super::{Kind, Span};
use crate::text::{Class, Text, Tokens, listed};

/// The end of the run without spaces that starts here, less the punctuation of the sentence around it.
pub fn chunk_end(text: &Text, at: usize) -> usize {
    let is_han_name = |at| text.is(at, Class::Han) && han_name_end(text, at).is_some();
    let starts = text.is_alphanumeric(at)
        || matches!(text.word(at), "." | "/" | "~" | "#" | "@" | "_") && !(text.glued(at) && is_inner(text, at - 1))
        || at > 0 && !text.glued(at) && is_han_name(at);
    // The end of a name such as 销售.csv is not a name itself.
    let is_tail = text.glued(at) && text.is(at - 1, Class::Han) && text.word(at) == "." && text.is_alphanumeric(at + 1);
    if !starts
        || is_tail
        || text.glued(at)
            && (matches!(text.previous(at), "/" | "\\" | "_")
                || text.word(at) == "." && listed(")|]|*|?", text.previous(at)))
    {
        return at;
    }
    let is_url = text.phrase(at + 1, "://").is_some();
    let mut end = at;
    let mut depth = 0;
    while end == at || text.glued(end) {
        match text.raw_at(end) {
            "(" if is_url => depth += 1,
            ")" if depth > 0 => depth -= 1,
            "?" | "&" | "=" | "," | ";" | "!" | "*" | "$" | "+" | "%" if is_url => {}
            "+" if (end + 2..end + 8).take_while(|&at| text.glued(at)).any(|at| text.word(at) == "@") => {}
            ":" if is_url
                || text.is(end + 1, Class::Digits)
                    && (end > at + 1 || text.is(at, Class::Digits) || text.word(at) == "localhost")
                || matches!(text.word(end + 1), "\\" | "/") => {}
            _ if is_inner(text, end) => {}
            _ if (end == at || matches!(text.previous(end), "/" | "_" | "-" | "\\")) && is_han_name(end) => {
                end = han_name_end(text, end).unwrap_or(end + 1) - 1;
            }
            _ => break,
        }
        end += 1;
    }
    while end > at + 1 && matches!(text.word(end - 1), "." | "," | ":" | ";" | "?" | "!" | "-") {
        if text.word(end - 1) == "." && matches!(text.word(end - 2), "." | "/") && end - at <= 5 {
            break;
        }
        end -= 1;
    }
    end
}

fn is_inner(text: &Text, at: usize) -> bool {
    text.is_alphanumeric(at) || matches!(text.raw_at(at), "." | "/" | "\\" | "-" | "_" | "~" | "@" | "#")
}

/// Chinese characters are part of a path when a slash or an extension follows them.
fn han_name_end(text: &Text, at: usize) -> Option<usize> {
    let is_part = |next| next == at || text.glued(next) && (text.is(next, Class::Han) || text.is(next, Class::Digits));
    let end = (at..at + 16).find(|&next| !is_part(next))?;
    let follows = text.word(end) == "/" || text.word(end) == "." && text.is(end + 1, Class::Word);
    (follows && text.glued(end) && text.glued(end + 1)).then_some(end)
}

pub fn address(text: &Text, tokens: Tokens) -> Option<(Kind, usize)> {
    const DOMAINS: &str = "com|org|net|edu|gov|io|dev|ai|co|cn|uk|de|info|app";
    let chunk = text.raw(&tokens);
    if chunk == "." && !text.glued(tokens.start) && text.phrase_before(tokens.start, "in|of|from|at|under").is_some() {
        return Some((Kind::Path, tokens.end));
    }
    if tokens.len() < 2 {
        return None;
    }
    // Part of a pattern or of a name with brackets is another file.
    if text.glued(tokens.end) && matches!(text.raw_at(tokens.end), "*" | "(" | "[" | "{") {
        return None;
    }
    let has_letters = chunk.contains(char::is_alphabetic);
    let host = chunk.split(['/', ':']).next().unwrap_or_default();
    let extension = chunk.rsplit_once('.').filter(|(stem, extension)| {
        stem.len() + extension.len() > 2
            && (1..=8).contains(&extension.len())
            && extension.chars().all(|c| c.is_ascii_alphanumeric())
            && extension.contains(char::is_alphabetic)
            // "done.Then" is a missing space.
            && (extension.chars().all(|c| !c.is_uppercase()) || extension.chars().all(|c| !c.is_lowercase()))
    });
    let kind = if chunk.contains("://") {
        Kind::Url
    } else if chunk
        .split_once('@')
        .is_some_and(|(user, host)| !user.is_empty() && host.contains('.') && !host.contains('/'))
    {
        Kind::Email
    } else if chunk.parse::<std::net::IpAddr>().is_ok() {
        Kind::Ip
    } else if host.starts_with("www.")
        || host.rsplit_once('.').is_some_and(|(name, top)| !name.is_empty() && listed(DOMAINS, top))
    {
        Kind::Url
    } else if ["./", "../", "~/"].iter().any(|start| chunk.starts_with(start))
        || chunk == ".."
        || has_letters
            && chunk.contains(['/', '\\'])
            && !listed("and/or|n/a|w/o|km/h|m/s|i/o|yes/no", &chunk.to_lowercase())
        || extension.is_some_and(|(_, extension)| extension.starts_with(char::is_alphabetic) || extension == "7z")
    {
        Kind::Path
    } else {
        return None;
    };
    Some((kind, tokens.end))
}

pub fn code(text: &Text, tokens: Tokens) -> Option<(Kind, usize)> {
    let chunk = text.raw(&tokens);
    let is_code = chunk.contains(|c: char| c.is_ascii_digit()) || chunk.contains(['_', '#', '@']) && tokens.len() > 1;
    (is_code && chunk.contains(char::is_alphanumeric)).then_some((Kind::Code, tokens.end))
}

/// Quotations and JSON values, which may hold other spans.
pub fn enclosed(text: &Text) -> Vec<Span> {
    let mut spans = Vec::new();
    // A mark that was never closed is not looked for again, which keeps the search linear.
    let mut unclosed = Vec::new();
    let mut at = 0;
    let mut json_from = 0;
    while at < text.len() {
        let closer = match text.word(at) {
            "'" if text.glued(at) && text.is_alphanumeric(at - 1) => "",
            mark @ ("'" | "\"" | "`") => mark,
            "“" => "”",
            "「" => "」",
            "『" => "』",
            "《" => "》",
            "«" => "»",
            "[" | "{" if at >= json_from => {
                let mut values = serde_json::Deserializer::from_str(text.rest(at)).into_iter::<Value>();
                let start = text.bytes(&(at..at + 1)).start;
                match values.next() {
                    Some(Ok(value)) => {
                        let tokens = text.covering(&(start..start + values.byte_offset()));
                        json_from = tokens.end;
                        spans.push(Span { tokens, kind: Kind::Json(value) });
                    }
                    // What is inside a broken value is not a value either.
                    _ => {
                        json_from =
                            (at..text.len()).find(|&at| matches!(text.word(at), "]" | "}")).unwrap_or(text.len())
                    }
                }
                ""
            }
            _ => "",
        };
        if !closer.is_empty() && !unclosed.contains(&closer) {
            let is_apostrophe = |at| closer == "'" && text.glued(at + 1) && text.is(at + 1, Class::Word);
            let closes = |&at: &usize| text.word(at) == closer && !is_apostrophe(at) && text.previous(at) != "\\";
            match (at + 1..text.len()).find(closes) {
                Some(end) => {
                    spans.extend((end > at + 1).then_some(Span { tokens: at..end + 1, kind: Kind::Quoted }));
                    at = end;
                }
                None => unclosed.push(closer),
            }
        }
        at += 1;
    }
    spans
}
