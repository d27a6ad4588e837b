//! A skill as one self-contained folder of plain files: what is installed, published and downloaded.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use skillway_skill::{Code, PACKED_COMMON, Problem, Result, Skill};

use super::invalid;

pub(crate) const MOST_BYTES: u64 = 256 << 20;
pub(crate) const MOST_FILES: usize = 100_000;
/// Tools make these by merely looking at a folder, so they are neither shipped nor taken for edits.
const LITTER: [&str; 3] = [".git", "__pycache__", ".DS_Store"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Package(pub BTreeMap<PathBuf, File>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct File {
    pub mode: u32,
    pub bytes: Vec<u8>,
}

pub(crate) fn too_large() -> Problem {
    Problem::new(Code::TooLarge, format!("it is over the limit of {} MiB or {MOST_FILES} files", MOST_BYTES >> 20))
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// A copy is never set-user-id, nor writable by others, and its owner can always replace it.
pub(crate) fn tame(mode: u32) -> u32 {
    mode & 0o755 | 0o600
}

impl Package {
    /// The skill's files, with its library's `common/` inside. A link becomes what it leads to, which must be in `root`.
    pub fn of(skill: &Skill, root: &Path) -> Result<Self> {
        let folder = skill
            .folder
            .as_ref()
            .ok_or_else(|| invalid(format!("`{}` is in a manifest; `export` it first", skill.name)))?;
        let mut package = Self::read(folder, root)?;
        if let Some(common) = skill.common.as_ref().filter(|common| !common.starts_with(folder)) {
            let shared = Self::read(common, common.parent().unwrap_or(common))?;
            package.0.extend(shared.0.into_iter().map(|(path, file)| (Path::new(PACKED_COMMON).join(path), file)));
        }
        Ok(package)
    }

    pub fn read(folder: &Path, root: &Path) -> Result<Self> {
        let (mut package, mut size) = (Self::default(), 0);
        let walk = walkdir::WalkDir::new(folder).follow_links(true).min_depth(1).into_iter();
        for (count, entry) in
            walk.filter_entry(|entry| !LITTER.iter().any(|name| entry.file_name() == *name)).enumerate()
        {
            let entry = entry.map_err(|error| Problem::io("read", folder, error))?;
            let (path, failed) = (entry.path(), |error| Problem::io("read", entry.path(), error));
            if entry.path_is_symlink() && !path.canonicalize().map_err(failed)?.starts_with(root) {
                return Err(invalid(format!("{} is a link that leads out of {}", path.display(), root.display())));
            }
            let metadata = path.metadata().map_err(failed)?;
            size += metadata.len();
            if size > MOST_BYTES || count >= MOST_FILES {
                return Err(too_large().context(folder.display()));
            }
            if metadata.is_file() {
                let file = File { mode: tame(metadata.mode()), bytes: fs::read(path).map_err(failed)? };
                package.0.insert(path.strip_prefix(folder).unwrap_or(path).to_owned(), file);
            }
        }
        Ok(package)
    }

    /// Of each name and byte, and whether the file may be executed. The other mode bits follow a machine's umask.
    pub fn digest(&self) -> String {
        let mut listing = Vec::new();
        for (path, file) in &self.0 {
            listing.extend(format!("{} {} ", sha256(&file.bytes), file.mode & 0o100 != 0).bytes());
            listing.extend(path.as_os_str().as_encoded_bytes().iter().chain(b"\0"));
        }
        sha256(&listing)
    }

    /// Into a folder that holds none of its files.
    pub fn write(&self, folder: &Path) -> Result<()> {
        for (relative, file) in &self.0 {
            let path = folder.join(relative);
            create(&path, file.mode)
                .and_then(|mut new| new.write_all(&file.bytes))
                .map_err(|error| Problem::io("write", &path, error))?;
        }
        Ok(())
    }

    /// A `.tar.gz` that is the same for the same files.
    pub fn to_archive(&self) -> Result<Vec<u8>> {
        let pack = || {
            let mut archive =
                tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default()));
            for (path, file) in &self.0 {
                let mut header = tar::Header::new_gnu();
                header.set_entry_type(tar::EntryType::Regular);
                header.set_mode(file.mode);
                header.set_size(file.bytes.len() as u64);
                archive.append_data(&mut header, path, &file.bytes[..])?;
            }
            archive.into_inner()?.finish()
        };
        pack().map_err(|error| Problem::new(Code::Internal, format!("cannot make an archive: {error}")))
    }
}

/// A new file, never one that is there already.
pub(super) fn create(path: &Path, mode: u32) -> io::Result<fs::File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let file = fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.set_permissions(fs::Permissions::from_mode(tame(mode)))?;
    Ok(file)
}
