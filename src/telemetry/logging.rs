//! Sends the log to the journal under systemd and to standard error elsewhere, without passwords and at a bounded rate.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use log::kv::Key;
use log::{Level, LevelFilter, Log, Metadata, Record};
use systemd_journal_logger::JournalLog;

use crate::domain::redact;
use crate::sync::lock;

const MAX_LENGTH: usize = 4000;

static RIG: OnceLock<String> = OnceLock::new();

/// A token bucket for one kind of entry.
struct Allowance {
    tokens: f32,
    at: Instant,
    suppressed: u64,
}

impl Allowance {
    /// `None` if the entry must be dropped, else how many were dropped before it.
    fn take(&mut self, now: Instant, (burst, per_second): (f32, f32)) -> Option<u64> {
        (self.tokens, self.at) = ((self.tokens + (now - self.at).as_secs_f32() * per_second).min(burst), now);
        if self.tokens < 1.0 {
            self.suppressed += 1;
            return None;
        }
        self.tokens -= 1.0;
        Some(std::mem::take(&mut self.suppressed))
    }
}

/// The burst and the lasting rate for each kind of entry.
fn limit(event: &str) -> (f32, f32) {
    match event {
        // The rig file sets the rate of these.
        "detections" | "summary" => (200.0, 100.0),
        "zone" => (100.0, 5.0),
        "model_note" | "build_progress" | "model_ready" | "model_rejected" | "reloaded" | "reload_failed" => {
            (40.0, 0.2)
        }
        _ => (10.0, 1.0 / 30.0),
    }
}

struct Logger {
    journal: Option<JournalLog>,
    /// The keys come from the code, never from input, so the map stays small.
    allowances: Mutex<HashMap<String, Allowance>>,
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= log::max_level() && metadata.target().starts_with("pitviper")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let field =
            |name| record.key_values().get(Key::from_str(name)).map(|value| value.to_string()).unwrap_or_default();
        let (event, now) = (field("EVENT"), Instant::now());
        let kind = format!("{event} {} {} {} {:?}", field("CAMERA"), field("OUTPUT"), record.level(), record.line());
        let fresh = Allowance { tokens: f32::MAX, at: now, suppressed: 0 };
        let Some(suppressed) = lock(&self.allowances).entry(kind).or_insert(fresh).take(now, limit(&event)) else {
            return;
        };
        let mut text = redact(&record.args().to_string()).replace(|c: char| c.is_control() && c != '\n', " ");
        text.truncate(text.floor_char_boundary(MAX_LENGTH));
        if suppressed > 0 {
            text += &format!(" ({suppressed} entries like this were left out)");
        }
        // With the log itself failing there is nowhere to say so, and detection must go on.
        let _ = match &self.journal {
            Some(journal) => {
                let rig = RIG.get().map(|rig| ("RIG", rig.as_str()));
                let fields: [&dyn log::kv::Source; 2] = [record.key_values(), &rig];
                journal.journal_send(
                    &Record::builder()
                        .level(record.level())
                        .target("pitviper")
                        .key_values(&fields)
                        .args(format_args!("{text}"))
                        .build(),
                )
            }
            None => {
                let prefix = match record.level() {
                    Level::Error => "error: ",
                    Level::Warn => "warning: ",
                    _ => "",
                };
                std::io::stderr().write_all(format!("{prefix}{text}\n").as_bytes())
            }
        };
    }

    fn flush(&self) {}
}

pub fn under_systemd() -> bool {
    systemd_journal_logger::connected_to_journal() || std::env::var_os("NOTIFY_SOCKET").is_some()
}

/// `PITVIPER_LOG` sets the level: `error`, `warn`, `info` or `debug`.
pub fn install() {
    let journal = systemd_journal_logger::connected_to_journal().then(|| JournalLog::new().ok()).flatten();
    let journal = journal.map(|journal| journal.with_syslog_identifier("pitviper".into()));
    log::set_max_level(
        std::env::var("PITVIPER_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::Info),
    );
    let _ = log::set_boxed_logger(Box::new(Logger { journal, allowances: Mutex::default() }));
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
        let start = Instant::now();
        let mut allowance = Allowance { tokens: f32::MAX, at: start, suppressed: 0 };
        let at = |tick: u64| start + std::time::Duration::from_micros(tick * 33_334);
        let written: Vec<u64> =
            (0..108_000).filter_map(|tick| allowance.take(at(tick), limit("camera_lost"))).collect();
        assert!((128..=130).contains(&written.len()), "{}", written.len());
        assert_eq!(written.len() as u64 + written.iter().sum::<u64>() + allowance.suppressed, 108_000);
    }
}
