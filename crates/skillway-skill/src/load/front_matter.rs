//! Splits a `SKILL.md` into its front matter and its body.

use super::repair::{self, Repair, starts_entry};
use crate::yaml::{self, Members, Mistake};

#[derive(Debug, Default)]
pub struct Markdown<'a> {
    pub front_matter: Members,
    pub body: &'a str,
    pub repairs: Vec<Repair>,
}

#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a str,
    number: usize,
    start: usize,
    /// Where the next line starts.
    end: usize,
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> + Clone {
    text.split_inclusive('\n').zip(1..).scan(0, |end, (line, number)| {
        let start = std::mem::replace(end, *end + line.len());
        Some(Line { text: line.trim_end(), number, start, end: *end })
    })
}

fn is_fence(text: &str) -> bool {
    text.len() >= 3 && text.bytes().all(|byte| byte == b'-')
}

/// Smart punctuation turns `---` into a dash, and an input method into full-width hyphens.
fn is_opening_fence(text: &str) -> bool {
    text.len() >= 3 && text.chars().all(|mark| matches!(mark, '-' | '–' | '—' | '－'))
}

pub fn split(text: &str) -> Result<Markdown<'_>, Mistake> {
    if text.trim().is_empty() {
        return Err(Mistake::new(1, "the file is empty"));
    }
    if text.bytes().take(256).any(|byte| byte == 0) {
        return Err(Mistake::new(1, "this is not a text file; save it as UTF-8"));
    }
    let preamble = preamble_length(text);
    let mut lines = lines(text).skip_while(|line| line.end <= preamble);
    let Some(opening) = lines.next().filter(|line| is_opening_fence(line.text.trim_start())) else {
        if let Some(line) = self::lines(text).find(|line| !line.text.is_empty()) {
            refuse_conflict(line)?;
        }
        let repair = Repair::new(1, "there is no front matter between `---` lines at the top");
        return Ok(Markdown { body: text, repairs: vec![repair], ..Markdown::default() });
    };
    let mut repairs = Vec::new();
    if opening.start > 0 {
        repairs.push(Repair::new(opening.number, "the front matter should start on the first line"));
    }

    let between = |end: usize| &text[opening.end..end];
    let closing = lines.clone().find(|line| is_fence(line.text) || line.text == opening.text || line.text == "...");
    let inside = lines.take_while(|line| closing.is_none_or(|closing| line.start < closing.start));
    // A rule further down the body can pass for the missing fence, but what lies before it is then not YAML.
    let (end, body_start) = match (closing, start_of_prose(inside.clone(), closing.is_some())) {
        (Some(fence), None) => (fence.start, fence.end),
        (Some(fence), Some(_)) if yaml::parse(between(fence.start), 1).is_ok() => (fence.start, fence.end),
        (_, prose) => {
            repairs.push(Repair::new(opening.number, "the front matter has no closing `---` line"));
            prose.map_or((text.len(), text.len()), |line| (line.start, line.start))
        }
    };
    inside.take_while(|line| line.start < end).try_for_each(refuse_conflict)?;

    let front_matter = repair::read(between(end), opening.number + 1, &mut repairs)?;
    Ok(Markdown { front_matter, body: text[body_start..].trim_start_matches('\n'), repairs })
}

fn refuse_conflict(line: Line) -> Result<(), Mistake> {
    if line.text.starts_with("<<<<<<<") {
        return Err(Mistake::new(line.number, "the front matter has an unresolved merge conflict"));
    }
    Ok(())
}

/// The blank lines and HTML comments that generators put first.
fn preamble_length(text: &str) -> usize {
    let mut rest = text.trim_start_matches('\u{feff}').trim_start();
    while let Some((_, after)) = rest.strip_prefix("<!--").and_then(|comment| comment.split_once("-->")) {
        rest = after.trim_start();
    }
    text.len() - rest.len()
}

/// The first line after a blank one that cannot belong to front matter. With `heading_only`, it must be a heading.
fn start_of_prose<'a>(lines: impl Iterator<Item = Line<'a>>, heading_only: bool) -> Option<Line<'a>> {
    let (mut after_blank, mut heading) = (false, None);
    for line in lines {
        if line.text.starts_with('#') {
            // It is a YAML comment if a key follows.
            heading = heading.or(Some(line).filter(|_| after_blank || !heading_only));
        } else if starts_entry(line.text) || line.text.starts_with([' ', '\t']) {
            heading = None;
        } else if !line.text.is_empty() && (heading.is_some() || after_blank && !heading_only) {
            return heading.or(Some(line));
        }
        after_blank = line.text.is_empty();
    }
    heading.filter(|_| !heading_only)
}

/// The first paragraph of prose, or failing that the first heading.
pub fn summary(body: &str) -> Option<String> {
    let mut in_code = false;
    let prose = body[preamble_length(body)..].lines().map(str::trim).map(|line| {
        let fence = line.starts_with("```") || line.starts_with("~~~");
        in_code ^= fence;
        let markup = fence || in_code || line.starts_with(['#', '<', '|', '!']) || line.starts_with("[![");
        if markup || !line.contains(char::is_alphanumeric) { "" } else { line.trim_start_matches(['>', ' ']) }
    });
    let paragraph: Vec<&str> = prose.skip_while(|line| line.is_empty()).take_while(|line| !line.is_empty()).collect();
    let heading = || Some(body.lines().find(|line| line.starts_with('#'))?.trim_matches(['#', ' ']).to_owned());
    let summary = if paragraph.is_empty() { heading()? } else { paragraph.join(" ") };
    Some(summary.chars().take(super::assemble::DESCRIPTION_LIMIT).collect())
}
