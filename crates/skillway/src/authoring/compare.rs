//! Whether a value, or a URL, is what a test case expects.

use serde_json::Value;

const LONGEST_QUOTE: usize = 200;

/// The first place where `actual` lacks something that `expected` has. An object may have further fields.
pub fn difference(place: &str, actual: &Value, expected: &Value) -> Option<String> {
    match (actual, expected) {
        (Value::Object(_), Value::Object(members)) => {
            members.iter().find_map(|(key, member)| difference(&format!("{place}.{key}"), &actual[key], member))
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            (ours.iter().zip(theirs).enumerate())
                .find_map(|(position, (ours, theirs))| difference(&format!("{place}[{position}]"), ours, theirs))
        }
        (Value::Number(a), Value::Number(b)) if (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64() => None,
        _ => (actual != expected).then(|| format!("{place} is {}, expected {}", quote(actual), quote(expected))),
    }
}

fn quote(value: &Value) -> String {
    match value.to_string() {
        _ if value.is_null() => "absent".to_owned(),
        text if text.len() > LONGEST_QUOTE => format!("{}…", &text[..text.floor_char_boundary(LONGEST_QUOTE)]),
        text => text,
    }
}

/// `*` stands for any text. A pattern with no query takes any.
pub fn url_matches(pattern: &str, url: &str) -> bool {
    let url = if pattern.contains('?') { url } else { url.split('?').next().unwrap_or(url) };
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == url };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = url.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}
