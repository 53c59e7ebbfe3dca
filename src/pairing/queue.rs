//! One live camera's waiting frames, and what can be foreseen about its next ones.

use std::collections::VecDeque;
use std::time::Duration;

use super::lag::{Lag, LagRange};
use crate::domain::{Frame, Timestamp};

/// A camera counts as absent after two and a half frame intervals of silence, but never sooner than this.
const MIN_SILENCE: Duration = Duration::from_millis(80);
/// The most unevenness that is allowed for in a camera's deliveries.
const MAX_SPREAD: Duration = Duration::from_secs(1);

/// One camera's frames.
#[derive(Default)]
pub struct CameraQueue {
    /// Not yet in any set, oldest first.
    pub waiting: VecDeque<Frame>,
    /// The last frame that was in a set, which may be in the next too.
    pub used: Option<Frame>,
    /// The camera is opening, and has given no frame yet.
    pub opening: bool,
    /// The camera is a recording that has ended.
    pub ended: bool,
    /// The times of the newest frame, which outlast the frame itself.
    newest: Option<FrameTimes>,
    lag: Option<Lag>,
}

/// When a frame was captured and arrived, and how soon the next is captured.
#[derive(Clone, Copy)]
pub struct FrameTimes {
    pub captured: Timestamp,
    pub arrived: Timestamp,
    pub interval: Duration,
    /// The size of its image.
    pub bytes: usize,
}

impl CameraQueue {
    pub fn push(&mut self, frame: Frame) {
        self.opening = false;
        self.ended = false;
        self.lag.get_or_insert(Lag::of(&frame)).observe(&frame);
        let Frame { captured, arrived, interval, .. } = frame;
        self.newest = Some(FrameTimes { captured, arrived, interval, bytes: frame.image.bytes().len() });
        self.waiting.push_back(frame);
    }

    pub fn lag(&self) -> LagRange {
        self.lag.map_or(LagRange { least: 0.0, most: 0.0 }, |lag| lag.range())
    }

    pub fn spread(&self) -> Duration {
        self.lag().spread().min(MAX_SPREAD)
    }

    /// When the camera will count as absent, unless another frame comes. `None` if it does already.
    pub fn alive_until(&self, now: Timestamp) -> Option<Timestamp> {
        let newest = self.newest.filter(|_| !self.ended)?;
        let until = newest.arrived + (newest.interval * 5 / 2).max(MIN_SILENCE) + self.spread();
        (until > now).then_some(until)
    }

    pub fn newest_if_alive(&self, now: Timestamp) -> Option<FrameTimes> {
        self.alive_until(now)?;
        self.newest
    }

    /// By when a frame that is captured at that time has usually arrived.
    pub fn arrives_by(&self, captured: Timestamp) -> Timestamp {
        captured.shifted(self.lag().most)
    }
}

impl FrameTimes {
    /// The capture time of the frame after this one that will suit `leading` best. `None` if this one, or one before
    /// it, is the best.
    pub fn better_partner_for(&self, leading: &Frame) -> Option<Timestamp> {
        let behind = leading.captured.since(self.captured);
        let whole_intervals = behind.div_duration_f64(self.interval).floor();
        let before = self.captured + self.interval.mul_f64(whole_intervals);
        let after = before + self.interval;
        // A frame from more than half the leader's interval later belongs to the leader's next frame.
        let worth_waiting_for = leading.captured.since(before).min(leading.interval / 2);
        if after.since(leading.captured) <= worth_waiting_for {
            return Some(after);
        }
        (before > self.captured).then_some(before)
    }
}
