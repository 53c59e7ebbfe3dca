//! The two backlogs of the MQTT output. Alarms have their own, so that hours of detections neither go before them nor
//! push them out of a full spool.

use std::sync::Arc;
use std::time::Duration;

use super::problems::NAME;
use super::settings::MqttSettings;
use crate::domain::{Symptom, Timestamp};
use crate::output::backlog::{Backlog, Depth, Destination, SAVE_AFTER, SAVE_ALARMS_AFTER};
use crate::telemetry::Monitor;

static FOR_MESSAGES: Destination =
    Destination { output: NAME, spool_problem: "spool", title: "MQTT", receiver: "the broker" };
static FOR_ALARMS: Destination = Destination { spool_problem: "spool_alarms", title: "MQTT alarm", ..FOR_MESSAGES };

/// Names one of the backlogs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Alarms,
    /// Detections and zone events.
    Messages,
}

impl Lane {
    /// In the order in which they are served.
    pub const BOTH: [Self; 2] = [Self::Alarms, Self::Messages];
}

/// Both backlogs.
pub struct Lanes {
    alarms: Backlog,
    messages: Backlog,
}

impl Lanes {
    pub fn open(monitor: &Arc<Monitor>, settings: &MqttSettings, now: Timestamp) -> Self {
        let open = |destination, file| Backlog::open(destination, monitor.clone(), file, settings.spool_limit, now);
        Self {
            alarms: open(&FOR_ALARMS, settings.spool_file.with_extension("alarms.redb")),
            messages: open(&FOR_MESSAGES, settings.spool_file.clone()),
        }
    }

    pub fn get(&mut self, lane: Lane) -> &mut Backlog {
        match lane {
            Lane::Alarms => &mut self.alarms,
            Lane::Messages => &mut self.messages,
        }
    }

    pub fn both(&mut self) -> [&mut Backlog; 2] {
        [&mut self.alarms, &mut self.messages]
    }

    /// Has everything that was sent and not acknowledged sent again.
    pub fn rewind(&mut self) {
        self.alarms.rewind();
        self.messages.rewind();
    }

    /// Does the disk work that is due.
    pub fn maintain(&mut self, is_connected: bool, now: Timestamp) {
        self.alarms.maintain(if is_connected { SAVE_ALARMS_AFTER } else { Duration::ZERO }, now);
        self.messages.maintain(SAVE_AFTER, now);
    }

    pub fn depth(&self) -> Depth {
        let alarms = self.alarms.depth();
        let messages = self.messages.depth();
        Depth {
            in_memory: alarms.in_memory + messages.in_memory,
            spooled: alarms.spooled + messages.spooled,
            spool_bytes: alarms.spool_bytes + messages.spool_bytes,
        }
    }

    /// Adds the present losses to the symptom that the broker gives.
    pub fn add_losses_to(&self, symptom: Option<Symptom>, now: Timestamp) -> Option<Symptom> {
        self.alarms.losses.add_to(self.messages.losses.add_to(symptom, now), now)
    }
}
