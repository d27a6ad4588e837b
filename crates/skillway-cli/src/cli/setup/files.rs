//! Whole files: reading them, and replacing them all or not at all.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use skillway::{Problem, Result};

/// As many as the system itself follows.
const MAX_LINKS: usize = 40;

/// `None` stands for a file that is not there.
pub struct Change {
    pub file: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

pub fn read(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| Problem::io("read", file, error)),
    }
}

/// Makes the changes in order. When one fails, those before it are taken back.
pub fn apply(changes: &[Change]) -> Result<()> {
    for (done, change) in changes.iter().enumerate() {
        if let Err(error) = write(&change.file, change.after.as_deref()) {
            for made in changes[..done].iter().rev() {
                write(&made.file, made.before.as_deref()).map_err(|error| Problem::io("restore", &made.file, error))?;
            }
            return Err(Problem::io("write", &change.file, format!("{error}; nothing was changed")));
        }
    }
    Ok(())
}

fn write(file: &Path, text: Option<&str>) -> io::Result<()> {
    // Settings are often links into a repository of dotfiles, and the file that they lead to may not exist yet.
    let links = std::iter::successors(Some(file.to_owned()), |link| Some(link.parent()?.join(link.read_link().ok()?)));
    let file = links.take(MAX_LINKS).last().unwrap_or_default();
    let Some(text) = text else { return fs::remove_file(file) };
    let present = fs::metadata(&file).ok();
    if present.as_ref().is_some_and(|present| present.nlink() > 1) {
        // A new file would part it from its other names.
        return overwrite(&file, text);
    }
    let folder = file.parent().unwrap_or(Path::new("/"));
    fs::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(text.as_bytes())?;
    if let Some(present) = present {
        fchown(new.as_file(), Some(present.uid()), Some(present.gid()))?;
        new.as_file().set_permissions(present.permissions())?;
    }
    new.as_file().sync_all()?;
    new.persist(file)?;
    Ok(())
}

/// In place. The file grows before any old byte is touched, so that a full disk leaves it as it was.
fn overwrite(path: &Path, text: &str) -> io::Result<()> {
    let file = fs::File::options().write(true).open(path)?;
    let length = file.metadata()?.len();
    let (head, growth) = text.as_bytes().split_at(text.len().min(length as usize));
    file.write_all_at(growth, length).or_else(|error| file.set_len(length).and(Err(error)))?;
    file.write_all_at(head, 0)?;
    file.set_len(text.len() as u64)
}
