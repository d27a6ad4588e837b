//! Reading files whose size and kind are not to be trusted.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::yaml::Mistake;
use crate::{Code, FileProblem, Problem, Result};

pub const MIB: u64 = 1 << 20;
/// The most for a `SKILL.md`, a sidecar or one entry of a manifest.
pub const SKILL_LIMIT: u64 = MIB;

/// Opens a regular file and gives its size. The code is `not_found` when there is none.
pub fn open(path: &Path, limit: u64) -> Result<(File, u64)> {
    let failed = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Problem::new(Code::NotFound, "there is no such file"),
        _ => Problem::new(Code::Io, format!("cannot be read: {error}")),
    };
    // Opening a named pipe would otherwise wait for a writer.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if !metadata.is_file() {
        return Err(Problem::new(Code::Io, "not a regular file, but a folder, a named pipe or a device"));
    }
    if metadata.len() > limit {
        return Err(too_large("the file", limit));
    }
    Ok((file, metadata.len()))
}

pub fn too_large(what: &str, limit: u64) -> Problem {
    Problem::new(Code::TooLarge, format!("{what} is larger than the limit of {} MiB", limit / MIB))
}

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (file, size) = open(path, limit)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    (file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::new(Code::Io, format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > limit { Err(too_large("the file", limit)) } else { Ok(bytes) }
}

/// The text with `\n` line ends, and where it first had bytes that are not text.
pub fn decode(bytes: &[u8]) -> (String, Option<Mistake>) {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() };
    let damage = damaged.then(|| {
        let line = line_at(text.as_bytes(), text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        Mistake::new(line, "some characters are not UTF-8; save the file as UTF-8")
    });
    (text, damage)
}

/// The text as the loader would read it, with a replacement for each damaged character.
pub fn decode_text(bytes: &[u8]) -> String {
    decode(bytes).0
}

/// The text as the loader would read it, unless a character is damaged.
pub fn exact_text(bytes: &[u8]) -> Result<String> {
    undamaged(bytes).map_err(|damage| Problem::new(Code::InvalidInput, format!("line {}: {damage}", damage.line)))
}

/// Reads a file in which a damaged character is an error.
pub fn read_exact_text(path: &Path, limit: u64) -> Result<String, Mistake> {
    undamaged(&read_bytes(path, limit)?)
}

fn undamaged(bytes: &[u8]) -> Result<String, Mistake> {
    match decode(bytes) {
        (text, None) => Ok(text),
        (_, Some(damage)) => Err(damage),
    }
}

/// Reads a text file of at most `limit` bytes, however an editor saved it.
pub fn read_text(path: &Path, limit: u64) -> Result<String, FileProblem> {
    read_exact_text(path, limit).map_err(|mistake| mistake.in_file(path))
}

/// What `folder` holds under one of these names in any letter case, as Windows and macOS would find it. In order.
pub fn named(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut found: Vec<_> = entries.filter(|name| is_named(name, names)).map(|name| folder.join(name)).collect();
    found.sort_unstable();
    found
}

pub fn is_named(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|known| name.eq_ignore_ascii_case(known))
}

pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text[..offset].iter().filter(|&&byte| byte == b'\n').count()
}
