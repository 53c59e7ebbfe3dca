//! What is stored of one alarm.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::domain::{Alarm, AlarmState, Cause, EndReason, Message};

/// Of the records, and of the lists of near misses.
pub const VERSION: u32 = 1;

/// An alarm as its start gave it, with what its end has added.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    #[serde(flatten)]
    pub alarm: Alarm,
    /// Of the message in which it started.
    pub rig: Arc<str>,
    pub run_id: Arc<str>,
    pub seq: u64,
    pub time: String,
    /// The time of the message in which it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
    /// The routes of its picture and its clip, if it has them. They are filled in when the record is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clip: Option<String>,
}

impl Record {
    pub fn new(start: &Alarm, message: &Message) -> Self {
        Self {
            version: VERSION,
            alarm: start.clone(),
            rig: message.rig.clone(),
            run_id: message.run_id.clone(),
            seq: message.seq,
            time: message.time.clone(),
            ended: None,
            snapshot: None,
            clip: None,
        }
    }

    /// The track and the box stay those of the start.
    pub fn end(&mut self, end: &Alarm, message: &Message) {
        let Cause { track, bounds, .. } = self.alarm.cause;
        self.alarm = Alarm { cause: Cause { track, bounds, ..end.cause.clone() }, ..end.clone() };
        self.ended = Some(message.time.clone());
        self.snapshot = None;
        self.clip = None;
    }

    /// The end that is owed, if the record has none.
    pub fn interruption(self) -> Option<Alarm> {
        let is_open = self.ended.is_none();
        is_open.then_some(Alarm { state: AlarmState::End, reason: Some(EndReason::Interrupted), ..self.alarm })
    }
}
