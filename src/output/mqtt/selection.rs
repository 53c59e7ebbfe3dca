//! Turns a message into what is published of it.

use std::time::Instant;

use serde::Serialize;

use super::Settings;
use super::spool::Topic;
use crate::domain::ZoneEvent;
use crate::output::queue::Parcel;

/// An event, with enough of its message to stand alone.
#[derive(Serialize)]
struct Dated<'a> {
    schema: u32,
    rig: &'a str,
    run_id: &'a str,
    seq: u64,
    time: &'a str,
    #[serde(flatten)]
    event: &'a ZoneEvent,
}

#[derive(Default)]
pub struct Selection {
    /// The turn of the last message that was published.
    turn: Option<Instant>,
    was_empty: bool,
}

impl Selection {
    pub fn of(&mut self, parcel: &Parcel, settings: &Settings) -> Vec<(Topic, Vec<u8>)> {
        let (message, now, mut chosen) = (&parcel.message, parcel.handed_over, Vec::new());
        // A fault is not "nothing there", and the first empty message tells that the objects have gone.
        let empty = message.detections.is_empty() && message.faults.is_empty();
        let due = self.turn.map_or(now, |turn| turn + settings.gap);
        if now >= due && !(settings.only_non_empty && empty && self.was_empty) {
            // Keeping to the beat gives the full rate, although frames come between its turns.
            (self.turn, self.was_empty) = (Some(if now < due + settings.gap { due } else { now }), empty);
            chosen.push((Topic::Detections, parcel.json().into()));
        }
        chosen.extend(message.events.iter().map(|event| {
            let (rig, run_id, time) = (&*message.rig, &*message.run_id, &*message.time);
            let dated = Dated { schema: message.schema, rig, run_id, seq: message.seq, time, event };
            (Topic::Events, serde_json::to_vec(&dated).unwrap_or_default())
        }));
        chosen
    }
}
