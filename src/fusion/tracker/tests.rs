//! The tracker in chosen scenes, and what must hold in any scene.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;

use super::{MAX_TRACKS, Tracked, Tracker};
use crate::domain::{BoundingBox, Detection};
use crate::fusion::testing::{at, repeatable};

const MIN_SCORE: f32 = 0.25;
const MAX_AGE_S: f32 = 2.0;

/// Gives the tracker one message's detections, which must be best first.
fn step(tracker: &mut Tracker, time_s: f32, detections: &[Detection]) -> Tracked {
    tracker.advance(at(time_s), MAX_AGE_S);
    tracker.update(detections, MIN_SCORE, &["person".into(), "car".into()])
}

fn person(x: f32, score: f32) -> Detection {
    Detection::new(0, score, BoundingBox::around([x, 100.0], 30.0, 80.0))
}

/// The ids in each frame, for a scene that gives its detections at each time in seconds.
fn follow(fps: f32, frames: u32, scene: impl Fn(f32) -> Vec<Detection>) -> Vec<Vec<Option<u64>>> {
    let mut tracker = Tracker::default();
    let mut ids = Vec::new();
    for frame in 0..frames {
        let time_s = frame as f32 / fps;
        ids.push(step(&mut tracker, time_s, &scene(time_s)).ids);
    }
    ids
}

/// People who stand apart, best first, in these numbered places of a grid.
fn crowd(places: impl IntoIterator<Item = usize>) -> Vec<Detection> {
    let mut detections = Vec::new();
    for (rank, place) in places.into_iter().enumerate() {
        let centre = [50.0 * (place % 40) as f32, 50.0 * (place / 40) as f32];
        let score = 0.9 - rank as f32 / 4000.0;
        detections.push(Detection::new(0, score, BoundingBox::around(centre, 20.0, 20.0)));
    }
    detections
}

#[test]
fn crossing_objects_keep_their_ids_at_any_frame_rate() {
    let scene = |time_s| vec![person(100.0 + 60.0 * time_s, 0.9), person(465.0 - 60.0 * time_s, 0.8)];
    for fps in [4.0, 9.0, 30.0] {
        let ids = follow(fps, 6 * fps as u32, scene);
        assert_eq!(ids[0], [None, None]);
        assert!(ids[1].iter().all(Option::is_some));
        assert!(ids[1..].iter().all(|later| *later == ids[1]), "{fps}: {ids:?}");
    }
}

#[test]
fn faint_boxes_keep_a_track_but_start_none() {
    let ids = follow(30.0, 200, |time_s| {
        let fading_score = if time_s < 1.0 { 0.9 } else { 0.1 };
        vec![person(100.0, fading_score), person(400.0, 0.1)]
    });
    assert_eq!(ids[199], [Some(1), None]);
}

#[test]
fn a_box_inside_a_better_one_starts_no_track() {
    let ids = follow(30.0, 10, |_| vec![person(100.0, 0.9), person(103.0, 0.5), person(120.0, 0.4)]);
    assert_eq!(ids[9], [Some(1), None, Some(2)]);
}

#[test]
fn past_the_cap_unseen_tracks_go_first_and_then_the_lowest_scores() {
    let mut tracker = Tracker::default();
    let full = crowd(0..MAX_TRACKS);
    step(&mut tracker, 0.03, &full);
    let before = step(&mut tracker, 0.06, &full);
    assert_eq!(before.over_cap, 0);
    assert!(before.ids.iter().all(Option::is_some));

    // Two better objects come, and the best of the old ones is hidden.
    let overfull = crowd([2000, 2001].into_iter().chain(1..MAX_TRACKS));
    let first = step(&mut tracker, 0.09, &overfull);
    assert_eq!(first.over_cap, 2);
    assert_eq!(first.ids[MAX_TRACKS], None);
    assert_eq!(tracker.take_ended(), [before.ids[MAX_TRACKS - 1].unwrap(), before.ids[0].unwrap()]);

    let second = step(&mut tracker, 0.12, &overfull);
    assert_eq!(second.over_cap, 1);
    assert!(second.ids[..MAX_TRACKS].iter().all(Option::is_some));
    assert_eq!(second.ids[MAX_TRACKS], None);
    assert_eq!(second.ids[2..MAX_TRACKS], before.ids[1..MAX_TRACKS - 1]);
}

#[test]
fn an_id_survives_a_short_gap_and_not_a_long_one() {
    for (gap_s, id) in [(1.5, 1), (2.5, 2)] {
        let hidden = 2.0..2.0 + gap_s;
        let scene = |time_s| if hidden.contains(&time_s) { vec![] } else { vec![person(50.0 * time_s, 0.9)] };
        assert_eq!(follow(30.0, 180, scene)[179], [Some(id)]);
    }
}

/// Detections of two classes, best first, in so small an area that they compete for the tracks.
fn jostling_detections() -> impl Strategy<Value = Vec<Detection>> {
    let detection = (0..2u32, 0.05..1.0f32, 0.0..150.0f32, 0.0..60.0f32, 20.0..70.0f32)
        .prop_map(|(class, score, x, y, side)| Detection::new(class, score, BoundingBox::around([x, y], side, side)));
    vec(detection, 0..10).prop_map(|mut detections| {
        detections.sort_by(|first, second| second.score.total_cmp(&first.score));
        detections
    })
}

/// The seconds between two messages. A few outlast the tracks, and a few are negative, as for a late frame.
fn interval_s() -> impl Strategy<Value = f32> {
    prop_oneof![12 => 0.0..0.2f32, 2 => 0.2..9.0f32, 1 => -0.1..0.0f32]
}

/// An object that moves along its own row of the image, and sways about that course.
#[derive(Clone, Debug)]
struct Walker {
    /// In pixels, up to 100.
    side: f32,
    /// In sides a second.
    speed: f32,
    /// In sides.
    sway: f32,
}

impl Walker {
    fn any() -> impl Strategy<Value = Self> {
        (10.0..100.0f32, -2.0..2.0f32, 0.0..0.5f32).prop_map(|(side, speed, sway)| Self { side, speed, sway })
    }

    fn detection(&self, row: usize, time_s: f32) -> Detection {
        let x = self.side * (self.speed * time_s + self.sway * time_s.sin());
        let y = 400.0 * row as f32;
        Detection::new(0, 0.9, BoundingBox::around([x, y], self.side, self.side))
    }
}

proptest! {
    #![proptest_config(repeatable(64))]

    #[test]
    fn an_id_is_unique_in_its_frame_keeps_its_class_and_ends_once_for_good(
        messages in vec((interval_s(), jostling_detections()), 1..40),
    ) {
        let mut tracker = Tracker::default();
        let mut time_s = 0.0;
        let mut class_of_id = BTreeMap::new();
        let mut ended = BTreeSet::new();
        for (interval_s, detections) in messages {
            time_s += interval_s;
            let tracked = step(&mut tracker, time_s, &detections);
            for id in tracker.take_ended() {
                prop_assert!(ended.insert(id), "{id} ended twice");
            }
            let mut in_frame = BTreeSet::new();
            for (detection, id) in detections.iter().zip(tracked.ids) {
                let Some(id) = id else { continue };
                prop_assert!(in_frame.insert(id), "{id} is in one frame twice");
                prop_assert!(!ended.contains(&id), "{id} came back after its end");
                let is_new = !class_of_id.contains_key(&id);
                prop_assert!(!is_new || detection.score >= MIN_SCORE, "a faint box confirmed {id}");
                let first_class = *class_of_id.entry(id).or_insert(detection.class);
                prop_assert_eq!(detection.class, first_class);
            }
        }

        // Zones rely on hearing of the end of every id.
        tracker.clear();
        ended.extend(tracker.take_ended());
        let published: BTreeSet<u64> = class_of_id.into_keys().collect();
        prop_assert_eq!(ended, published);
    }

    #[test]
    fn objects_that_are_apart_and_move_smoothly_keep_their_ids_in_any_order(
        walkers in vec(Walker::any(), 1..6),
        fps in 5.0..60.0f32,
        order_seed in any::<u64>(),
    ) {
        let mut tracker = Tracker::default();
        let mut random = fastrand::Rng::with_seed(order_seed);
        let mut rows: Vec<usize> = (0..walkers.len()).collect();
        let mut id_of_row = BTreeMap::new();
        for frame in 0..60 {
            let time_s = frame as f32 / fps;
            random.shuffle(&mut rows);
            let detections: Vec<_> = rows.iter().map(|&row| walkers[row].detection(row, time_s)).collect();
            let tracked = step(&mut tracker, time_s, &detections);
            if frame == 0 {
                continue;
            }
            for (&row, id) in rows.iter().zip(tracked.ids) {
                prop_assert!(id.is_some(), "row {row} has no id in frame {frame}");
                let first_id = *id_of_row.entry(row).or_insert(id);
                prop_assert_eq!(id, first_id);
            }
        }
    }
}

proptest! {
    #![proptest_config(repeatable(8))]

    #[test]
    fn the_cap_holds_and_every_track_dropped_at_it_is_counted(
        crowds in vec((0..MAX_TRACKS, MAX_TRACKS / 2..2 * MAX_TRACKS), 2..5),
    ) {
        let mut tracker = Tracker::default();
        for (frame, (first_place, count)) in crowds.into_iter().enumerate() {
            let detections = crowd(first_place..first_place + count);
            // The frames are so close in time that no track expires, and nobody moves.
            let is_tracked = |detection: &Detection| {
                tracker.tracks.iter().any(|track| track.motion.bounds() == detection.bounds)
            };
            let newcomers = detections.iter().filter(|detection| !is_tracked(detection)).count();
            let wanted = tracker.tracks.len() + newcomers;

            let tracked = step(&mut tracker, frame as f32 / 30.0, &detections);
            prop_assert_eq!(tracker.tracks.len(), wanted.min(MAX_TRACKS));
            prop_assert_eq!(tracked.over_cap as usize, wanted.saturating_sub(MAX_TRACKS));
            let live: BTreeSet<u64> = tracker.tracks.iter().filter_map(|track| track.id).collect();
            prop_assert!(tracked.ids.iter().flatten().all(|id| live.contains(id)));
        }
    }
}
