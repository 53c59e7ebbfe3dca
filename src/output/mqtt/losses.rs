//! Messages that will never reach the broker: counted, logged once for each spell, and a symptom while it lasts.

use std::sync::Arc;
use std::time::Duration;

use super::problems::NAME;
use crate::domain::{Symptom, Timestamp};
use crate::telemetry::{Event, Monitor};

/// A spell ends this long after its last loss. A full spool loses messages at each commit, which is more often.
const SPELL_LASTS: Duration = Duration::from_secs(5);

/// Why messages were lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    MemoryFull,
    SpoolFull,
    SpoolDamaged,
    TooLarge,
    Refused,
    Stopped,
}

impl Loss {
    fn cause(self) -> &'static str {
        match self {
            Self::MemoryFull => "because the broker does not take them and no spool can",
            Self::SpoolFull => "the oldest, because the spool is full",
            Self::SpoolDamaged => "with the damaged spool",
            Self::TooLarge => "because they are over 1 MB",
            Self::Refused => "one at a time, because the broker hangs up at it or never acknowledges it",
            Self::Stopped => "at the stop, because neither the broker nor a spool took them",
        }
    }

    fn fix(self) -> &'static str {
        match self {
            Self::MemoryFull | Self::Stopped => "turn `outputs.mqtt.spool` on, and leave it room on the disk",
            Self::SpoolFull => "raise `outputs.mqtt.spool.max_mb`",
            Self::SpoolDamaged => "check the disk that holds `state_dir`",
            Self::TooLarge => "raise `model.min_score`",
            Self::Refused => "check the broker's size limit and access list",
        }
    }
}

/// The account of lost messages.
pub struct Losses {
    monitor: Arc<Monitor>,
    last: Option<LastLoss>,
}

struct LastLoss {
    loss: Loss,
    time: Timestamp,
}

impl Losses {
    pub fn new(monitor: Arc<Monitor>) -> Self {
        Self { monitor, last: None }
    }

    pub fn count(&mut self, count: u64, loss: Loss, now: Timestamp) {
        if count == 0 {
            return;
        }
        self.monitor.output_dropped(NAME, count);
        if self.current(now) != Some(loss) {
            let text = format!("MQTT messages lost: {count}, {}; {}", loss.cause(), loss.fix());
            Event::Output.entry().field("OUTPUT", "mqtt_loss").warn(text);
        }
        self.last = Some(LastLoss { loss, time: now });
    }

    fn current(&self, now: Timestamp) -> Option<Loss> {
        self.last.as_ref().filter(|last| now.since(last.time) < SPELL_LASTS).map(|last| last.loss)
    }

    /// Adds the present spell, if there is one, to the symptom that the broker gives, if there is one.
    pub fn add_to(&self, symptom: Option<Symptom>, now: Timestamp) -> Option<Symptom> {
        let Some(loss) = self.current(now) else { return symptom };
        let cause = format!("MQTT messages are being lost, {}", loss.cause());
        let Some(symptom) = symptom else { return Some(Symptom::new(NAME, cause, loss.fix())) };
        let fix = format!("{}. To lose no more, {}", symptom.fix, loss.fix());
        Some(Symptom::new(NAME, format!("{}. {cause}", symptom.cause), fix))
    }
}
