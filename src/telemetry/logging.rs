//! Sends the log to the journal under systemd and to standard error elsewhere, without passwords and at a bounded rate.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use log::kv::{Key, Value, VisitSource};
use log::{LevelFilter, Log, Metadata, Record};
use systemd_journal_logger::JournalLog;

use super::Event;
use super::log_writer::{Line, LogCounts, LogWriter};
use crate::domain::{Timestamp, redact};
use crate::error::Result;
use crate::sync::lock;

/// An entry's text is cut to this many bytes.
const MAX_LENGTH: usize = 4000;

static LOGGER: OnceLock<Logger> = OnceLock::new();
static RIG: OnceLock<String> = OnceLock::new();

/// How many entries of one kind may be written.
#[derive(Clone, Copy)]
struct RateLimit {
    burst: f32,
    per_second: f32,
}

impl RateLimit {
    fn of(event: Option<Event>) -> Self {
        use Event::{BuildProgress, ModelNote, ModelReady, ModelRejected, ReloadFailed, Reloaded};
        match event {
            // The rig file sets the rate of these.
            Some(Event::Detections | Event::Summary) => Self { burst: 200.0, per_second: 100.0 },
            Some(Event::Alarm) => Self { burst: 500.0, per_second: 20.0 },
            Some(Event::Zone | Event::NearMiss | Event::Arming) => Self { burst: 100.0, per_second: 5.0 },
            Some(ModelNote | BuildProgress | ModelReady | ModelRejected | Reloaded | ReloadFailed) => {
                Self { burst: 40.0, per_second: 0.2 }
            }
            _ => Self { burst: 10.0, per_second: 1.0 / 30.0 },
        }
    }
}

/// The rate limit's account of one kind of entry.
struct TokenBucket {
    limit: RateLimit,
    tokens: f32,
    filled: Timestamp,
    suppressed: u64,
}

impl TokenBucket {
    fn full(limit: RateLimit, now: Timestamp) -> Self {
        Self { limit, tokens: limit.burst, filled: now, suppressed: 0 }
    }

    /// `None` if the entry must be dropped, else how many were dropped before it.
    fn take(&mut self, now: Timestamp) -> Option<u64> {
        let earned = now.since(self.filled).as_secs_f32() * self.limit.per_second;
        self.tokens = (self.tokens + earned).min(self.limit.burst);
        self.filled = now;
        if self.tokens < 1.0 {
            self.suppressed += 1;
            return None;
        }
        self.tokens -= 1.0;
        Some(std::mem::take(&mut self.suppressed))
    }
}

struct Logger {
    writer: LogWriter,
    /// By kind of entry. The keys come from the code, never from input, so the map stays small.
    buckets: Mutex<HashMap<String, TokenBucket>>,
}

impl Logger {
    /// See [`TokenBucket::take`].
    fn admit(&self, record: &Record) -> Option<u64> {
        let field = |name| {
            let value = record.key_values().get(Key::from_str(name));
            value.map(|value| value.to_string()).unwrap_or_default()
        };
        let name = field("EVENT");
        let limit = RateLimit::of(Event::ALL.iter().copied().find(|event| event.name() == name));
        let subject = ["CAMERA", "OUTPUT", "PROBLEM"].map(field).join(" ");
        let kind = format!("{name} {subject} {} {:?}", record.level(), record.line());
        let now = Timestamp::now();
        lock(&self.buckets).entry(kind).or_insert(TokenBucket::full(limit, now)).take(now)
    }
}

/// Collects an entry's fields.
#[derive(Default)]
struct Fields {
    all: Vec<(String, String)>,
}

impl VisitSource<'_> for Fields {
    fn visit_pair(&mut self, key: Key, value: Value) -> Result<(), log::kv::Error> {
        self.all.push((key.to_string(), value.to_string()));
        Ok(())
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= log::max_level() && metadata.target().starts_with("pitviper")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let Some(suppressed) = self.admit(record) else { return };
        let mut text = redact(&record.args().to_string()).replace(|c: char| c.is_control() && c != '\n', " ");
        text.truncate(text.floor_char_boundary(MAX_LENGTH));
        if suppressed > 0 {
            text += &format!(" ({suppressed} entries like this were left out)");
        }
        let mut fields = Fields::default();
        // Collecting them cannot fail.
        let _ = record.key_values().visit(&mut fields);
        fields.all.extend(RIG.get().map(|rig| ("RIG".to_owned(), rig.clone())));
        self.writer.write(Line { level: record.level(), text, fields: fields.all });
    }

    fn flush(&self) {
        self.writer.flush();
    }
}

pub fn under_systemd() -> bool {
    systemd_journal_logger::connected_to_journal() || std::env::var_os("NOTIFY_SOCKET").is_some()
}

/// `PITVIPER_LOG` sets the level: `error`, `warn`, `info` or `debug`.
pub fn install() {
    let journal = systemd_journal_logger::connected_to_journal().then(|| JournalLog::new().ok()).flatten();
    let journal = journal.map(|journal| journal.with_syslog_identifier("pitviper".into()));
    let level = std::env::var("PITVIPER_LOG").ok().and_then(|level| level.parse().ok());
    log::set_max_level(level.unwrap_or(LevelFilter::Info));
    let logger = LOGGER.get_or_init(|| Logger { writer: LogWriter::new(journal), buckets: Mutex::default() });
    // It fails only if it is installed already.
    let _ = log::set_logger(logger);
}

/// From now on, logging never waits: entries that cannot be written are queued, and then dropped and counted.
pub fn never_block() -> Result<()> {
    LOGGER.get().map_or(Ok(()), |logger| logger.writer.detach())
}

pub fn counts() -> LogCounts {
    LOGGER.get().map(|logger| logger.writer.counts()).unwrap_or_default()
}

/// Every later journal entry carries the rig's name.
pub fn name_rig(name: &str) {
    RIG.get_or_init(|| name.to_owned());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_of_errors_at_30_hz_leaves_130_entries_that_account_for_the_rest() {
        let start = Timestamp::default();
        let mut bucket = TokenBucket::full(RateLimit::of(Some(Event::CameraLost)), start);
        let at = |tick: u64| start + std::time::Duration::from_micros(tick * 33_334);
        let written: Vec<u64> = (0..108_000).filter_map(|tick| bucket.take(at(tick))).collect();
        assert!((128..=130).contains(&written.len()), "{}", written.len());
        assert_eq!(written.len() as u64 + written.iter().sum::<u64>() + bucket.suppressed, 108_000);
    }
}
