//! Adds to the shelf, and deletes from it, oldest first. Room is made before each write, so the limit always holds.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::Access;

use super::record::{Record, VERSION};
use super::shelf::{BATCH, BATCH_ID, Batch, CLIP, Entry, RECORD, SNAPSHOT, Shelf};
use crate::alarms::is_clock_set;
use crate::domain::{TimedNearMiss, Timestamp};
use crate::store;
use crate::video::playable_length;

const MAX_ENTRIES: usize = 20_000;
/// Every file and folder takes whole blocks of this size.
const BLOCK_BYTES: u64 = 4096;
/// This much of the disk is left to others, such as the spools and the journal.
const RESERVE_BYTES: u64 = 64 << 20;
/// Clips leave this share of the limit to the records and pictures of the alarms to come, up to this many bytes.
const HEADROOM_SHARE: u64 = 4;
const MAX_HEADROOM_BYTES: u64 = 2 << 20;
/// A power cut can have cut short the clips of only the newest entries.
const MAX_REPAIRED: usize = 256;
/// If even the newest entry is this much too old, the clock may be wrong, and a time server gets this long to mend it.
const LIKELY_PAUSE: Duration = Duration::from_hours(365 * 24);
const DOUBT_LASTS: Duration = Duration::from_hours(24);

/// How much is kept, and for how long.
#[derive(Clone, Copy)]
pub struct Limits {
    pub max_bytes: u64,
    pub max_age: Duration,
}

struct Holding {
    entry: Entry,
    bytes: u64,
    /// When it was last written to.
    written: SystemTime,
    /// Its alarm or its clip is going on.
    is_in_use: bool,
    /// This run has begun its clip.
    has_clip: bool,
}

/// The daemon's hold on a shelf.
pub struct Archive {
    shelf: Shelf,
    pub limits: Limits,
    /// Oldest first.
    holdings: VecDeque<Holding>,
    next_number: u64,
    opened: Timestamp,
    /// Grows with every change that shows in a listing.
    pub revision: u64,
}

impl Archive {
    /// Takes stock, and mends what a power cut has left.
    pub fn open(shelf: Shelf, limits: Limits) -> Self {
        // A folder that cannot be read shows in `check_room`.
        let entries = shelf.entries().unwrap_or_default();
        for entry in entries.iter().rev().take(MAX_REPAIRED) {
            if let Err(error) = repair(&entry.folder) {
                log::warn!("cannot check the clip in {}: {error}", entry.folder.display());
            }
        }
        let next_number = entries.last().map_or(1, |entry| entry.number + 1);
        let holdings = entries.into_iter().map(Holding::measure).collect();
        Self { shelf, limits, holdings, next_number, opened: Timestamp::now(), revision: 0 }
    }

    pub fn folder(&self) -> &Path {
        &self.shelf.folder
    }

    /// Whether the next alarm could be stored. It writes nothing.
    pub fn check_room(&self) -> io::Result<()> {
        // The folder is made for the first alarm, so the nearest one that exists stands in for it.
        let existing = self.folder().ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("/"));
        fs::read_dir(existing)?;
        rustix::fs::access(existing, Access::WRITE_OK)?;
        if self.disk_allows(existing)? < MAX_HEADROOM_BYTES {
            return Err(ErrorKind::StorageFull.into());
        }
        Ok(())
    }

    /// Writes an alarm's record, or replaces it.
    pub fn put_record(&mut self, record: &Record) -> io::Result<()> {
        self.put(&record.alarm.id, RECORD, &serde_json::to_vec(record)?)
    }

    pub fn put_snapshot(&mut self, id: &str, jpeg: &[u8]) -> io::Result<()> {
        self.put(id, SNAPSHOT, jpeg)
    }

    pub fn put_near_misses(&mut self, near_misses: Vec<TimedNearMiss>) -> io::Result<()> {
        let batch = serde_json::to_vec(&Batch { version: VERSION, near_misses })?;
        self.begin(BATCH_ID);
        let written = self.put(BATCH_ID, BATCH, &batch);
        self.release(BATCH_ID);
        written
    }

    /// Makes a place for a new alarm. It is not deleted until [`Self::release`].
    pub fn begin(&mut self, id: &str) {
        let entry = Entry::new(&self.shelf.folder, self.next_number, id);
        self.next_number += 1;
        self.holdings.push_back(Holding {
            entry,
            bytes: 0,
            written: SystemTime::now(),
            is_in_use: true,
            has_clip: false,
        });
    }

    pub fn release(&mut self, id: &str) {
        if let Ok(holding) = self.holding(id) {
            holding.is_in_use = false;
        }
    }

    /// The stored record of an alarm.
    pub fn record(&mut self, id: &str) -> Option<Record> {
        self.holding(id).ok()?.entry.record()
    }

    /// Adds whole fragments to an alarm's clip, and has them on the disk when it returns.
    pub fn extend_clip(&mut self, id: &str, fragments: &[u8]) -> io::Result<()> {
        let headroom = (self.limits.max_bytes / HEADROOM_SHARE).min(MAX_HEADROOM_BYTES);
        self.make_room(in_blocks(fragments.len() as u64) + headroom)?;
        let holding = self.holding(id)?;
        let path = holding.entry.folder.join(CLIP);
        let written = if std::mem::replace(&mut holding.has_clip, true) {
            append(&path, fragments)
        } else {
            self.revision += 1;
            store::write(&path, &[fragments])
        };
        self.holding(id)?.refresh();
        written
    }

    /// Deletes what is too old, or over a limit that has been lowered.
    pub fn expire(&mut self, now: SystemTime) -> io::Result<()> {
        // What was written before the clock was set has no known age, and goes only for lack of room.
        let max_age = self.limits.max_age;
        let has_expired = |holding: &Holding| {
            let age = now.duration_since(holding.written).unwrap_or_default();
            !holding.is_in_use && is_clock_set(holding.written) && age > max_age
        };
        let newest = self.holdings.iter().map(|holding| holding.written).max().unwrap_or(now);
        let has_leapt = now.duration_since(newest).is_ok_and(|age| age > max_age + LIKELY_PAUSE);
        let doubts_the_clock = has_leapt && self.opened.elapsed() < DOUBT_LASTS;
        while let Some(index) = self.holdings.iter().position(|holding| !doubts_the_clock && has_expired(holding)) {
            log::info!(
                "{} is older than `evidence.keep_days`, and is deleted",
                self.holdings[index].entry.folder.display()
            );
            self.delete(index)?;
        }
        while self.used_bytes() > self.limits.max_bytes && self.delete_oldest()? {}
        Ok(())
    }

    pub fn used_bytes(&self) -> u64 {
        self.holdings.iter().map(|holding| holding.bytes).sum()
    }

    fn put(&mut self, id: &str, file: &str, bytes: &[u8]) -> io::Result<()> {
        let holding = self.holding(id)?;
        let was_in_use = std::mem::replace(&mut holding.is_in_use, true);
        let path = holding.entry.folder.join(file);
        // The new file stands beside the old one for a moment, perhaps in a new folder.
        let room = self.make_room(in_blocks(bytes.len() as u64) + BLOCK_BYTES);
        let written = room.and_then(|()| store::write(&path, &[bytes]));
        let holding = self.holding(id)?;
        holding.is_in_use = was_in_use;
        holding.refresh();
        self.revision += 1;
        written
    }

    fn holding(&mut self, id: &str) -> io::Result<&mut Holding> {
        let holding = self.holdings.iter_mut().rfind(|holding| holding.entry.id == id);
        holding.ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn make_room(&mut self, bytes: u64) -> io::Result<()> {
        store::create_folder(&self.shelf.folder)?;
        let disk_allows = self.disk_allows(self.folder())?;
        let allowed = self.limits.max_bytes.min(disk_allows);
        // Old evidence is not given up where that would not be enough.
        let in_use: u64 = self.holdings.iter().filter(|holding| holding.is_in_use).map(|holding| holding.bytes).sum();
        if in_use + bytes > allowed {
            let kind = if allowed == disk_allows { ErrorKind::StorageFull } else { ErrorKind::QuotaExceeded };
            return Err(kind.into());
        }
        while (self.used_bytes() + bytes > allowed || self.holdings.len() > MAX_ENTRIES) && self.delete_oldest()? {}
        Ok(())
    }

    /// How many bytes the shelf could hold in all, on the disk of this folder.
    fn disk_allows(&self, folder: &Path) -> io::Result<u64> {
        Ok(self.used_bytes().saturating_add(store::free_bytes(folder)?).saturating_sub(RESERVE_BYTES))
    }

    /// Says whether there was anything to delete.
    fn delete_oldest(&mut self) -> io::Result<bool> {
        let Some(index) = self.holdings.iter().position(|holding| !holding.is_in_use) else { return Ok(false) };
        self.delete(index)?;
        Ok(true)
    }

    /// A folder that cannot be deleted is forgotten all the same, so that it does not hold up the next.
    fn delete(&mut self, index: usize) -> io::Result<()> {
        let Some(holding) = self.holdings.remove(index) else { return Ok(()) };
        self.revision += 1;
        match fs::remove_dir_all(&holding.entry.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}

impl Holding {
    fn measure(entry: Entry) -> Self {
        let mut holding = Self { entry, bytes: 0, written: SystemTime::UNIX_EPOCH, is_in_use: false, has_clip: false };
        holding.refresh();
        holding
    }

    fn refresh(&mut self) {
        let Ok(listing) = fs::read_dir(&self.entry.folder) else { return };
        let files: Vec<fs::Metadata> = listing.filter_map(|file| file.ok()?.metadata().ok()).collect();
        self.bytes = BLOCK_BYTES + files.iter().map(|file| in_blocks(file.len())).sum::<u64>();
        self.written = files.iter().filter_map(|file| file.modified().ok()).max().unwrap_or(self.written);
    }
}

fn in_blocks(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK_BYTES)
}

/// After a failure the file is as it was.
fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().append(true).open(path)?;
    let length = file.metadata()?.len();
    let written = file.write_all(bytes).and_then(|()| file.sync_data());
    if written.is_err() {
        let _ = file.set_len(length);
    }
    written
}

/// Removes half-written files, and cuts the clip after its last whole fragment.
fn repair(folder: &Path) -> io::Result<()> {
    for file in fs::read_dir(folder)?.flatten() {
        if file.file_name().to_string_lossy().starts_with(store::TEMPORARY) {
            fs::remove_file(file.path())?;
        }
    }
    let path = folder.join(CLIP);
    if !path.exists() {
        return Ok(());
    }
    let mut clip = File::open(&path)?;
    match playable_length(&mut clip)? {
        0 => fs::remove_file(&path),
        length if length < clip.metadata()?.len() => File::options().write(true).open(&path)?.set_len(length),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
