//! A cache file of numbered arrays that is mapped and used in place.
//!
//! A pack is written whole and renamed into place, so a reader sees all of it or none. It ends with a checksum, and
//! [`Pack::open`] refuses a damaged one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytemuck::Pod;
use memmap2::{Mmap, MmapMut};
use xxhash_rust::xxh3::xxh3_64;

/// Arrays start on a cache line, which the SIMD kernels load fastest.
const ALIGNMENT: usize = 64;
/// Packs up to this size are summed every time they are opened, since that takes well under a millisecond.
const ALWAYS_SUMMED: usize = 1 << 20;

/// Collects arrays; they are read back by the order in which they were pushed.
#[derive(Default)]
pub struct PackWriter {
    bytes: Vec<u8>,
    bounds: Vec<u64>,
}

impl PackWriter {
    pub fn push<T: Pod>(&mut self, array: &[T]) {
        self.bytes.resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
        self.bounds.push(self.bytes.len() as u64);
        self.bytes.extend_from_slice(bytemuck::cast_slice(array));
        self.bounds.push(self.bytes.len() as u64);
    }

    /// Saves the pack and maps it. If it cannot be saved, it is kept in memory and the reason is returned beside it:
    /// a full or read-only cache makes things slower, not impossible.
    pub fn finish(mut self, path: &Path) -> io::Result<(Pack, Option<io::Error>)> {
        self.bytes.extend(self.bounds.iter().flat_map(|bound| bound.to_le_bytes()));
        self.bytes.extend((self.bounds.len() as u64 / 2).to_le_bytes());
        let checksum = xxh3_64(&self.bytes);
        self.bytes.extend(checksum.to_le_bytes());
        let (map, unsaved) = match save(&self.bytes, checksum, path).and_then(|file| map(&file)) {
            Ok(map) => (map, None),
            Err(error) => {
                let mut memory = MmapMut::map_anon(self.bytes.len())?;
                memory.copy_from_slice(&self.bytes);
                (memory.make_read_only()?, Some(error))
            }
        };
        let arrays = self.bounds.chunks(2).map(|pair| pair[0] as usize..pair[1] as usize).collect();
        Ok((Pack { map, arrays }, unsaved))
    }
}

pub struct Pack {
    map: Mmap,
    arrays: Vec<Range<usize>>,
}

impl Pack {
    /// `None` if the file is missing or damaged.
    pub fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        let map = map(&file).ok()?;
        let (summed, checksum) = map.split_last_chunk::<8>()?;
        let checksum = u64::from_le_bytes(*checksum);
        let sealed = file.metadata().ok()?.modified().ok()? == seal(checksum);
        if (!sealed || map.len() <= ALWAYS_SUMMED) && xxh3_64(summed) != checksum {
            return None;
        }
        if !sealed {
            // An intact copy. If it cannot be sealed, it is merely summed again next time.
            let _ = file.set_modified(seal(checksum));
        }
        let (rest, count) = summed.split_last_chunk::<8>()?;
        let table = rest.len().checked_sub((u64::from_le_bytes(*count) as usize).checked_mul(16)?)?;
        let bounds = rest[table..].as_chunks::<8>().0;
        let offset = |bytes: [u8; 8]| u64::from_le_bytes(bytes) as usize;
        let arrays = bounds.chunks(2).map(|pair| offset(pair[0])..offset(pair[1])).collect();
        Some(Self { map, arrays })
    }

    /// The array that was pushed at `position`, as the type that it was pushed with.
    pub fn array<T: Pod>(&self, position: usize) -> &[T] {
        bytemuck::cast_slice(&self.map[self.arrays[position].clone()])
    }

    pub(crate) fn last(&self) -> &[u8] {
        self.array(self.arrays.len() - 1)
    }
}

/// A modification time derived from the checksum. Any later write replaces it, so a large pack that still has it need
/// not be read through to be trusted.
fn seal(checksum: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + checksum % (1 << 24))
}

fn save(bytes: &[u8], checksum: u64, path: &Path) -> io::Result<File> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    if bytes.len() > ALWAYS_SUMMED {
        // The seal must not reach the disk before the data that it vouches for.
        file.as_file().sync_data()?;
    }
    file.as_file().set_modified(seal(checksum))?;
    Ok(file.persist(path)?)
}

/// Maps a file that is only ever replaced by a rename or appended to.
pub fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: no writer of these files changes bytes in place, so the mapped ones stay as they are.
    unsafe { Mmap::map(file) }
}
