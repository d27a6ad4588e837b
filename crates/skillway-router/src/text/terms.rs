//! The terms that keyword matching counts: stems, CJK characters, and pairs of neighbours.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::is_unspaced;

const STOP_WORDS: &str = "a about above after again against all also am an and any are as at be because been before \
    being below between both but by can could did do does doing don down during each few for from further had has \
    have having he her here hers herself him himself his how i if in into is it its itself just ll me more most my \
    myself no nor not now of off on once only or other our ours out over own please re same she should so some such \
    than that the their theirs them then there these they this those through to too under until up ve very was we \
    were what when where which while who whom why will with would you your yours \
    asks get gets like need needs one someone something two use uses using want wants";
const STOP_CHARACTERS: &str = "的了和与是在我你您他她它们这那个一吗呢吧啊请把给有要想能帮下";
/// Longer runs of letters are data, not words.
const LONGEST_WORD: usize = 64;
const REMEMBERED_STEMS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    /// Says little by itself, though "when" and "where" still tell requests apart.
    Stop,
    /// One character of a script without spaces.
    Character,
    /// Two neighbouring words.
    Pair,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Term<'a> {
    pub key: u64,
    pub kind: Kind,
    /// As written; for a pair, its second word.
    pub text: &'a str,
}

pub(crate) fn is_stop_word(lowercase: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    SET.contains(lowercase)
}

pub(crate) fn each(text: &str, mut found: impl FnMut(Term)) {
    let text = if is_nfkc_quick(text.chars()) == IsNormalized::Yes {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.nfkc().collect())
    };
    let (mut previous_word, mut previous_character) = (None, None);
    let mut characters = text.char_indices().peekable();
    while let Some((start, first)) = characters.next() {
        let mut end = start + first.len_utf8();
        if is_unspaced(first) {
            let single = &text[start..end];
            let kind = if STOP_CHARACTERS.contains(first) { Kind::Stop } else { Kind::Character };
            found(Term { key: xxh3_64(single.as_bytes()), kind, text: single });
            if let Some(before) = previous_character.replace(start) {
                let double = &text[before..end];
                let kind =
                    if double.chars().all(|one| STOP_CHARACTERS.contains(one)) { Kind::Stop } else { Kind::Word };
                found(Term { key: xxh3_64(double.as_bytes()), kind, text: double });
            }
            previous_word = None;
            continue;
        }
        previous_character = None;
        if !first.is_alphanumeric() {
            continue;
        }
        let mut last = first;
        let continues = |last: char, next: char| {
            next.is_alphanumeric() && !is_unspaced(next) && !(last.is_lowercase() && next.is_uppercase())
        };
        let mut whole_start = None;
        let mut part_start = start;
        loop {
            while let Some((at, next)) = characters.next_if(|&(_, next)| continues(last, next)) {
                (end, last) = (at + next.len_utf8(), next);
            }
            if let Some(term) = word(&text[part_start..end]) {
                found(term);
                if let Some(before) = previous_word.replace(term.key) {
                    found(Term { key: xxh3_64_with_seed(&term.key.to_le_bytes(), before), kind: Kind::Pair, ..term });
                }
            }
            let Some((at, next)) = characters.next_if(|&(_, next)| next.is_uppercase()) else { break };
            (whole_start, part_start, end, last) = (Some(start), at, at + next.len_utf8(), next);
        }
        // "GitHub" must meet both "github" and "git hub".
        whole_start.and_then(|start| word(&text[start..end])).into_iter().for_each(&mut found);
    }
}

fn word(text: &str) -> Option<Term<'_>> {
    thread_local! {
        /// Stemming is most of the cost of indexing, and words repeat.
        static STEMS: RefCell<HashMap<Box<str>, (u64, Kind)>> = RefCell::default();
    }
    if !(2..=LONGEST_WORD).contains(&text.len()) {
        return None;
    }
    let (key, kind) = STEMS.with_borrow_mut(|stems| {
        if let Some(&known) = stems.get(text) {
            return known;
        }
        if stems.len() >= REMEMBERED_STEMS {
            stems.clear();
        }
        let lowercase = text.to_lowercase();
        let kind = if is_stop_word(&lowercase) { Kind::Stop } else { Kind::Word };
        let key = xxh3_64(Stemmer::create(Algorithm::English).stem(&american(&lowercase)).as_bytes());
        *stems.entry(text.into()).or_insert((key, kind))
    });
    Some(Term { key, kind, text })
}

/// The stemmer knows only the American "summarize" and "analyze". The length keeps "precise" and "revise" as they are.
fn american(word: &str) -> Cow<'_, str> {
    let respell = |ending: &str| {
        let root = word.strip_suffix(ending)?.strip_suffix('s')?;
        (root.ends_with("aly") || (root.len() > 5 && root.ends_with('i'))).then(|| format!("{root}z{ending}"))
    };
    ["e", "es", "ed", "er", "ers", "ing", "ation", "ations"]
        .into_iter()
        .find_map(respell)
        .map_or(word.into(), Cow::Owned)
}

/// The distinct keys of the words that carry meaning.
pub(crate) fn content(text: &str) -> Vec<u64> {
    let mut keys = Vec::new();
    each(text, |term| keys.extend((term.kind == Kind::Word).then_some(term.key)));
    keys.sort_unstable();
    keys.dedup();
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_word_meet() {
        assert_eq!(content("Merging the files"), content("merge ｆｉｌｅ"));
        assert_eq!(content("summarises analysed precise"), content("summarize analyzing precision"));
        assert!(content("GitHub").contains(&content("github")[0]));
        assert!(content("getWeather").contains(&content("weather")[0]));
        assert!(content("查询天气预报").contains(&content("天气")[0]));
    }
}
