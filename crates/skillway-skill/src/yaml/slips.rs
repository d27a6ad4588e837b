//! Slips of typing that leave YAML valid, but with another meaning than its author saw.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::{Kind, Mistake, Node};
use crate::typing::{inside_curly_quotes, is_odd_space, typing_hint};

/// Lists of sentences, in which a full-width comma is most likely just that.
const PHRASE_LISTS: &[&str] = &["triggers", "not_for", "examples"];
/// Keys that people write with no value.
const SWITCHES: &[&str] = &["required", "optional", "sensitive"];

/// Makes plain the odd spaces that lay a line out: in its indentation, after its `-` or key, before its comment and at
/// its end. Those within a value stay, and so does all that a block of text holds beyond its indentation.
pub fn with_plain_spaces(text: &str) -> Cow<'_, str> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"^([\s\u{200b}]*)((?:-\s+)*(?:["']?[\w.$-]+["']?\s*:(?:\s+|$))?)(.*?)(\s+#\s[^"']*)?\s*$"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    if text.is_ascii() || !text.contains(is_odd_space) {
        return Cow::Borrowed(text);
    }
    let plain = |layout: &str| layout.replace('\u{200b}', "").replace(is_odd_space, " ");
    // A full-width space fills two columns.
    let as_indent = |spaces: &str| plain(&spaces.replace('\u{3000}', "  "));
    let mut mended = String::with_capacity(text.len());
    // The column that a block's lines lie beyond, and their indentation once the first has shown it.
    let mut block: Option<(usize, Option<usize>)> = None;
    for line in text.lines() {
        let Some(parts) = PARTS.captures(line) else { return Cow::Borrowed(text) };
        let indent = as_indent(&parts[1]);
        let (own, is_blank) = (line.len() - line.trim_start_matches(' ').len(), line.trim().is_empty());
        match &mut block {
            Some(_) if is_blank => mended += &line[..own],
            Some((column, depth)) if indent.len() > *column => {
                let depth = *depth.get_or_insert(if own > *column { own } else { indent.len() });
                let (mut rest, start) = (line.chars(), mended.len());
                while mended.len() - start < depth.min(indent.len())
                    && let Some(space) = rest.next()
                {
                    mended += &as_indent(space.encode_utf8(&mut [0; 4]));
                }
                mended += rest.as_str();
            }
            _ => {
                let (lead, value) = (plain(&parts[2]), &parts[3]);
                let opens_block =
                    value.starts_with(['|', '>']) && value.split(' ').next().is_some_and(|mark| mark.len() <= 3);
                let dashes =
                    if lead.contains(':') { lead.len() - lead.trim_start_matches(['-', ' ']).len() } else { 0 };
                block = opens_block.then_some((indent.len() + dashes, None));
                mended.extend([&indent, &lead, value, &plain(parts.get(4).map_or("", |comment| comment.as_str()))]);
            }
        }
        mended.push('\n');
    }
    Cow::Owned(mended)
}

impl Node {
    /// The items where a list is wanted. One value will do for a list of one, unless it reads as several.
    pub fn listed(&self) -> Result<&[Node], Mistake> {
        match &self.kind {
            Kind::Plain(text) if text.contains([',', '，', '、']) => {
                Err(self.expected("a list in `[` and `]`, or quotes around a single value that has a comma"))
            }
            _ => Ok(self.items()),
        }
    }

    /// The first slip in the value of `key`. Each has two readings, so none is mended.
    pub fn slip(&self, key: &str) -> Option<Mistake> {
        let found = |text: &str, advice: &str| {
            let text: String = text.chars().take(60).collect();
            Some(Mistake::new(self.line, format!("`{text}` {advice}")))
        };
        let unsure = |text: &str, marks: &str| {
            found(text, &format!("was read as one value{}; if it is one, put it in quotes", typing_hint(marks)))
        };
        // What shares a line with its key or its neighbour is within brackets or braces.
        match &self.kind {
            Kind::Plain(text) if PHRASE_LISTS.contains(&key) && is_false_list(text) => {
                found(text, "is not a list; start each item with `- `, or put the list in `[` and `]`")
            }
            Kind::Plain(_) | Kind::Text(_) => None,
            Kind::List(items) => items.iter().find_map(|item| match &item.kind {
                Kind::Plain(text) if item.line == self.line && !key.is_empty() => {
                    let mark = text.matches(['，', '、']).next().filter(|_| !PHRASE_LISTS.contains(&key));
                    unsure(text, mark.or_else(|| odd_start(text))?)
                }
                _ => item.slip(""),
            }),
            Kind::Map(members) => {
                let lines = || members.values().map(|member| member.line);
                let in_braces = !key.is_empty() && lines().next() == Some(self.line)
                    || lines().zip(lines().skip(1)).any(|(line, next)| line == next);
                members.iter().find_map(|(name, member)| match &member.kind {
                    Kind::Plain(text) if in_braces && text.is_empty() => match typing_hint(name) {
                        hint if hint.is_empty() && name.contains(':') => found(name, "needs a space after the `:`"),
                        hint if hint.is_empty() => found(name, "has no value; text with a comma in it needs quotes"),
                        hint => found(name, &format!("has no value{hint}")),
                    },
                    _ if in_braces && name.starts_with(is_odd_space) => {
                        found(name, &format!("is not a key{}", typing_hint(name)))
                    }
                    Kind::Plain(text) if in_braces && swallows_key(text) => unsure(text, "，"),
                    _ => member.slip(name),
                })
            }
        }
    }
}

/// Word processors turn the hyphens of a list into dashes or bullets, and Chinese is typed with no space after one.
fn is_false_list(text: &str) -> bool {
    text.strip_prefix(['–', '—', '•', '－', '-'])
        .is_some_and(|rest| !rest.starts_with(|next: char| next.is_ascii_graphic()))
        || text.starts_with('-') && !text.starts_with("--") && text.contains(" -")
        || text.strip_prefix('【').and_then(|rest| rest.strip_suffix('】')).is_some_and(|rest| !rest.contains('】'))
}

/// An odd space after a comma, or curly quotes that were meant to hold a comma in or keep one out.
fn odd_start(text: &str) -> Option<&str> {
    let first = &text[..text.ceil_char_boundary(1)];
    let is_cut = first == "“" && inside_curly_quotes(text).is_none() && (text.ends_with('”') || !text.contains('”'));
    (is_cut || first.starts_with(is_odd_space)).then_some(first)
}

/// As in `{description: 城市，required：true}`.
fn swallows_key(text: &str) -> bool {
    text.split('，').skip(1).any(reads_as_key)
}

/// Whether words after a comma were meant as the next key, as `sensitive:true` and `Required` are.
pub fn reads_as_key(text: &str) -> bool {
    let is_name = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    match text.trim().split_once([':', '：']) {
        Some((word, value)) => is_name(word.trim_end()) && !value.starts_with("//"),
        None => SWITCHES.iter().any(|switch| switch.eq_ignore_ascii_case(text.trim())),
    }
}
