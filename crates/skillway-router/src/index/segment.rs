//! One immutable file of the index: some files' skills, their problems and their terms.

use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use skillway_encoder::pack::{Pack, PackWriter};
use skillway_skill::{FileProblem, Severity, Skill};

use crate::document::{Document, FIELDS};
use crate::hash;
use crate::text::language::is_foreign;
use crate::text::loose_key;

/// What came of reading one file.
pub(crate) struct Parsed {
    /// Changes with the file.
    pub key: u64,
    /// The same for every version of the file.
    pub origin: u64,
    pub skills: Vec<Skill>,
    pub problems: Vec<FileProblem>,
}

/// A [`Parsed`] as it is stored.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Unit {
    pub key: u64,
    pub origin: u64,
    first: u32,
    count: u32,
    pub errors: u32,
    pub problems: u32,
}

impl Unit {
    pub fn rows(&self) -> Range<usize> {
        self.first as usize..(self.first + self.count) as usize
    }
}

/// What is needed of every skill whenever the index is opened or searched.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Row {
    pub id: u64,
    pub name: u64,
    pub loose_name: u64,
    pub lengths: [f32; FIELDS],
    pub specificity: f32,
    pub flags: u32,
    pub examples: u32,
}

pub(crate) mod flag {
    pub const RESIDENT: u32 = 1;
    pub const MANUAL_ONLY: u32 = 1 << 1;
    pub const EXECUTABLE: u32 = 1 << 2;
    pub const DEPRECATED: u32 = 1 << 3;
    pub const FOREIGN: u32 = 1 << 4;
    pub const RULES: u32 = 1 << 5;
    pub const WARNINGS: u32 = 1 << 6;
    /// One of the texts that make its vectors is not in English.
    pub const FOREIGN_TEXT: u32 = 1 << 7;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Posting {
    pub row: u32,
    pub counts: u32,
}

/// The values of varying length. Each column is stored apart, so listing names pages in no bodies.
#[derive(Clone, Copy)]
pub(crate) enum Column {
    Id,
    Name,
    Description,
    Version,
    Path,
    Place,
    Rules,
    Warnings,
    Views,
    Skill,
    /// By unit; the others are by row.
    Problems,
}

const ROW_COLUMNS: usize = Column::Problems as usize;
const UNITS: usize = 0;
const ROWS: usize = 1;
const TERMS: usize = 2;
const TERM_ENDS: usize = 3;
const POSTINGS: usize = 4;
const COLUMNS: usize = 5;

pub(crate) struct Segment {
    pub path: PathBuf,
    pack: Pack,
}

struct Prepared {
    row: Row,
    counts: Vec<(u64, u32)>,
    cells: [Vec<u8>; ROW_COLUMNS],
}

impl Segment {
    pub fn open(path: PathBuf) -> Option<Self> {
        Some(Self { pack: Pack::open(&path)?, path })
    }

    /// Also returns why it could not be saved, if so.
    pub fn write(path: PathBuf, files: &[Parsed]) -> io::Result<(Self, Option<io::Error>)> {
        let mut prepared: Vec<Prepared> = files.par_iter().flat_map(|file| &file.skills).map(prepare).collect();
        let mut first = 0;
        let unit = |file: &Parsed| {
            let count = file.skills.len() as u32;
            first += count;
            let errors = file.problems.iter().filter(|problem| problem.severity == Severity::Error).count() as u32;
            let problems = file.problems.len() as u32;
            Unit { key: file.key, origin: file.origin, first: first - count, count, errors, problems }
        };
        let mut pack = PackWriter::default();
        pack.push(&files.iter().map(unit).collect::<Vec<_>>());
        pack.push(&prepared.iter().map(|skill| skill.row).collect::<Vec<_>>());
        push_postings(&mut pack, &mut prepared);
        for column in 0..ROW_COLUMNS {
            push_column(&mut pack, prepared.iter_mut().map(|skill| std::mem::take(&mut skill.cells[column])));
        }
        push_column(&mut pack, files.iter().map(|file| json(&file.problems)));
        let (pack, unsaved) = pack.finish(&path)?;
        Ok((Self { path, pack }, unsaved))
    }

    pub fn units(&self) -> &[Unit] {
        self.pack.array(UNITS)
    }

    pub fn rows(&self) -> &[Row] {
        self.pack.array(ROWS)
    }

    /// In the order of their rows.
    pub fn postings(&self, term: u64) -> &[Posting] {
        let Some(at) = find(self.pack.array(TERMS), term) else { return &[] };
        &self.pack.array(POSTINGS)[span(self.pack.array(TERM_ENDS), at)]
    }

    pub fn bytes(&self, column: Column, at: usize) -> &[u8] {
        let array = COLUMNS + 2 * column as usize;
        &self.pack.array(array + 1)[span(self.pack.array(array), at)]
    }

    pub fn text(&self, column: Column, at: usize) -> &str {
        std::str::from_utf8(self.bytes(column, at)).unwrap_or_default()
    }

    pub fn value<T: DeserializeOwned + Default>(&self, column: Column, at: usize) -> T {
        serde_json::from_slice(self.bytes(column, at)).unwrap_or_default()
    }

    pub fn source_path(&self, row: usize) -> &Path {
        // SAFETY: `prepare` stored these bytes from `as_encoded_bytes`, on this machine.
        Path::new(unsafe { OsStr::from_encoded_bytes_unchecked(self.bytes(Column::Path, row)) })
    }

    pub fn skill(&self, row: usize) -> Option<Skill> {
        serde_json::from_slice(&lz4_flex::decompress_size_prepended(self.bytes(Column::Skill, row)).ok()?).ok()
    }

    /// A unit as it was read, to be carried over into another segment.
    pub fn parsed(&self, at: usize) -> Option<Parsed> {
        let unit = self.units()[at];
        let skills = unit.rows().map(|row| self.skill(row)).collect::<Option<_>>()?;
        Some(Parsed { key: unit.key, origin: unit.origin, skills, problems: self.value(Column::Problems, at) })
    }
}

/// Keys are hashes, so they are spread evenly, and two guesses from the key's size land within a few places of it.
fn find(sorted: &[u64], key: u64) -> Option<usize> {
    let last = sorted.len().checked_sub(1)?;
    let places = |distance: u64| ((u128::from(distance) * sorted.len() as u128) >> 64) as usize;
    let guess = places(key);
    let away = places(key.abs_diff(sorted[guess]));
    let guess = if sorted[guess] < key { last.min(guess + away) } else { guess.saturating_sub(away) };
    let near = guess.saturating_sub(32)..last.min(guess + 32) + 1;
    let range = if (sorted[near.start]..=sorted[near.end - 1]).contains(&key) { near } else { 0..sorted.len() };
    Some(range.start + sorted[range].binary_search(&key).ok()?)
}

pub(crate) fn span(ends: &[u64], at: usize) -> Range<usize> {
    at.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[at] as usize
}

/// Empty for a value with a path that is not Unicode, which JSON cannot hold.
fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}

fn prepare(skill: &Skill) -> Prepared {
    let (document, contract) = (Document::new(skill), &skill.contract);
    let flags = [
        (flag::RESIDENT, contract.resident),
        (flag::MANUAL_ONLY, skill.manual_only),
        (flag::EXECUTABLE, skill.is_executable()),
        (flag::DEPRECATED, contract.deprecated.is_some()),
        (flag::FOREIGN, document.foreign),
        (flag::FOREIGN_TEXT, document.views.texts().any(is_foreign)),
        (flag::RULES, !contract.rules.is_empty()),
        (flag::WARNINGS, !document.warnings.is_empty()),
    ];
    let row = Row {
        id: hash(skill.id.as_str()),
        name: hash(skill.name.as_str()),
        loose_name: loose_key(&skill.name),
        lengths: document.lengths,
        specificity: contract.specificity.map_or(0.5, |specificity| specificity.clamp(0.0, 1.0) as f32),
        flags: flags.iter().filter(|(_, set)| *set).map(|(flag, _)| flag).sum(),
        examples: document.views.examples.len() as u32,
    };
    let cells = [
        skill.id.clone().into_bytes(),
        skill.name.clone().into_bytes(),
        skill.description.clone().into_bytes(),
        contract.version.clone().unwrap_or_default().into_bytes(),
        skill.location.path.as_os_str().as_encoded_bytes().to_vec(),
        json(&skill.location.entry),
        json(&(contract.priority.unwrap_or(0), &contract.rules)),
        json(&document.warnings),
        json(&document.views),
        lz4_flex::compress_prepend_size(&json(skill)),
    ];
    let counts = if skill.manual_only { Vec::new() } else { document.counts.into_iter().collect() };
    Prepared { row, counts, cells }
}

fn push_postings(pack: &mut PackWriter, skills: &mut [Prepared]) {
    let mut lists: foldhash::HashMap<u64, Vec<Posting>> = Default::default();
    for (row, skill) in (0..).zip(skills) {
        for (term, counts) in std::mem::take(&mut skill.counts) {
            lists.entry(term).or_default().push(Posting { row, counts });
        }
    }
    let mut lists: Vec<_> = lists.into_iter().collect();
    lists.par_sort_unstable_by_key(|(term, _)| *term);
    pack.push(&lists.iter().map(|(term, _)| *term).collect::<Vec<_>>());
    push_column(pack, lists.into_iter().map(|(_, list)| list));
}

fn push_column<T: Pod>(pack: &mut PackWriter, cells: impl Iterator<Item = Vec<T>>) {
    let (mut ends, mut values) = (Vec::new(), Vec::new());
    for cell in cells {
        values.extend(cell);
        ends.push(values.len() as u64);
    }
    pack.push(&ends);
    pack.push(&values);
}

#[cfg(test)]
mod tests {
    #[test]
    fn guessing_finds_what_a_binary_search_does() {
        let mut random = fastrand::Rng::with_seed(8);
        for round in 0..200 {
            // A shift bunches the keys, as no hash should.
            let mut keys: Vec<u64> = (0..round * 5).map(|_| random.u64(..) >> (round % 4)).collect();
            keys.sort_unstable();
            for key in keys.iter().copied().chain([0, u64::MAX, random.u64(..)]) {
                assert_eq!(super::find(&keys, key), keys.binary_search(&key).ok());
            }
        }
    }
}
