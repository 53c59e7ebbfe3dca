//! Writes log entries to the journal or to standard error. In the daemon it does so on a thread of its own, so that a
//! reader that has stalled holds up nothing else.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use log::{Level, Record};
use systemd_journal_logger::JournalLog;

use crate::domain::Timestamp;
use crate::error::Result;
use crate::sync::spawn;

/// The most entries that wait to be written. Past it, new ones are dropped and counted.
const CAPACITY: usize = 1024;
/// At the exit, the entries that wait get this long to be written.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

/// An entry, ready to be written.
pub struct Line {
    pub level: Level,
    pub text: String,
    /// For the journal.
    pub fields: Vec<(String, String)>,
}

/// How the log's writing has gone.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogCounts {
    pub waiting: u64,
    pub written: u64,
    pub dropped: u64,
}

#[derive(Default)]
struct Destination {
    /// Standard error is used without it.
    journal: Option<JournalLog>,
    waiting: AtomicU64,
    written: AtomicU64,
    dropped: AtomicU64,
}

impl Destination {
    fn write(&self, line: &Line) {
        // With the log itself failing there is nowhere to say so, and detection must go on.
        let _ = match &self.journal {
            Some(journal) => write_to_journal(journal, line),
            None => write_to_stderr(line),
        };
        self.written.fetch_add(1, Relaxed);
    }
}

fn write_to_journal(journal: &JournalLog, line: &Line) -> std::io::Result<()> {
    let fields: Vec<(&str, &str)> = line.fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let mut builder = Record::builder();
    builder.level(line.level).target("pitviper").key_values(&fields);
    journal.journal_send(&builder.args(format_args!("{}", line.text)).build())
}

fn write_to_stderr(line: &Line) -> std::io::Result<()> {
    let prefix = match line.level {
        Level::Error => "error: ",
        Level::Warn => "warning: ",
        _ => "",
    };
    std::io::stderr().write_all(format!("{prefix}{}\n", line.text).as_bytes())
}

/// Writes each line at once, until [`Self::detach`] is called.
pub struct LogWriter {
    destination: Arc<Destination>,
    queue: OnceLock<SyncSender<Line>>,
}

impl LogWriter {
    pub fn new(journal: Option<JournalLog>) -> Self {
        Self { destination: Arc::new(Destination { journal, ..Destination::default() }), queue: OnceLock::new() }
    }

    /// From now on, [`Self::write`] never waits.
    pub fn detach(&self) -> Result<()> {
        let (queue, lines) = sync_channel::<Line>(CAPACITY);
        let destination = self.destination.clone();
        spawn("log", move || {
            let mut told_of = 0;
            for line in lines {
                destination.write(&line);
                let dropped = destination.dropped.load(Relaxed);
                if dropped > told_of {
                    let text = format!("{} log entries were dropped, because the log was not read", dropped - told_of);
                    destination.write(&Line { level: Level::Warn, text, fields: Vec::new() });
                    told_of = dropped;
                }
                destination.waiting.fetch_sub(1, Relaxed);
            }
        })?;
        self.queue.get_or_init(|| queue);
        Ok(())
    }

    pub fn write(&self, line: Line) {
        let Some(queue) = self.queue.get() else {
            self.destination.write(&line);
            return;
        };
        self.destination.waiting.fetch_add(1, Relaxed);
        if queue.try_send(line).is_err() {
            self.destination.waiting.fetch_sub(1, Relaxed);
            self.destination.dropped.fetch_add(1, Relaxed);
        }
    }

    pub fn flush(&self) {
        let deadline = Timestamp::now() + FLUSH_PATIENCE;
        while self.counts().waiting > 0 && Timestamp::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn counts(&self) -> LogCounts {
        let Destination { waiting, written, dropped, .. } = &*self.destination;
        LogCounts { waiting: waiting.load(Relaxed), written: written.load(Relaxed), dropped: dropped.load(Relaxed) }
    }
}
