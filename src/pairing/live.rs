//! Pairing for live cameras, where the future is unknown and a late answer is worth less than a new one.
//!
//! One camera leads: the clearly faster one, else the visible one, or whichever is alive and not too late. Each set has
//! one new frame of the leader, and four rules make it:
//!
//! 1. Each camera's lag, from capture to arrival, is learnt. From it a leading frame gets a *deadline*: the time by
//!    which it and its best partner have usually both arrived.
//! 2. A leading frame is *ready* once its best partner is there, or its deadline has passed. So frames become ready
//!    one by one at the leader's own rate, however late the other camera is.
//! 3. The oldest ready frame is taken, unless it is past its deadline and the next is ready too. So a burst of frames
//!    is worked through, while a slow detector skips frames and stays up to date.
//! 4. The other camera's nearest frame goes with it, if that is within the skew limit. It may be one that was used
//!    before, which is how 9 frames a second serve 30.
//!
//! A camera that lags by more than the wait limit is *too late*: it does not lead, and is not waited for.

use std::time::Duration;

use super::queue::{CameraQueue, FrameTimes};
use super::settings::{PairingSettings, show_the_same_moment};
use crate::domain::{Camera, DropCause, Frame, FrameSet, Lateness, PerCamera, Slot, Timestamp};

/// The most that waits for each camera. More than two frames gather only while the other camera lags.
const MAX_WAITING_BYTES: usize = 512 << 20;
const MAX_WAITING_FRAMES: usize = 2048;
/// A driver has few buffers. Frames that wait beyond this many must be copies.
const MAX_BORROWED: usize = 2;
/// How long the first frame waits for a camera that is still opening.
const OPENING_WAIT: Duration = Duration::from_millis(50);
/// A camera that was too late is waited for again when its lag is under this share of the limit.
const IN_TIME_AGAIN: f64 = 0.9;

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

/// When a leading frame may be used, and when it may be skipped.
struct Schedule {
    ready: Timestamp,
    deadline: Timestamp,
}

/// Turns two cameras' streams of frames into sets for the detector. The file's header has the rules.
#[derive(Default)]
pub struct Pairer {
    queues: PerCamera<CameraQueue>,
    settings: PairingSettings,
    too_late: Option<Lateness>,
    /// When the last set's leading frame was captured.
    last_captured: Option<Timestamp>,
    /// The rate cap allows no set before this.
    next_allowed: Timestamp,
    /// The rate cap, and not slow processing, is what frames last waited for.
    capped: bool,
    dropped: Vec<Dropped>,
}

impl Pairer {
    pub fn configure(&mut self, settings: PairingSettings) {
        self.settings = settings;
        // Another `time_offset_ms` may move the cameras' times back.
        self.last_captured = None;
    }

    /// Lets go of a camera's frames.
    pub fn forget(&mut self, camera: Camera) {
        self.queues[camera] = CameraQueue::default();
        self.too_late = None;
    }

    /// As [`Self::forget`], for a camera that is opening: its first frame is waited for a moment.
    pub fn expect(&mut self, camera: Camera) {
        self.forget(camera);
        self.queues[camera].opening = true;
    }

    /// No more frames will come, but those that wait are still used.
    pub fn end(&mut self, camera: Camera) {
        self.queues[camera].ended = true;
    }

    /// The frames that were dropped since the last call.
    pub fn take_dropped(&mut self) -> impl Iterator<Item = Dropped> {
        self.dropped.drain(..)
    }

    /// The camera that lags by too much to be waited for, if one does.
    pub fn too_late(&self) -> Option<Lateness> {
        self.too_late
    }

    /// Whether the camera's next frame will wait among so many that it must not hold one of the camera's own buffers.
    pub fn wants_a_copy(&self, camera: Camera) -> bool {
        self.queues[camera].waiting.len() > MAX_BORROWED
    }

    pub fn push(&mut self, camera: Camera, frame: Frame) {
        let now = frame.arrived;
        let room = room_for(frame.image.bytes().len());
        self.queues[camera].push(frame);
        self.judge_lateness(now);

        // A frame is of no more use once its successor has waited for as long as any frame may have to.
        let longest_wait = self.longest_wait(camera, now);
        let waiting = &self.queues[camera].waiting;
        let useless = waiting.iter().skip(1).take_while(|next| now.since(next.arrived) > longest_wait).count();
        let over_limit = waiting.len().saturating_sub(room);
        let cause = if self.is_too_late(camera) { DropCause::Skew } else { self.reason_for_waiting() };
        self.drop_oldest(camera, useless.max(over_limit), cause);
    }

    fn is_too_late(&self, camera: Camera) -> bool {
        self.too_late.is_some_and(|lateness| lateness.camera == camera)
    }

    /// The newest frame of a camera that is worth waiting for.
    fn newest_if_in_time(&self, camera: Camera, now: Timestamp) -> Option<FrameTimes> {
        self.queues[camera].newest_if_alive(now).filter(|_| !self.is_too_late(camera))
    }

    /// How long the frames of a camera that gives such frames can wait: the settings' limit, if that many fit.
    fn wait_limit(&self, interval: Duration, bytes: usize) -> Duration {
        self.settings.max_wait.min(interval * room_for(bytes).saturating_sub(MAX_BORROWED) as u32)
    }

    fn judge_lateness(&mut self, now: Timestamp) {
        let newest = PerCamera::from_fn(|camera| self.queues[camera].newest_if_alive(now));
        let infrared_behind = self.queues.infrared.lag().least - self.queues.visible.lag().least;
        let camera = if infrared_behind > 0.0 { Camera::Infrared } else { Camera::Visible };
        let Some(prompt) = newest[camera.other()].filter(|_| newest[camera].is_some()) else {
            self.too_late = None;
            return;
        };
        let by = Duration::try_from_secs_f64(infrared_behind.abs()).unwrap_or(Duration::MAX);
        let limit = self.wait_limit(prompt.interval, prompt.bytes);
        let threshold = if self.is_too_late(camera) { limit.mul_f64(IN_TIME_AGAIN) } else { limit };
        self.too_late = (by > threshold).then_some(Lateness { camera, by, limit });
    }

    /// How long after its arrival a frame of `camera` may still be needed.
    fn longest_wait(&self, camera: Camera, now: Timestamp) -> Duration {
        let own = &self.queues[camera];
        let Some(other) = self.newest_if_in_time(camera.other(), now) else { return own.spread() };
        let behind = self.queues[camera.other()].lag().most - own.lag().least;
        let behind = Duration::try_from_secs_f64(behind).unwrap_or_default().min(self.settings.max_wait);
        behind.max(own.spread()) + other.interval
    }

    /// Gives the next set, if one is ready. The caller asks whenever the detector is free.
    pub fn poll(&mut self, now: Timestamp) -> Poll {
        let leader = self.leader(now);
        self.drop_outdated(leader);
        let own = &self.queues[leader];
        let Some(oldest) = own.waiting.front() else {
            // If the leader stays silent, the other camera's frames are used without it.
            return match own.alive_until(now) {
                Some(until) if !self.queues[leader.other()].waiting.is_empty() => Poll::Later(until),
                _ => Poll::Empty,
            };
        };
        if now < self.next_allowed {
            self.capped = true;
            return Poll::Later(self.next_allowed);
        }
        let mut chosen = self.schedule(leader, oldest, now);
        if chosen.ready > now {
            // Should the other camera fall silent, the wait ends sooner.
            let silent = self.queues[leader.other()].alive_until(now).unwrap_or(chosen.ready);
            return Poll::Later(chosen.ready.min(silent));
        }
        let mut position = 0;
        for frame in own.waiting.iter().skip(1) {
            let next = self.schedule(leader, frame, now);
            if chosen.deadline > now || next.ready > now {
                break;
            }
            chosen = next;
            position += 1;
        }
        // The cap keeps its mean rate when frames come a little late, but never allows a burst.
        let min_gap = self.settings.min_gap;
        self.next_allowed = (self.next_allowed + min_gap).max(now + min_gap / 2);
        Poll::Ready(self.take(leader, position))
    }

    fn leader(&self, now: Timestamp) -> Camera {
        let visible = &self.queues.visible;
        match (self.newest_if_in_time(Camera::Visible, now), self.newest_if_in_time(Camera::Infrared, now)) {
            // Rates that are nearly equal must not make the lead change hands.
            (Some(visible), Some(infrared)) if infrared.interval < visible.interval * 3 / 4 => Camera::Infrared,
            (Some(_), _) => Camera::Visible,
            // The last frames of a visible camera that has stopped are still used.
            (None, _) if visible.ended && !visible.waiting.is_empty() => Camera::Visible,
            (None, None) if !visible.waiting.is_empty() => Camera::Visible,
            (None, _) => Camera::Infrared,
        }
    }

    /// A late camera that takes the lead brings frames from before the last set. Time must not run backwards.
    fn drop_outdated(&mut self, leader: Camera) {
        let Some(last) = self.last_captured else { return };
        let waiting = self.queues[leader].waiting.iter();
        let outdated = waiting.take_while(|frame| frame.captured + frame.interval < last).count();
        self.drop_oldest(leader, outdated, DropCause::Skew);
    }

    fn schedule(&self, leader: Camera, frame: &Frame, now: Timestamp) -> Schedule {
        let other = &self.queues[leader.other()];
        let jitter = frame.interval / 2;
        let latest = frame.arrived + self.wait_limit(frame.interval, frame.image.bytes().len());
        let own_deadline = self.queues[leader].arrives_by(frame.captured) + jitter;
        let Some(newest) = self.newest_if_in_time(leader.other(), now) else {
            let both_starting = other.opening && frame.index == 0;
            let ready = if both_starting { frame.arrived + OPENING_WAIT } else { frame.arrived };
            return Schedule { ready, deadline: own_deadline.min(latest) };
        };
        let awaited = newest.better_partner_for(frame);
        let partner_deadline = other.arrives_by(awaited.unwrap_or(frame.captured)) + jitter;
        let deadline = own_deadline.max(partner_deadline).min(latest);
        let ready = if awaited.is_some() { partner_deadline.min(latest) } else { frame.arrived };
        Schedule { ready, deadline }
    }

    /// Makes a set of the leader's waiting frame at `position`, and drops those before it.
    fn take(&mut self, leader: Camera, position: usize) -> FrameSet {
        let cause = self.reason_for_waiting();
        self.capped = false;
        self.drop_oldest(leader, position, cause);
        let mut set = FrameSet::default();
        set[leader] = self.use_oldest(leader);
        if let Some(leading) = &set[leader] {
            self.last_captured = Some(leading.frame.captured);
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

/// How many frames of that size may wait.
fn room_for(bytes: usize) -> usize {
    (MAX_WAITING_BYTES / bytes.max(1)).clamp(1, MAX_WAITING_FRAMES)
}
