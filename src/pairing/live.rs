//! Pairing for live cameras, where the future is unknown and a late answer is worth less than a new one.
//!
//! One camera leads: the clearly faster one, else the visible one, or whichever is alive. Each set has one new frame
//! of the leader, and three rules make it:
//!
//! 1. A leading frame is *due* once no nearer partner can be expected. The other camera's next frame is predicted from
//!    its last one, and waited for only if it will be nearer, and never for longer than [`MAX_WAIT`].
//! 2. Of the leading frames that are due, the newest is taken. Older ones are dropped, so a slow detector lowers the
//!    rate and not the freshness.
//! 3. The other camera's nearest frame goes with it, if that is within the skew limit. It may be one that was used
//!    before, which is how 9 frames a second serve 30.

use std::collections::VecDeque;
use std::time::Duration;

use super::settings::{PairingSettings, show_the_same_moment};
use crate::domain::{Camera, DropCause, Frame, FrameSet, PerCamera, Slot, Timestamp};

/// The most frames that wait for each camera. More than two only gather while the other camera lags.
const MAX_WAITING: usize = 16;
/// The longest that a frame waits for its partner.
const MAX_WAIT: Duration = Duration::from_millis(250);
/// How long the first frame waits for a camera that is still opening.
const OPENING_WAIT: Duration = Duration::from_millis(50);
/// A camera counts as absent after two and a half frame intervals of silence, but never sooner than this.
const MIN_SILENCE: Duration = Duration::from_millis(80);

/// The pairer's answer when it is asked for a set.
#[expect(clippy::large_enum_variant, reason = "it is matched at once, and a box would be an allocation for each frame")]
pub enum Poll {
    Ready(FrameSet),
    /// Ask again at this time, or when a frame comes.
    Later(Timestamp),
    /// Ask again when a frame comes.
    Empty,
}

/// A frame that will be in no set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dropped {
    pub camera: Camera,
    pub cause: DropCause,
}

/// One camera's frames.
#[derive(Default)]
struct CameraQueue {
    /// Not yet in any set, oldest first.
    waiting: VecDeque<Frame>,
    /// The last frame that was in a set, which may be in the next too.
    used: Option<Frame>,
    /// The camera is opening, and has given no frame yet.
    opening: bool,
    /// The camera is a recording that has ended.
    ended: bool,
}

impl CameraQueue {
    fn newest(&self) -> Option<&Frame> {
        self.waiting.back().or(self.used.as_ref())
    }

    /// When the camera will count as absent, unless another frame comes. `None` if it does already.
    fn alive_until(&self, now: Timestamp) -> Option<Timestamp> {
        if self.ended {
            return None;
        }
        let newest = self.newest()?;
        let until = newest.arrived + (newest.interval * 5 / 2).max(MIN_SILENCE);
        (until > now).then_some(until)
    }

    fn newest_if_alive(&self, now: Timestamp) -> Option<&Frame> {
        self.alive_until(now)?;
        self.newest()
    }

    /// Until when `leading`, a frame of the other camera, waits for a nearer partner than this camera has for it.
    fn due_time(&self, leading: &Frame, now: Timestamp) -> Timestamp {
        let at_once = leading.arrived;
        let Some(last) = self.newest_if_alive(now) else {
            let both_starting = self.opening && leading.index == 0;
            return if both_starting { at_once + OPENING_WAIT } else { at_once };
        };
        if last.captured >= leading.captured {
            return at_once;
        }
        // A frame from more than half an interval later belongs to the leader's next frame.
        let next_captured = last.captured + last.interval;
        let worth_waiting_for = leading.captured.since(last.captured).min(leading.interval / 2);
        if next_captured.since(leading.captured) > worth_waiting_for {
            return at_once;
        }
        let next_arrives = next_captured + last.capture_latency;
        let jitter = leading.interval / 2;
        (next_arrives + jitter).min(at_once + MAX_WAIT)
    }
}

/// Turns two cameras' streams of frames into sets for the detector. The file's header has the rules.
#[derive(Default)]
pub struct Pairer {
    queues: PerCamera<CameraQueue>,
    settings: PairingSettings,
    /// The rate cap allows no set before this.
    next_allowed: Timestamp,
    /// The rate cap, and not slow processing, is what frames last waited for.
    capped: bool,
    dropped: Vec<Dropped>,
}

impl Pairer {
    pub fn configure(&mut self, settings: PairingSettings) {
        self.settings = settings;
    }

    /// Lets go of a camera's frames.
    pub fn forget(&mut self, camera: Camera) {
        self.queues[camera] = CameraQueue::default();
    }

    /// As [`Self::forget`], for a camera that is opening: its first frame is waited for a moment.
    pub fn expect(&mut self, camera: Camera) {
        self.queues[camera] = CameraQueue { opening: true, ..CameraQueue::default() };
    }

    /// No more frames will come, but those that wait are still used.
    pub fn end(&mut self, camera: Camera) {
        self.queues[camera].ended = true;
    }

    /// The frames that were dropped since the last call.
    pub fn take_dropped(&mut self) -> impl Iterator<Item = Dropped> {
        self.dropped.drain(..)
    }

    pub fn push(&mut self, camera: Camera, frame: Frame) {
        let arrived = frame.arrived;
        let queue = &mut self.queues[camera];
        queue.opening = false;
        queue.ended = false;
        queue.waiting.push_back(frame);

        // Waiting frames hold the camera's buffers. One is of no more use once its successor is older than anything
        // that the other camera can still deliver.
        let other = self.queues[camera.other()].newest();
        let other_lag = other.map_or(Duration::ZERO, |other| other.capture_latency + other.interval).min(MAX_WAIT);
        let waiting = &self.queues[camera].waiting;
        let useless = waiting.iter().skip(1).take_while(|next| arrived.since(next.arrived) > other_lag).count();
        let over_limit = waiting.len().saturating_sub(MAX_WAITING);
        self.drop_oldest(camera, useless.max(over_limit), self.reason_for_waiting());
    }

    /// Gives the next set, if one is due. The caller asks whenever the detector is free.
    pub fn poll(&mut self, now: Timestamp) -> Poll {
        let leader = self.leader(now);
        let own = &self.queues[leader];
        let other = &self.queues[leader.other()];
        let Some(oldest) = own.waiting.front() else {
            // If the leader stays silent, the other camera's frames are used without it.
            return match own.alive_until(now) {
                Some(until) if !other.waiting.is_empty() => Poll::Later(until),
                _ => Poll::Empty,
            };
        };
        if now < self.next_allowed {
            self.capped = true;
            return Poll::Later(self.next_allowed);
        }
        let position = match own.waiting.iter().rposition(|frame| other.due_time(frame, now) <= now) {
            Some(newest_due) => newest_due,
            None if own.waiting.len() == MAX_WAITING => 0,
            None => return Poll::Later(other.due_time(oldest, now)),
        };
        // The cap keeps its mean rate when frames come a little late, but never allows a burst.
        let min_gap = self.settings.min_gap;
        self.next_allowed = (self.next_allowed + min_gap).max(now + min_gap / 2);
        Poll::Ready(self.take(leader, position))
    }

    fn leader(&self, now: Timestamp) -> Camera {
        let PerCamera { visible, infrared } = &self.queues;
        match (visible.newest_if_alive(now), infrared.newest_if_alive(now)) {
            // Rates that are nearly equal must not make the lead change hands.
            (Some(visible), Some(infrared)) if infrared.interval < visible.interval * 3 / 4 => Camera::Infrared,
            (Some(_), _) => Camera::Visible,
            // The last frames of a visible camera that has stopped are still used.
            (None, _) if visible.ended && !visible.waiting.is_empty() => Camera::Visible,
            (None, None) if !visible.waiting.is_empty() => Camera::Visible,
            (None, _) => Camera::Infrared,
        }
    }

    /// Makes a set of the leader's waiting frame at `position`, and drops those before it.
    fn take(&mut self, leader: Camera, position: usize) -> FrameSet {
        let cause = self.reason_for_waiting();
        self.capped = false;
        self.drop_oldest(leader, position, cause);
        let mut set = FrameSet::default();
        set[leader] = self.use_oldest(leader);
        if let Some(leading) = &set[leader] {
            set[leader.other()] = self.take_partner(leader.other(), &leading.frame, cause);
        }
        set
    }

    fn take_partner(&mut self, camera: Camera, leading: &Frame, cause: DropCause) -> Option<Slot> {
        let queue = &self.queues[camera];
        let skew = |frame: &Frame| frame.captured.distance(leading.captured);
        let is_near = |frame: &Frame| show_the_same_moment(leading, frame, self.settings.max_skew);
        let used = queue.used.as_ref().filter(|frame| is_near(frame));
        let near_waiting = queue.waiting.iter().enumerate().filter(|(_, frame)| is_near(frame));

        if let Some((position, nearest)) = near_waiting.min_by_key(|(_, frame)| skew(frame)) {
            // A new frame is left waiting only if the used one is nearer, and a later leading frame suits it better.
            let suits_a_later_frame = nearest.captured > leading.captured + leading.interval;
            let used_is_nearer = used.is_some_and(|used| skew(used) < skew(nearest));
            if !(used_is_nearer && suits_a_later_frame) {
                self.drop_oldest(camera, position, cause);
                return self.use_oldest(camera);
            }
        }
        if let Some(used) = used {
            return Some(Slot { frame: used.clone(), reused: true });
        }
        // Frames that are too old for this leading frame are too old for every later one.
        let too_old = queue.waiting.iter().take_while(|frame| frame.captured < leading.captured).count();
        self.drop_oldest(camera, too_old, DropCause::Skew);
        None
    }

    fn use_oldest(&mut self, camera: Camera) -> Option<Slot> {
        let queue = &mut self.queues[camera];
        let frame = queue.waiting.pop_front()?;
        queue.used = Some(frame.clone());
        Some(Slot { frame, reused: false })
    }

    fn drop_oldest(&mut self, camera: Camera, count: usize, cause: DropCause) {
        self.queues[camera].waiting.drain(..count);
        self.dropped.extend(std::iter::repeat_n(Dropped { camera, cause }, count));
    }

    fn reason_for_waiting(&self) -> DropCause {
        if self.capped { DropCause::RateCap } else { DropCause::Busy }
    }

    #[cfg(test)]
    pub(super) fn waiting(&self, camera: Camera) -> usize {
        self.queues[camera].waiting.len()
    }
}
