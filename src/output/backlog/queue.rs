//! Everything that a destination has yet to acknowledge, in order: the head, then the spool, then the tail.
//!
//! While it keeps up, messages pass from the tail through the head and the disk is never touched.

use std::collections::{BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::destination::Destination;
use super::losses::{Loss, Losses};
use super::spool::{self, Row, Spool, SpoolError};
use super::topic::Topic;
use crate::domain::{Symptom, Timestamp};
use crate::output::problem::{clear_problem, raise_problem};
use crate::store;
use crate::telemetry::{Event, Monitor};

/// A message that has waited this long goes to disk, with all after it. A crash loses no more than this.
pub const SAVE_AFTER: Duration = Duration::from_secs(2);
/// The same for an alarm, while its destination seems to be there. Otherwise it goes to disk at once.
pub const SAVE_ALARMS_AFTER: Duration = Duration::from_millis(150);
/// How many rows are read from the spool at a time.
const READ_ROWS: usize = 64;
/// How long the spool is left alone after it has failed.
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// The tail's limit, which matters when the spool is off or fails.
const MAX_TAIL_BYTES: usize = 16 << 20;

/// A message that a destination has yet to acknowledge.
pub struct PendingMessage {
    pub topic: Topic,
    pub payload: Vec<u8>,
    /// Unknown for one that was read from the spool.
    pub handed_over: Option<Timestamp>,
    /// Its row, if it is in the spool.
    key: Option<u64>,
}

/// How much waits.
pub struct Depth {
    /// Messages that are only in memory.
    pub in_memory: u64,
    /// Messages in the spool.
    pub spooled: u64,
    /// The space that the spool takes.
    pub spool_bytes: u64,
}

impl Depth {
    pub fn waiting(&self) -> u64 {
        self.in_memory + self.spooled
    }
}

/// The ordered queue of pending messages, in memory and on disk.
pub struct Backlog {
    destination: &'static Destination,
    monitor: Arc<Monitor>,
    pub losses: Losses,
    spool_file: PathBuf,
    /// In bytes. Without one, nothing is added to the spool, but what it holds is still sent.
    pub spool_limit: Option<u64>,
    /// The oldest messages, which have been or are about to be sent.
    head: VecDeque<PendingMessage>,
    /// How many of the head went out on this connection.
    sent: usize,
    /// The newest messages, which are neither sent nor saved.
    tail: VecDeque<PendingMessage>,
    tail_bytes: usize,
    /// Absent while there is no file, and after a failure.
    spool: Option<Spool>,
    /// Whether the file may hold rows with keys above `last_read_key`.
    has_unread_rows: bool,
    last_read_key: u64,
    /// The highest key that a row has been given.
    last_key: u64,
    /// Rows that the next commit removes.
    delivered_keys: BTreeSet<u64>,
    last_commit: Timestamp,
    /// When the spool failed, if it has not worked since.
    last_failure: Option<Timestamp>,
}

impl Backlog {
    /// Starts with what an earlier run left in the spool. Checking a large one takes long.
    pub fn open(
        destination: &'static Destination,
        monitor: Arc<Monitor>,
        spool_file: PathBuf,
        spool_limit: Option<u64>,
        now: Timestamp,
    ) -> Self {
        let mut backlog = Self {
            has_unread_rows: spool_file.exists(),
            losses: Losses::new(destination, monitor.clone()),
            destination,
            monitor,
            spool_file,
            spool_limit,
            head: VecDeque::new(),
            sent: 0,
            tail: VecDeque::new(),
            tail_bytes: 0,
            spool: None,
            last_read_key: 0,
            last_key: 0,
            delivered_keys: BTreeSet::new(),
            last_commit: now,
            last_failure: None,
        };
        if backlog.has_unread_rows {
            backlog.with_spool(now, |_, _| Ok(()));
        }
        backlog
    }

    /// Adds a message. If the tail is then too large, its oldest are lost.
    pub fn push(&mut self, topic: Topic, payload: Vec<u8>, handed_over: Timestamp) {
        self.tail_bytes += payload.len();
        self.tail.push_back(PendingMessage { topic, payload, handed_over: Some(handed_over), key: None });
        while self.tail_bytes > MAX_TAIL_BYTES && self.take_from_tail().is_some() {
            self.losses.count(1, Loss::MemoryFull, handed_over);
        }
    }

    fn take_from_tail(&mut self) -> Option<PendingMessage> {
        let message = self.tail.pop_front()?;
        self.tail_bytes -= message.payload.len();
        Some(message)
    }

    /// The next message to send on this connection. It stays until [`Self::remove_oldest`].
    pub fn next_to_send(&mut self, now: Timestamp) -> Option<&PendingMessage> {
        while self.sent == self.head.len() && self.has_unread_rows {
            let read = self.with_spool(now, |backlog, spool| spool.read(backlog.last_read_key, READ_ROWS));
            // If the spool cannot be read now, newer messages go ahead of it.
            let Some(rows) = read else { break };
            self.extend_head(rows);
        }
        if self.sent == self.head.len() {
            let message = self.take_from_tail()?;
            self.head.push_back(message);
        }
        self.sent += 1;
        self.head.get(self.sent - 1)
    }

    fn extend_head(&mut self, rows: Vec<Row<Vec<u8>>>) {
        self.has_unread_rows = !rows.is_empty();
        for Row { key, topic, payload } in rows {
            self.last_read_key = key;
            // A message that was saved from the head has been sent from there.
            if !self.delivered_keys.contains(&key) && !self.head_has(key) {
                self.head.push_back(PendingMessage { topic, payload, handed_over: None, key: Some(key) });
            }
        }
    }

    fn head_has(&self, key: u64) -> bool {
        self.head.iter().any(|message| message.key == Some(key))
    }

    /// Lets go of the oldest message, which has been delivered or given up.
    pub fn remove_oldest(&mut self) -> Option<PendingMessage> {
        self.sent = self.sent.saturating_sub(1);
        let message = self.head.pop_front()?;
        if let Some(key) = message.key {
            self.delivered_keys.insert(key);
        }
        Some(message)
    }

    /// The connection has gone, so whatever was not acknowledged is to be sent again.
    pub fn rewind(&mut self) {
        self.sent = 0;
    }

    fn unsaved_in_head(&self) -> impl Iterator<Item = &PendingMessage> {
        self.head.iter().filter(|message| message.key.is_none())
    }

    /// The messages that are only in memory, oldest first.
    fn unsaved(&self) -> impl Iterator<Item = &PendingMessage> {
        self.unsaved_in_head().chain(&self.tail)
    }

    pub fn depth(&self) -> Depth {
        let rows = self.spool.as_ref().map_or(0, |spool| spool.rows);
        Depth {
            in_memory: (self.unsaved_in_head().count() + self.tail.len()) as u64,
            spooled: rows.saturating_sub(self.delivered_keys.len() as u64),
            spool_bytes: self.spool.as_ref().map_or(0, |spool| spool.bytes),
        }
    }

    /// Does all the disk work at once, even if the spool has just failed, and counts what it cannot take as lost.
    pub fn close(&mut self, now: Timestamp) {
        self.last_failure = None;
        self.maintain(Duration::ZERO, now);
        self.losses.count(self.depth().in_memory, Loss::Stopped, now);
        clear_problem(&self.monitor, self.destination.spool_problem);
    }

    /// Brings the spool up to date, if a change has waited for `delay`.
    pub fn maintain(&mut self, delay: Duration, now: Timestamp) {
        let spool_is_drained = !self.has_unread_rows && self.head.iter().all(|message| message.key.is_none());
        if spool_is_drained && (self.spool.is_some() || !self.delivered_keys.is_empty()) {
            self.remove_spool();
        }
        let is_due = |since: Timestamp| now.since(since) >= delay;
        let oldest_unsaved = self.unsaved().next().and_then(|message| message.handed_over);
        if let Some(limit) = self.spool_limit
            && oldest_unsaved.is_some_and(is_due)
        {
            self.save(limit, now);
        } else if !self.delivered_keys.is_empty() && is_due(self.last_commit) {
            self.remove_delivered_rows(now);
        } else if spool_is_drained {
            clear_problem(&self.monitor, self.destination.spool_problem);
        }
    }

    /// Removing the file needs no free space, and gives all of its own back.
    fn remove_spool(&mut self) {
        self.spool = None;
        self.delivered_keys.clear();
        let _ = std::fs::remove_file(&self.spool_file);
    }

    fn remove_delivered_rows(&mut self, now: Timestamp) {
        self.last_commit = now;
        let committed = self.with_spool(now, |backlog, spool| spool.commit(&backlog.delivered_keys, &[], u64::MAX));
        if committed.is_some() {
            self.delivered_keys.clear();
        }
    }

    /// Writes every unsaved message to the spool. Those of the head also stay in memory.
    fn save(&mut self, limit: u64, now: Timestamp) {
        // A disk without room leaves the spool open, so that what it holds still goes first.
        if let Err(SpoolError::Transient(why) | SpoolError::Unreadable(why)) =
            spool::check_room(store::parent(&self.spool_file))
        {
            self.raise_spool_problem(&why);
            return;
        }
        let commit =
            |backlog: &Self, spool: &mut Spool| spool.commit(&backlog.delivered_keys, &backlog.unsaved_rows(), limit);
        let Some(evicted_keys) = self.with_spool(now, commit) else { return };
        self.mark_saved(now);
        clear_problem(&self.monitor, self.destination.spool_problem);
        let lost = evicted_keys.into_iter().filter(|&key| !self.head_has(key)).count();
        self.losses.count(lost as u64, Loss::SpoolFull, now);
    }

    fn unsaved_rows(&self) -> Vec<Row<&[u8]>> {
        let mut rows = Vec::new();
        for (key, message) in (self.last_key + 1..).zip(self.unsaved()) {
            rows.push(Row { key, topic: message.topic, payload: message.payload.as_slice() });
        }
        rows
    }

    /// Gives out the keys in the order of [`Self::unsaved_rows`], and forgets the tail.
    fn mark_saved(&mut self, now: Timestamp) {
        for message in &mut self.head {
            if message.key.is_none() {
                self.last_key += 1;
                message.key = Some(self.last_key);
            }
        }
        self.last_key += self.tail.len() as u64;
        self.tail = VecDeque::new();
        self.tail_bytes = 0;
        self.has_unread_rows = true;
        self.last_commit = now;
        self.delivered_keys.clear();
    }

    /// Does `work` on the spool, and deals with every way in which that can fail. `None` if it was not done.
    fn with_spool<T>(
        &mut self,
        now: Timestamp,
        work: impl FnOnce(&Self, &mut Spool) -> Result<T, SpoolError>,
    ) -> Option<T> {
        if self.last_failure.is_some_and(|failed| now.since(failed) < RETRY_AFTER) {
            return None;
        }
        let spooled = self.depth().spooled;
        // redb may panic on a damaged file.
        let attempt = catch_unwind(AssertUnwindSafe(|| self.open_spool_and(work)));
        match attempt {
            Ok(Ok(value)) => {
                self.last_failure = None;
                return Some(value);
            }
            Ok(Err(SpoolError::Transient(why))) => {
                self.raise_spool_problem(&why);
                self.last_failure = Some(now);
            }
            Ok(Err(SpoolError::Unreadable(why))) => self.set_spool_aside(&why, spooled, now),
            Err(_) => self.set_spool_aside("it is damaged", spooled, now),
        }
        None
    }

    fn open_spool_and<T>(
        &mut self,
        work: impl FnOnce(&Self, &mut Spool) -> Result<T, SpoolError>,
    ) -> Result<T, SpoolError> {
        let mut spool = match self.spool.take() {
            Some(spool) => spool,
            None => Spool::open(&self.spool_file)?,
        };
        self.last_key = self.last_key.max(spool.last_key);
        let value = work(self, &mut spool)?;
        // After a failure the database must be opened again, so it is kept only on success.
        self.spool = Some(spool);
        Ok(value)
    }

    fn set_spool_aside(&mut self, why: &str, lost: u64, now: Timestamp) {
        self.spool = None;
        self.has_unread_rows = false;
        self.delivered_keys.clear();
        let aside = self.spool_file.with_extension("damaged");
        let renamed = std::fs::rename(&self.spool_file, &aside);
        self.last_failure = if renamed.is_ok() { None } else { Some(now) };
        self.losses.count(lost, Loss::SpoolDamaged, now);
        Event::Output.entry().field("OUTPUT", self.destination.spool_problem).error(format_args!(
            "the {} spool cannot be read: {why}. It is set aside as {}, and its messages are not sent",
            self.destination.title,
            aside.display()
        ));
    }

    fn raise_spool_problem(&self, why: &str) {
        let file = self.spool_file.display();
        let Destination { spool_problem, title, .. } = self.destination;
        let cause = format!("the {title} spool {file} cannot be used: {why}. Messages wait in memory");
        raise_problem(&self.monitor, Symptom::new(*spool_problem, cause, "free some space or check `state_dir`"));
    }
}

#[cfg(test)]
mod tests;
