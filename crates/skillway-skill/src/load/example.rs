//! Reads the marks in an example such as `tell [ops](channel) that [the deploy is done](content)`.

use crate::contract::{Example, MarkedSpan};

pub fn parse(written: &str) -> Example {
    let mut example = Example { text: String::with_capacity(written.len()), spans: Vec::new() };
    // Where each bracket that is still open stands in `written`; a value may itself hold brackets.
    let mut open = Vec::new();
    let mut copied = 0;
    for (position, bracket) in written.match_indices(['[', ']']) {
        if bracket == "[" {
            open.push(position);
        } else if let Some(start) = open.pop()
            && let Some(field) = field_name(&written[position + 1..]).filter(|_| position > start + 1)
        {
            example.text.push_str(&written[copied..start]);
            let value_start = example.text.len();
            example.text.push_str(&written[start + 1..position]);
            example.spans.push(MarkedSpan { field: field.to_owned(), range: value_start..example.text.len() });
            copied = position + "]()".len() + field.len();
            open.clear();
        }
    }
    example.text.push_str(&written[copied..]);
    example
}

/// The name in a leading `(name)`. A Markdown link's target is no name.
fn field_name(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('(')?;
    let end = inner.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')?;
    (end > 0 && inner[end..].starts_with(')')).then(|| &inner[..end])
}
