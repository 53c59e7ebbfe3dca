//! Both kinds of pairing, on simulated cameras.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::live::Dropped;
use super::{Merger, Pairer, PairingSettings, Poll};
use crate::domain::{Camera, DropCause, Frame, FrameSet, Image, PerCamera, PixelFormat, Size, Timestamp};

/// A camera that captures at an even rate.
#[derive(Clone, Copy, Debug)]
struct Timing {
    fps: f64,
    /// When the first frame is captured.
    phase_s: f64,
    /// From capture to arrival. A positive `time_offset_ms` can make it negative.
    delay_s: f64,
    /// Nothing arrives from then on.
    stops_s: f64,
    /// Frames are held back and delivered this many at once.
    burst: u64,
    /// Each delivery is up to this much later still.
    jitter_s: f64,
}

const START: Timestamp = Timestamp::from_nanos(100_000_000_000);
const THIRTY: Timing = Timing { fps: 30.0, phase_s: 0.0, delay_s: 0.004, stops_s: f64::MAX, burst: 1, jitter_s: 0.0 };

impl Timing {
    fn frame(&self, index: u64) -> Frame {
        let captured = START.shifted(self.phase_s + index as f64 / self.fps);
        let held_s = (self.burst - 1 - index % self.burst) as f64 / self.fps;
        let jitter_s = self.jitter_s * fastrand::Rng::with_seed(index / self.burst).f64();
        Frame {
            index,
            captured,
            arrived: captured.shifted(self.delay_s + held_s + jitter_s),
            interval: Duration::from_secs_f64(1.0 / self.fps),
            still: false,
            ..Frame::new(Image::packed(PixelFormat::Gray8, Size::new(1, 1), [0]).unwrap())
        }
    }
}

/// Ten seconds of a live rig.
struct Outcome {
    sets: Vec<FrameSet>,
    /// When each set was made.
    times: Vec<Timestamp>,
    /// For each set, how long its newest frame had waited.
    waits: Vec<Duration>,
    pushed: PerCamera<u64>,
    dropped: Vec<Dropped>,
    pairer: Pairer,
}

impl Outcome {
    /// Time moves in steps of a millisecond, and each set keeps the detector busy for `work_ms`.
    fn of(visible: Timing, infrared: Timing, work_ms: u64, settings: PairingSettings) -> Self {
        let timings = PerCamera { visible, infrared };
        let mut pairer = Pairer::default();
        pairer.configure(settings);
        pairer.expect(Camera::Visible);
        pairer.expect(Camera::Infrared);
        let mut next = PerCamera::from_fn(|camera| timings[camera].frame(0));
        let mut free_at_ms = 0;
        let mut sets = Vec::new();
        let mut times = Vec::new();
        let mut waits = Vec::new();
        for ms in 0..10_000 {
            let now = START + Duration::from_millis(ms);
            for camera in Camera::BOTH {
                while next[camera].arrived <= now && (ms as f64) < timings[camera].stops_s * 1000.0 {
                    pairer.push(camera, Frame { arrived: now, ..next[camera].clone() });
                    next[camera] = timings[camera].frame(next[camera].index + 1);
                }
            }
            if ms >= free_at_ms
                && let Poll::Ready(set) = pairer.poll(now)
            {
                let new_frames = set.present().filter(|(_, slot)| !slot.reused);
                waits.push(new_frames.map(|(_, slot)| now.since(slot.frame.arrived)).min().unwrap());
                sets.push(set);
                times.push(now);
                free_at_ms = ms + work_ms;
            }
        }
        let dropped = pairer.take_dropped().collect();
        Self { sets, times, waits, pushed: PerCamera::from_fn(|camera| next[camera].index), dropped, pairer }
    }

    fn with_a_quick_detector(visible: Timing, infrared: Timing) -> Self {
        Self::of(visible, infrared, 5, PairingSettings::default())
    }
}

/// The indices of a camera's frames, at the set in which each is new.
fn new_frames(sets: &[FrameSet], camera: Camera) -> Vec<u64> {
    let slots = sets.iter().filter_map(|set| set[camera].as_ref());
    slots.filter(|slot| !slot.reused).map(|slot| slot.frame.index).collect()
}

#[test]
fn drifting_rates_pair_by_nearest_time() {
    let outcome =
        Outcome::with_a_quick_detector(THIRTY, Timing { fps: 29.87, phase_s: 0.005, delay_s: 0.006, ..THIRTY });
    assert!(outcome.sets.len() >= 299);
    assert!(outcome.sets.iter().all(|set| set.skew().unwrap() <= Duration::from_millis(18)));
    assert!(outcome.waits.iter().all(|wait| wait.as_millis() < 20));
}

#[test]
fn a_slow_camera_is_reused_and_never_holds_up_the_fast_one() {
    let outcome = Outcome::with_a_quick_detector(THIRTY, Timing { fps: 8.7, phase_s: 0.01, delay_s: 0.01, ..THIRTY });
    assert_eq!(outcome.sets.len(), 300);
    assert!(outcome.sets.iter().all(|set| set.both().is_some()));
    assert_eq!(outcome.dropped, []);
    assert!(new_frames(&outcome.sets, Camera::Infrared).into_iter().eq(0..87));
}

/// The sets of the last five seconds, by when each lag has been learnt.
fn settled(outcome: &Outcome) -> &[FrameSet] {
    let start = outcome.times.partition_point(|time| time.since(START).as_secs() < 5);
    &outcome.sets[start..]
}

#[test]
fn a_late_camera_is_paired_exactly_and_costs_the_other_no_frame() {
    for delay_s in [-0.1, 0.04, 0.1, 0.2, 0.4, 1.0, 1.4] {
        for (burst, jitter_s) in [(1, 0.0), (1, 0.03), (3, 0.0)] {
            let late = Timing { delay_s, burst, jitter_s, ..THIRTY };
            for (visible, infrared) in [(THIRTY, late), (late, THIRTY)] {
                let outcome = Outcome::with_a_quick_detector(visible, infrared);
                let sets = settled(&outcome);
                assert!(sets.len() >= 147, "{visible:?} {infrared:?}: {}", sets.len());
                assert!(sets.iter().all(|set| set.skew() == Some(Duration::ZERO)), "{visible:?} {infrared:?}");
            }
        }
    }
}

#[test]
fn a_stated_offset_is_waited_for_in_full() {
    let settings = PairingSettings { max_wait: Duration::from_millis(5500), ..PairingSettings::default() };
    let outcome = Outcome::of(THIRTY, Timing { delay_s: 4.0, ..THIRTY }, 5, settings);
    let last_second = &outcome.sets[outcome.sets.len() - 30..];
    assert!(last_second.iter().all(|set| set.skew() == Some(Duration::ZERO)));
    assert_eq!(outcome.pairer.too_late(), None);
}

#[test]
fn past_the_limit_the_other_camera_keeps_its_rate_and_the_late_one_is_named() {
    for late in Camera::BOTH {
        let timings =
            PerCamera::from_fn(|camera| if camera == late { Timing { delay_s: 2.0, ..THIRTY } } else { THIRTY });
        let outcome = Outcome::with_a_quick_detector(timings.visible, timings.infrared);
        // The first frame waits for a camera that is opening, and may be overtaken by the second.
        assert!(new_frames(&outcome.sets, late.other()).len() >= 299);
        assert!(outcome.waits.iter().skip(2).all(|wait| wait.as_millis() < 20));
        assert_eq!(outcome.pairer.too_late().map(|lateness| lateness.camera), Some(late));
    }
}

#[test]
fn slow_processing_takes_the_newest_frame_and_calls_the_rest_busy() {
    let outcome = Outcome::of(THIRTY, THIRTY, 100, PairingSettings::default());
    assert_eq!(outcome.sets.len(), 100);
    assert!(outcome.waits.iter().all(|wait| wait.as_millis() <= 34));
    assert!(outcome.dropped.iter().all(|dropped| dropped.cause == DropCause::Busy));
}

#[test]
fn either_camera_goes_on_alone() {
    let prompt = Timing { delay_s: 0.0, ..THIRTY };
    for lost in Camera::BOTH {
        let timings =
            PerCamera::from_fn(|camera| if camera == lost { Timing { stops_s: 5.0, ..prompt } } else { prompt });
        let sets = Outcome::with_a_quick_detector(timings.visible, timings.infrared).sets;
        assert!(sets.len() >= 297, "{lost}: {}", sets.len());
        assert!(sets[155..].iter().all(|set| set[lost].is_none()), "{lost}");
    }
}

#[test]
fn the_rate_cap_holds_and_is_named_as_the_cause() {
    let settings = PairingSettings { min_gap: Duration::from_millis(100), ..PairingSettings::default() };
    let outcome = Outcome::of(THIRTY, THIRTY, 5, settings);
    assert!((100..=101).contains(&outcome.sets.len()), "{}", outcome.sets.len());
    assert!(outcome.dropped.iter().all(|dropped| dropped.cause == DropCause::RateCap));
}

fn merge(timings: PerCamera<Timing>, counts: PerCamera<u64>) -> Vec<FrameSet> {
    let mut indices = PerCamera::from_fn(|camera| 0..counts[camera]);
    let mut read = |camera: Camera| Ok::<_, ()>(indices[camera].next().map(|index| timings[camera].frame(index)));
    let mut merger = Merger::new(None);
    std::iter::from_fn(|| merger.next(&mut read).unwrap()).collect()
}

#[test]
fn recordings_at_thirty_and_nine_give_thirty_fused_sets_a_second() {
    let timings = PerCamera { visible: THIRTY, infrared: Timing { fps: 9.0, ..THIRTY } };
    let sets = merge(timings, PerCamera { visible: 300, infrared: 90 });
    assert_eq!(sets.len(), 300);
    assert!(sets.iter().all(|set| set.both().is_some()));
}

#[test]
fn the_longer_recording_goes_on_alone() {
    let sets = merge(PerCamera { visible: THIRTY, infrared: THIRTY }, PerCamera { visible: 20, infrared: 10 });
    let cameras: Vec<usize> = sets.iter().map(|set| set.present().count()).collect();
    assert_eq!(cameras, [vec![2; 11], vec![1; 9]].concat());
}

prop_compose! {
    fn any_timing()(
        fps in 1.0..60.0,
        phase_s in 0.0..0.25,
        delay_s in -0.5..2.5,
        stops_s in 5.0..30.0,
        burst in 1..4u64,
        jitter_s in 0.0..0.015,
    ) -> Timing {
        Timing { fps, phase_s, delay_s, stops_s, burst, jitter_s }
    }
}

prop_compose! {
    /// A camera that runs throughout, within the limits of what is waited for.
    fn a_usable_timing()(timing in any_timing(), fps in 8.0..60.0, delay_s in 0.0..1.0) -> Timing {
        Timing { fps, delay_s, stops_s: f64::MAX, ..timing }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_live_frame_is_used_once_in_order_or_counted_as_dropped(
        visible in any_timing(),
        infrared in any_timing(),
        work_ms in 1..300u64,
    ) {
        let outcome = Outcome::of(visible, infrared, work_ms, PairingSettings::default());
        for camera in Camera::BOTH {
            let used = new_frames(&outcome.sets, camera);
            prop_assert!(used.is_sorted_by(|a, b| a < b));
            let dropped = outcome.dropped.iter().filter(|dropped| dropped.camera == camera).count();
            let accounted_for = used.len() + dropped + outcome.pairer.waiting(camera);
            prop_assert_eq!(accounted_for as u64, outcome.pushed[camera]);
        }
    }

    #[test]
    fn live_sets_keep_the_skew_limit_and_the_rate_cap(
        visible in any_timing(),
        infrared in any_timing(),
        max_skew_ms in 1..200u64,
        min_gap_ms in 10..500u64,
    ) {
        let max_skew = Duration::from_millis(max_skew_ms);
        let min_gap = Duration::from_millis(min_gap_ms);
        let settings = PairingSettings { max_skew: Some(max_skew), min_gap, ..PairingSettings::default() };
        let sets = Outcome::of(visible, infrared, 5, settings).sets;
        prop_assert!(!sets.is_empty());
        prop_assert!(sets.iter().filter_map(FrameSet::skew).all(|skew| skew <= max_skew));
        prop_assert!(sets.len() as u64 <= 10_000 / min_gap_ms + 2);
    }

    #[test]
    fn usable_cameras_are_fused_at_the_leaders_rate(visible in a_usable_timing(), infrared in a_usable_timing()) {
        let outcome = Outcome::with_a_quick_detector(visible, infrared);
        let sets = settled(&outcome);
        let leader_fps = if infrared.fps > visible.fps * 4.0 / 3.0 { infrared.fps } else { visible.fps };
        let in_flight = leader_fps * 0.3 + 3.0;
        prop_assert!(sets.len() as f64 >= 5.0 * leader_fps - in_flight, "{} sets", sets.len());
        let slower_interval = Duration::from_secs_f64(1.0 / visible.fps.min(infrared.fps));
        prop_assert!(sets.iter().all(|set| set.skew().is_some_and(|skew| skew <= slower_interval)));
    }

    #[test]
    fn every_recorded_frame_is_new_exactly_once(
        visible in any_timing(),
        infrared in any_timing(),
        visible_count in 0..80u64,
        infrared_count in 0..80u64,
    ) {
        let counts = PerCamera { visible: visible_count, infrared: infrared_count };
        let sets = merge(PerCamera { visible, infrared }, counts);
        for camera in Camera::BOTH {
            prop_assert!(new_frames(&sets, camera).into_iter().eq(0..counts[camera]));
        }
    }
}
