//! The library at one moment: which rows of which segments are its skills.

mod entry;
mod memo;
pub(crate) mod segment;
mod shelf;
mod teaching;
pub(crate) mod vectors;

use std::path::PathBuf;
use std::sync::Arc;

pub use entry::Entry;
use foldhash::{HashMap, HashSet};
use segment::{Column, Parsed, Row, Segment, flag};
pub(crate) use shelf::lock_file;
use shelf::{Place, Shelf, Stock, Wanted};
use skillway_skill::{Code, FileProblem, Result, SkillFile, Source};

use crate::document::FIELDS;
use crate::{RouterOptions, hash};

/// Raise it when what a segment holds for a given file changes.
const FORMAT: u32 = 4;
/// A manifest this long is as much work to read as one skill's folder.
const BYTES_PER_SKILL: u64 = 4096;

/// A row, numbered across all segments.
pub(crate) type Slot = u32;

/// A skill of the library.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub slot: Slot,
    /// The position of its source.
    pub source: u32,
    /// Its name is taken by a skill of an earlier source.
    pub hidden: bool,
    origin: u64,
}

#[derive(Clone)]
pub(crate) struct Index {
    pub folder: PathBuf,
    pub segments: Vec<Arc<Segment>>,
    /// How many of them hold the library's files. The rest hold taught copies.
    own_segments: usize,
    /// Each segment's first slot, and then the number of slots.
    pub starts: Vec<Slot>,
    /// In the order of the scan.
    pub members: Vec<Member>,
    /// By slot, whether ranking sees it: not out of date, hidden, manual-only, or replaced by its taught copy.
    pub ranked: Vec<bool>,
    pub statistics: Statistics,
    /// The units that have problems.
    troubled: Vec<Place>,
    scan_problems: Vec<FileProblem>,
    /// Changes when any file does.
    pub fingerprint: u64,
    pub behind: bool,
}

/// Of the ranked rows.
#[derive(Clone, Default)]
pub(crate) struct Statistics {
    pub count: usize,
    pub foreign: usize,
    /// By segment, whether a row has a text that is not in English.
    pub foreign_texts: Vec<bool>,
    /// Over the skills that have the field.
    pub mean_lengths: [f32; FIELDS],
    /// The share of skills that have examples.
    pub taught_share: f32,
    /// The mean of [`head_start`].
    pub mean_head_start: f32,
    /// By segment, whether all its postings are of ranked rows.
    pub whole: Vec<bool>,
}

/// How much a skill's examples raise its score on requests that are not for it, from 0 with none to 1 with ten.
pub(crate) fn head_start(row: &Row) -> f32 {
    if row.examples == 0 { 0.0 } else { (row.examples as f32).ln_1p() / 11f32.ln() }
}

pub(crate) fn folder(options: &RouterOptions) -> PathBuf {
    let name = hash(&(FORMAT, env!("CARGO_PKG_VERSION"), &options.sources));
    options.cache_dir.join("index").join(format!("{name:016x}"))
}

pub(crate) struct Scanned {
    files: Vec<SkillFile>,
    wanted: Vec<Wanted>,
    problems: Vec<FileProblem>,
    pub fingerprint: u64,
}

impl Scanned {
    pub fn new(sources: &[Source]) -> Self {
        let skillway_skill::Scan { files, problems, .. } = skillway_skill::scan(sources);
        // Libraries lend each other segments, so a key covers all that decides what is read from the file.
        let seeds: Vec<u64> = sources.iter().map(|source| hash(&(FORMAT, env!("CARGO_PKG_VERSION"), source))).collect();
        let want = |file: &SkillFile| {
            let origin = xxhash_rust::xxh3::xxh3_64(file.path.as_os_str().as_encoded_bytes());
            let key = xxhash_rust::xxh3::xxh3_64_with_seed(&file.stamp.to_le_bytes(), origin ^ seeds[file.source]);
            Wanted { key, origin }
        };
        let wanted: Vec<Wanted> = files.iter().map(want).collect();
        let keys: Vec<u64> = wanted.iter().map(|file| file.key).collect();
        let fingerprint = hash(&(keys, problems.iter().map(ToString::to_string).collect::<Vec<_>>()));
        Self { files, wanted, problems, fingerprint }
    }
}

impl Index {
    /// With `previous`, a skill whose file no longer loads stays as it was there.
    pub fn open(options: &RouterOptions, scanned: Scanned, previous: Option<&Index>) -> Result<Self> {
        let Scanned { files, wanted, problems, fingerprint } = scanned;
        let folder = folder(options);
        let is_new = shelf::segment_files(&folder).next().is_none();
        let known = previous.map_or(&[][..], |previous| &previous.segments);
        let shelf = Shelf { folder: folder.clone(), observer: &options.observer, hurry: options.hurry, known };
        let work = |file: usize| match options.sources[files[file].source] {
            Source::Folder(_) | Source::Released(_) | Source::Functions(_) => 1,
            Source::Manifest(_) => {
                1 + files[file].path.metadata().map_or(0, |file| file.len() / BYTES_PER_SKILL) as usize
            }
        };
        if is_new {
            shelf.borrow_from_neighbours(&wanted);
            if !options.hurry {
                shelf::remove_forgotten(&options.cache_dir.join("index"));
            }
        }
        let stock = shelf.stock(&wanted, work, |file| {
            let loaded = options.sources[files[file].source].load(&files[file]);
            // A read that failed may work next time with the file unchanged, so it is stored under a key that no scan asks for.
            let unreadable = loaded.problems.iter().any(|found| found.problem.is(Code::Io));
            Parsed {
                key: wanted[file].key ^ u64::from(unreadable),
                origin: wanted[file].origin,
                skills: loaded.skills,
                problems: loaded.problems,
            }
        })?;

        let mut index = Self {
            folder,
            segments: Vec::new(),
            own_segments: 0,
            starts: vec![0],
            members: Vec::with_capacity(files.len()),
            ranked: Vec::new(),
            statistics: Statistics::default(),
            troubled: Vec::new(),
            scan_problems: problems,
            fingerprint,
            behind: stock.behind,
        };
        let mut broken = HashSet::default();
        for (file, place) in files.iter().zip(index.adopt(&stock)) {
            let Some(place) = place else { continue };
            let (unit, start) = (index.unit(place), index.starts[place.segment as usize]);
            let member = |row| Member {
                slot: start + row as Slot,
                source: file.source as u32,
                hidden: false,
                origin: unit.origin,
            };
            index.members.extend(unit.rows().map(member));
            index.troubled.extend((unit.problems > 0).then_some(place));
            broken.extend((unit.errors > 0).then_some(unit.origin));
        }
        if let Some(previous) = previous.filter(|_| !broken.is_empty()) {
            index.keep_last_good(previous, &broken);
        }
        index.hide_namesakes();
        index.own_segments = index.segments.len();
        index.teach(options, known)
    }

    /// The same library under the lessons of `options`.
    pub fn retaught(&self, options: &RouterOptions) -> Result<Self> {
        let mut index = self.clone();
        index.segments.truncate(self.own_segments);
        index.starts.truncate(self.own_segments + 1);
        index.ranked.truncate(self.starts[self.own_segments] as usize);
        index.teach(options, &self.segments)
    }

    fn teach(mut self, options: &RouterOptions, known: &[Arc<Segment>]) -> Result<Self> {
        self.rank_members();
        // Apart, so that a router with no lessons does not clear away the segments of one that has some.
        let folder = self.folder.join(if options.lessons.is_empty() { "configured" } else { "taught" });
        teaching::apply(
            &mut self,
            options,
            &Shelf { folder, observer: &options.observer, hurry: options.hurry, known },
        )?;
        self.statistics = self.count();
        Ok(self)
    }

    /// Takes in the segments that hold something wanted, and renumbers the places to match.
    fn adopt(&mut self, stock: &Stock) -> Vec<Option<Place>> {
        let mut numbers = vec![None; stock.segments.len()];
        let mut renumber = |place: Place| {
            let at = place.segment as usize;
            Place { segment: *numbers[at].get_or_insert_with(|| self.add(&stock.segments[at])), ..place }
        };
        stock.places.iter().map(|place| place.map(&mut renumber)).collect()
    }

    fn add(&mut self, segment: &Arc<Segment>) -> u32 {
        let known = self.segments.iter().position(|known| known.path == segment.path);
        known.unwrap_or_else(|| {
            self.ranked.resize(self.ranked.len() + segment.rows().len(), false);
            self.starts.push(self.ranked.len() as Slot);
            self.segments.push(segment.clone());
            self.segments.len() - 1
        }) as u32
    }

    fn keep_last_good(&mut self, previous: &Index, broken: &HashSet<u64>) {
        let present: HashSet<u64> = self.members.iter().map(|member| self.row(member.slot).id).collect();
        for member in &previous.members {
            if broken.contains(&member.origin) && !present.contains(&previous.row(member.slot).id) {
                let (segment, row) = previous.locate(member.slot);
                let segment = self.add(&previous.segments[segment]);
                self.members.push(Member {
                    slot: self.starts[segment as usize] + row as Slot,
                    hidden: false,
                    ..*member
                });
            }
        }
        self.members.sort_by_key(|member| member.source);
    }

    fn hide_namesakes(&mut self) {
        if self.members.iter().all(|member| member.source == self.members[0].source) {
            return;
        }
        let mut first_source: HashMap<u64, u32> = HashMap::default();
        for member in &self.members {
            let source = first_source.entry(self.row(member.slot).name).or_insert(member.source);
            *source = member.source.min(*source);
        }
        for at in 0..self.members.len() {
            self.members[at].hidden = first_source[&self.row(self.members[at].slot).name] < self.members[at].source;
        }
    }

    fn rank_members(&mut self) {
        for member in &self.members {
            self.ranked[member.slot as usize] = !member.hidden && self.row(member.slot).flags & flag::MANUAL_ONLY == 0;
        }
    }

    fn count(&self) -> Statistics {
        let mut statistics = Statistics::default();
        let (mut totals, mut having, mut taught) = ([0.0f64; FIELDS], [0usize; FIELDS], 0);
        for (number, segment) in self.segments.iter().enumerate() {
            let ranked = self.ranked_in(number);
            statistics.foreign_texts.push(segment.rows().iter().any(|row| row.flags & flag::FOREIGN_TEXT != 0));
            let is_counted = |(row, ranked): (&Row, &bool)| *ranked || row.flags & flag::MANUAL_ONLY != 0;
            statistics.whole.push(segment.rows().iter().zip(ranked).all(is_counted));
            for (row, _) in segment.rows().iter().zip(ranked).filter(|(_, ranked)| **ranked) {
                statistics.count += 1;
                statistics.foreign += usize::from(row.flags & flag::FOREIGN != 0);
                statistics.mean_head_start += head_start(row);
                taught += usize::from(row.examples > 0);
                for field in 0..FIELDS {
                    totals[field] += f64::from(row.lengths[field]);
                    having[field] += usize::from(row.lengths[field] > 0.0);
                }
            }
        }
        statistics.mean_lengths =
            std::array::from_fn(|field| (totals[field] / having[field].max(1) as f64).max(1.0) as f32);
        statistics.taught_share = taught as f32 / statistics.count.max(1) as f32;
        statistics.mean_head_start /= statistics.count.max(1) as f32;
        statistics
    }

    fn unit(&self, place: Place) -> segment::Unit {
        self.segments[place.segment as usize].units()[place.unit as usize]
    }

    /// The segment's number and the row in it.
    pub fn locate(&self, slot: Slot) -> (usize, usize) {
        let segment = self.starts.partition_point(|&start| start <= slot) - 1;
        (segment, (slot - self.starts[segment]) as usize)
    }

    pub fn entry(&self, slot: Slot) -> Entry<'_> {
        let (segment, at) = self.locate(slot);
        Entry { segment: &self.segments[segment], at }
    }

    pub fn row(&self, slot: Slot) -> &Row {
        self.entry(slot).row()
    }

    pub fn ranked_in(&self, segment: usize) -> &[bool] {
        &self.ranked[self.starts[segment] as usize..self.starts[segment + 1] as usize]
    }

    pub fn ranked_slots(&self) -> impl Iterator<Item = Slot> {
        (0..).zip(&self.ranked).filter(|(_, ranked)| **ranked).map(|(slot, _)| slot)
    }

    /// The slots of the skills that are not hidden.
    pub fn visible(&self) -> impl Iterator<Item = Slot> {
        self.members.iter().filter(|member| !member.hidden).map(|member| member.slot)
    }

    /// The skills of exactly this name, or else of this name however it is cased and punctuated.
    pub fn named(&self, name: &str) -> Vec<Slot> {
        let loose = crate::text::loose_key(name);
        let alike: Vec<Slot> = self.visible().filter(|&slot| self.row(slot).loose_name == loose).collect();
        let exact: Vec<Slot> = alike.iter().copied().filter(|&slot| self.entry(slot).name() == name).collect();
        if exact.is_empty() && name.chars().any(char::is_alphanumeric) { alike } else { exact }
    }

    pub fn problems(&self) -> Vec<FileProblem> {
        let stored = |place: &Place| -> Vec<FileProblem> {
            self.segments[place.segment as usize].value(Column::Problems, place.unit as usize)
        };
        self.scan_problems.iter().cloned().chain(self.troubled.iter().flat_map(stored)).collect()
    }
}
