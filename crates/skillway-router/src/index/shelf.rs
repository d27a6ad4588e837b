//! Keeps a folder of segments in step with a list of files.
//!
//! There is no table of contents to keep consistent. A segment says which versions of which files it holds, the scan
//! says which are wanted, and what no segment holds is read. So any segment may be deleted at any time, processes
//! can share the folder, and a killed build loses only the segment that it was writing.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use skillway_skill::{Problem, Result};

use super::segment::{Parsed, Segment};
use crate::{Event, Observer, Stage, hash};

/// Files in one segment. It bounds a build's memory, and what an edit can cause to be rewritten.
const SEGMENT_FILES: usize = 4096;
/// Reading this much is quicker than waiting for another process, and quick enough for a caller in a hurry.
const LITTLE_WORK: usize = 32;
/// A temporary file this old was left by a killed process.
const ABANDONED: Duration = Duration::from_secs(3600);
/// The index of a library that has not changed for this long makes way for new ones. It is rebuilt if wanted again.
const FORGOTTEN: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub key: u64,
    pub origin: u64,
}

/// Where a unit is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub segment: u32,
    pub unit: u32,
}

pub(super) struct Shelf<'a> {
    pub folder: PathBuf,
    pub observer: &'a Observer,
    pub hurry: bool,
    /// Segments that this process has open already.
    pub known: &'a [Arc<Segment>],
}

pub(super) struct Stock {
    pub segments: Vec<Arc<Segment>>,
    /// One for each wanted file. Only in a hurry can one be missing, or hold an earlier version.
    pub places: Vec<Option<Place>>,
    pub behind: bool,
}

impl Shelf<'_> {
    /// `work` says how many ordinary files' worth of reading a wanted file is, and `read` reads it.
    pub fn stock(
        &self,
        wanted: &[Wanted],
        work: impl Fn(usize) -> usize,
        read: impl Fn(usize) -> Parsed + Sync,
    ) -> Result<Stock> {
        let mut stock = self.look(wanted);
        let mut _lock = None;
        if stock.missing().map(work).sum::<usize>() > LITTLE_WORK {
            if self.hurry {
                stock.use_earlier_versions(wanted);
                return Ok(stock);
            }
            _lock = lock(&self.folder.join("read.lock"));
            stock = self.look(wanted);
        }
        let mut pending: Vec<usize> = stock.missing().collect();
        if pending.is_empty() {
            return Ok(stock);
        }
        if !self.hurry {
            pending.extend(stock.worth_rewriting(pending.len()));
        }
        let mut done = 0;
        for batch in pending.chunks(SEGMENT_FILES) {
            (self.observer)(Event::Progress { stage: Stage::Reading, done, total: pending.len() as u64 });
            let stored = |place: Place| stock.segments[place.segment as usize].parsed(place.unit as usize);
            let parse = |&file: &usize| stock.places[file].and_then(stored).unwrap_or_else(|| read(file));
            let files: Vec<Parsed> = batch.par_iter().map(parse).collect();
            let name = hash(&files.iter().map(|file| file.key).collect::<Vec<_>>());
            let path = self.folder.join(format!("{name:016x}.segment"));
            let (segment, unsaved) =
                Segment::write(path, &files).map_err(|error| Problem::io("index", &self.folder, error))?;
            if let Some(error) = unsaved.filter(|_| done == 0) {
                (self.observer)(Event::Warning(&format!(
                    "cannot save the index in {}: {error}",
                    self.folder.display()
                )));
            }
            for (unit, &file) in (0..).zip(batch) {
                stock.places[file] = Some(Place { segment: stock.segments.len() as u32, unit });
            }
            stock.segments.push(Arc::new(segment));
            done += batch.len() as u64;
        }
        (self.observer)(Event::Progress { stage: Stage::Reading, done, total: done });
        self.remove_unused(&stock);
        Ok(stock)
    }

    /// Links in other libraries' segments that are mostly wanted here, with their vectors. So a user's skills are read
    /// and stored once, however many projects add skills of their own to them.
    pub fn borrow_from_neighbours(&self, wanted: &[Wanted]) {
        let mut lacking: HashSet<u64> = wanted.iter().map(|file| file.key).collect();
        let mut paths: Vec<PathBuf> =
            self.folder.parent().into_iter().flat_map(files).flat_map(|folder| segment_files(&folder)).collect();
        // A name stands for its contents, so one copy of each is enough: the one that has the most vectors.
        paths.sort_by_cached_key(|path| (path.file_name().map(ToOwned::to_owned), Reverse(companions(path).count())));
        paths.dedup_by(|a, b| a.file_name() == b.file_name());
        let mut segments: Vec<Segment> = paths.into_iter().filter_map(Segment::open).collect();
        segments.sort_by_key(|segment| Reverse(segment.rows().len()));
        for segment in segments {
            let useful = segment.units().iter().filter(|unit| lacking.contains(&unit.key));
            if useful.map(|unit| unit.rows().len()).sum::<usize>() * 2 <= segment.rows().len() {
                continue;
            }
            for unit in segment.units() {
                lacking.remove(&unit.key);
            }
            // What cannot be linked is made afresh.
            let _ = fs::create_dir_all(&self.folder);
            for path in companions(&segment.path) {
                let _ = fs::hard_link(&path, self.folder.join(path.file_name().unwrap_or_default()));
            }
        }
    }

    fn look(&self, wanted: &[Wanted]) -> Stock {
        let mut segments: Vec<_> =
            self.known.iter().filter(|known| known.path.parent() == Some(&self.folder)).cloned().collect();
        for path in segment_files(&self.folder) {
            if !segments.iter().any(|segment| segment.path == path) {
                segments.extend(Segment::open(path).map(Arc::new));
            }
        }
        // Where two hold the same file the larger wins, in every process alike.
        segments.sort_by(|a, b| (a.units().len(), &a.path).cmp(&(b.units().len(), &b.path)));
        let by_key: HashMap<u64, Place> = units(&segments).map(|(place, unit)| (unit.key, place)).collect();
        Stock { places: wanted.iter().map(|file| by_key.get(&file.key).copied()).collect(), segments, behind: false }
    }

    /// Removes the segments that hold nothing wanted, with their vectors.
    fn remove_unused(&self, stock: &Stock) {
        let live = stock.live_units();
        let stem = |path: &Path| path.file_prefix().map(ToOwned::to_owned);
        let stems = |used: bool| -> Vec<_> {
            stock
                .segments
                .iter()
                .zip(&live)
                .filter(|(_, live)| (**live > 0) == used)
                .map(|(one, _)| stem(&one.path))
                .collect()
        };
        let (used, unused) = (stems(true), stems(false));
        for path in files(&self.folder).filter(|path| !used.contains(&stem(path))) {
            if unused.contains(&stem(&path)) || (path.extension().is_none() && is_older(&path, ABANDONED)) {
                // What cannot be removed now is tried again after the next edit.
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(super) fn segment_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    files(folder).filter(|path| path.extension().is_some_and(|extension| extension == "segment"))
}

/// A segment's own file, and those of its vectors.
fn companions(segment: &Path) -> impl Iterator<Item = PathBuf> {
    segment.parent().into_iter().flat_map(files).filter(|path| path.file_prefix() == segment.file_prefix())
}

fn units(segments: &[Arc<Segment>]) -> impl Iterator<Item = (Place, &super::segment::Unit)> {
    (0..).zip(segments).flat_map(|(segment, file)| {
        (0..).zip(file.units()).map(move |(unit, stored)| (Place { segment, unit }, stored))
    })
}

impl Stock {
    fn missing(&self) -> impl Iterator<Item = usize> {
        self.places.iter().enumerate().filter(|(_, place)| place.is_none()).map(|(file, _)| file)
    }

    fn live_units(&self) -> Vec<usize> {
        let mut live = vec![0; self.segments.len()];
        self.places.iter().flatten().for_each(|place| live[place.segment as usize] += 1);
        live
    }

    fn use_earlier_versions(&mut self, wanted: &[Wanted]) {
        let by_origin: HashMap<u64, Place> = units(&self.segments).map(|(place, unit)| (unit.origin, place)).collect();
        for (place, file) in self.places.iter_mut().zip(wanted) {
            *place = place.or_else(|| by_origin.get(&file.origin).copied());
        }
        self.behind = true;
    }

    /// The files of segments that are mostly out of date, or no larger than what is being written anyway. As in a
    /// binary counter, that keeps segments few while a skill is rewritten only a logarithmic number of times.
    fn worth_rewriting(&self, mut writing: usize) -> Vec<usize> {
        let mut live_rows = vec![0; self.segments.len()];
        for place in self.places.iter().flatten() {
            let unit = self.segments[place.segment as usize].units()[place.unit as usize];
            live_rows[place.segment as usize] += unit.rows().len().max(1);
        }
        let mut order: Vec<usize> = (0..self.segments.len()).collect();
        order.sort_by_key(|&segment| live_rows[segment]);
        let mut rewrite = vec![false; self.segments.len()];
        for segment in order {
            let live = live_rows[segment];
            if (live <= writing && live < SEGMENT_FILES / 2) || live * 2 < self.segments[segment].rows().len() {
                rewrite[segment] = true;
                writing += live;
            }
        }
        (0..self.places.len())
            .filter(|&file| self.places[file].is_some_and(|place| rewrite[place.segment as usize]))
            .collect()
    }
}

fn is_older(path: &Path, limit: Duration) -> bool {
    fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|age| age > limit))
}

pub(super) fn remove_forgotten(indexes: &Path) {
    for folder in
        fs::read_dir(indexes).into_iter().flatten().flatten().filter(|folder| is_older(&folder.path(), FORGOTTEN))
    {
        let _ = fs::remove_dir_all(folder.path());
    }
}

pub(crate) fn lock_file(path: &Path) -> Option<File> {
    fs::create_dir_all(path.parent()?).ok()?;
    File::create(path).ok()
}

/// Waits for other processes. The lock only saves repeated work, so where it cannot be had the work goes ahead.
pub(super) fn lock(path: &Path) -> Option<File> {
    lock_file(path).filter(|file| file.lock().is_ok())
}
