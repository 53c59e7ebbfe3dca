//! Remembers, across reconnections, that a live camera is frozen, and decides when it no longer is.
//!
//! A camera freezes when it gives only pictures that it has given before, bit for bit. But a picture that is new bit
//! for bit does not end a freeze, since an encoder that starts afresh renders the same picture a little differently
//! until it has settled. The scene must change, or new pictures must keep coming, as a sensor's noise makes them.

use std::collections::VecDeque;
use std::time::Duration;

use super::repeats::{FINGERPRINT_ROWS, hash_rows};
use super::thumbnail::Thumbnail;
use crate::domain::{Image, Timestamp};

/// The longest loop of pictures that is noticed. It is the most buffers that V4L2 usually grants.
const MAX_LOOP: usize = 32;
/// A fingerprint leaves out this part of each end of a row, where the picture beside a crop bleeds in.
const MARGIN_DIVISOR: usize = 32;
/// Another scene ends a freeze once it has lasted this long, which the blank frames of a camera's start do not.
const CHANGE_LASTS: Duration = Duration::from_millis(300);
/// The same scene ends it once every picture has been new for this long.
const NOISE_LASTS: Duration = Duration::from_secs(5);
/// An encoder repeats a quiet scene between key frames. So new pictures that still come after this long end it too.
const ENCODER_SETTLES: Duration = Duration::from_secs(30);

/// Whether a camera's picture may be used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freshness {
    Live,
    /// Frozen, but this connection may yet show otherwise.
    Frozen,
    /// Frozen, and this connection has given nothing new for `frozen_s`.
    Stalled,
}

/// The pictures of one camera, over all its connections.
pub struct FreezeWatch {
    /// `frozen_s`. Zero turns the watch off.
    limit: Duration,
    recent: RecentPictures,
    /// Since when no picture has been new.
    repeating_since: Option<Timestamp>,
    /// What the repeated pictures show. At most [`MAX_LOOP`].
    repeated_scenes: Vec<Thumbnail>,
    /// Set while the camera is frozen.
    recovery: Option<Recovery>,
}

/// Since when each sign of life has lasted.
#[derive(Default)]
struct Recovery {
    other_scene_since: Option<Timestamp>,
    all_new_since: Option<Timestamp>,
    some_new_since: Option<Timestamp>,
}

impl FreezeWatch {
    pub fn new(frozen_s: f64) -> Self {
        Self {
            limit: Duration::from_secs_f64(frozen_s),
            recent: RecentPictures::default(),
            repeating_since: None,
            repeated_scenes: Vec::new(),
            recovery: None,
        }
    }

    pub fn is_frozen(&self) -> bool {
        self.recovery.is_some()
    }

    /// A frozen camera's new connection gets its own time to show something new, and has a new encoder to settle.
    pub fn reconnect(&mut self) {
        if let Some(recovery) = &mut self.recovery {
            recovery.all_new_since = None;
            recovery.some_new_since = None;
            self.repeating_since = None;
        }
    }

    /// Takes note that `picture` has stood still for `frozen_s`.
    pub fn stall(&mut self, picture: Option<&Image>) {
        if let Some(picture) = picture
            && !self.is_frozen()
        {
            self.remember_scene(picture);
        }
        let recovery = self.recovery.get_or_insert_default();
        recovery.all_new_since = None;
        recovery.some_new_since = None;
    }

    /// Takes note of repeats that were left out as a closed shutter.
    pub fn pause(&mut self) {
        if let Some(recovery) = &mut self.recovery {
            recovery.all_new_since = None;
        }
    }

    pub fn observe(&mut self, picture: &Image, now: Timestamp) -> Freshness {
        if self.limit.is_zero() {
            return Freshness::Live;
        }
        let is_new = self.recent.insert(picture);
        let repeated_for = lasted(&mut self.repeating_since, !is_new, now);
        if self.has_recovered(picture, is_new, now) {
            self.recovery = None;
            self.repeating_since = None;
            self.repeated_scenes.clear();
            return Freshness::Live;
        }
        if !is_new && repeated_for >= self.limit {
            self.stall(Some(picture));
            return Freshness::Stalled;
        }
        if self.is_frozen() {
            return Freshness::Frozen;
        }
        if is_new {
            self.repeated_scenes.clear();
        } else if repeated_for >= self.limit / 2 {
            // A healthy encoder's short repeats cost no thumbnails.
            self.remember_scene(picture);
        }
        Freshness::Live
    }

    fn has_recovered(&mut self, picture: &Image, is_new: bool, now: Timestamp) -> bool {
        let Some(recovery) = &mut self.recovery else { return false };
        let scene = Thumbnail::of(picture);
        let differs = !self.repeated_scenes.iter().any(|repeated| repeated.resembles(&scene));
        // A change begins with a new picture, so that a loop's pictures never make one.
        let is_other_scene = differs && (is_new || recovery.other_scene_since.is_some());
        let has_changed = lasted(&mut recovery.other_scene_since, is_other_scene, now) >= CHANGE_LASTS;
        let has_noise = lasted(&mut recovery.all_new_since, is_new, now) >= NOISE_LASTS;
        let keeps_changing = is_new && lasted(&mut recovery.some_new_since, true, now) >= ENCODER_SETTLES;
        has_changed || has_noise || keeps_changing
    }

    fn remember_scene(&mut self, picture: &Image) {
        let scene = Thumbnail::of(picture);
        let is_known = self.repeated_scenes.iter().any(|repeated| repeated.resembles(&scene));
        if !is_known && self.repeated_scenes.len() < MAX_LOOP {
            self.repeated_scenes.push(scene);
        }
    }
}

/// For how long a condition has held without a break. `since` keeps its start.
fn lasted(since: &mut Option<Timestamp>, holds: bool, now: Timestamp) -> Duration {
    *since = holds.then(|| since.unwrap_or(now));
    since.map_or(Duration::ZERO, |start| now.since(start))
}

/// The fingerprints of the last [`MAX_LOOP`] different pictures.
#[derive(Default)]
struct RecentPictures {
    fingerprints: VecDeque<u64>,
}

impl RecentPictures {
    /// Whether the picture is new.
    fn insert(&mut self, picture: &Image) -> bool {
        let fingerprint = fingerprint(picture);
        if self.fingerprints.contains(&fingerprint) {
            return false;
        }
        if self.fingerprints.len() == MAX_LOOP {
            self.fingerprints.pop_front();
        }
        self.fingerprints.push_back(fingerprint);
        true
    }
}

fn fingerprint(picture: &Image) -> u64 {
    let (row_bytes, rows) = picture.format().extents(picture.size()).next().unwrap_or_default();
    let row_step = rows.div_ceil(FINGERPRINT_ROWS);
    let margin = row_bytes / MARGIN_DIVISOR;
    hash_rows(picture, margin..row_bytes - margin, (row_step / 2..rows).step_by(row_step))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{PixelFormat, Size};

    /// A camera at 10 frames a second, with a `frozen_s` of 4.
    struct Bench {
        watch: FreezeWatch,
        now: Timestamp,
    }

    impl Bench {
        fn frozen_on(picture: impl Fn(u64) -> Image) -> Self {
            let mut bench = Self { watch: FreezeWatch::new(4.0), now: Timestamp::from_nanos(0) };
            bench.connect(100, picture);
            assert!(bench.watch.is_frozen());
            bench
        }

        /// The number of the first frame that may be used.
        fn connect(&mut self, frames: u64, picture: impl Fn(u64) -> Image) -> Option<u64> {
            self.watch.reconnect();
            let mut first_live = None;
            for frame in 0..frames {
                self.now = self.now + Duration::from_millis(100);
                if self.watch.observe(&picture(frame), self.now) == Freshness::Live {
                    first_live.get_or_insert(frame);
                }
            }
            first_live
        }
    }

    fn noisy(level: u8, seed: u64) -> Image {
        let mut random = fastrand::Rng::with_seed(seed);
        let pixels: Vec<u8> = (0..64 * 48).map(|_| level + random.u8(..6)).collect();
        Image::packed(PixelFormat::Gray8, Size::new(64, 48), pixels).unwrap()
    }

    #[test]
    fn an_encoder_that_settles_anew_after_a_blank_frame_ends_no_freeze() {
        let mut bench = Bench::frozen_on(|_| noisy(100, 0));
        for connection in 1..20 {
            let settling = |frame: u64| noisy(if frame == 0 { 0 } else { 100 }, connection * 100 + frame.min(30));
            assert_eq!(bench.connect(80, settling), None);
        }
    }

    #[test]
    fn a_loop_of_different_scenes_stays_frozen() {
        let looping = |frame: u64| noisy((frame % 8) as u8 * 30, 0);
        assert_eq!(Bench::frozen_on(looping).connect(100, looping), None);
    }

    #[test]
    fn another_scene_sensor_noise_or_lasting_key_frames_end_a_freeze() {
        let frozen = || Bench::frozen_on(|_| noisy(100, 0));
        assert_eq!(frozen().connect(10, |_| noisy(150, 0)), Some(3));
        assert_eq!(frozen().connect(60, |frame| noisy(100, frame + 1)), Some(50));
        assert_eq!(frozen().connect(310, |frame| noisy(100, frame / 20 + 1)), Some(300));
    }

    #[test]
    fn connections_shorter_than_the_limit_add_up() {
        let mut bench = Bench { watch: FreezeWatch::new(4.0), now: Timestamp::from_nanos(0) };
        for _ in 0..5 {
            bench.connect(10, |_| noisy(100, 0));
        }
        assert!(bench.watch.is_frozen());
    }
}
