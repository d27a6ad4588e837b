//! From what the files should hold, and the record of the last `setup`, to the changes to make.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillway::hosts::SetupFiles;
use skillway::{Code, Problem, Result};

use super::diff::{OwnTexts, whole_diff};
use super::document::Document;
use super::edit::{Applied, Edit};
use super::files::{self, Change};

pub enum Content {
    /// In a file that is the user's.
    Edits(Vec<Edit>),
    /// A file that is Skillway's alone.
    Whole(String),
}

pub type Wanted = Vec<(PathBuf, Content)>;

/// What it takes to give one file back.
#[derive(Serialize, Deserialize)]
struct Record {
    file: PathBuf,
    /// The file without our changes.
    original: Option<String>,
    /// While the file is still this, `original` restores it to the byte.
    written: Option<String>,
    /// `None` for a file that is Skillway's alone.
    applied: Option<Applied>,
    /// The folders that were made for it, innermost first.
    folders: Vec<PathBuf>,
}

pub struct Plan {
    /// To the host's files.
    changes: Vec<Change>,
    /// Those of them that are the user's.
    settings: Vec<PathBuf>,
    own_texts: OwnTexts,
    bookkeeping: Vec<Change>,
    folders_to_remove: Vec<PathBuf>,
}

impl Plan {
    /// Whatever an earlier `setup` did and `wanted` lacks is undone. `hidden` are the skills that `wanted` unlists.
    pub fn new(state: &SetupFiles, wanted: &Wanted, hidden: &[&str]) -> Result<Self> {
        let (recorded, was_hidden) = (files::read(&state.record)?, files::read(&state.hidden)?);
        let mut earlier: Vec<Record> = serde_json::from_str(recorded.as_deref().unwrap_or("[]"))
            .map_err(|error| Problem::io("read", &state.record, error))?;
        let recorded_edits =
            earlier.iter().filter_map(|record| record.applied.as_ref()).flat_map(|applied| &applied.edits);
        let wanted_edits = wanted.iter().flat_map(|(_, content)| match content {
            Content::Edits(edits) => edits.as_slice(),
            Content::Whole(_) => &[],
        });
        let own_texts = OwnTexts::of(recorded_edits.chain(wanted_edits));
        let (mut changes, mut records) = (Vec::new(), Vec::new());
        for (file, content) in wanted {
            let before = files::read(file)?;
            let earlier = earlier.iter().position(|record| record.file == *file).map(|at| earlier.remove(at));
            let record = Record::new(file, before.as_deref(), content, earlier)?;
            changes.push(Change { file: file.clone(), before, after: record.written.clone() });
            records.push(record);
        }
        for record in &earlier {
            let before = files::read(&record.file)?;
            changes.push(Change { file: record.file.clone(), after: record.undone(before.as_deref())?, before });
        }
        let record = serde_json::to_string(&records).map_err(|error| Problem::io("write", &state.record, error))?;
        let hidden = (!hidden.is_empty()).then(|| serde_json::json!(hidden).to_string());
        let mut bookkeeping = vec![
            Change { file: state.record.clone(), before: recorded, after: (!records.is_empty()).then_some(record) },
            Change { file: state.hidden.clone(), before: was_hidden, after: hidden },
        ];
        changes.retain(|change| change.before != change.after);
        bookkeeping.retain(|change| change.before != change.after);
        let settings = records.iter().chain(&earlier).filter(|record| record.applied.is_some());
        let settings = settings.map(|record| record.file.clone()).collect();
        let mut folders_to_remove: Vec<PathBuf> = earlier.into_iter().flat_map(|record| record.folders).collect();
        folders_to_remove.sort_by(|a, b| b.cmp(a));
        Ok(Self { changes, settings, own_texts, bookkeeping, folders_to_remove })
    }

    /// Each file that would change, and how.
    pub fn diffs(&self) -> Vec<(PathBuf, String)> {
        let diff = |change: &Change| match self.settings.contains(&change.file) {
            true => self.own_texts.settings_diff(change),
            false => whole_diff(change),
        };
        self.changes.iter().map(|change| (change.file.clone(), diff(change).join("\n"))).collect()
    }

    pub fn apply(self) -> Result<()> {
        // A record is written before the changes that it describes and removed after them, so none is ever without one.
        let (first, last): (Vec<_>, Vec<_>) = self.bookkeeping.into_iter().partition(|change| change.after.is_some());
        files::apply(&first.into_iter().chain(self.changes).chain(last).collect::<Vec<_>>())?;
        for folder in self.folders_to_remove {
            // It fails for a folder that has since been put to use.
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }
}

impl Record {
    fn new(file: &Path, present: Option<&str>, content: &Content, earlier: Option<Self>) -> Result<Self> {
        let original = match &earlier {
            Some(earlier) => earlier.undone(present)?,
            None => present.map(str::to_owned),
        };
        let missing = || file.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        let (applied, folders) = earlier.map_or_else(|| (None, missing()), |record| (record.applied, record.folders));
        let (written, applied) = match content {
            Content::Whole(text) => (text.clone(), None),
            Content::Edits(edits) => {
                let (text, applied) = edit(file, present.unwrap_or_default(), &applied.unwrap_or_default(), edits)?;
                (text, Some(applied))
            }
        };
        Ok(Self { file: file.to_owned(), original, written: Some(written), applied, folders })
    }

    /// The file without our changes, and with those that others made since.
    fn undone(&self, present: Option<&str>) -> Result<Option<String>> {
        if present == self.written.as_deref() {
            return Ok(self.original.clone());
        }
        let (Some(text), Some(applied)) = (present, &self.applied) else { return Ok(present.map(str::to_owned)) };
        let (rest, _) = edit(&self.file, text, applied, &[])?;
        let is_empty = rest.chars().all(|character| character.is_whitespace() || "{}".contains(character));
        Ok(Some(rest).filter(|_| !is_empty || self.original.is_some()))
    }
}

fn edit(file: &Path, text: &str, applied: &Applied, wanted: &[Edit]) -> Result<(String, Applied)> {
    let refused =
        |cause: String| Problem::new(Code::InvalidConfig, format!("`{}` {cause}; nothing was changed", file.display()));
    let mut document = Document::parse(file, text).map_err(|cause| refused(format!("does not parse: {cause}")))?;
    let applied = applied.update(&mut document, wanted).map_err(|cause| refused(format!("is unusual: {cause}")))?;
    Ok((document.text(), applied))
}
