//! Turns text into unit vectors with a small BERT model, in int8, on the calling thread.
//!
//! ```no_run
//! use skillway_encoder::{ENGLISH, Encoder, Hub};
//!
//! let folder = Hub::from_env().fetch(&ENGLISH, &|_done, _total| {})?;
//! let encoder = Encoder::open(&folder, "cache".as_ref())?;
//! assert_eq!(encoder.encode(&["How many days until March?"], 128).len(), encoder.dimensions());
//! # Ok::<(), skillway_encoder::Error>(())
//! ```

mod bert;
mod hub;
pub mod matrix;
pub mod pack;
mod projection;
mod simd;
mod tokenizer;
pub mod vector;
mod weights;

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::{fmt, io};

pub use hub::{ENGLISH, Hub, MULTILINGUAL, Pinned, PinnedFile};
use memmap2::Mmap;
use pack::{Pack, PackWriter};
pub use projection::Projection;
use tokenizer::Tokenizer;
use weights::{Config, Weights};

/// Raise it when the pack's layout or the vectors change.
const FORMAT: u32 = 2;
/// Batches of about this many tokens keep their activations in the core's own cache.
const BATCH_TOKENS: usize = 96;

/// Why a model cannot be had or used.
#[derive(Clone, Debug)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

pub struct Encoder {
    id: u64,
    config: Config,
    tokenizer: Tokenizer,
    pack: Pack,
    safetensors: Mmap,
}

impl Encoder {
    /// Opens the mean-pooled BERT model whose `config.json`, `tokenizer.json` and `model.safetensors` are in `folder`.
    ///
    /// The first call quantises it into a file under `cache`; later ones only map that file.
    pub fn open(folder: &Path, cache: &Path) -> Result<Self, Error> {
        Self::open_checked(folder, cache, &|| Ok(()))
    }

    /// As [`Self::open`], with a `check` of the files whenever they are new or have changed.
    pub fn open_checked(folder: &Path, cache: &Path, check: &dyn Fn() -> Result<(), Error>) -> Result<Self, Error> {
        let open = || {
            if let Some(encoder) = Self::load(folder, cache, None)? {
                return Ok(Some(encoder));
            }
            // Quantising takes several times the model's size in memory, so one process does it for all.
            let _turn = File::open(cache).and_then(|folder| folder.lock().map(|()| folder));
            Self::load(folder, cache, Some(check))
        };
        let opened = open().and_then(|encoder: Option<Self>| encoder.ok_or_else(|| "it is not quantised".to_owned()));
        opened.map_err(|cause| Error(format!("cannot use the model in {}: {cause}", folder.display())))
    }

    /// Quantises the model only if given the `check` to make first.
    fn load(
        folder: &Path,
        cache: &Path,
        check: Option<&dyn Fn() -> Result<(), Error>>,
    ) -> Result<Option<Self>, String> {
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        FORMAT.hash(&mut hasher);
        for name in ["config.json", "tokenizer.json", "model.safetensors"] {
            let metadata = fs::metadata(folder.join(name)).map_err(about(name))?;
            (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
        }
        let id = hasher.finish();
        let safetensors = File::open(folder.join("model.safetensors")).and_then(|file| pack::map(&file));
        let safetensors = safetensors.map_err(about("model.safetensors"))?;
        let path = cache.join(format!("{id:016x}.model"));
        let pack = match (Pack::open(&path), check) {
            (Some(pack), _) => pack,
            (None, None) => return Ok(None),
            (None, Some(check)) => {
                check().map_err(|error| error.0)?;
                convert(folder, &safetensors)?.finish(&path).map_err(|error| error.to_string())?.0
            }
        };
        let (config, settings) = serde_json::from_slice(pack.last()).map_err(|error| error.to_string())?;
        Ok(Some(Self { id, config, tokenizer: Tokenizer::new(settings, &pack), pack, safetensors }))
    }

    /// Changes when the model's files do, so it can key a cache of vectors.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn dimensions(&self) -> usize {
        self.config.hidden_size
    }

    /// The most tokens that one text may have.
    pub fn max_tokens(&self) -> usize {
        self.config.max_position_embeddings
    }

    /// The ids of the first `max_tokens` tokens, the start and end tokens included.
    pub fn tokenize(&self, text: &str, max_tokens: usize) -> Vec<u32> {
        self.tokenizer.tokenize(&self.pack, text, max_tokens.min(self.max_tokens()).max(2))
    }

    /// One unit vector for each text, concatenated.
    pub fn encode(&self, texts: &[&str], max_tokens: usize) -> Vec<f32> {
        let (mut vectors, mut batch, mut tokens) = (Vec::new(), Vec::new(), 0);
        for (number, text) in (1..).zip(texts) {
            let ids = self.tokenize(text, max_tokens);
            tokens += ids.len();
            batch.push(ids);
            if tokens >= BATCH_TOKENS || number == texts.len() {
                let states = self.states(&batch);
                let mut rest = states.as_slice();
                for ids in batch.drain(..) {
                    let (text, after) = rest.split_at(ids.len() * self.dimensions());
                    vectors.extend(vector::pool(text, self.dimensions()));
                    rest = after;
                }
                tokens = 0;
            }
        }
        vectors
    }

    /// The last layer's vector for every token of every text, concatenated, for callers that pool by themselves.
    pub fn states(&self, texts: &[Vec<u32>]) -> Vec<f32> {
        bert::states(&Weights::read(&self.config, &self.safetensors, &self.pack, Tokenizer::ARRAYS), texts)
    }
}

fn convert(folder: &Path, safetensors: &[u8]) -> Result<PackWriter, String> {
    let read = |name| fs::read(folder.join(name)).map_err(about(name));
    let mut config: Config =
        serde_json::from_slice(&read("config.json")?).map_err(|error| format!("config.json: {error}"))?;
    let mut pack = PackWriter::default();
    let settings = tokenizer::convert(&read("tokenizer.json")?, config.vocab_size, &mut pack)
        .map_err(|error| format!("tokenizer.json: {error}"))?;
    weights::convert(&mut config, safetensors, &mut pack)?;
    pack.push(&serde_json::to_vec(&(config, settings)).map_err(|error| error.to_string())?);
    Ok(pack)
}

fn about(name: &str) -> impl Fn(io::Error) -> String {
    move |error| format!("{name}: {error}")
}
