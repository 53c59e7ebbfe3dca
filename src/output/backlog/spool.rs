//! Messages on disk, in a redb file that exists only while it holds some.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use redb::{Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition};

use super::topic::Topic;
use crate::store;

const FORMAT: u64 = 1;
/// `format`, and `bytes`: the sum of the rows' costs.
const ABOUT: TableDefinition<&str, u64> = TableDefinition::new("about");
/// From a rising number to the topic's byte and the payload.
const ROWS: TableDefinition<u64, &[u8]> = TableDefinition::new("messages");
const CACHE_BYTES: usize = 2 << 20;
/// What a row is charged for its key and the database's own bookkeeping.
const ROW_OVERHEAD_BYTES: u64 = 64;
/// The spool leaves this much of the disk to others.
const RESERVE_MB: u64 = 32;

/// One message of the spool. Its payload is borrowed for writing, and owned when read.
pub struct Row<Payload> {
    pub key: u64,
    pub topic: Topic,
    pub payload: Payload,
}

/// Why the spool cannot be used.
pub enum SpoolError {
    /// The file will never be of use.
    Unreadable(String),
    /// Another try may work.
    Transient(String),
}

impl<E: Into<redb::Error>> From<E> for SpoolError {
    fn from(error: E) -> Self {
        match error.into() {
            redb::Error::Io(error) if !matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) => {
                Self::Transient(error.to_string())
            }
            redb::Error::DatabaseAlreadyOpen => {
                Self::Transient("another daemon with this rig's name has it open".into())
            }
            error @ redb::Error::PreviousIo => Self::Transient(error.to_string()),
            error => Self::Unreadable(error.to_string()),
        }
    }
}

/// The disk space that a row is charged with. The database's pages may be half empty.
fn cost(value: &[u8]) -> u64 {
    2 * value.len() as u64 + ROW_OVERHEAD_BYTES
}

/// Makes the spool's folder, and fails if its disk is nearly full.
pub fn check_room(folder: &Path) -> Result<(), SpoolError> {
    store::create_folder(folder)?;
    if store::free_bytes(folder)? < RESERVE_MB << 20 {
        return Err(SpoolError::Transient(format!("the disk is full, with less than {RESERVE_MB} MB free")));
    }
    Ok(())
}

/// The open spool file.
pub struct Spool {
    database: Database,
    /// How many rows it holds.
    pub rows: u64,
    /// The sum of the rows' costs.
    pub bytes: u64,
    /// The highest key in the file when it was opened.
    pub last_key: u64,
}

impl Spool {
    /// Makes the file, or checks all of the one that is there.
    pub fn open(path: &Path) -> Result<Self, SpoolError> {
        let is_new = !path.exists();
        let database =
            Database::builder().set_cache_size(CACHE_BYTES).set_check_integrity_on_open(!is_new).create(path)?;
        if is_new {
            let _ = store::give_to_folder_owner(path);
            std::fs::File::open(store::parent(path))?.sync_all()?;
        }
        let mut spool = Self { database, rows: 0, bytes: 0, last_key: 0 };
        spool.read_totals()?;
        Ok(spool)
    }

    fn read_totals(&mut self) -> Result<(), SpoolError> {
        let transaction = self.database.begin_read()?;
        // A file without tables was cut off before its first commit.
        if transaction.list_tables()?.next().is_none() {
            return Ok(());
        }
        let about = transaction.open_table(ABOUT)?;
        let format = about.get("format")?.map_or(0, |value| value.value());
        if format != FORMAT {
            return Err(SpoolError::Unreadable(format!("it has format {format}, and this pitviper reads {FORMAT}")));
        }
        let table = transaction.open_table(ROWS)?;
        self.bytes = about.get("bytes")?.map_or(0, |value| value.value());
        self.rows = table.len()?;
        self.last_key = table.last()?.map_or(0, |(key, _)| key.value());
        Ok(())
    }

    /// Up to `count` rows with keys above `after`, oldest first.
    pub fn read(&self, after: u64, count: usize) -> Result<Vec<Row<Vec<u8>>>, SpoolError> {
        if self.rows == 0 {
            return Ok(Vec::new());
        }
        let table = self.database.begin_read()?.open_table(ROWS)?;
        let mut rows = Vec::new();
        for entry in table.range(after + 1..)?.take(count) {
            let (key, value) = entry?;
            rows.push(decode(key.value(), value.value())?);
        }
        Ok(rows)
    }

    /// Removes and adds rows in one durable step. Returns the keys of the oldest, which went to keep within `limit`.
    pub fn commit(
        &mut self,
        delivered_keys: &BTreeSet<u64>,
        new_rows: &[Row<&[u8]>],
        limit: u64,
    ) -> Result<Vec<u64>, SpoolError> {
        let transaction = self.database.begin_write()?;
        let mut table = transaction.open_table(ROWS)?;
        let mut about = transaction.open_table(ABOUT)?;
        let mut bytes = self.bytes;
        for key in delivered_keys {
            if let Some(value) = table.remove(key)? {
                bytes = bytes.saturating_sub(cost(value.value()));
            }
        }
        let mut evicted_keys = Vec::new();
        for row in new_rows {
            let value = encode(row);
            table.insert(row.key, value.as_slice())?;
            bytes += cost(&value);
            while bytes > limit
                && let Some((key, oldest)) = table.pop_first()?
            {
                bytes = bytes.saturating_sub(cost(oldest.value()));
                evicted_keys.push(key.value());
            }
        }
        about.insert("format", FORMAT)?;
        about.insert("bytes", bytes)?;
        let rows = table.len()?;
        drop(about);
        drop(table);
        transaction.commit()?;
        self.rows = rows;
        self.bytes = bytes;
        Ok(evicted_keys)
    }
}

fn encode(row: &Row<&[u8]>) -> Vec<u8> {
    [&[row.topic as u8], row.payload].concat()
}

fn decode(key: u64, value: &[u8]) -> Result<Row<Vec<u8>>, SpoolError> {
    match value {
        [0, payload @ ..] => Ok(Row { key, topic: Topic::Detections, payload: payload.to_vec() }),
        [1, payload @ ..] => Ok(Row { key, topic: Topic::Events, payload: payload.to_vec() }),
        [2, payload @ ..] => Ok(Row { key, topic: Topic::Alarms, payload: payload.to_vec() }),
        _ => Err(SpoolError::Unreadable("a message has an unknown topic".into())),
    }
}
