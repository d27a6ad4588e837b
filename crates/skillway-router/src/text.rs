//! What can be read from words alone.

pub(crate) mod clauses;
pub(crate) mod language;
pub(crate) mod negation;
pub(crate) mod terms;

use unicode_normalization::UnicodeNormalization;

/// Chinese, Japanese, Korean and Thai, where spaces do not mark off the words that matter.
pub(crate) fn is_unspaced(character: char) -> bool {
    matches!(
        u32::from(character),
        0x0E01..=0x0E4E | 0x3041..=0x30FA | 0x30FC | 0x3400..=0x9FFF | 0xAC00..=0xD7AF | 0xF900..=0xFAFF | 0x20000..=0x2FA1F
    )
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// The same for texts that differ only in case, width, spacing and punctuation.
pub(crate) fn loose_key(text: &str) -> u64 {
    crate::hash(&text.nfkc().filter(|character| character.is_alphanumeric()).collect::<String>().to_lowercase())
}

pub(crate) fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Whether `word` is one of the space-separated words of `list`.
pub(crate) fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}
