//! The latest video, in memory.
//!
//! Locks: the mutex is held only to add packets or to clone their handles.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use crate::domain::Timestamp;
use crate::sync::lock;
use crate::video::Packet;

/// Footage is kept this much longer than `pre_s`, so that a clip loses nothing to a disk that stalls for as long.
const SLACK: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
struct Reel {
    /// Oldest first.
    packets: VecDeque<Packet>,
    bytes: usize,
}

/// Packets from the pre-roll's thread, for the keeper's.
#[derive(Default)]
pub struct Footage {
    reel: Mutex<Reel>,
}

impl Footage {
    pub fn add(&self, packet: Packet, pre_roll: Duration) {
        let keep_from = packet.time - pre_roll - SLACK;
        let mut reel = lock(&self.reel);
        reel.bytes += packet.bytes.len();
        reel.packets.push_back(packet);
        while reel.bytes > MAX_BYTES || reel.packets.front().is_some_and(|oldest| oldest.time < keep_from) {
            reel.bytes -= reel.packets.pop_front().map_or(0, |oldest| oldest.bytes.len());
        }
    }

    pub fn clear(&self) {
        *lock(&self.reel) = Reel::default();
    }

    /// The packets from the last key frame at or before `time`, or else from the first after it. They have one size,
    /// the latest.
    pub fn beginning_at(&self, time: Timestamp) -> Vec<Packet> {
        let packets = &lock(&self.reel).packets;
        let size = packets.back().map(|latest| latest.size);
        let mut first = packets.len();
        for (index, packet) in packets.iter().enumerate().rev().take_while(|(_, packet)| Some(packet.size) == size) {
            if packet.is_key_frame {
                first = index;
                if packet.time <= time {
                    break;
                }
            }
        }
        packets.range(first..).cloned().collect()
    }

    /// The packets after the one of this time. If some have been forgotten meanwhile, they begin at a key frame.
    pub fn after(&self, time: Timestamp) -> Vec<Packet> {
        let packets = &lock(&self.reel).packets;
        let first = packets.partition_point(|packet| packet.time <= time);
        let has_gap = first == 0;
        packets.range(first..).skip_while(|packet| has_gap && !packet.is_key_frame).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Size;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_nanos(second * 1_000_000_000)
    }

    /// A packet each second, and a key frame every fourth.
    fn filmed(seconds: i64, bytes: usize) -> Footage {
        let footage = Footage::default();
        for second in 0..seconds {
            let size = Size::new(16, 16);
            let packet = Packet { bytes: vec![0; bytes].into(), time: at(second), is_key_frame: second % 4 == 0, size };
            footage.add(packet, Duration::from_secs(5));
        }
        footage
    }

    #[test]
    fn a_clip_begins_at_a_key_frame_and_resumes_at_one() {
        let footage = filmed(50, 1);
        assert_eq!(footage.beginning_at(at(43))[0].time, at(40));
        assert_eq!(footage.beginning_at(at(0))[0].time, at(16));
        assert_eq!(footage.after(at(45))[0].time, at(46));
        assert_eq!(footage.after(at(2))[0].time, at(16));
    }

    #[test]
    fn memory_is_bounded_whatever_the_packets_take() {
        assert_eq!(lock(&filmed(20, 4 << 20).reel).bytes, MAX_BYTES);
    }
}
