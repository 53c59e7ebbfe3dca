//! Everything that the broker has yet to acknowledge, in order: the head, then the spool, then the tail.
//!
//! While the broker keeps up, messages pass from the tail through the head and the disk is never touched.

use std::collections::{BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::link::WINDOW;
use super::spool::{self, Spool, Topic, Trouble};
use super::{count_lost, report};
use crate::store;
use crate::telemetry::{Event, Monitor};

/// A message that has waited this long goes to disk, with all after it. A crash loses no more than this.
const SAVE_AFTER: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// The tail's limit, which matters when the spool is off or fails.
const MEMORY_BYTES: usize = 16 << 20;

pub struct Record {
    pub topic: Topic,
    pub payload: Vec<u8>,
    /// Unknown for one that was read from the spool.
    pub handed_over: Option<Instant>,
    /// Its row, if it is in the spool.
    key: Option<u64>,
}

pub struct Backlog {
    monitor: Arc<Monitor>,
    file: PathBuf,
    pub limit: Option<u64>,
    /// The records that are next, of which the first `sent` went out on this connection.
    head: VecDeque<Record>,
    sent: usize,
    tail: VecDeque<Record>,
    tail_bytes: usize,
    spool: Option<Spool>,
    /// Whether the file may hold rows with keys above `read_to`.
    unread: bool,
    read_to: u64,
    last_key: u64,
    /// Rows that the next commit removes.
    delivered: BTreeSet<u64>,
    committed: Instant,
    failed: Option<Instant>,
}

impl Backlog {
    pub fn new(monitor: Arc<Monitor>, file: PathBuf, limit: Option<u64>) -> Self {
        let mut backlog = Self {
            unread: file.exists(),
            monitor,
            file,
            limit,
            head: VecDeque::new(),
            sent: 0,
            tail: VecDeque::new(),
            tail_bytes: 0,
            spool: None,
            read_to: 0,
            last_key: 0,
            delivered: BTreeSet::new(),
            committed: Instant::now(),
            failed: None,
        };
        if backlog.unread {
            backlog.on_disk(|_, _| Ok(()));
        }
        backlog
    }

    pub fn push(&mut self, topic: Topic, payload: Vec<u8>, handed_over: Instant) {
        self.tail_bytes += payload.len();
        self.tail.push_back(Record { topic, payload, handed_over: Some(handed_over), key: None });
        while self.tail_bytes > MEMORY_BYTES && self.take_from_tail().is_some() {
            count_lost(&self.monitor, 1, "because the broker does not take them and no spool can");
        }
    }

    fn take_from_tail(&mut self) -> Option<Record> {
        self.tail.pop_front().inspect(|record| self.tail_bytes -= record.payload.len())
    }

    /// The next record to send on this connection.
    pub fn next(&mut self) -> Option<&Record> {
        while self.sent == self.head.len() && self.unread && self.read_more() {}
        if self.sent == self.head.len() {
            let record = self.take_from_tail()?;
            self.head.push_back(record);
        }
        self.sent += 1;
        self.head.get(self.sent - 1)
    }

    /// `false` if the spool cannot be read now. Newer messages then go ahead of it.
    fn read_more(&mut self) -> bool {
        let Some(rows) = self.on_disk(|backlog, spool| spool.read(backlog.read_to, WINDOW)) else { return false };
        self.unread = !rows.is_empty();
        for (key, topic, payload) in rows {
            self.read_to = key;
            if !self.delivered.contains(&key) && self.head.iter().all(|record| record.key != Some(key)) {
                self.head.push_back(Record { topic, payload, handed_over: None, key: Some(key) });
            }
        }
        true
    }

    /// Lets go of the oldest record.
    pub fn finish_one(&mut self) -> Option<Record> {
        self.sent = self.sent.saturating_sub(1);
        self.head.pop_front().inspect(|record| self.delivered.extend(record.key))
    }

    /// The connection has gone, so whatever was not acknowledged is to be sent again.
    pub fn rewind(&mut self) {
        self.sent = 0;
    }

    fn unsaved(&self) -> impl Iterator<Item = &Record> {
        self.head.iter().filter(|record| record.key.is_none()).chain(&self.tail)
    }

    /// How many records are only in memory, how many are in the spool, and the space that it takes.
    pub fn depth(&self) -> (u64, u64, u64) {
        let (rows, bytes) = self.spool.as_ref().map_or((0, 0), |spool| (spool.rows, spool.bytes));
        let in_memory = self.head.iter().filter(|record| record.key.is_none()).count() + self.tail.len();
        (in_memory as u64, rows.saturating_sub(self.delivered.len() as u64), bytes)
    }

    /// Does the disk work that is due. `closing` makes all of it due.
    pub fn tend(&mut self, closing: bool) {
        self.failed = self.failed.filter(|_| !closing);
        let spent = !self.unread && self.head.iter().all(|record| record.key.is_none());
        if spent && (self.spool.is_some() || !self.delivered.is_empty()) {
            // Removing the file needs no free space, and gives all of its own back.
            self.spool = None;
            self.delivered.clear();
            let _ = std::fs::remove_file(&self.file);
        }
        let is_due = |since: Instant| closing || since.elapsed() >= SAVE_AFTER;
        let overdue = self.unsaved().next().and_then(|record| record.handed_over).is_some_and(is_due);
        match self.limit {
            Some(limit) if overdue => self.save(limit),
            _ if !self.delivered.is_empty() && is_due(self.committed) => {
                self.committed = Instant::now();
                if self.on_disk(|backlog, spool| spool.commit(&backlog.delivered, &[], u64::MAX)).is_some() {
                    self.delivered.clear();
                }
            }
            _ if spent => report(&self.monitor, "spool", None),
            _ => {}
        }
    }

    fn save(&mut self, limit: u64) {
        // A disk without room leaves the spool open, so that what it holds still goes first.
        if let Err(Trouble::Passing(why) | Trouble::Unreadable(why)) = spool::has_room(store::parent(&self.file)) {
            return self.complain(&why);
        }
        let Some(evicted) = self.on_disk(|backlog, spool| {
            let keyed = (backlog.last_key + 1..).zip(backlog.unsaved());
            let rows: Vec<_> = keyed.map(|(key, record)| (key, record.topic, &record.payload[..])).collect();
            spool.commit(&backlog.delivered, &rows, limit)
        }) else {
            return;
        };
        for record in self.head.iter_mut().filter(|record| record.key.is_none()) {
            self.last_key += 1;
            record.key = Some(self.last_key);
        }
        self.last_key += self.tail.len() as u64;
        (self.tail, self.tail_bytes, self.unread, self.committed) = (VecDeque::new(), 0, true, Instant::now());
        self.delivered.clear();
        report(&self.monitor, "spool", None);
        let lost = evicted.iter().filter(|&&key| self.head.iter().all(|record| record.key != Some(key)));
        let why = "the oldest, because the spool is full; `outputs.mqtt.spool.max_mb` sets its size";
        count_lost(&self.monitor, lost.count() as u64, why);
    }

    /// Opens the spool if need be, and deals with every way in which it can fail.
    fn on_disk<T>(&mut self, work: impl FnOnce(&Self, &mut Spool) -> Result<T, Trouble>) -> Option<T> {
        if self.failed.is_some_and(|at| at.elapsed() < RETRY_AFTER) {
            return None;
        }
        let (_, rows, _) = self.depth();
        let attempt = AssertUnwindSafe(|| {
            let mut spool = self.spool.take().map_or_else(|| Spool::open(&self.file), Ok)?;
            self.last_key = self.last_key.max(spool.last_key);
            // After a failure the store must be opened again, so it is kept only on success.
            work(self, &mut spool).inspect(|_| self.spool = Some(spool))
        });
        let result = catch_unwind(attempt).unwrap_or_else(|_| Err(Trouble::Unreadable("it is damaged".into())));
        match result {
            Ok(value) => {
                self.failed = None;
                return Some(value);
            }
            Err(Trouble::Passing(why)) => {
                self.complain(&why);
                self.failed = Some(Instant::now());
            }
            Err(Trouble::Unreadable(why)) => {
                (self.spool, self.unread, self.delivered) = (None, false, BTreeSet::new());
                let aside = self.file.with_extension("damaged");
                self.failed = std::fs::rename(&self.file, &aside).err().map(|_| Instant::now());
                count_lost(&self.monitor, rows, "with the damaged spool");
                Event::Output.entry().field("OUTPUT", "spool").error(format_args!(
                    "the MQTT spool cannot be read: {why}. It is set aside as {}, and its messages are not sent",
                    aside.display()
                ));
            }
        }
        None
    }

    fn complain(&self, why: &str) {
        let problem = format!(
            "the MQTT spool {} cannot be used: {why}. Messages wait in memory; free some space or check `state_dir`",
            self.file.display()
        );
        report(&self.monitor, "spool", Some(problem));
    }
}
