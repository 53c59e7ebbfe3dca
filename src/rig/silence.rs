//! Tells cameras that have fallen silent from a rig that is only slow.

use std::time::Duration;

use crate::domain::{FrameSet, Timestamp};

/// A slow camera is not silent until this many of its frame intervals have passed.
const INTERVALS: u32 = 2;

/// When the detector last had a frame, or could have had one.
#[derive(Default)]
pub struct Silence {
    last_heard: Timestamp,
    /// The frames that the cameras had given at the last [`Self::count_frames`].
    frames: u64,
    /// The usual time between frames, of the faster camera.
    interval: Duration,
}

impl Silence {
    /// A message has just been made from `set`.
    pub fn hear(&mut self, set: &FrameSet, now: Timestamp) {
        self.last_heard = now;
        self.interval = set.present().map(|(_, slot)| slot.frame.interval).min().unwrap_or_default();
    }

    /// Frames that `max_fps` has no room for break the silence too.
    pub fn count_frames(&mut self, frames: u64, now: Timestamp) {
        if frames != self.frames {
            self.frames = frames;
            self.last_heard = now;
        }
    }

    pub fn has_outlasted(&self, limit: Duration, now: Timestamp) -> bool {
        now.since(self.last_heard) > limit.max(self.interval * INTERVALS)
    }
}
