//! Unpacks a stranger's archive, within limits and with nothing written outside the folder.

use std::io::{self, Cursor, Read};
use std::path::{Component, Path, PathBuf};

use skillway_skill::{Problem, Result};

use super::invalid;
use super::package::{MOST_BYTES, MOST_FILES, create, too_large};

pub(crate) fn is_archive(name: &str) -> bool {
    [".zip", ".skill", ".tar", ".tar.gz", ".tgz"].iter().any(|ending| name.to_lowercase().ends_with(ending))
}

/// Unpacks a zip, or a tar with or without gzip, into an empty folder. Returns the links that were left out because
/// they lead to nothing in it.
pub(crate) fn unpack(bytes: &[u8], folder: &Path) -> Result<Vec<PathBuf>> {
    let folder = folder.canonicalize().map_err(|error| Problem::io("open", folder, error))?;
    let mut unpacker = Unpacker { folder, room: MOST_BYTES, entries: 0, links: Vec::new() };
    match bytes {
        [b'P', b'K', ..] => unpacker.zip(bytes),
        [0x1f, 0x8b, ..] => unpacker.tar(flate2::read::MultiGzDecoder::new(bytes)),
        _ => unpacker.tar(bytes),
    }?;
    unpacker.link()
}

struct Unpacker {
    folder: PathBuf,
    room: u64,
    entries: usize,
    /// Made last, so that no file is written through one.
    links: Vec<(PathBuf, PathBuf)>,
}

fn damaged(error: impl std::fmt::Display) -> Problem {
    invalid(format!("not a whole zip or tar archive: {error}"))
}

impl Unpacker {
    fn tar(&mut self, reader: impl Read) -> Result<()> {
        // Headers and skipped entries can be inflated too.
        for entry in tar::Archive::new(reader.take(2 * MOST_BYTES)).entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            let path = self.place(&entry.path().map_err(damaged)?)?;
            let target = entry.link_name().map_err(damaged)?.map(|target| target.into_owned());
            match (entry.header().entry_type(), target) {
                (tar::EntryType::Symlink, Some(target)) => self.links.push((path, target)),
                (tar::EntryType::Link, Some(target)) => self.links.push((path, self.folder.join(target))),
                (tar::EntryType::Regular, _) => {
                    self.file(&path, entry.header().mode().map_err(damaged)?, &mut entry)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn zip(&mut self, bytes: &[u8]) -> Result<()> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        for position in 0..archive.len() {
            let mut entry = archive.by_index(position).map_err(damaged)?;
            // Windows tools write `\`.
            let path = self.place(entry.name().map_err(damaged)?.replace('\\', "/").as_ref())?;
            if entry.is_symlink() {
                self.links.push((path, io::read_to_string(entry.take(4096)).map_err(damaged)?.into()));
            } else if !entry.is_dir() {
                self.file(&path, entry.unix_mode().unwrap_or(0o644), &mut entry)?;
            }
        }
        Ok(())
    }

    fn place(&mut self, name: &Path) -> Result<PathBuf> {
        self.entries += 1;
        if self.entries > MOST_FILES {
            return Err(too_large().context("the archive"));
        }
        if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(invalid(format!("the archive has an entry outside its own folder: {}", name.display())));
        }
        Ok(self.folder.join(name))
    }

    fn file(&mut self, path: &Path, mode: u32, content: &mut impl Read) -> Result<()> {
        let copied = create(path, mode).and_then(|mut file| io::copy(&mut content.take(self.room + 1), &mut file));
        let size =
            copied.map_err(|error| Problem::io("unpack", path.strip_prefix(&self.folder).unwrap_or(path), error))?;
        self.room = self.room.checked_sub(size).ok_or_else(|| too_large().context("the archive"))?;
        Ok(())
    }

    fn link(self) -> Result<Vec<PathBuf>> {
        let failed = |path: &Path, error| Problem::io("unpack", path, error);
        // Every folder exists before any link does, so no link can stand where another is to be made.
        for (path, _) in &self.links {
            path.parent().map(std::fs::create_dir_all).transpose().map_err(|error| failed(path, error))?;
        }
        for (path, target) in &self.links {
            std::os::unix::fs::symlink(target, path).map_err(|error| failed(path, error))?;
        }
        let leads_out = |path: &PathBuf| !path.canonicalize().is_ok_and(|real| real.starts_with(&self.folder));
        let outward: Vec<PathBuf> = self.links.iter().map(|(path, _)| path.clone()).filter(leads_out).collect();
        for path in &outward {
            std::fs::remove_file(path).map_err(|error| failed(path, error))?;
        }
        Ok(outward)
    }
}
