//! The ways to a skill that need no ranking: its name, a rule, or feedback on the very same request.

use foldhash::HashMap;
use regex::Regex;
use skillway_skill::contract::Rule;

use crate::index::segment::{Column, flag};
use crate::index::{Index, Slot};
use crate::text::{head, is_listed, is_unspaced, loose_key};
use crate::{Chosen, Lesson, RouteOptions, hash};

/// A name is looked for this far into a request, so that one inside a pasted page picks nothing.
const NAMING_BYTES: usize = 400;
const MAX_NAME_WORDS: usize = 5;
const USING_WORDS: &str = "use using run invoke call apply load try with via without";
const NEGATING_WORDS: &str = "not no don't don’t dont shouldn't shouldn’t mustn't mustn’t never without avoid";
/// These may stand between a negation and what it negates, as in "I don't want you to use".
const PASSING_WORDS: &str = "want need have like you to ever just really actually please the use using run invoke call";
const CHINESE_NEGATIONS: &str = "不 不要 不想 不必 不能 不许 不准 不需要 无需 别 别再 不要再 勿 禁止";

pub(crate) struct Pick {
    /// Several when they have equal claims; none when feedback says that no skill fits.
    pub slots: Vec<(Slot, String)>,
    pub chosen: Chosen,
    /// The request without the words that named the skill.
    pub rest: Option<String>,
}

struct Ruled {
    slot: Slot,
    priority: i64,
    /// Each with what it tells the user.
    patterns: Vec<(Regex, String)>,
}

pub(crate) struct Direct {
    /// Highest priority first.
    rules: Vec<Ruled>,
    /// The key of the skill's id or name, by request.
    lessons: HashMap<u64, Option<u64>>,
}

/// The requests that no skill should take, by the latest word on each.
pub(crate) fn unwanted(lessons: &[Lesson]) -> Vec<&str> {
    let latest: HashMap<u64, &Lesson> = lessons.iter().map(|lesson| (loose_key(&lesson.request), lesson)).collect();
    latest.into_values().filter(|lesson| lesson.skill.is_none()).map(|lesson| lesson.request.as_str()).collect()
}

impl Direct {
    pub fn new(index: &Index, lessons: &[Lesson]) -> Self {
        let ruled = |slot: Slot| {
            let entry = index.entry(slot);
            let (priority, rules): (i64, Vec<Rule>) = entry.segment.value(Column::Rules, entry.at);
            Ruled { slot, priority, patterns: rules.iter().filter_map(compile).collect() }
        };
        let mut rules: Vec<Ruled> =
            index.ranked_slots().filter(|&slot| index.entry(slot).has(flag::RULES)).map(ruled).collect();
        rules.sort_by_key(|ruled| std::cmp::Reverse(ruled.priority));
        let lessons = lessons.iter().map(|lesson| (loose_key(&lesson.request), lesson.skill.as_deref().map(hash)));
        Self { rules, lessons: lessons.collect() }
    }

    pub fn pick(&self, index: &Index, request: &str, options: &RouteOptions) -> Option<Pick> {
        named(index, request, options)
            .or_else(|| self.by_rule(index, request, options))
            .or_else(|| self.by_lesson(index, request, options))
    }

    fn by_rule(&self, index: &Index, request: &str, options: &RouteOptions) -> Option<Pick> {
        self.rules.chunk_by(|a, b| a.priority == b.priority).find_map(|equals| {
            let fired = |ruled: &Ruled| {
                let (_, why) = ruled.patterns.iter().find(|(pattern, _)| pattern.is_match(request))?;
                options.allows(&index.entry(ruled.slot)).then(|| (ruled.slot, why.clone()))
            };
            let slots: Vec<_> = equals.iter().filter_map(fired).collect();
            (!slots.is_empty()).then_some(Pick { slots, chosen: Chosen::Rule, rest: None })
        })
    }

    fn by_lesson(&self, index: &Index, request: &str, options: &RouteOptions) -> Option<Pick> {
        let lesson = if self.lessons.is_empty() { None } else { self.lessons.get(&loose_key(request)) }?;
        let is_taught = |&slot: &Slot| {
            let entry = index.entry(slot);
            [Some(entry.row().id), Some(entry.row().name)].contains(lesson) && options.allows(&entry)
        };
        let slots: Vec<_> = index
            .ranked_slots()
            .filter(is_taught)
            .map(|slot| (slot, "feedback chose it for this request".into()))
            .collect();
        (lesson.is_none() || !slots.is_empty()).then_some(Pick { slots, chosen: Chosen::Ranked, rest: None })
    }
}

/// Loading has checked the regular expressions.
fn compile(rule: &Rule) -> Option<(Regex, String)> {
    let (pattern, why) = match rule {
        Rule::Regex(pattern) => (pattern.clone(), format!("its rule `{pattern}` matches")),
        Rule::Keywords(keywords) => {
            let edge =
                |end: Option<char>| if end.is_some_and(|end| end.is_ascii_alphanumeric()) { r"(?-u:\b)" } else { "" };
            let whole_word = |keyword: &str| {
                let words = keyword.split_whitespace().map(regex::escape).collect::<Vec<_>>().join(r"\s+");
                format!("{}{words}{}", edge(keyword.chars().next()), edge(keyword.chars().next_back()))
            };
            let choices: Vec<String> = keywords
                .iter()
                .map(|keyword| keyword.trim())
                .filter(|keyword| !keyword.is_empty())
                .map(whole_word)
                .collect();
            let why = format!("the request has one of its rule's keywords ({})", keywords.join(", "));
            (Some(format!("(?i){}", choices.join("|"))).filter(|_| !choices.is_empty())?, why)
        }
    };
    Some((Regex::new(&pattern).ok()?, why))
}

/// A name that a request may be giving, and the bytes that give it.
struct Mention<'a> {
    name: &'a str,
    range: std::ops::Range<usize>,
    /// `$HOME` in mid-sentence is not the skill `home`.
    exact: bool,
    /// The request says not to use it.
    negated: bool,
}

impl Mention<'_> {
    fn slots(&self, index: &Index) -> Vec<Slot> {
        let mut slots = index.named(self.name);
        slots.retain(|&slot| !self.exact || index.entry(slot).name() == self.name);
        slots
    }
}

/// The keys of the ids of the skills that the request says not to use.
pub(crate) fn refused(index: &Index, request: &str) -> Vec<u64> {
    let negated = mentions(head(request, NAMING_BYTES)).into_iter().filter(|mention| mention.negated);
    negated.flat_map(|mention| mention.slots(index)).map(|slot| index.row(slot).id).collect()
}

fn named(index: &Index, request: &str, options: &RouteOptions) -> Option<Pick> {
    mentions(head(request, NAMING_BYTES)).into_iter().filter(|mention| !mention.negated).find_map(|mention| {
        let slots: Vec<_> = mention
            .slots(index)
            .into_iter()
            .filter(|&slot| options.allows(&index.entry(slot)))
            .map(|slot| (slot, "the request names it".into()))
            .collect();
        let before = request[..mention.range.start].trim_end_matches([' ', ',']);
        let after = request[mention.range.end..]
            .trim_start_matches(|mark: char| mark.is_whitespace() || ",:，：".contains(mark));
        let after = if mention.name.len() + 1 < mention.range.len() {
            after.strip_prefix("to ").unwrap_or(after)
        } else {
            after
        };
        let before = if is_listed("please use run 请", before) { "" } else { before };
        (!slots.is_empty()).then(|| Pick {
            slots,
            chosen: Chosen::Named,
            rest: Some(format!("{before} {after}").trim().to_owned()),
        })
    })
}

fn mentions(text: &str) -> Vec<Mention<'_>> {
    let at = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    let bare = |word: &'_ str| word.trim_end_matches([',', '.', ':', ';', '!', '?', '，', '。', '：']).len();
    let words: Vec<&str> = text.split_whitespace().map(|word| &word[..bare(word)]).collect();
    let end = |word: usize| at(words[word]) + words[word].len();
    let is_negated = |word: usize| {
        let unbroken = |&before: &usize| text[end(before)..at(words[before + 1])].chars().all(|space| space == ' ');
        let mut earlier = (0..word).rev().take_while(unbroken).map(|before| words[before]);
        let nearest = earlier.find(|before| !is_listed(PASSING_WORDS, before)).unwrap_or_default();
        let negates = is_listed(NEGATING_WORDS, nearest) && !earlier.next().is_some_and(|why| is_listed("why", why));
        negates || is_listed("without", words[word]) || (is_listed("stop", nearest) && is_listed("using", words[word]))
    };
    let mut mentions = Vec::new();
    for (number, &word) in words.iter().enumerate() {
        let negated = is_negated(number);
        let after_verb = number == 1 && is_listed("use run please", words[0]);
        let marked = word.strip_prefix('$').or_else(|| word.strip_prefix('/').filter(|_| number == 0 || after_verb));
        if let Some(name) = marked.filter(|name| number == 0 || !name.starts_with(|first: char| first.is_ascii_digit()))
        {
            // Chinese may follow a name with no space between.
            for name in
                [name, name.split(is_unspaced).next().unwrap_or(name)].into_iter().filter(|name| !name.is_empty())
            {
                mentions.push(Mention {
                    name,
                    range: at(word)..at(name) + name.len(),
                    exact: number > 0 || name.contains('/'),
                    negated,
                });
            }
        }
        if is_listed(USING_WORDS, word) {
            let first =
                number + 1 + usize::from(words.get(number + 1).is_some_and(|word| is_listed("the my our your", word)));
            let is_skill = |word: &usize| words[*word].eq_ignore_ascii_case("skill");
            let (name, last) = match (first..words.len().min(first + MAX_NAME_WORDS + 1)).find(is_skill) {
                Some(last) if last > first => (&text[at(words[first])..end(last - 1)], last),
                Some(last) if last + 2 < words.len() && is_listed("called named", words[last + 1]) => {
                    (words[last + 2], last + 2)
                }
                Some(last) if last + 1 < words.len() => (words[last + 1], last + 1),
                _ => continue,
            };
            mentions.push(Mention { name, range: at(word)..end(last), exact: false, negated });
        }
    }
    for (noun_at, noun) in text.match_indices("技能").chain(text.match_indices("skill")) {
        let (before, after) = (&text[..noun_at], &text[noun_at + noun.len()..]);
        for (verb_at, verb) in before.match_indices('用') {
            let lead = before[..verb_at].trim_end_matches(['使', '调']);
            let negated = CHINESE_NEGATIONS.split(' ').any(|no| lead.ends_with(no))
                && !["能不能", "要不要", "要不", "分别"].iter().any(|yes| lead.ends_with(yes));
            let (name, end) = match before[verb_at + verb.len()..].trim().trim_end_matches("这个") {
                // 使用技能 name
                "" => {
                    let name = after.trim_start_matches([' ', ':', '：']);
                    let name = name.split(|mark: char| mark.is_whitespace() || !mark.is_ascii()).next().unwrap_or(name);
                    (name, at(name) + name.len())
                }
                name => (name.trim(), at(after)),
            };
            mentions.push(Mention { name, range: lead.len()..end, exact: false, negated });
        }
    }
    mentions
}
