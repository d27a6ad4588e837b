//! SentencePiece's unigram tokenizer: the likeliest way to cut each word into known pieces.

use super::Vocabulary;

/// Stands for the space before a word.
const WORD_START: char = '▁';

/// The best way found to reach a place in a word.
#[derive(Clone, Copy)]
struct Step {
    score: f64,
    from: usize,
    id: u32,
}

pub(super) fn tokenize(vocabulary: &Vocabulary, text: &str, ids: &mut Vec<u32>) {
    let unknown = vocabulary.settings.unknown;
    for word in text.split(|c: char| c.is_whitespace() || c == WORD_START).filter(|word| !word.is_empty()) {
        let word = format!("{WORD_START}{word}");
        let mut best = vec![Step { score: f64::NEG_INFINITY, from: 0, id: unknown }; word.len() + 1];
        best[0].score = 0.0;
        for (from, character) in word.char_indices() {
            let mut offer = |length: usize, id: u32, score: f32| {
                let score = best[from].score + f64::from(score);
                if score > best[from + length].score {
                    best[from + length] = Step { score, from, id };
                }
            };
            vocabulary.prefixes("", &word[from..], |length, id| offer(length, id, vocabulary.scores[id as usize]));
            offer(character.len_utf8(), unknown, vocabulary.settings.unknown_score);
        }
        let (mut pieces, mut end) = (Vec::new(), word.len());
        while end > 0 {
            pieces.push(best[end].id);
            end = best[end].from;
        }
        pieces.dedup_by(|a, b| *a == unknown && *b == unknown);
        ids.extend(pieces.iter().rev());
    }
}
