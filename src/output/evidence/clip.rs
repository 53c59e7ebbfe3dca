//! One alarm's clip, while it is being recorded.

use std::time::Duration;

use super::footage::Footage;
use crate::domain::{Size, Timestamp};
use crate::error::Result;
use crate::video::Muxer;

/// A clip follows its alarm for at most this long.
const MAX_ALARM: Duration = Duration::from_secs(120);
/// A clip ends this long after its time even if no frame has come.
const FRAMES_WITHIN: Duration = Duration::from_secs(3);

/// Takes its part of the footage, and gives the bytes of its file.
pub struct Clip {
    muxer: Muxer,
    from: Timestamp,
    until: Timestamp,
    after_alarm: Duration,
    /// The time and the size of the last packet that it took.
    last: Option<(Timestamp, Size)>,
    is_complete: bool,
}

impl Clip {
    pub fn start(alarm_started: Timestamp, before: Duration, after: Duration) -> Result<Self> {
        Ok(Self {
            muxer: Muxer::start()?,
            from: alarm_started - before,
            until: alarm_started + MAX_ALARM + after,
            after_alarm: after,
            last: None,
            is_complete: false,
        })
    }

    pub fn alarm_ended(&mut self, time: Timestamp) {
        self.until = self.until.min(time + self.after_alarm);
    }

    /// Takes the new packets, and gives the fragments that are ready.
    pub fn advance(&mut self, footage: &Footage, now: Timestamp) -> Result<Vec<u8>> {
        let packets = match self.last {
            Some((time, _)) => footage.after(time),
            None => footage.beginning_at(self.from),
        };
        self.is_complete = now > self.until + FRAMES_WITHIN;
        for packet in packets {
            // A file has one picture size.
            let has_other_size = self.last.is_some_and(|(_, size)| size != packet.size);
            if has_other_size || self.last.is_some_and(|(time, _)| time >= self.until) {
                self.is_complete = true;
                break;
            }
            self.muxer.push(&packet)?;
            self.last = Some((packet.time, packet.size));
        }
        Ok(self.muxer.take_fragments())
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The last bytes of the file.
    pub fn finish(self) -> Vec<u8> {
        self.muxer.finish()
    }
}
