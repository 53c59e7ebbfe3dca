//! Decides which messages are published.

use super::settings::MqttSettings;
use crate::domain::{Message, Timestamp};

/// Thins the detections topic by `max_per_second` and `only_non_empty`. Events and alarms are never thinned.
#[derive(Default)]
pub struct Selection {
    /// When the last published message was due, which may be a little before it came.
    last_due: Option<Timestamp>,
    last_was_empty: bool,
}

impl Selection {
    /// Whether to publish `message`. If so, it counts as published.
    pub fn admit(&mut self, message: &Message, settings: &MqttSettings, now: Timestamp) -> bool {
        let due = self.last_due.map_or(now, |last_due| last_due + settings.min_interval);
        if now < due {
            return false;
        }
        // A fault is not "nothing there", and the first empty message tells that the objects have gone.
        let is_empty = message.detections.is_empty() && message.faults.is_empty() && message.alarms.is_empty();
        if settings.only_non_empty && is_empty && self.last_was_empty {
            return false;
        }
        // Frames come a little after the due times. Counting from those, and not from the frames, gives the full rate.
        let is_on_schedule = now < due + settings.min_interval;
        self.last_due = Some(if is_on_schedule { due } else { now });
        self.last_was_empty = is_empty;
        true
    }
}
