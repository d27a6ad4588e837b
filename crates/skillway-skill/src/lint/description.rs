//! What a description must do for a request to find its skill.

use std::sync::LazyLock;

use indexmap::IndexSet;

use super::{Review, Rule, listed, tokens};
use crate::portable::LONGEST_DESCRIPTION;

const FEWEST_TOKENS: usize = 10;
/// Twice what the specification advises for a skill's place in a listing.
const MOST_TOKENS: usize = 200;
const MOST_TRIGGERS: usize = 3;
const FEWEST_TELLING_WORDS: usize = 3;
const TERSE_TOKENS: usize = 30;

/// Words that would fit any skill.
const EMPTY_WORDS: &str = "a an the and or of for to with in on it its is are be this that you your use used uses when \
    whenever as needed need needs user users someone asks ask wants want skill skills tool tools help helps helper \
    helpful assist assists assistant does do doing handle handles process processes manage manages work works working \
    various general generic many all any some other different kinds thing things stuff task tasks useful utility \
    utilities misc miscellaneous etc more everything anything something data file files purpose related provides todo \
    tbd description here can will necessary appropriate common";
const EMPTY_CHINESE: &str =
    "帮助 用户 处理 各种 各类 一些 相关 通用 任务 事情 问题 工具 技能 助手 数据 文件 需要 使用 一个 的 时 当";
const WHEN_CUES: &[&str] = &[
    "when",
    "use for",
    "use this",
    "use it",
    "use to",
    "use if",
    "use on",
    "use after",
    "use before",
    "use during",
    "use as",
    "use only",
    "use at",
    "use in",
    "use with",
    "use while",
    "used for",
    "used to",
    "useful for",
    "trigger",
    "if the user",
    "if you",
    "proactively",
    "activate",
    "invoke",
    "ideal for",
    "best for",
    "时",
    "适用",
    "用于",
    "触发",
    "场景",
    "当用户",
];
const EMPHASIS: &str = "ALL AND ANY DO FOR IF MUST NO NOT ONLY OR SKIP THE TODO USE WHEN";
const WELL_KNOWN: &str = "AI API CD CI CLI CPU CRM CSS CSV DB DNS FAQ GIF GPU GUI HR HTTP ID IDE IP IT JPG JS JSON JWT \
    LLM MCP ML OCR OK OS PDF PNG PR QA RAM REST SDK SEO SMS SQL SSH SSL SVG TLS TV UI UK URL US UTC UX VM XML YAML";

fn set(words: &'static str) -> IndexSet<&'static str> {
    words.split_whitespace().collect()
}

pub fn check(review: &mut Review) {
    let skill = review.skill;
    let (text, triggers) = (skill.description.as_str(), skill.contract.triggers.len());
    if triggers > MOST_TRIGGERS {
        let message = format!("there are {triggers} triggers; a skill with one job needs at most {MOST_TRIGGERS}");
        review.report(Rule::TooManyTriggers, &["triggers"], message);
    }
    // Without one of its own, the skill is described by its first paragraph, and another rule has said so.
    if skill.front_matter.get("description").and_then(|own| own.as_str()).is_none_or(|own| own.trim().is_empty()) {
        return;
    }
    let mut report = |rule, message: String| review.report(rule, &["description"], message);
    let (lower, size) = (text.to_lowercase(), tokens(text));
    if is_vague(&lower) {
        report(Rule::DescriptionVague, "the description would fit almost any skill".into());
    }
    if size < FEWEST_TOKENS {
        report(Rule::DescriptionShort, format!("the description has only {} characters", text.chars().count()));
    } else if size > MOST_TOKENS && text.chars().count() <= LONGEST_DESCRIPTION {
        report(Rule::DescriptionLong, format!("the description takes about {size} tokens of every listing"));
    }
    if triggers == 0 && is_english_or_chinese(&lower) && !WHEN_CUES.iter().any(|cue| lower.contains(cue)) {
        report(Rule::DescriptionWhen, "the description does not say when to use the skill".into());
    }
    let unexplained = abbreviations(text);
    if !unexplained.is_empty() {
        report(Rule::Abbreviation, format!("the description leans on {}, unexplained", listed(unexplained)));
    }
}

fn is_chinese(c: char) -> bool {
    ('\u{4e00}'..='\u{9fff}').contains(&c)
}

/// The cues are in these two languages, and their absence says nothing about another.
fn is_english_or_chinese(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii() || !c.is_alphabetic() || is_chinese(c))
}

fn is_vague(lower: &str) -> bool {
    static EMPTY: LazyLock<IndexSet<&str>> = LazyLock::new(|| set(EMPTY_WORDS));
    let weight = |word: &str| match word.is_ascii() {
        true => usize::from(!word.is_empty() && !EMPTY.contains(word)),
        // Two characters make a word, in a script that has no spaces.
        false => {
            EMPTY_CHINESE.split(' ').fold(word.to_owned(), |rest, empty| rest.replace(empty, "")).chars().count() / 2
        }
    };
    let mut telling = 0;
    !lower.split(|c: char| !c.is_alphanumeric()).any(|word| {
        telling += weight(word);
        telling >= FEWEST_TELLING_WORDS
    })
}

/// A field's own abbreviations are what its requests say too. They hurt only where little else describes the skill.
/// Longer ones are mostly the names of formats and standards.
fn abbreviations(text: &str) -> IndexSet<&str> {
    static KNOWN: LazyLock<IndexSet<&str>> = LazyLock::new(|| set(WELL_KNOWN));
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let initials: String = words.iter().filter_map(|word| word.chars().next()).collect::<String>().to_uppercase();
    let is_unexplained = |word: &&str| {
        (2..=3).contains(&word.len())
            && word.bytes().all(|byte| byte.is_ascii_uppercase())
            && !KNOWN.contains(word)
            && !EMPHASIS.split(' ').any(|stressed| stressed == *word)
            && !initials.contains(word)
            && ![format!("({word}"), format!("{word} ("), format!("（{word}"), format!("{word}（")]
                .iter()
                .any(|explained| text.contains(explained))
    };
    if tokens(text) > TERSE_TOKENS {
        return IndexSet::new();
    }
    words.iter().copied().filter(is_unexplained).collect()
}
