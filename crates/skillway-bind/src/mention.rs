//! Finds known values, such as the options of an enum, among a request's words.

use serde_json::Value;

use crate::find::{Kind, Request};
use crate::text::{Class, Text, Tokens};
use crate::words::name_words;

/// Where the request names an option, taking the longest at each place. `credit_card` is named by "credit cards".
pub fn mentions(request: &Request, tokens: Tokens, options: &[Value]) -> Vec<(Tokens, Value)> {
    let number =
        |option: &Value| option.as_f64().or_else(|| option.as_str()?.parse().ok().filter(|n: &f64| n.is_finite()));
    let numbers: Vec<_> = options.iter().map(number).collect();
    let spellings: Vec<_> = (options.iter().enumerate())
        .filter(|&(index, _)| numbers[index].is_none())
        .flat_map(|(index, option)| spellings(option.as_str().unwrap_or_default()).map(move |parts| (index, parts)))
        .collect();
    let mut found = Vec::new();
    let mut at = if options.is_empty() { tokens.end } else { tokens.start };
    while at < tokens.end {
        let counted = request.starting(at).find_map(|span| match &span.kind {
            Kind::Number(amount) => Some((span.tokens.end, numbers.iter().position(|&n| n == Some(amount.float()))?)),
            _ => None,
        });
        let spelled = spellings.iter().filter_map(|(index, parts)| Some((end_of(request, at, parts)?, *index)));
        let is_exact = |end, index: usize| options[index] == request.text.raw(&(at..end));
        let matches = spelled.chain(counted).filter(|found| found.0 <= tokens.end);
        match matches.max_by_key(|&(end, index)| (end, is_exact(end, index))) {
            Some((end, index)) => {
                found.push((at..end, options[index].clone()));
                at = end;
            }
            None => at += 1,
        }
    }
    found
}

/// The option's words, and for a language code the language's name too.
fn spellings(option: &str) -> impl Iterator<Item = Vec<String>> {
    const LANGUAGES: &str = "en english 英语 英文|zh chinese 中文 汉语|fr french 法语|de german 德语|es spanish 西班牙语|\
        ja japanese 日语|ko korean 韩语|ru russian 俄语|pt portuguese 葡萄牙语";
    let names = LANGUAGES.split('|').filter(|_| option.len() == 2).find_map(|entry| entry.strip_prefix(option));
    let spaced = if option.contains(['+', '#']) { option.to_owned() } else { name_words(option).join(" ") };
    let all: Vec<_> = (names.unwrap_or_default().split_whitespace().chain([spaced.as_str()]))
        .map(|spelling| {
            let parts = Text::new(spelling);
            (0..parts.len()).map(|at| parts.word(at).to_owned()).collect()
        })
        .collect();
    all.into_iter()
}

fn end_of(request: &Request, at: usize, parts: &[String]) -> Option<usize> {
    let text = &request.text;
    if text.word(at).as_bytes().first() != parts.first()?.as_bytes().first() {
        return None;
    }
    let step = |next: usize, part: &String| {
        let is_gap = next > at && matches!(text.word(next), "-" | "_" | "/" | "." | "&" | "," | "'" | "(" | ":");
        let next = next + usize::from(is_gap);
        let word = text.word(next);
        let is_form = part.len() > 2
            && (word.strip_suffix('s') == Some(part) || part.len() > 4 && part.strip_suffix('s') == Some(word));
        (word == part || is_form).then_some(next + 1)
    };
    let is_run_together =
        parts.iter().try_fold(text.word(at), |rest, part| rest.strip_prefix(part.as_str())) == Some("");
    let end = if is_run_together { at + 1 } else { parts.iter().try_fold(at, step)? };
    // "sales" is not named by data/sales.csv, though "csv" is by .csv.
    let cuts = |edge: usize| {
        text.glued(edge) && request.literal[edge - 1] && request.literal[edge] && !text.is(edge, Class::Han)
    };
    let is_extension = text.previous(at) == "." && !text.glued(at - 1);
    let runs_on = cuts(end) || text.glued(end) && matches!(text.word(end), "+" | "#");
    (!runs_on && (is_extension || !cuts(at))).then_some(end)
}
