//! Pairing for recordings, where every frame must be used and the future can be looked at.

use std::collections::VecDeque;
use std::time::Duration;

use super::settings::show_the_same_moment;
use crate::domain::{Camera, Frame, FrameSet, PerCamera, Slot};

/// Each camera's next frame is looked at together with the one after it.
const LOOK_AHEAD: usize = 2;
/// Capture times that differ by less than this are equal but for rounding.
const ROUNDING: Duration = Duration::from_micros(1);

/// Merges two recordings into sets, in which each frame is new exactly once.
///
/// The earliest unused frame leads. The other camera's next frame goes with it, unless that is nearer to the leader's
/// following frame; then the other camera's last frame is used again.
pub struct Merger {
    max_skew: Option<Duration>,
    ahead: PerCamera<VecDeque<Frame>>,
    used: PerCamera<Option<Frame>>,
}

impl Merger {
    pub fn new(max_skew: Option<Duration>) -> Self {
        Self { max_skew, ahead: PerCamera::default(), used: PerCamera::default() }
    }

    /// The next set, or `None` at the end. `read` gives a camera's next frame.
    pub fn next<E>(&mut self, mut read: impl FnMut(Camera) -> Result<Option<Frame>, E>) -> Result<Option<FrameSet>, E> {
        for camera in Camera::BOTH {
            while self.ahead[camera].len() < LOOK_AHEAD {
                let Some(frame) = read(camera)? else { break };
                self.ahead[camera].push_back(frame);
            }
        }
        let next_frames = PerCamera::from_fn(|camera| self.ahead[camera].front());
        let Some((leader, _)) = next_frames.present().min_by_key(|(_, frame)| frame.captured) else { return Ok(None) };
        let Some(frame) = self.ahead[leader].pop_front() else { return Ok(None) };
        let mut set = FrameSet::default();
        set[leader.other()] = self.take_partner(leader, &frame);
        self.used[leader] = Some(frame.clone());
        set[leader] = Some(Slot { frame, reused: false });
        Ok(Some(set))
    }

    fn take_partner(&mut self, leader: Camera, leading: &Frame) -> Option<Slot> {
        let other = leader.other();
        let following = self.ahead[leader].front().map_or(leading.captured + leading.interval, |next| next.captured);
        if let Some(next) = self.ahead[other].front()
            && show_the_same_moment(leading, next, self.max_skew)
            && next.captured.distance(leading.captured) <= next.captured.distance(following) + ROUNDING
        {
            let frame = self.ahead[other].pop_front()?;
            self.used[other] = Some(frame.clone());
            return Some(Slot { frame, reused: false });
        }
        let used = self.used[other].as_ref()?;
        let reusable = !used.still && show_the_same_moment(leading, used, self.max_skew);
        reusable.then(|| Slot { frame: used.clone(), reused: true })
    }
}
