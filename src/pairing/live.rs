//! Pairing for live cameras. The faster camera leads, its newest frame wins, and the other's nearest frame goes with it.

use std::collections::VecDeque;
use std::time::Duration;

use super::skew_limit;
use crate::config::Config;
use crate::domain::{Camera, DropCause, Frame, FrameSet, PerCamera, Slot, Timestamp};

/// The most frames that wait for each camera. More than two only gather while the other camera lags.
const MAX_WAITING: usize = 16;
/// The longest that a frame waits for its partner.
const MAX_WAIT: Duration = Duration::from_millis(250);
/// How long the first frame waits for a camera that is still opening.
const OPENING_WAIT: Duration = Duration::from_millis(50);

#[expect(clippy::large_enum_variant, reason = "it is matched at once, and a box would be an allocation for each frame")]
pub enum Poll {
    Ready(FrameSet),
    /// Ask again at this time, or when a frame comes.
    Later(Timestamp),
    Empty,
}

/// What the rig file says about pairing.
#[derive(Clone, Copy, Default)]
pub struct PairingSettings {
    /// How far apart two frames may be and still be paired. The default follows from the cameras' rates.
    pub max_skew: Option<Duration>,
    /// The shortest time between two sets.
    pub min_gap: Duration,
}

impl PairingSettings {
    pub fn of(config: &Config) -> Self {
        let min_gap = config.max_fps.map_or(Duration::ZERO, |fps| Duration::from_secs_f64(1.0 / fps));
        Self { max_skew: config.fusion.max_skew(), min_gap }
    }
}

/// A frame that will be in no set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dropped {
    pub camera: Camera,
    pub cause: DropCause,
}

#[derive(Default)]
struct Lane {
    waiting: VecDeque<Frame>,
    used: Option<Frame>,
    opening: bool,
    ended: bool,
}

impl Lane {
    fn newest(&self) -> Option<&Frame> {
        self.waiting.back().or(self.used.as_ref())
    }

    /// When the camera will count as absent, unless another frame comes.
    fn expires(&self) -> Option<Timestamp> {
        self.newest()
            .filter(|_| !self.ended)
            .map(|frame| frame.arrived + (frame.interval * 5 / 2).max(Duration::from_millis(80)))
    }
}

#[derive(Default)]
pub struct Pairer {
    lanes: PerCamera<Lane>,
    settings: PairingSettings,
    allowed: Timestamp,
    /// The rate cap, and not slow processing, is what frames last waited for.
    capped: bool,
    /// Frames dropped since the caller last emptied this.
    dropped: Vec<Dropped>,
}

impl Pairer {
    pub fn push(&mut self, camera: Camera, frame: Frame) {
        let lane = &mut self.lanes[camera];
        (lane.opening, lane.ended) = (false, false);
        lane.waiting.push_back(frame);
        // Frames that nothing can be paired with any more must not hold the camera's buffers.
        let lag = self.lanes[camera.other()]
            .newest()
            .map_or(Duration::ZERO, |other| other.capture_latency + other.interval)
            .min(MAX_WAIT);
        let waiting = &self.lanes[camera].waiting;
        let stale = waiting
            .iter()
            .skip(1)
            .take_while(|next| waiting.back().is_some_and(|newest| newest.arrived.since(next.arrived) > lag))
            .count();
        self.discard(camera, stale.max(waiting.len().saturating_sub(MAX_WAITING)), self.cause());
    }

    pub fn configure(&mut self, settings: PairingSettings) {
        self.settings = settings;
    }

    /// Lets go of a camera's frames.
    pub fn forget(&mut self, camera: Camera) {
        self.lanes[camera] = Lane::default();
    }

    /// As [`Self::forget`], for a camera that is opening: its first frame is waited for a moment.
    pub fn expect(&mut self, camera: Camera) {
        self.lanes[camera] = Lane { opening: true, ..Lane::default() };
    }

    /// The frames that were dropped since the last call.
    pub fn take_dropped(&mut self) -> impl Iterator<Item = Dropped> {
        self.dropped.drain(..)
    }

    /// No more frames will come, but those that wait are still used.
    pub fn end(&mut self, camera: Camera) {
        self.lanes[camera].ended = true;
    }

    fn cause(&self) -> DropCause {
        if self.capped { DropCause::RateCap } else { DropCause::Busy }
    }

    fn discard(&mut self, camera: Camera, count: usize, cause: DropCause) {
        self.dropped.extend(self.lanes[camera].waiting.drain(..count).map(|_| Dropped { camera, cause }));
    }

    pub fn poll(&mut self, now: Timestamp) -> Poll {
        let PerCamera { visible, infrared } = &self.lanes;
        let alive = PerCamera::from_fn(|camera| self.lanes[camera].expires().filter(|&expires| expires > now));
        let lead = match (
            visible.newest().filter(|_| alive.visible.is_some()),
            infrared.newest().filter(|_| alive.infrared.is_some()),
        ) {
            (Some(a), Some(b)) if b.interval < a.interval * 3 / 4 => Camera::Infrared,
            (Some(_), _) => Camera::Visible,
            (None, _) if visible.ended && !visible.waiting.is_empty() => Camera::Visible,
            (None, None) if !visible.waiting.is_empty() => Camera::Visible,
            _ => Camera::Infrared,
        };
        let (own, other) = (&self.lanes[lead], &self.lanes[lead.other()]);
        if own.waiting.is_empty() {
            return alive[lead].filter(|_| !other.waiting.is_empty()).map_or(Poll::Empty, Poll::Later);
        }
        if now < self.allowed {
            self.capped = true;
            return Poll::Later(self.allowed);
        }
        let deadline = |frame: &Frame| decide_by(frame, other, alive[lead.other()].is_some());
        match own
            .waiting
            .iter()
            .rposition(|frame| deadline(frame) <= now)
            .or((own.waiting.len() == MAX_WAITING).then_some(0))
        {
            Some(position) => {
                self.allowed = (self.allowed + self.settings.min_gap).max(now + self.settings.min_gap / 2);
                Poll::Ready(self.take(lead, position))
            }
            None => Poll::Later(deadline(&own.waiting[0])),
        }
    }

    fn take(&mut self, lead: Camera, position: usize) -> FrameSet {
        let (cause, partner, mut set) = (self.cause(), lead.other(), FrameSet::default());
        self.capped = false;
        self.discard(lead, position, cause);
        let Some(frame) = self.lanes[lead].waiting.pop_front() else { return set };
        let (other, gap) = (&self.lanes[partner], |other: &Frame| other.captured.distance(frame.captured));
        let near = |other: &&Frame| gap(other) <= skew_limit(self.settings.max_skew, &frame, other);
        let fresh =
            other.waiting.iter().enumerate().filter(|(_, other)| near(other)).min_by_key(|(_, other)| gap(other));
        let reused = other.used.as_ref().filter(near);
        match (fresh, reused) {
            (Some((position, nearest)), _)
                if reused.is_none_or(|used| {
                    gap(nearest) <= gap(used) || nearest.captured <= frame.captured + frame.interval
                }) =>
            {
                self.discard(partner, position, cause);
                self.lanes[partner].used = self.lanes[partner].waiting.pop_front();
                set[partner] = self.lanes[partner].used.clone().map(|frame| Slot { frame, reused: false });
            }
            (_, Some(used)) => set[partner] = Some(Slot { frame: used.clone(), reused: true }),
            _ => self.discard(
                partner,
                other.waiting.iter().take_while(|other| other.captured < frame.captured).count(),
                DropCause::Skew,
            ),
        }
        set[lead] = Some(Slot { frame: self.lanes[lead].used.insert(frame).clone(), reused: false });
        set
    }
}

/// Until when a leading frame waits for a nearer partner than it has.
fn decide_by(frame: &Frame, other: &Lane, alive: bool) -> Timestamp {
    match other.newest().filter(|_| alive) {
        None if other.opening && frame.index == 0 => frame.arrived + OPENING_WAIT,
        Some(last) if last.captured < frame.captured => {
            let next = last.captured + last.interval;
            let nearer = next.since(frame.captured) <= frame.captured.since(last.captured).min(frame.interval / 2);
            if nearer {
                (next + last.capture_latency + frame.interval / 2).min(frame.arrived + MAX_WAIT)
            } else {
                frame.arrived
            }
        }
        _ => frame.arrived,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pairing::frame;

    /// A camera's rate, phase, delivery delay and the second at which it stops.
    type Rig = PerCamera<(f64, f64, f64, f64)>;

    /// Ten seconds in steps of a millisecond; each set takes `work_ms`. Returns the sets with their waiting times.
    fn simulate(rig: Rig, work_ms: i64, mut pairer: Pairer) -> (Vec<(FrameSet, Duration)>, Pairer) {
        let (mut next, mut free, mut sets) = (PerCamera::<u64>::default(), 0, Vec::new());
        Camera::BOTH.into_iter().for_each(|camera| pairer.expect(camera));
        for ms in 0..10_000 {
            let now = Timestamp::from_nanos(ms * 1_000_000);
            for camera in Camera::BOTH {
                let (fps, phase, delay, stop) = rig[camera];
                let frame = frame(next[camera], fps, phase, delay);
                if frame.arrived <= now && (ms as f64) < stop * 1000.0 {
                    pairer.push(camera, frame);
                    next[camera] += 1;
                }
            }
            if ms >= free
                && let Poll::Ready(set) = pairer.poll(now)
            {
                let waited = set
                    .present()
                    .filter(|(_, slot)| !slot.reused)
                    .map(|(_, slot)| now.since(slot.frame.arrived))
                    .min()
                    .unwrap();
                sets.push((set, waited));
                free = ms + work_ms;
            }
        }
        (sets, pairer)
    }

    const THIRTY: (f64, f64, f64, f64) = (30.0, 0.0, 0.004, 99.0);

    #[test]
    fn drifting_rates_pair_by_nearest_time() {
        let (sets, _) = simulate(Rig { visible: THIRTY, infrared: (29.87, 0.005, 0.006, 99.0) }, 5, Pairer::default());
        assert!(sets.len() >= 299);
        assert!(
            sets.iter()
                .all(|(set, waited)| set.skew().unwrap() <= Duration::from_millis(18) && waited.as_millis() < 20)
        );
    }

    #[test]
    fn a_slow_camera_is_reused_and_never_holds_up_the_fast_one() {
        let (sets, pairer) = simulate(Rig { visible: THIRTY, infrared: (8.7, 0.01, 0.01, 99.0) }, 5, Pairer::default());
        assert!(sets.len() == 300 && sets.iter().all(|(set, _)| set.both().is_some()) && pairer.dropped.is_empty());
        let fresh = sets.iter().filter_map(|(set, _)| set.infrared.as_ref().filter(|slot| !slot.reused));
        assert!(fresh.map(|slot| slot.frame.index).eq(0..87));
    }

    #[test]
    fn a_camera_that_is_delivered_late_is_still_paired_exactly() {
        for (visible, infrared) in [(THIRTY, (30.0, 0.0, 0.2, 99.0)), ((30.0, 0.0, 0.2, 99.0), THIRTY)] {
            let (sets, _) = simulate(Rig { visible, infrared }, 5, Pairer::default());
            assert!(
                sets.len() > 285 && sets[20..].iter().all(|(set, _)| set.skew() == Some(Duration::ZERO)),
                "{}",
                sets.len()
            );
        }
    }

    #[test]
    fn slow_processing_takes_the_newest_frame_and_counts_the_rest() {
        let (sets, pairer) = simulate(Rig { visible: THIRTY, infrared: THIRTY }, 100, Pairer::default());
        assert!(sets.len() == 100 && sets.iter().all(|(_, waited)| waited.as_millis() <= 34));
        let dropped = pairer
            .dropped
            .iter()
            .filter(|drop| **drop == Dropped { camera: Camera::Visible, cause: DropCause::Busy })
            .count();
        assert_eq!(sets.len() + dropped + pairer.lanes.visible.waiting.len(), 300);
    }

    #[test]
    fn either_camera_goes_on_alone() {
        for (lost, visible, infrared) in [(Camera::Visible, 5.0, 99.0), (Camera::Infrared, 99.0, 5.0)] {
            let (sets, _) = simulate(
                Rig { visible: (30.0, 0.0, 0.0, visible), infrared: (30.0, 0.0, 0.0, infrared) },
                5,
                Pairer::default(),
            );
            assert!(
                sets.len() >= 297 && sets[155..].iter().all(|(set, _)| set[lost].is_none()),
                "{lost}: {}",
                sets.len()
            );
        }
    }

    #[test]
    fn the_rate_cap_holds_and_is_named_as_the_cause() {
        let capped = Pairer {
            settings: PairingSettings { min_gap: Duration::from_millis(100), max_skew: None },
            ..Pairer::default()
        };
        let (sets, pairer) = simulate(Rig { visible: THIRTY, infrared: THIRTY }, 5, capped);
        assert!(
            (100..=101).contains(&sets.len())
                && pairer.dropped.iter().all(|dropped| dropped.cause == DropCause::RateCap),
            "{}",
            sets.len()
        );
    }
}
