//! Learns how long after their capture a camera's frames arrive.

use std::time::Duration;

use crate::domain::{Frame, Timestamp};

/// A lag is remembered for one to two such periods.
const PERIOD: Duration = Duration::from_secs(2);

/// The least and the most of some lags, in seconds. They are negative if `time_offset_ms` puts capture after arrival.
#[derive(Clone, Copy, Debug)]
pub struct LagRange {
    pub least: f64,
    pub most: f64,
}

impl LagRange {
    fn joined(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    /// How unevenly the frames come. Frames that come in bursts have a spread of a whole burst.
    pub fn spread(self) -> Duration {
        Duration::try_from_secs_f64(self.most - self.least).unwrap_or_default()
    }
}

/// The lags of one camera's recent frames.
#[derive(Clone, Copy)]
pub struct Lag {
    before: LagRange,
    current: LagRange,
    current_began: Timestamp,
}

impl Lag {
    pub fn of(frame: &Frame) -> Self {
        let lag = frame.arrived.seconds_after(frame.captured);
        let range = LagRange { least: lag, most: lag };
        Self { before: range, current: range, current_began: frame.arrived }
    }

    pub fn observe(&mut self, frame: &Frame) {
        let new = Self::of(frame);
        if frame.arrived.since(self.current_began) > PERIOD {
            *self = Self { before: self.current, ..new };
        } else {
            self.current = self.current.joined(new.current);
        }
    }

    pub fn range(&self) -> LagRange {
        self.before.joined(self.current)
    }
}
