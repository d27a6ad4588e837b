//! Skills' words on their way into a model's context: measured, and kept from posing as anything but text.

/// In quarters of a token.
fn weight(character: char) -> usize {
    match character {
        'a'..='z' | ' ' => 1,
        'A'..='Z' => 2,
        _ => [4, 4, 6, 12][character.len_utf8() - 1],
    }
}

/// An estimate that errs high for prose, since every model counts differently.
pub fn tokens(text: &str) -> usize {
    text.chars().map(weight).sum::<usize>().div_ceil(4)
}

/// The start of a text, in at most `limit` tokens. Where it can, it ends with a line.
pub fn page(text: &str, limit: usize) -> &str {
    // No byte weighs more than a token.
    if text.len() <= limit {
        return text;
    }
    let mut used = 0;
    let is_past = |character| {
        used += weight(character);
        used > 4 * limit
    };
    let Some(end) = text.find(is_past) else { return text };
    &text[..text[..end].rfind('\n').filter(|&line| line > end / 2).map_or(end, |line| line + 1)]
}

/// Characters that a model reads but a person who reviews the skill does not see.
fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || matches!(character, '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

/// One line of at most `limit` tokens, with nothing that could open or close a host's tags.
pub(super) fn line(text: &str, limit: usize) -> String {
    let spaced = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut room = (4 * limit).saturating_sub(weight('…'));
    let mut line = String::new();
    for character in spaced.filter(|&character| !is_invisible(character)) {
        let character = match character {
            '<' => '‹',
            '>' => '›',
            other => other,
        };
        let Some(left) = room.checked_sub(weight(character)) else {
            let last_word = line.rfind(' ').filter(|start| line.len() - start < 20);
            line.truncate(last_word.unwrap_or(line.len()));
            return line + "…";
        };
        room = left;
        line.push(character);
    }
    line
}

/// A name or path that must come back exactly: bare when it is simple, else a JSON string.
pub(super) fn exact(text: &str) -> String {
    if text.chars().all(|character| character.is_alphanumeric() || "-_./#@".contains(character)) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        if is_invisible(character) || "<>\"\\\u{2028}\u{2029}".contains(character) {
            quoted.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            quoted.push(character);
        }
    }
    quoted + "\""
}
