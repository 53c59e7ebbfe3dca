//! Messages that will never arrive: counted, logged once for each spell, and a symptom while it lasts.

use std::sync::Arc;
use std::time::Duration;

use super::destination::Destination;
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
    Rejected,
    Stopped,
}

impl Loss {
    fn cause(self, Destination { receiver, .. }: &Destination) -> String {
        match self {
            Self::MemoryFull => format!("because {receiver} does not take them and no spool can"),
            Self::SpoolFull => "the oldest, because the spool is full".into(),
            Self::SpoolDamaged => "with the damaged spool".into(),
            Self::TooLarge => "because they are over 1 MB".into(),
            Self::Refused => format!("one at a time, because {receiver} hangs up at it or never acknowledges it"),
            Self::Rejected => format!("one at a time, because {receiver} objects to its content"),
            Self::Stopped => format!("at the stop, because neither {receiver} nor a spool took them"),
        }
    }

    fn fix(self, Destination { output, receiver, .. }: &Destination) -> String {
        match self {
            Self::MemoryFull | Self::Stopped => {
                format!("turn `outputs.{output}.spool` on, and leave it room on the disk")
            }
            Self::SpoolFull => format!("raise `outputs.{output}.spool.max_mb`"),
            Self::SpoolDamaged => "check the disk that holds `state_dir`".into(),
            Self::TooLarge => "raise `model.min_score`".into(),
            Self::Refused => format!("check {receiver}'s size limit and access list"),
            Self::Rejected => format!("have {receiver} take an alarm's JSON as it is"),
        }
    }
}

/// The account of lost messages.
pub struct Losses {
    destination: &'static Destination,
    monitor: Arc<Monitor>,
    last: Option<LastLoss>,
}

struct LastLoss {
    loss: Loss,
    time: Timestamp,
}

impl Losses {
    pub fn new(destination: &'static Destination, monitor: Arc<Monitor>) -> Self {
        Self { destination, monitor, last: None }
    }

    pub fn count(&mut self, count: u64, loss: Loss, now: Timestamp) {
        if count == 0 {
            return;
        }
        let destination @ Destination { output, title, .. } = self.destination;
        self.monitor.output_dropped(output, count);
        if self.current(now) != Some(loss) {
            let text =
                format!("{title} messages lost: {count}, {}; {}", loss.cause(destination), loss.fix(destination));
            Event::Output.entry().field("OUTPUT", format!("{output}_loss")).warn(text);
        }
        self.last = Some(LastLoss { loss, time: now });
    }

    fn current(&self, now: Timestamp) -> Option<Loss> {
        self.last.as_ref().filter(|last| now.since(last.time) < SPELL_LASTS).map(|last| last.loss)
    }

    /// Adds the present spell, if there is one, to the symptom that the destination gives, if there is one.
    pub fn add_to(&self, symptom: Option<Symptom>, now: Timestamp) -> Option<Symptom> {
        let Some(loss) = self.current(now) else { return symptom };
        let destination @ Destination { output, title, .. } = self.destination;
        let cause = format!("{title} messages are being lost, {}", loss.cause(destination));
        let Some(symptom) = symptom else { return Some(Symptom::new(*output, cause, loss.fix(destination))) };
        let fix = format!("{}. To lose no more, {}", symptom.fix, loss.fix(destination));
        Some(Symptom::new(*output, format!("{}. {cause}", symptom.cause), fix))
    }
}
