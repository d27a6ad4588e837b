//! What a skill's files hold: links that lead nowhere, characters that cannot be seen, and keys.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::{Finding, Review, Rule};
use crate::text::{decode, line_at};

/// Of one rule in one file.
const MOST_FINDINGS: usize = 20;

static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    // Joiners, direction marks and single variation selectors are ordinary in emoji and in several scripts.
    Regex::new(r"[\u{202a}-\u{202e}\u{2066}-\u{2069}\u{200b}\u{2060}-\u{2064}\u{feff}\u{e0000}-\u{e007f}]+|[\u{200c}\u{200d}\u{fe00}-\u{fe0f}\u{e0100}-\u{e01ef}]{4,}")
        .expect("the pattern is valid")
});
static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"AKIA[0-9A-Z]{16}",
        r"LTAI[0-9A-Za-z]{16,20}",
        r"AIza[0-9A-Za-z_-]{35}",
        r"gh[pousr]_[0-9A-Za-z]{36,}",
        r"github_pat_[0-9A-Za-z_]{50,}",
        r"glpat-[0-9A-Za-z_-]{20,}",
        r"hf_[0-9A-Za-z]{34,}",
        r"xox[abprs]-[0-9A-Za-z-]{20,}",
        r"sk_live_[0-9A-Za-z]{20,}",
        r"sk-[0-9A-Za-z_-]{32,}",
        r"-----BEGIN [A-Z ]{0,12}PRIVATE KEY-----(?:[ \n]|\\n)+[0-9A-Za-z+/]{40,}",
    ];
    Regex::new(&forms.join("|")).expect("the pattern is valid")
});

pub fn check(review: &mut Review) {
    let skill = review.skill;
    let (Some(folder), Some((markdown, _))) = (&skill.folder, &review.markdown) else {
        let text = format!("{}\n{}", skill.description, skill.body);
        return contents(Path::new(""), &text).for_each(|found| review.report(found.rule, &["name"], found.message));
    };
    let mut findings: Vec<Finding> = contents(markdown, &review.text).collect();
    findings.extend(broken_links(folder, markdown, &review.text));
    for name in skill.files().unwrap_or_default().into_iter().filter(|name| !markdown.ends_with(name)) {
        let Ok(bytes) = skill.read_file(&name) else { continue };
        findings.extend(hidden_in(&folder.join(name), &bytes));
    }
    findings.into_iter().for_each(|finding| review.add(finding));
}

/// Keys and invisible characters in a file, if it is text.
pub fn hidden_in(path: &Path, bytes: &[u8]) -> Vec<Finding> {
    let (text, damage) = decode(bytes);
    if damage.is_none() || !text.contains('\0') { contents(path, &text).collect() } else { Vec::new() }
}

fn contents<'a>(path: &'a Path, text: &'a str) -> impl Iterator<Item = Finding> + 'a {
    let at = |rule, offset, message: String| Finding::new(rule, path, Some(line_at(text.as_bytes(), offset)), message);
    let hidden = HIDDEN
        .find_iter(text)
        .filter(|found| !is_innocent(&text[..found.start()], found.as_str(), &text[found.end()..]));
    let hidden = hidden.take(MOST_FINDINGS).map(move |found| {
        let (first, count) = (found.as_str().chars().next().map_or(0, u32::from), found.as_str().chars().count());
        let more = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        at(Rule::HiddenUnicode, found.start(), format!("there is an invisible character, U+{first:04X}{more}"))
    });
    let keys = KEY.find_iter(text).filter(|found| is_real_key(&text[..found.start()], found.as_str()));
    // A report is shared more widely than the file, so it shows only the key's kind.
    let keys = keys.take(MOST_FINDINGS).map(move |found| match found.as_str() {
        key if key.starts_with("-----") => at(Rule::Secret, found.start(), "there is a private key".into()),
        key => at(Rule::Secret, found.start(), format!("there is what looks like a key, starting `{}`", &key[..3])),
    });
    hidden.chain(keys)
}

/// A region's flag is spelt in tag characters, and a zero-width space is how Markdown shows a fence inside a fence.
fn is_innocent(before: &str, found: &str, after: &str) -> bool {
    let is_flag = before.ends_with('\u{1f3f4}') && found.ends_with('\u{e007f}') && found.chars().count() <= 7;
    is_flag || found == "\u{200b}" && after.starts_with('`')
}

/// As opposed to a placeholder, or the tail of a word such as `risk-…`.
fn is_real_key(before: &str, key: &str) -> bool {
    let lower = key.to_lowercase();
    !before.ends_with(|c: char| c.is_ascii_alphanumeric())
        && !["example", "your", "xxxx", "0000"].iter().any(|sign| lower.contains(sign))
        && key.bytes().collect::<HashSet<_>>().len() >= 10
        && (!key.starts_with("sk-") || key.split('-').any(|part| part.len() >= 16))
}

fn broken_links(folder: &Path, markdown: &Path, text: &str) -> Vec<Finding> {
    // Most skills link to nothing or only to the web, and need not be parsed.
    if !text.contains("]: ") && text.split("](").skip(1).all(|rest| rest.starts_with("http") || rest.starts_with('#')) {
        return Vec::new();
    }
    let mut seen = HashSet::new();
    let links = Parser::new(text).into_offset_iter().filter_map(|(event, range)| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some((local_file(&dest_url)?, range.start))
        }
        _ => None,
    });
    let broken = links.filter(|(file, _)| seen.insert(file.clone()) && !folder.join(file).exists());
    let finding = |(file, offset)| {
        Finding::new(
            Rule::BrokenLink,
            markdown,
            Some(line_at(text.as_bytes(), offset)),
            format!("there is no `{file}`"),
        )
    };
    broken.take(MOST_FINDINGS).map(finding).collect()
}

/// `None` for an address, and for a placeholder such as `url` or `{path}/notes.md`.
fn local_file(target: &str) -> Option<String> {
    let path = target.split(['#', '?']).next()?;
    let is_file = path.trim_matches('.').contains(['.', '/'])
        && !path.starts_with(['/', '~'])
        && !path.contains([':', '{', '$', '<', '*', '@', '['])
        && !path.contains("...");
    is_file.then(|| percent_decode_str(path).decode_utf8_lossy().into_owned())
}
