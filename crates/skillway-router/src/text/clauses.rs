//! Cuts a request where one thing asked for may end and another begin.

use std::ops::Range;

use super::{is_listed, is_unspaced, words};

/// Longest first. These always introduce something new.
const SEQUENCERS: &[&str] =
    &["and after that", "and afterwards", "and finally", "after that", "afterwards", "and then", "finally", "then"];
const CHINESE_SEQUENCERS: &[&str] = &["然后再", "然后", "接着", "最后", "之后再"];
/// These introduce a further task, or a further detail of the same one.
const ADDITIONS: &[&str] = &["additionally", "and also", "also"];
const CHINESE_ADDITIONS: &[&str] = &["并且", "同时", "另外", "此外", "顺便"];
/// These may as well join two nouns.
const JOINERS: &[&str] = &["as well as", "along with", "and", "plus"];
const CHINESE_JOINERS: &[&str] = &["以及", "还要", "再", "并"];
/// Characters that make a word of their own with a following joiner, as in 合并 (merge) and 不再 (no longer).
const WORD_STARTS: &str = "合吞兼归不一";
/// Words that only begin like a link.
const FALSE_LINKS: &[&str] = &["并行", "并列", "并发症", "并发数", "并购", "再见", "再生", "再次", "最后一", "最后的"];

/// How a task usually begins.
const OPENERS: &str = "add analyse analyze apply archive ask book build buy calculate call can cancel change check clean \
    commit compare compile compress compute convert copy could count create debug delete deploy describe detect do \
    download draft draw edit email estimate evaluate explain export extract fetch file fill find fix flag format \
    generate get give help how identify import install let lint list look mail make merge message move notify open \
    order pay play please plot post prepare print provide publish push put read recommend remind remove rename render \
    reply report reserve resize restart review run save scan schedule search send set share show sort split start stop \
    suggest summarise summarize tell test text track transfer translate turn update upload validate verify what when \
    where which who why work would write";
const QUESTION_WORDS: &str = "can could do how what when where which who why would";
const WISHES: &[&str] =
    &["i need ", "i want ", "i'd like ", "i would like ", "what's ", "let's ", "我想", "我要", "我需要"];
const CHINESE_OPENERS: &str = "先 请 帮 把 将 给 查 看 算 计算 生成 发 写 做 找 搜 分析 检查 整理 总结 翻译 统计 创建 告诉 列出 订一 订个 订张 预订";
const BACK_REFERENCES: &str = "it its them they their that those these ones same";
const CHINESE_BACK_REFERENCES: &str = "这 它 上述 以上 其中 重新 一下";
const DETAILS: &[&str] = &["let's ", "make sure ", "include ", "please include ", "please make sure ", "是", "第"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Link {
    /// The start of the text, a full stop or a comma.
    Pause,
    /// "and".
    Joiner,
    /// "also", or a semicolon.
    Addition,
    /// "then".
    Sequencer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Clause {
    /// Its bytes, without the link before it.
    pub range: Range<usize>,
    pub link: Link,
}

impl Clause {
    /// Whether it reads as a task of its own, rather than as more about the one before.
    pub fn opens_task(&self, text: &str) -> bool {
        self.link >= Link::Addition || asks(&text[self.range.clone()])
    }
}

/// Whether the text begins as an order, a question or a wish does.
pub(crate) fn asks(text: &str) -> bool {
    let mut words = super::head(text, 40).split(|mark: char| !mark.is_alphanumeric() && !"'’".contains(mark));
    words.find(|word| !word.is_empty()).is_some_and(|word| is_listed(OPENERS, word))
        || WISHES.iter().any(|wish| starts_with(text, wish))
        || (!text.starts_with(|first: char| first.is_ascii())
            && CHINESE_OPENERS.split(' ').any(|opener| text.starts_with(opener)))
}

/// Whether it is a plain order, rather than a wish or a question.
pub(crate) fn orders(text: &str) -> bool {
    let is_question = words(text).next().is_some_and(|word| is_listed(QUESTION_WORDS, word));
    asks(text) && !is_question && !WISHES.iter().any(|wish| starts_with(text, wish))
}

/// Whether it speaks of something that came before it.
pub(crate) fn refers_back(text: &str) -> bool {
    words(text).any(|word| is_listed(BACK_REFERENCES, word))
        || CHINESE_BACK_REFERENCES.split(' ').any(|word| text.contains(word))
}

/// Whether it says how the task before it is to be done, or goes on with its data.
pub(crate) fn gives_detail(text: &str) -> bool {
    DETAILS.iter().any(|start| starts_with(text, start)) || text.starts_with(|first: char| first.is_ascii_digit())
}

fn starts_with(text: &str, phrase: &str) -> bool {
    text.get(..phrase.len()).is_some_and(|start| start.eq_ignore_ascii_case(phrase))
}

/// Never cuts inside quotes or brackets, and leaves no clause too short to stand alone.
pub(crate) fn split(text: &str) -> Vec<Clause> {
    let mut clauses: Vec<Clause> = Vec::new();
    let (mut start, mut link, mut at) = (0, Link::Pause, 0);
    loop {
        let boundary = if at == text.len() { Some((0, Link::Pause)) } else { boundary(text, at) };
        let Some((length, next_link)) = boundary else {
            at += quotation(text, at).or(text[at..].chars().next().map(char::len_utf8)).unwrap_or(1);
            continue;
        };
        let piece = &text[start..at];
        if piece.trim().is_empty() {
            link = link.max(next_link);
        } else {
            let clause = Clause { range: at - piece.trim_start().len()..start + piece.trim_end().len(), link };
            let stands =
                |clause: &Clause| size(&text[clause.range.clone()]) >= if clause.opens_task(text) { 2 } else { 3 };
            match clauses.last_mut() {
                Some(last) if !stands(&clause) || !stands(last) => last.range.end = clause.range.end,
                _ => clauses.push(clause),
            }
            link = next_link;
        }
        if at == text.len() {
            return clauses;
        }
        at += length;
        start = at;
    }
}

/// Roughly the number of words, counted no further than matters.
fn size(text: &str) -> usize {
    let unspaced = text.chars().take(40).filter(|&character| is_unspaced(character)).count();
    text.split_whitespace().take(3).count().max(unspaced.div_ceil(2))
}

fn boundary(text: &str, at: usize) -> Option<(usize, Link)> {
    let (before, rest) = (text[..at].chars().next_back(), &text[at..]);
    let first = rest.chars().next()?;
    let after = &rest[first.len_utf8()..];
    match first {
        ';' | '；' => return Some((first.len_utf8(), Link::Addition)),
        '\n' | '。' | '！' | '？' => return Some((first.len_utf8(), Link::Pause)),
        '.' | '!' | '?' if after.starts_with(char::is_whitespace) => return Some((1, Link::Pause)),
        ',' | '，' => {
            let next = text.len() - after.trim_start().len();
            let clause = Clause { range: next..text.len(), link: Link::Pause };
            let linked = word_link(&text[next..], Some(' ')).is_some();
            return (linked || clause.opens_task(text)).then_some((first.len_utf8(), Link::Pause));
        }
        _ => {}
    }
    let (length, link) = word_link(rest, before)?;
    // "I also need" and "what then" go on; ", also" and ". Then" begin anew.
    let paused = || text[..at].trim_end().ends_with([',', '.', '!', '?', ';']);
    let lone = link >= Link::Addition && first.is_ascii() && !rest[..length].contains(' ');
    (!lone || paused() || rest[..length].eq_ignore_ascii_case("then")).then_some((length, link))
}

fn word_link(rest: &str, before: Option<char>) -> Option<(usize, Link)> {
    let english = |phrase: &&&str| {
        before.is_some_and(char::is_whitespace)
            && starts_with(rest, phrase)
            && rest[phrase.len()..].starts_with([' ', ','])
    };
    let chinese = |phrase: &&&str| {
        rest.starts_with(**phrase)
            && before.is_some_and(|before| !WORD_STARTS.contains(before))
            && !FALSE_LINKS.iter().any(|word| rest.starts_with(word))
    };
    let links = [
        (Link::Sequencer, SEQUENCERS, CHINESE_SEQUENCERS),
        (Link::Addition, ADDITIONS, CHINESE_ADDITIONS),
        (Link::Joiner, JOINERS, CHINESE_JOINERS),
    ];
    links.into_iter().find_map(|(link, in_english, in_chinese)| {
        Some((in_english.iter().find(english).or_else(|| in_chinese.iter().find(chinese))?.len(), link))
    })
}

/// The length of the quotation or bracket that opens at `at`.
fn quotation(text: &str, at: usize) -> Option<usize> {
    /// An opening mark that is not closed this soon is taken to be a stray one.
    const LONGEST: usize = 1000;
    let open = text[at..].chars().next()?;
    let close = match open {
        '"' | '`' => open,
        '\'' if !text[..at].ends_with(char::is_alphanumeric) => open,
        '“' => '”',
        '‘' => '’',
        '「' => '」',
        '《' => '》',
        '(' => ')',
        '（' => '）',
        '[' => ']',
        '{' => '}',
        _ => return None,
    };
    let inside = super::head(&text[at + open.len_utf8()..], LONGEST);
    let is_apostrophe = |end: usize| close == '\'' && inside[end + 1..].starts_with(char::is_alphanumeric);
    let (end, _) = inside.match_indices(close).find(|&(end, _)| !is_apostrophe(end))?;
    Some(open.len_utf8() + end + close.len_utf8())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str) -> Vec<&str> {
        split(text).into_iter().map(|clause| &text[clause.range]).collect()
    }

    #[test]
    fn links_cut_and_quotations_do_not() {
        assert_eq!(
            texts("Check the code, and turn the commits into a report"),
            ["Check the code", "turn the commits into a report"]
        );
        assert_eq!(texts("lint it then deploy it"), ["lint it", "deploy it"]);
        assert_eq!(texts("先合并这些文件，然后发给老板"), ["先合并这些文件", "发给老板"]);
        for whole in
            ["buy salt and pepper", "post 'we built it and then we shipped it' to ops", "查询最后一次提交的作者"]
        {
            assert_eq!(texts(whole), [whole]);
        }
    }

    #[test]
    fn clauses_are_in_order_and_never_overlap() {
        let pieces = [
            "and ", "then ", " ", ", ", "。", "并", "然后", "'", "\"", "(", ")", "é", "run it ", "天气", ". ", "\n",
            ";",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let clauses = split(&text);
            assert!(clauses.iter().all(|clause| !text[clause.range.clone()].trim().is_empty()), "{text:?}");
            assert!(clauses.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start), "{text:?}");
        }
    }
}
