//! The one repair for front matter that is not valid YAML: cut it into entries, keep each entry that parses, and read
//! what is left as the text that its author saw.

use super::keys;
use crate::Code;
use crate::typing::inside_curly_quotes;
use crate::yaml::{self, Document, Kind, Members, Mistake, Node};

/// Below this, a broken value is read as text without looking for entries in it.
const DEEPEST: usize = 6;
/// Keys whose value is prose, even where YAML could read it as something else.
const PROSE_KEYS: &[&str] = &["name", "description", "argument-hint"];
/// Keys of the hosts that Skillway reads too.
const HOST_KEYS: &[&str] =
    &["name", "description", "argument-hint", "disable-model-invocation", "allow_implicit_invocation"];

#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub mistake: Mistake,
    /// A key that governs execution was involved, and for a skill that runs that is too much to guess.
    pub touches_execution: bool,
}

impl Repair {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self { mistake: Mistake::new(line, message), touches_execution: false }
    }
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    indent: usize,
    text: &'a str,
}

impl Line<'_> {
    fn has_content(&self) -> bool {
        !self.text.is_empty() && !self.text.starts_with('#')
    }
}

/// Reads the map in `text`, which starts on `first_line` of its file.
pub fn read(text: &str, first_line: usize, repairs: &mut Vec<Repair>) -> Result<Members, Mistake> {
    let lines: Vec<Line> = (text.lines().zip(first_line..))
        .map(|(line, number)| Line {
            number,
            indent: line.chars().take_while(|c| c.is_whitespace()).count(),
            text: line.trim(),
        })
        .collect();
    let known = repairs.len();
    let root = match yaml::parse(text, first_line) {
        Ok(document) if document.root.members().is_some() || document.root.is_null() => accept(document, repairs),
        Err(mistake) if mistake.code == Code::TooLarge => return Err(mistake),
        failed => {
            let root = salvage(&lines, 0, repairs)?;
            if repairs.len() == known {
                let mistake = failed.err().unwrap_or_else(|| Mistake::new(first_line, "expected `key: value` lines"));
                repairs.push(Repair::new(mistake.line, format!("{mistake}; each key was read on its own")));
            }
            root
        }
    };
    let Kind::Map(mut members) = root.kind else { return Ok(Members::new()) };
    restore_case(&mut members, repairs);
    restore_prose(&mut members, &lines, repairs);

    let mut starts: Vec<(usize, &str)> = members.iter().map(|(key, member)| (member.line, key.as_str())).collect();
    starts.sort_unstable();
    for repair in &mut repairs[known..] {
        let before = &starts[..starts.partition_point(|&(line, _)| line <= repair.mistake.line)];
        repair.touches_execution |= before.last().is_some_and(|(_, key)| keys::governs_execution(key));
    }
    Ok(members)
}

fn accept(document: Document, repairs: &mut Vec<Repair>) -> Node {
    let repeats = document.repeats.iter();
    repairs.extend(repeats.map(|repeat| Repair::new(repeat.line, format!("{repeat}; the last one counts"))));
    document.root
}

fn host_key(written: &str) -> Option<&'static str> {
    HOST_KEYS.iter().copied().find(|key| key.eq_ignore_ascii_case(written))
}

/// Editors capitalise the first word of a line.
fn restore_case(members: &mut Members, repairs: &mut Vec<Repair>) {
    for position in 0..members.len() {
        if let Some((written, node)) = members.get_index(position)
            && let Some(key) = host_key(written).filter(|key| !members.contains_key(*key))
        {
            repairs.push(Repair::new(node.line, format!("`{written}` was read as `{key}`")));
            _ = members.replace_index(position, key.to_owned());
        }
    }
}

/// Undoes what valid YAML makes of prose: `[day]` is a list, and ` #channel` starts a comment.
fn restore_prose(members: &mut Members, lines: &[Line], repairs: &mut Vec<Repair>) {
    for &key in PROSE_KEYS {
        let Some(node) = members.get_mut(key) else { continue };
        let Some(start) = lines.iter().position(|line| line.number == node.line) else { continue };
        let Some((_, value)) = split_key(lines[start].text).filter(|(written, _)| written.eq_ignore_ascii_case(key))
        else {
            continue;
        };
        let misread = match &node.kind {
            Kind::Plain(_) => format!(" {value}")
                .split_once(" #")
                .is_some_and(|(_, comment)| comment.starts_with(|next: char| !next.is_whitespace() && next != '#')),
            Kind::Text(_) => false,
            Kind::List(_) | Kind::Map(_) => key == "description" || !value.is_empty(),
        };
        if misread {
            let rest = &lines[start + 1..];
            let length = rest.iter().take_while(|line| line.indent > lines[start].indent || is_item(line.text)).count();
            node.kind = Kind::Text(as_text(value, &rest[..length]));
            repairs.push(Repair::new(node.line, format!("`{key}` needs quotes; it was read as text")));
        }
    }
}

/// Reads lines that do not parse as a whole, as a list or a map of entries.
fn salvage(lines: &[Line], depth: usize, repairs: &mut Vec<Repair>) -> Result<Node, Mistake> {
    let lines = &lines[lines.iter().take_while(|line| !line.has_content()).count()..];
    let Some(first) = lines.first() else { return Ok(Node { line: 0, kind: Kind::Plain(String::new()) }) };
    let is_list = depth > 0 && is_item(first.text);
    let starts =
        |line: &Line| line.indent <= first.indent && if is_list { is_item(line.text) } else { starts_entry(line.text) };

    let (mut items, mut members) = (Vec::new(), Members::new());
    for entry in lines.chunk_by(|_, next| !starts(next)) {
        let (head, rest) = (entry[0], &entry[1..]);
        let (key, value) = match split_key(head.text) {
            _ if is_list => ("-", head.text[1..].trim_start()),
            Some(parts) => parts,
            None => {
                repairs.push(Repair::new(head.number, "this is not a `key: value` line, and was left out"));
                continue;
            }
        };
        let kind = match parse_entry(entry) {
            Ok(document) if is_list && document.root.items().len() == 1 => {
                accept(document, repairs).items()[0].kind.clone()
            }
            Ok(document) if document.root.members().is_some_and(|own| own.len() == 1 && own.contains_key(key)) => {
                accept(document, repairs).get(key).map_or(Kind::Map(Members::new()), |node| node.kind.clone())
            }
            Err(mistake) if mistake.code == Code::TooLarge => return Err(mistake),
            _ => salvage_value(key, Line { text: value, ..head }, rest, depth, repairs)?,
        };
        let node = Node { line: head.number, kind };
        if is_list {
            items.push(node);
        } else if members.insert(key.to_owned(), node).is_some() {
            repairs.push(Repair::new(head.number, format!("`{key}` is given twice; the last one counts")));
        }
    }
    Ok(Node { line: first.number, kind: if is_list { Kind::List(items) } else { Kind::Map(members) } })
}

/// Reads a broken entry's value, of which `head` is the part on the line of the key.
fn salvage_value(
    key: &str,
    head: Line,
    rest: &[Line],
    depth: usize,
    repairs: &mut Vec<Repair>,
) -> Result<Kind, Mistake> {
    let next = rest.iter().find(|line| line.has_content());
    let opens_block = |text: &str| is_item(text) || starts_entry(text);
    let nested = match next {
        _ if depth == DEEPEST || PROSE_KEYS.contains(&key) => false,
        Some(next) if head.text.is_empty() => opens_block(next.text),
        Some(next) => is_item(head.text) || key == "-" && starts_entry(head.text) && starts_entry(next.text),
        None => is_item(head.text),
    };
    let known = repairs.len();
    let kind = if nested {
        let head = Line { indent: next.map_or(0, |next| next.indent), ..head };
        salvage(&[&[head], rest].concat(), depth + 1, repairs)?.kind
    } else {
        Kind::Text(as_text(head.text, rest))
    };
    if repairs.len() == known {
        let subject = if key == "-" { "this item".to_owned() } else { format!("`{key}`") };
        let outcome = if nested { "its entries were read one by one" } else { "it was read as text" };
        let swallows_key =
            rest.iter().filter_map(|line| split_key(line.text)).any(|(key, _)| keys::governs_execution(key));
        let mistake = Mistake::new(head.number, format!("{subject} is not valid YAML; {outcome}"));
        repairs.push(Repair { mistake, touches_execution: !nested && swallows_key });
    }
    Ok(kind)
}

fn parse_entry(entry: &[Line]) -> Result<Document, Mistake> {
    let indented = |line: &Line| format!("{}{}\n", " ".repeat(line.indent.saturating_sub(entry[0].indent)), line.text);
    yaml::parse(&entry.iter().map(indented).collect::<String>(), entry[0].number)
}

/// Joins the lines as YAML folds them, without a block indicator or the outer pair of quotes.
fn as_text(first: &str, rest: &[Line]) -> String {
    let first = if matches!(first.trim_end_matches(['-', '+']), "|" | ">") { "" } else { first };
    let rest = rest.iter().filter(|line| line.indent > 0 || line.has_content()).map(|line| line.text);
    let text = std::iter::once(first).chain(rest).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    match (inside('"'), inside('\'')) {
        (Some(inner), _) => inner.replace("\\\"", "\""),
        (_, Some(inner)) => inner.replace("''", "'"),
        _ => inside_curly_quotes(&text).unwrap_or(&text).to_owned(),
    }
}

fn is_item(text: &str) -> bool {
    text == "-" || text.starts_with("- ")
}

pub fn starts_entry(text: &str) -> bool {
    split_key(text).is_some()
}

/// A key is one word before `: `. After a key that Skillway knows, any colon will do.
fn split_key(text: &str) -> Option<(&str, &str)> {
    let (written, value) = text.split_once([':', '：'])?;
    let key = written.trim_end().trim_matches(['"', '\'']);
    let is_word = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | '$'));
    let is_yaml = text[written.len()..].starts_with(':') && (value.is_empty() || value.starts_with([' ', '\t']));
    (is_word && (is_yaml || host_key(key).is_some() || keys::canonical(key).is_some())).then(|| (key, value.trim()))
}
