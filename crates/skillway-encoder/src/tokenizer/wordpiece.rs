//! BERT's tokenizer: fold the text, cut it into words, then take the longest known piece again and again.

use serde::{Deserialize, Serialize};
use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization::char::decompose_canonical;

use super::Vocabulary;

const LONGEST_WORD: usize = 100;

#[derive(Serialize, Deserialize)]
pub(super) struct Folding {
    pub lowercase: bool,
    pub strip_accents: bool,
}

pub(super) fn tokenize(vocabulary: &Vocabulary, folding: &Folding, text: &str, ids: &mut Vec<u32>) {
    let mut spaced = String::with_capacity(text.len() * 2);
    let mut push = |character: char| {
        if stands_alone(character) {
            spaced.extend([' ', character, ' ']);
        } else if folding.lowercase {
            spaced.extend(character.to_lowercase());
        } else {
            spaced.push(character);
        }
    };
    for character in text.chars().filter(|&character| !is_dropped(character)) {
        if folding.strip_accents {
            decompose_canonical(character, |part| {
                if get_general_category(part) != Category::NonspacingMark {
                    push(part);
                }
            });
        } else {
            push(character);
        }
    }
    for word in spaced.split_whitespace() {
        let before = ids.len();
        if word.chars().count() > LONGEST_WORD || split(vocabulary, word, ids).is_none() {
            ids.truncate(before);
            ids.push(vocabulary.settings.unknown);
        }
    }
}

fn split(vocabulary: &Vocabulary, mut word: &str, ids: &mut Vec<u32>) -> Option<()> {
    let mut marker = "";
    while !word.is_empty() {
        let mut longest = None;
        vocabulary.prefixes(marker, word, |length, id| longest = Some((length, id)));
        let (length, id) = longest?;
        ids.push(id);
        (word, marker) = (&word[length..], "##");
    }
    Some(())
}

fn is_dropped(character: char) -> bool {
    let invisible =
        matches!(get_general_category(character), Category::Control | Category::Format | Category::PrivateUse);
    (invisible && !matches!(character, '\t' | '\n' | '\r')) || character == char::REPLACEMENT_CHARACTER
}

/// Punctuation and Chinese characters are words by themselves.
fn stands_alone(character: char) -> bool {
    use Category::*;
    character.is_ascii_punctuation()
        || matches!(u32::from(character), 0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2FA1F)
        || matches!(
            get_general_category(character),
            ConnectorPunctuation
                | DashPunctuation
                | OpenPunctuation
                | ClosePunctuation
                | InitialPunctuation
                | FinalPunctuation
                | OtherPunctuation
        )
}
