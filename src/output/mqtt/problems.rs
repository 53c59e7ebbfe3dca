//! The MQTT output's symptoms.

use std::time::Duration;

use crate::config::Broker;
use crate::domain::{Symptom, Timestamp};
use crate::output::vitals::Failure;

/// The output's key in the rig file, and the name of problems with the broker and of losses.
pub const NAME: &str = "mqtt";

/// The backlog's depth is compared at this interval.
const TREND_EVERY: Duration = Duration::from_secs(10);
/// A backlog of up to this many messages is no more than a burst.
const SMALL_BACKLOG: u64 = 128;

pub fn no_connection(broker: &Broker, why: Failure) -> Symptom {
    Symptom::new(NAME, format!("no connection to the broker {broker}: {}", why.cause), why.fix)
}

pub fn unacknowledged(broker: &Broker) -> Symptom {
    let fix = "if this goes on, check the network, and the broker's load, rate limit and access list. The messages \
               wait, and are sent again more slowly";
    Symptom::new(NAME, format!("the broker {broker} does not acknowledge messages"), fix)
}

pub fn falling_behind(broker: &Broker) -> Symptom {
    let cause = format!("the broker {broker} takes fewer messages than the rig makes, so they come ever later");
    Symptom::new(NAME, cause, "lower `outputs.mqtt.max_per_second`, or set `only_non_empty: true`")
}

/// Whether the backlog grows during a connection.
pub struct Trend {
    pub is_growing: bool,
    measured: Timestamp,
    waiting: u64,
}

impl Trend {
    pub fn new(now: Timestamp) -> Self {
        Self { is_growing: false, measured: now, waiting: 0 }
    }

    pub fn update(&mut self, waiting: u64, now: Timestamp) {
        if waiting <= SMALL_BACKLOG {
            *self = Self::new(now);
        } else if now.since(self.measured) >= TREND_EVERY {
            let is_growing = self.waiting > SMALL_BACKLOG && waiting > self.waiting;
            *self = Self { is_growing, measured: now, waiting };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_that_grows_is_told_from_a_replay() {
        let start = Timestamp::default();
        let mut trend = Trend::new(start);
        let growing = [9000, 8000, 8100, 8200, 7000, 7100, 20].into_iter().zip(1..).map(|(waiting, turn)| {
            trend.update(waiting, start + TREND_EVERY * turn);
            trend.is_growing
        });
        assert_eq!(growing.collect::<Vec<_>>(), [false, false, true, true, false, true, false]);
    }
}
