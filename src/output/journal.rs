//! Detections in the log: an entry for each zone event, and one when what is seen changes, at a limited rate.

use std::time::Duration;

use super::contract::{Delivery, Launcher, Output, OutputServices};
use super::describe::{describe_event, describe_objects};
use super::queue::Waker;
use super::report::Report;
use crate::config::{Config, JournalConfig};
use crate::domain::{FaultKind, Message, Timestamp, ZoneEvent};
use crate::error::Result;
use crate::telemetry::Event;

/// An entry lists at most this many objects in its `DETECTIONS` field.
const MAX_LISTED: usize = 32;

/// The output that writes to the log.
pub struct Journal {
    settings: JournalConfig,
    last_entry: Option<LastEntry>,
}

/// The last entry about detections.
struct LastEntry {
    time: Timestamp,
    seen: String,
}

impl Output for Journal {
    type Settings = JournalConfig;
    const NAME: &'static str = "journal";

    fn read_settings(config: &Config, launcher: Launcher) -> Result<Option<JournalConfig>> {
        Ok(config.outputs.journal(launcher == Launcher::Systemd))
    }

    fn open(settings: JournalConfig, _: &OutputServices, _: Waker) -> Result<Self> {
        Ok(Self { settings, last_entry: None })
    }

    fn deliver(&mut self, report: Report) -> Delivery {
        if let Some(message) = &report.message {
            for event in &message.events {
                log_event(message, event);
            }
            self.log_change(message, report.handed_over);
        }
        Delivery::Done
    }

    fn reconfigure(&mut self, settings: JournalConfig) -> Result<()> {
        if settings != self.settings {
            self.settings = settings;
            self.last_entry = None;
        }
        Ok(())
    }
}

impl Journal {
    fn log_change(&mut self, message: &Message, now: Timestamp) {
        let min_interval = Duration::from_secs_f64(1.0 / self.settings.max_per_second);
        if self.last_entry.as_ref().is_some_and(|last| now < last.time + min_interval) {
            return;
        }
        // A faulty run did not see "nothing"; the fault has an entry of its own.
        let is_faulty = message.faults.iter().any(|fault| fault.kind == FaultKind::NotFinite);
        let has_no_frames = message.frames.visible.is_none() && message.frames.infrared.is_none();
        if has_no_frames || (is_faulty && message.detections.is_empty()) {
            return;
        }
        let seen = describe_objects(&message.detections);
        if self.last_entry.as_ref().is_some_and(|last| last.seen == seen) {
            return;
        }
        log_detections(message, &seen);
        self.last_entry = Some(LastEntry { time: now, seen });
    }
}

fn log_event(message: &Message, event: &ZoneEvent) {
    Event::Zone
        .entry()
        .field("SEQ", message.seq)
        .field("ZONE_EVENT", event.kind)
        .field("TRACK", event.track)
        .field("LABEL", &event.label)
        .field("ZONE", event.place())
        .info(describe_event(event));
}

fn log_detections(message: &Message, seen: &str) {
    let count = message.detections.len();
    let listed = &message.detections[..count.min(MAX_LISTED)];
    Event::Detections
        .entry()
        .field("SEQ", message.seq)
        .field("MODE", message.mode)
        .field("COUNT", count)
        .field("DETECTIONS", serde_json::to_string(listed).unwrap_or_default())
        .info(format_args!("seeing {seen} ({})", message.mode));
}
