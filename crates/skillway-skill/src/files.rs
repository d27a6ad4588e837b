//! The files in a skill's folder, as an agent may see them.

use std::collections::VecDeque;
use std::path::{Component, Path, PathBuf};

use crate::scan::is_tool_folder;
use crate::text::{MIB, read_bytes};
use crate::{Code, Problem, Result, Skill};

const MOST_FILES: usize = 2_000;
const MOST_FOLDERS: usize = 10_000;
const FILE_LIMIT: u64 = 16 * MIB;

impl Skill {
    /// Its files, relative and sorted. Of more than 2,000, those nearest the top are listed.
    pub fn files(&self) -> Result<Vec<String>> {
        let Some(top) = self.real_folder()? else { return Ok(Vec::new()) };
        let mut files = Vec::new();
        let mut pending = VecDeque::from([top.clone()]);
        for _ in 0..MOST_FOLDERS {
            let Some(folder) = pending.pop_front().filter(|_| files.len() < MOST_FILES) else { break };
            let mut entries: Vec<_> = match folder.read_dir() {
                Ok(entries) => entries.flatten().filter(|entry| !is_tool_folder(&entry.file_name())).collect(),
                Err(error) if folder == top => return Err(Problem::io("list", &folder, error)),
                Err(_) => continue,
            };
            entries.sort_by_cached_key(std::fs::DirEntry::file_name);
            for entry in entries {
                let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
                let leads_to_own_file =
                    || path.canonicalize().is_ok_and(|real| real.starts_with(&top) && real.is_file());
                if kind.is_dir() {
                    pending.push_back(path);
                } else if kind.is_file() || kind.is_symlink() && leads_to_own_file() {
                    files.extend(path.strip_prefix(&top).ok().and_then(Path::to_str).map(str::to_owned));
                }
            }
        }
        files.truncate(MOST_FILES);
        files.sort_unstable();
        Ok(files)
    }

    /// One of its files, of up to 16 MiB. Neither `..` nor a link leads out of the folder.
    pub fn read_file(&self, relative: impl AsRef<Path>) -> Result<Vec<u8>> {
        let relative = relative.as_ref();
        let about = format!("`{}` of skill `{}`", relative.display(), self.name);
        let missing = || Problem::new(Code::NotFound, format!("{about}: there is no such file"));
        let outside = || Problem::new(Code::PermissionDenied, format!("{about}: it is outside the skill's folder"));
        // Decided before the disk is asked, so that the answer does not tell which outside files exist.
        let depth = relative.components().try_fold(0_usize, |depth, component| match component {
            Component::Normal(_) => Some(depth + 1),
            Component::CurDir => Some(depth),
            Component::ParentDir => depth.checked_sub(1),
            Component::RootDir | Component::Prefix(_) => None,
        });
        depth.ok_or_else(outside)?;
        let top = self.real_folder()?.ok_or_else(missing)?;
        let real = top.join(relative).canonicalize().map_err(|_| missing())?;
        if !real.starts_with(&top) {
            return Err(outside());
        }
        read_bytes(&real, FILE_LIMIT).map_err(|problem| problem.context(&about))
    }

    fn real_folder(&self) -> Result<Option<PathBuf>> {
        let real = |folder: &PathBuf| folder.canonicalize().map_err(|error| Problem::io("open", folder, error));
        self.folder.as_ref().map(real).transpose()
    }
}
