//! Reads the marks in an example such as `tell [ops](channel) that [the deploy is done](content)`.

use crate::contract::{Example, MarkedSpan};

pub fn parse(written: &str, is_field: impl Fn(&str) -> bool) -> Example {
    let mut example = Example { text: String::with_capacity(written.len()), spans: Vec::new() };
    // Where each bracket that is still open stands in `written`; a value may itself hold brackets.
    let mut open = Vec::new();
    let mut copied = 0;
    for (position, bracket) in written.match_indices(['[', ']', '【', '】']) {
        let after = position + bracket.len();
        if matches!(bracket, "[" | "【") {
            open.push(position..after);
        } else if let Some(start) = open.pop()
            && let Some((field, rest)) = field_name(&written[after..]).filter(|_| position > start.end)
            // In `【北京】（朝阳区）` the marks are the sentence's own.
            && (bracket == "]" || is_field(field))
        {
            example.text.push_str(&written[copied..start.start]);
            let value_start = example.text.len();
            example.text.push_str(&written[start.end..position]);
            example.spans.push(MarkedSpan { field: field.to_owned(), range: value_start..example.text.len() });
            copied = written.len() - rest.len();
            open.clear();
        }
    }
    example.text.push_str(&written[copied..]);
    example
}

/// The name in a leading `(name)`, and what follows it. A Markdown link's target is no name.
fn field_name(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix(['(', '（'])?;
    let end = inner.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')?;
    let rest = inner[end..].strip_prefix([')', '）'])?;
    (end > 0).then(|| (&inner[..end], rest))
}
