//! Text to token ids, from a vocabulary that is used in place in a pack.
//!
//! Parsing a large `tokenizer.json` takes half a second and 300 MB, so it is compiled once. A special token's
//! spelling, such as `[SEP]`, is ordinary text here.

mod unigram;
mod wordpiece;

use std::collections::{BTreeMap, HashMap};

use base64::Engine;
use fst::raw::{Fst, Output};
use serde::{Deserialize, Serialize};
use spm_precompiled::Precompiled;

use crate::pack::{Pack, PackWriter};

/// No token of real text is this long on average, so nothing past `limit` times this many bytes can be reached.
const BYTES_PER_TOKEN: usize = 32;

#[derive(Deserialize)]
struct File {
    normalizer: Normalizer,
    model: Model,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Normalizer {
    BertNormalizer { lowercase: bool, strip_accents: Option<bool> },
    Precompiled { precompiled_charsmap: String },
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Model {
    WordPiece { vocab: HashMap<String, u32> },
    Unigram { vocab: Vec<(String, f32)> },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Settings {
    /// `None` for a SentencePiece unigram model.
    wordpiece: Option<wordpiece::Folding>,
    start: u32,
    end: u32,
    unknown: u32,
    unknown_score: f32,
}

/// Adds [`Tokenizer::ARRAYS`] arrays to the pack.
pub(crate) fn convert(json: &[u8], embeddings: usize, pack: &mut PackWriter) -> Result<Settings, String> {
    let file: File = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    let (mut scores, mut character_map) = (Vec::new(), Vec::new());
    let (ids, specials, wordpiece): (BTreeMap<String, u32>, _, _) = match (file.normalizer, file.model) {
        (Normalizer::BertNormalizer { lowercase, strip_accents }, Model::WordPiece { vocab }) => {
            let folding = wordpiece::Folding { lowercase, strip_accents: strip_accents.unwrap_or(lowercase) };
            (vocab.into_iter().collect(), ["[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]"], Some(folding))
        }
        (Normalizer::Precompiled { precompiled_charsmap }, Model::Unigram { vocab }) => {
            let base64 = base64::engine::general_purpose::STANDARD;
            character_map = base64.decode(precompiled_charsmap).map_err(|error| error.to_string())?;
            Precompiled::from(&character_map).map_err(|error| error.to_string())?;
            scores = vocab.iter().map(|(_, score)| *score).collect();
            let ids = vocab.into_iter().map(|(piece, _)| piece).zip(0..).collect();
            (ids, ["<s>", "</s>", "<unk>", "<pad>", "<mask>"], None)
        }
        _ => return Err("only BERT's WordPiece and SentencePiece's unigram model are supported".into()),
    };
    if ids.values().any(|&id| id as usize >= embeddings) {
        return Err("it has more tokens than the model has embeddings".into());
    }
    let special = |at: usize| ids.get(specials[at]).copied().ok_or_else(|| format!("it has no `{}`", specials[at]));
    let pieces = ids.iter().filter(|(piece, _)| !specials.contains(&piece.as_str()));
    let pieces =
        Fst::from_iter_map(pieces.map(|(piece, &id)| (piece, id.into()))).map_err(|error| error.to_string())?;
    pack.push(pieces.as_bytes());
    pack.push(&scores);
    pack.push(&character_map);
    let unknown_score = scores.iter().copied().fold(0.0, f32::min) - 10.0;
    Ok(Settings { wordpiece, start: special(0)?, end: special(1)?, unknown: special(2)?, unknown_score })
}

pub(crate) struct Tokenizer {
    settings: Settings,
    character_map: Option<Precompiled>,
}

impl Tokenizer {
    pub const ARRAYS: usize = 3;

    pub fn new(settings: Settings, pack: &Pack) -> Self {
        Self { settings, character_map: Precompiled::from(pack.array(2)).ok() }
    }

    /// The first `count` pieces that are plain words. A vocabulary lists frequent ones first.
    pub fn common_words(&self, pack: &Pack, count: usize) -> Vec<String> {
        let mut words = pieces(pack).stream().into_str_vec().unwrap_or_default();
        words.retain(|(word, _)| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_lowercase()));
        words.sort_unstable_by_key(|(_, id)| *id);
        words.into_iter().take(count).map(|(word, _)| word).collect()
    }

    /// At most `limit` ids, the start and end tokens included.
    pub fn tokenize(&self, pack: &Pack, text: &str, limit: usize) -> Vec<u32> {
        let text = &text[..text.floor_char_boundary(limit * BYTES_PER_TOKEN)];
        let vocabulary = Vocabulary { pieces: pieces(pack), scores: pack.array(1), settings: &self.settings };
        let mut ids = vec![self.settings.start];
        if let Some(folding) = &self.settings.wordpiece {
            wordpiece::tokenize(&vocabulary, folding, text, &mut ids);
        } else if let Some(character_map) = &self.character_map {
            unigram::tokenize(&vocabulary, &character_map.normalize_string(text), &mut ids);
        }
        ids.truncate(limit - 1);
        ids.push(self.settings.end);
        ids
    }
}

fn pieces(pack: &Pack) -> Fst<&[u8]> {
    Fst::new(pack.array(0)).expect("the pack's checksum held")
}

struct Vocabulary<'a> {
    pieces: Fst<&'a [u8]>,
    scores: &'a [f32],
    settings: &'a Settings,
}

impl Vocabulary<'_> {
    /// Calls `found(length, id)` for each piece that is `marker` followed by the start of `text`, shortest first.
    fn prefixes(&self, marker: &str, text: &str, mut found: impl FnMut(usize, u32)) {
        let (mut node, mut output) = (self.pieces.root(), Output::zero());
        for (length, byte) in (1..).zip(marker.bytes().chain(text.bytes())) {
            let Some(transition) = node.find_input(byte).map(|at| node.transition(at)) else { return };
            (node, output) = (self.pieces.node(transition.addr), output.cat(transition.out));
            if node.is_final() && length > marker.len() {
                found(length - marker.len(), output.cat(node.final_output()).value() as u32);
            }
        }
    }
}
