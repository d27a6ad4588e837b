//! One value that changes whenever what a skill could run changes.

use std::fs::Metadata;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::text::{self, MIB, too_large};
use crate::{Code, Problem, Result, Skill};

const MOST_ENTRIES: usize = 200_000;
const SIZE_LIMIT: u64 = 4096 * MIB;
/// Fewer files than this are quicker to hash than to share between threads.
const PARALLEL_FROM: usize = 64;

impl Skill {
    /// `blake3:HEX` of its contract, its body, and each name, byte, mode and link in its folder and in `common/`.
    ///
    /// A copy elsewhere has the same digest. Git's own folder is left out, since merely looking at a repository
    /// changes it.
    pub fn digest(&self) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        let contract =
            serde_json::to_vec(&self.contract).map_err(|error| Problem::new(Code::Internal, error.to_string()))?;
        add(&mut hasher, &contract);
        add(&mut hasher, self.body.as_bytes());
        self.with_files(hasher)
    }

    /// As [`Self::digest`], of the files alone.
    pub fn files_digest(&self) -> Result<String> {
        self.with_files(blake3::Hasher::new())
    }

    fn with_files(&self, mut hasher: blake3::Hasher) -> Result<String> {
        for top in [&self.folder, &self.common] {
            let hashes = match top {
                Some(top) => tree(top)?,
                None => Vec::new(),
            };
            add(&mut hasher, hashes.as_flattened());
        }
        Ok(format!("blake3:{}", hasher.finalize()))
    }
}

/// The length comes first, so that no two sequences of parts hash alike.
fn add(hasher: &mut blake3::Hasher, part: &[u8]) {
    hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
}

fn tree(top: &Path) -> Result<Vec<[u8; 32]>> {
    let mut entries: Vec<(PathBuf, Metadata)> = Vec::new();
    let (mut pending, mut size) = (vec![top.to_owned()], 0_u64);
    while let Some(folder) = pending.pop() {
        let failed = |error| Problem::io("list", &folder, error);
        for entry in folder.read_dir().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let (path, metadata) = (entry.path(), entry.metadata().map_err(failed)?);
            if metadata.is_dir() && folder == top && entry.file_name() == ".git" {
                continue;
            } else if metadata.is_dir() {
                pending.push(path.clone());
            }
            size = size.saturating_add(metadata.len());
            entries.push((path, metadata));
            if entries.len() > MOST_ENTRIES {
                let message = format!("{} holds more than the limit of {MOST_ENTRIES} files", top.display());
                return Err(Problem::new(Code::TooLarge, message));
            } else if size > SIZE_LIMIT {
                return Err(too_large(&top.display().to_string(), SIZE_LIMIT));
            }
        }
    }
    entries.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    let hash = |(path, metadata): &(PathBuf, Metadata)| {
        entry(top, path, metadata).map_err(|problem| problem.context(path.display()))
    };
    if entries.len() < PARALLEL_FROM {
        entries.iter().map(hash).collect()
    } else {
        entries.par_iter().map(hash).collect()
    }
}

fn entry(top: &Path, path: &Path, metadata: &Metadata) -> Result<[u8; 32]> {
    let failed = |error: std::io::Error| Problem::new(Code::Io, format!("cannot be read: {error}"));
    let mut hasher = blake3::Hasher::new();
    add(&mut hasher, path.strip_prefix(top).unwrap_or(path).as_os_str().as_bytes());
    let mode = if metadata.is_file() { metadata.mode() } else { metadata.mode() & !0o7777 };
    add(&mut hasher, &mode.to_le_bytes());
    // What a link leads to is hashed where it lies, or is outside, where the skill may not read by default.
    if metadata.is_symlink() {
        add(&mut hasher, path.read_link().map_err(failed)?.as_os_str().as_bytes());
    }
    if metadata.is_file() {
        let (file, size) = text::open(path, SIZE_LIMIT)?;
        hasher.update_reader(file.take(size)).map_err(failed)?;
    }
    Ok(hasher.finalize().into())
}
