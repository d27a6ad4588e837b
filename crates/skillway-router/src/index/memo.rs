//! Every text that a model has encoded, in one append-only file that all libraries share.
//!
//! It is why an edit re-encodes only the texts that changed, and why a killed build goes on where it stopped.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use rayon::prelude::*;
use skillway_encoder::{Encoder, matrix};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Event, Observer, Stage};

/// A record is a checksum, the text's key, the step and the quantised vector.
const HEADER: usize = 8 + 8 + 4;
/// Past this, about 2.6 million texts, the file starts again. Indexes keep their own copies, so nothing is lost.
const MAX_BYTES: u64 = 1 << 30;
const TEXTS_PER_WRITE: usize = 32;
pub(crate) const MAX_TOKENS: usize = 128;

/// The vectors of some texts.
pub(super) struct Memo<'a> {
    path: PathBuf,
    encoder: &'a Encoder,
    records: HashMap<u64, Vec<u8>>,
    missing: Vec<&'a str>,
}

impl<'a> Memo<'a> {
    pub fn look_up(cache: &Path, encoder: &'a Encoder, texts: Vec<&'a str>) -> Self {
        let path = cache.join("texts").join(format!("{:016x}.vectors", encoder.id()));
        let mut missing: HashMap<u64, &str> = texts.into_iter().map(|text| (key(text), text)).collect();
        let (mut records, mut record) = (HashMap::default(), vec![0; HEADER + encoder.dimensions()]);
        if let Ok(file) = File::open(&path) {
            let mut reader = BufReader::with_capacity(1 << 18, file);
            while !missing.is_empty() && reader.read_exact(&mut record).is_ok() {
                let key = number(&record[8..]);
                if missing.contains_key(&key) && number(&record) == xxh3_64(&record[8..]) {
                    missing.remove(&key);
                    records.insert(key, record.clone());
                }
            }
        }
        Self { path, encoder, records, missing: missing.into_values().collect() }
    }

    pub fn missing(&self) -> usize {
        self.missing.len()
    }

    /// Encodes the missing texts on all cores.
    pub fn fill(&mut self, observer: &Observer) {
        let (done, total) = (AtomicU64::new(0), self.missing.len() as u64);
        let encode = |texts: &[&str]| {
            let vectors = self.encoder.encode(texts, MAX_TOKENS);
            let vectors = vectors.chunks_exact(self.encoder.dimensions());
            let records: Vec<_> =
                texts.iter().zip(vectors).map(|(text, vector)| (key(text), record(text, vector))).collect();
            // Unsaved, they are only encoded again some day; the index reports a cache that cannot be written.
            let _ = self.append(&records);
            let done = done.fetch_add(texts.len() as u64, Ordering::Relaxed) + texts.len() as u64;
            if done < total {
                observer(Event::Progress { stage: Stage::Encoding, done, total });
            }
            records
        };
        let records: Vec<_> = self.missing.par_chunks(TEXTS_PER_WRITE).flat_map_iter(encode).collect();
        if total > 0 {
            observer(Event::Progress { stage: Stage::Encoding, done: total, total });
        }
        self.records.extend(records);
        self.missing.clear();
    }

    pub fn vector(&self, text: &str) -> Option<Vec<f32>> {
        let record = self.records.get(&key(text))?;
        let step = bytemuck::pod_read_unaligned::<f32>(&record[16..HEADER]);
        Some(record[HEADER..].iter().map(|&byte| f32::from(byte as i8) * step).collect())
    }

    fn append(&self, records: &[(u64, Vec<u8>)]) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::options().create(true).append(true).open(&self.path)?;
        file.lock()?;
        // A killed writer may have left part of a record.
        let (length, size) = (file.metadata()?.len(), (HEADER + self.encoder.dimensions()) as u64);
        if length > MAX_BYTES || length % size != 0 {
            file.set_len(if length > MAX_BYTES { 0 } else { length / size * size })?;
        }
        file.write_all(&records.iter().map(|(_, record)| &record[..]).collect::<Vec<_>>().concat())
    }
}

fn key(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

fn number(bytes: &[u8]) -> u64 {
    bytemuck::pod_read_unaligned(&bytes[..8])
}

fn record(text: &str, vector: &[f32]) -> Vec<u8> {
    let mut record = vec![0; HEADER + vector.len()];
    let step = matrix::quantise(vector, bytemuck::cast_slice_mut(&mut record[HEADER..]));
    record[8..16].copy_from_slice(&key(text).to_ne_bytes());
    record[16..HEADER].copy_from_slice(&step.to_ne_bytes());
    let checksum = xxh3_64(&record[8..]);
    record[..8].copy_from_slice(&checksum.to_ne_bytes());
    record
}
