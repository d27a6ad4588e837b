//! Builds the tree from the parser's events, within bounds.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::slips::{reads_as_key, with_plain_spaces};
use super::{Kind, Members, Mistake, Node};
use crate::Code;
use crate::typing::{inside_curly_quotes, typing_hint};

const DEEPEST: usize = 64;
/// What a node costs beyond its text, in the bytes that aliases may copy.
const NODE_WEIGHT: usize = 32;
/// Within braces, the value of these keys goes on past a comma, unless what follows reads as a key.
const PROSE_KEYS: &[&str] = &["description", "body", "reply", "fallback_message", "when_to_use"];

#[derive(Debug, PartialEq)]
pub struct Document {
    pub root: Node,
    /// Keys given twice, of which the tree has the last.
    pub repeats: Vec<Mistake>,
}

impl Document {
    pub fn without_repeats(self) -> Result<Node, Mistake> {
        self.repeats.into_iter().next().map_or(Ok(self.root), Err)
    }

    /// Refuses slips of typing too.
    pub fn exactly(self) -> Result<Node, Mistake> {
        let root = self.without_repeats()?;
        root.slip("").map_or(Ok(root), Err)
    }
}

/// Parses one document that starts on `first_line` of its file. Past a bound, the code is `too_large`.
pub fn parse(text: &str, first_line: usize) -> Result<Document, Mistake> {
    let text = &*with_plain_spaces(text);
    let mut builder = Builder {
        text,
        scalar: 0..0,
        events: Parser::new_from_str(text),
        lines_before: first_line.saturating_sub(1),
        anchors: HashMap::new(),
        copy_budget: (64 * text.len()).min(4 * text.len() + (16 << 20)),
        repeats: Vec::new(),
    };
    let mut next = || builder.node(0).map_err(|mistake| blame_typing(mistake, text, first_line));
    let root = next()?.unwrap_or(Node { line: first_line, kind: Kind::Plain(String::new()) });
    while let Some(extra) = next()? {
        if !extra.is_null() {
            return Err(Mistake::new(extra.line, "a second YAML document starts here; only one is allowed"));
        }
    }
    Ok(Document { root, repeats: builder.repeats })
}

/// The parser stops a line or two after a look-alike, and its own message would not show the cause.
fn blame_typing(mistake: Mistake, text: &str, first_line: usize) -> Mistake {
    let near = text.lines().zip(first_line..=mistake.line).skip(mistake.line.saturating_sub(first_line + 1));
    // A full-width mark after a well-formed key is most likely prose, so it is blamed last.
    let hints =
        near.map(|(line, number)| (line.contains(": ") && !line.contains(['{', '[']), typing_hint(line), number));
    match hints.filter(|(_, hint, _)| !hint.is_empty()).min_by_key(|(is_prose, ..)| *is_prose) {
        Some((is_prose, hint, line)) if mistake.code != Code::TooLarge && (!is_prose || line == mistake.line) => {
            Mistake::new(line, format!("{mistake}{hint}"))
        }
        _ => mistake,
    }
}

struct Builder<'a> {
    text: &'a str,
    /// The bytes of the last single value.
    scalar: Range<usize>,
    events: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    anchors: HashMap<usize, Node>,
    copy_budget: usize,
    repeats: Vec<Mistake>,
}

impl Builder<'_> {
    /// The next node, or `None` at the end of a list, a map or the text.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Mistake> {
        while let Some(event) = self.events.next_event() {
            let (event, span) = event.map_err(|error| {
                Mistake::new(self.lines_before + error.marker().line(), format!("not valid YAML: {}", error.info()))
            })?;
            let line = self.lines_before + span.start.line();
            if depth > DEEPEST {
                return Err(too_deep(line));
            }
            let (kind, anchor) = match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let plain = matches!(style, ScalarStyle::Plain { .. })
                        && !tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    self.scalar = span.byte_range().unwrap_or_default();
                    let kind = match inside_curly_quotes(&value) {
                        _ if !plain => Kind::Text(value.into_owned()),
                        Some(inside) => Kind::Text(inside.to_owned()),
                        None => Kind::Plain(value.into_owned()),
                    };
                    (kind, anchor_id)
                }
                Event::SequenceStart { anchor_id, .. } => {
                    let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                    (Kind::List(items.collect::<Result<_, _>>()?), anchor_id)
                }
                Event::MappingStart { anchor_id, .. } => (Kind::Map(self.members(depth + 1)?), anchor_id),
                Event::Alias { anchor_id, .. } => {
                    let node = self.anchors.get(&anchor_id);
                    let node = node.ok_or_else(|| Mistake::new(line, "not valid YAML: an alias refers to itself"))?;
                    charge(node, depth, &mut self.copy_budget, line)?;
                    (node.kind.clone(), 0)
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. } => break,
                _ => continue,
            };
            let node = Node { line, kind };
            if anchor != 0 {
                charge(&node, depth, &mut self.copy_budget, line)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn members(&mut self, depth: usize) -> Result<Members, Mistake> {
        let (mut members, mut merged) = (Members::new(), Vec::new());
        // Where the last value ended, if it is prose.
        let mut prose_end = None;
        while let Some(Node { line, kind }) = self.node(depth)? {
            let (Kind::Plain(key) | Kind::Text(key)) = kind else {
                return Err(Mistake::new(line, "a key must be text; a value that starts with `{{` needs quotes"));
            };
            let key_bytes = self.scalar.clone();
            let Some(mut value) = self.node(depth)? else { break };
            let after_key = self.text.get(key_bytes.end..).unwrap_or_default();
            if value.is_null() && after_key.trim_start().starts_with([',', '}']) {
                // In `{description: red, green or blue}` the comma was not meant to start another key.
                if let Some(comma) = prose_end.and_then(|end| self.text.get(end..key_bytes.start))
                    && let Some((_, Node { kind: Kind::Plain(prose), .. })) = members.last_mut()
                    && !key.contains('：')
                    && !reads_as_key(&key)
                {
                    prose.extend([if comma == "," { "," } else { ", " }, &key]);
                    prose_end = Some(key_bytes.end);
                    continue;
                }
                value.kind = Kind::Plain(String::new());
            }
            prose_end = (PROSE_KEYS.contains(&key.as_str()) && value.text().is_some() && !members.contains_key(&key))
                .then_some(self.scalar.end);
            if key == "<<" {
                merged.push(value);
            } else if let (position, Some(_)) = members.insert_full(key, Node { line, ..value })
                && let Some((key, _)) = members.get_index(position)
            {
                self.repeats.push(Mistake::new(line, format!("`{key}` is given twice")));
            }
        }
        for (key, value) in merged.iter().flat_map(Node::items).filter_map(Node::members).flatten() {
            members.entry(key.clone()).or_insert_with(|| value.clone());
        }
        Ok(members)
    }
}

/// Takes the cost of copying `node` from the budget.
fn charge(node: &Node, depth: usize, budget: &mut usize, line: usize) -> Result<(), Mistake> {
    if depth > DEEPEST {
        return Err(too_deep(line));
    }
    let text = match &node.kind {
        Kind::Plain(text) | Kind::Text(text) => text.len(),
        Kind::List(items) => items.iter().try_for_each(|item| charge(item, depth + 1, budget, line)).map(|()| 0)?,
        Kind::Map(members) => {
            members.values().try_for_each(|member| charge(member, depth + 1, budget, line))?;
            members.keys().map(String::len).sum()
        }
    };
    *budget = budget.checked_sub(NODE_WEIGHT + text).ok_or_else(|| Mistake {
        code: Code::TooLarge,
        ..Mistake::new(line, "YAML aliases expand to far more than the file holds")
    })?;
    Ok(())
}

fn too_deep(line: usize) -> Mistake {
    Mistake { code: Code::TooLarge, ..Mistake::new(line, format!("YAML is nested more than {DEEPEST} levels deep")) }
}
