//! Reads a rig's folder of alarms.
//!
//! Each alarm has a folder in it, named by a rising number and the alarm's id. The number gives the order even when
//! the clock jumps. A batch of near misses has a folder of the same kind.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::record::{Record, VERSION};
use crate::domain::{Alarm, TimedNearMiss};
use crate::store;

pub const RECORD: &str = "alarm.json";
pub const SNAPSHOT: &str = "snapshot.jpg";
pub const CLIP: &str = "clip.mp4";
/// The id of every batch of near misses, and the file in it.
pub const BATCH_ID: &str = "near-misses";
pub const BATCH: &str = "near-misses.json";
const NUMBER_DIGITS: usize = 10;
const MAX_FILE_BYTES: u64 = 4 << 20;
/// Only so many of the newest alarms are searched for ends that are owed.
const MAX_INTERRUPTED: usize = 500;

/// Near misses that were stored together, oldest first.
#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub version: u32,
    pub near_misses: Vec<TimedNearMiss>,
}

/// One folder on the shelf.
#[derive(Clone)]
pub struct Entry {
    pub number: u64,
    pub id: String,
    pub folder: PathBuf,
}

impl Entry {
    pub(super) fn new(shelf: &Path, number: u64, id: &str) -> Self {
        Self { number, id: id.into(), folder: shelf.join(format!("{number:0NUMBER_DIGITS$}-{id}")) }
    }

    /// `None` for anything that pitviper did not put there.
    fn at(folder: PathBuf) -> Option<Self> {
        let (number, id) = folder.file_name()?.to_str()?.split_once('-')?;
        let is_ours = number.len() == NUMBER_DIGITS && store::identifier(id) == id;
        Some(Self { number: number.parse().ok().filter(|_| is_ours)?, id: id.into(), folder })
    }

    /// `None` for a batch of near misses, and for a record that was never written or is damaged.
    pub fn record(&self) -> Option<Record> {
        let record: Record = self.read(RECORD)?;
        let route = |file: &str| self.folder.join(file).exists().then(|| format!("/alarms/{}/{file}", self.id));
        Some(Record { snapshot: route(SNAPSHOT), clip: route(CLIP), ..record })
            .filter(|record| record.version == VERSION)
    }

    fn read<T: DeserializeOwned>(&self, file: &str) -> Option<T> {
        let path = self.folder.join(file);
        let parsed = store::read(&path, MAX_FILE_BYTES).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        parsed.inspect_err(|error| log::debug!("cannot read {}: {error}", path.display())).ok()
    }
}

/// Which of the stored things are wanted.
#[derive(Clone, Copy)]
pub struct Selection {
    pub since: Option<SystemTime>,
    /// At most this many of the newest.
    pub limit: usize,
}

impl Selection {
    /// `time` is in RFC 3339.
    fn admits(&self, time: &str) -> bool {
        self.since.is_none_or(|since| humantime::parse_rfc3339(time).is_ok_and(|time| time >= since))
    }
}

/// One rig's stored alarms.
#[derive(Clone, PartialEq)]
pub struct Shelf {
    pub folder: PathBuf,
}

impl Shelf {
    /// Oldest first. A shelf that has yet to be made is empty.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let listing = match std::fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let mut entries: Vec<Entry> = listing.filter_map(|item| Entry::at(item.ok()?.path())).collect();
        entries.sort_by_key(|entry| entry.number);
        Ok(entries)
    }

    /// The path comes from the folder's own listing, so no `id` can lead out of it.
    pub fn find(&self, id: &str) -> io::Result<Option<Entry>> {
        Ok(self.entries()?.into_iter().rfind(|entry| entry.id == id))
    }

    /// Newest first.
    pub fn alarms(&self, selection: Selection) -> io::Result<Vec<(Entry, Record)>> {
        let entries = self.entries()?.into_iter().rev();
        let records = entries.filter_map(|entry| entry.record().map(|record| (entry, record)));
        Ok(records.filter(|(_, record)| selection.admits(&record.time)).take(selection.limit).collect())
    }

    /// Newest first. `unsaved` are those that the daemon has yet to store, oldest first.
    pub fn near_misses(&self, unsaved: Vec<TimedNearMiss>, selection: Selection) -> io::Result<Vec<TimedNearMiss>> {
        let entries = self.entries()?.into_iter().rev().filter(|entry| entry.id == BATCH_ID);
        let batches = entries.filter_map(|entry| entry.read::<Batch>(BATCH)).filter(|batch| batch.version == VERSION);
        let stored = batches.flat_map(|batch| batch.near_misses.into_iter().rev());
        let all = unsaved.into_iter().rev().chain(stored);
        Ok(all.filter(|near_miss| selection.admits(&near_miss.time)).take(selection.limit).collect())
    }

    /// The ends of the alarms that an earlier run left open, oldest first.
    pub fn interruptions(&self) -> Vec<Alarm> {
        let newest = self.alarms(Selection { since: None, limit: MAX_INTERRUPTED }).unwrap_or_default();
        newest.into_iter().rev().filter_map(|(_, record)| record.interruption()).collect()
    }
}
