//! Messages on disk, in a redb file that exists only while it holds some.

use std::collections::BTreeSet;
use std::path::Path;

use redb::{Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition};

use crate::store;

const FORMAT: u64 = 1;
/// `format`, and `bytes`: the sum of the rows' costs.
const ABOUT: TableDefinition<&str, u64> = TableDefinition::new("about");
/// From a rising number to the topic's byte and the payload.
const ROWS: TableDefinition<u64, &[u8]> = TableDefinition::new("messages");
const CACHE_BYTES: usize = 2 << 20;
/// The spool leaves this much of the disk to others.
const RESERVE_MB: u64 = 32;

#[derive(Clone, Copy)]
pub enum Topic {
    Detections = 0,
    Events = 1,
}

pub enum Trouble {
    /// The file will never be of use.
    Unreadable(String),
    /// Another try may work.
    Passing(String),
}

impl<E: Into<redb::Error>> From<E> for Trouble {
    fn from(error: E) -> Self {
        use std::io::ErrorKind::{InvalidData, UnexpectedEof};
        match error.into() {
            redb::Error::Io(error) if ![InvalidData, UnexpectedEof].contains(&error.kind()) => {
                Self::Passing(error.to_string())
            }
            redb::Error::DatabaseAlreadyOpen => Self::Passing("another daemon with this rig's name has it open".into()),
            error @ redb::Error::PreviousIo => Self::Passing(error.to_string()),
            error => Self::Unreadable(error.to_string()),
        }
    }
}

/// The disk space that a row is charged with. The store's pages may be half empty.
fn cost(row: &[u8]) -> u64 {
    2 * row.len() as u64 + 64
}

pub struct Spool {
    database: Database,
    pub rows: u64,
    pub bytes: u64,
    /// The highest key in the file when it was opened.
    pub last_key: u64,
}

pub fn has_room(folder: &Path) -> Result<(), Trouble> {
    store::create_folder(folder)?;
    let disk = rustix::fs::statvfs(folder).map_err(std::io::Error::from)?;
    if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < RESERVE_MB << 20 {
        return Err(Trouble::Passing(format!("the disk is full, with less than {RESERVE_MB} MB free")));
    }
    Ok(())
}

impl Spool {
    pub fn open(path: &Path) -> Result<Self, Trouble> {
        let (new, folder) = (!path.exists(), store::parent(path));
        let database =
            Database::builder().set_cache_size(CACHE_BYTES).set_check_integrity_on_open(!new).create(path)?;
        if new {
            let _ = store::give_to_folder_owner(path);
            std::fs::File::open(folder)?.sync_all()?;
        }
        let reading = database.begin_read()?;
        let mut spool = Self { database, rows: 0, bytes: 0, last_key: 0 };
        // A file without tables was cut off before its first commit.
        if reading.list_tables()?.next().is_some() {
            let about = reading.open_table(ABOUT)?;
            let format = about.get("format")?.map_or(0, |value| value.value());
            if format != FORMAT {
                return Err(Trouble::Unreadable(format!("it has format {format}, and this pitviper reads {FORMAT}")));
            }
            let rows = reading.open_table(ROWS)?;
            spool.bytes = about.get("bytes")?.map_or(0, |value| value.value());
            (spool.rows, spool.last_key) = (rows.len()?, rows.last()?.map_or(0, |(key, _)| key.value()));
        }
        Ok(spool)
    }

    /// Up to `count` rows with keys above `after`, oldest first.
    pub fn read(&self, after: u64, count: usize) -> Result<Vec<(u64, Topic, Vec<u8>)>, Trouble> {
        if self.rows == 0 {
            return Ok(Vec::new());
        }
        let (rows, mut found) = (self.database.begin_read()?.open_table(ROWS)?, Vec::new());
        for row in rows.range(after + 1..)?.take(count) {
            let (key, value) = row?;
            found.push(match value.value() {
                [0, payload @ ..] => (key.value(), Topic::Detections, payload.to_vec()),
                [1, payload @ ..] => (key.value(), Topic::Events, payload.to_vec()),
                _ => return Err(Trouble::Unreadable("a message has an unknown topic".into())),
            });
        }
        Ok(found)
    }

    /// Removes and adds rows in one durable step. Returns the keys of the oldest, which went to keep within `limit`.
    pub fn commit(
        &mut self,
        delivered: &BTreeSet<u64>,
        new: &[(u64, Topic, &[u8])],
        limit: u64,
    ) -> Result<Vec<u64>, Trouble> {
        let (writing, mut bytes, mut evicted) = (self.database.begin_write()?, self.bytes, Vec::new());
        let count = {
            let (mut rows, mut about) = (writing.open_table(ROWS)?, writing.open_table(ABOUT)?);
            for key in delivered {
                bytes = bytes.saturating_sub(rows.remove(key)?.map_or(0, |row| cost(row.value())));
            }
            for &(key, topic, payload) in new {
                let row = [&[topic as u8], payload].concat();
                rows.insert(key, row.as_slice())?;
                bytes += cost(&row);
                while bytes > limit
                    && let Some((key, row)) = rows.pop_first()?
                {
                    bytes = bytes.saturating_sub(cost(row.value()));
                    evicted.push(key.value());
                }
            }
            about.insert("format", FORMAT)?;
            about.insert("bytes", bytes)?;
            rows.len()?
        };
        writing.commit()?;
        (self.rows, self.bytes) = (count, bytes);
        Ok(evicted)
    }
}
