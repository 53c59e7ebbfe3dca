//! Alarms and near misses in the log. They are there whichever outputs are on.

use log::Level;

use super::describe::{describe_alarm, describe_near_miss};
use crate::domain::{AlarmState, Message};
use crate::telemetry::Event;

/// The daemon's log never blocks, so the inference thread may call this.
pub fn log_alarms(message: &Message) {
    for alarm in &message.alarms {
        let level = if alarm.state == AlarmState::Start { Level::Warn } else { Level::Info };
        Event::Alarm
            .entry()
            .field("SEQ", message.seq)
            .field("ALARM", &alarm.name)
            .field("ALARM_ID", &alarm.id)
            .field("ALARM_STATE", alarm.state)
            .log(level, describe_alarm(alarm));
    }
    for near_miss in &message.near_misses {
        Event::NearMiss
            .entry()
            .field("SEQ", message.seq)
            .field("ALARM", &near_miss.name)
            .field("FAILED", near_miss.failed)
            .info(describe_near_miss(near_miss));
    }
}
