//! Whatever the detector finds, and whatever happens to the rig, events and occupancy agree with what was published.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;

use super::fuser::{Fused, Fuser};
use super::regions::MAX_MISSED_S;
use super::settings::Settings;
use super::testing::{at, repeatable};
use crate::config::{Line, TrackingConfig, Zone};
use crate::domain::{
    BoundingBox, Camera, Detection, EventKind, Frame, FrameSet, Homography, Image, PerCamera, PixelFormat, Sighting,
    Size, ZoneEvent,
};

const SCENE: Size = Size::new(320, 240);
const CONFIDENT: f32 = 0.9;
const FAINT: f32 = 0.15;
const STEP_S: f32 = 0.07;

/// A yard from x 100 to `right`, with a gate across it.
fn settings(right: f32) -> Settings {
    let polygon = vec![[100.0, 0.0], [right, 0.0], [right, 240.0], [100.0, 240.0]];
    Settings {
        whole_picture_alarms: Vec::new(),
        watches_all_heat: false,
        watched_for_rise: Vec::new(),
        follows_objects: true,
        calibration: None,
        visible_size: None,
        scene_size: Some(SCENE),
        scene_camera: Camera::Visible,
        scene_key: String::new(),
        max_fps: None,
        min_score: 0.25,
        tracking: TrackingConfig::default(),
        zones: vec![Zone { name: "yard".into(), polygon, classes: Vec::new(), dwell_s: Some(1.0) }],
        lines: vec![Line { name: "gate".into(), from: [150.0, 240.0], to: [150.0, 0.0], classes: Vec::new() }],
        masks: Vec::new(),
    }
}

/// What one camera shows of one person, who stands at `x` in the scene.
#[derive(Clone, Copy, Debug)]
struct View {
    camera: Camera,
    size: Size,
    x: f32,
    /// `None` if the person is missed.
    score: Option<f32>,
    held: bool,
}

const IN_THE_YARD: View = View { camera: Camera::Visible, size: SCENE, x: 120.0, score: Some(CONFIDENT), held: false };

fn show(fuser: &mut Fuser, view: View, time_s: f32) -> Fused {
    let image = Image::packed(PixelFormat::Gray8, view.size, vec![0; view.size.area()]).unwrap();
    let frame = Frame { still: false, captured: at(time_s), ..Frame::new(image) };
    let set = match view.camera {
        Camera::Visible => FrameSet::fresh(Some(frame), None),
        Camera::Infrared => FrameSet::fresh(None, Some(frame)),
    };
    let bounds = Homography::stretch(SCENE, view.size).bounds(&BoundingBox::around([view.x, 120.0], 40.0, 80.0));
    let detection = |score| Detection { held: view.held, ..Detection::new(0, score, bounds) };
    let detections: Vec<Detection> = view.score.into_iter().map(detection).collect();
    let shown = PerCamera::from_fn(|camera| camera == view.camera);
    let sighting = Sighting { space: view.camera, shown, detections: detections.into() };
    fuser.observe(&set);
    fuser.fuse(&set, &[sighting], &["person".into()])
}

/// The kinds of the events that these views give, one after another.
fn kinds(views: impl IntoIterator<Item = View>) -> Vec<EventKind> {
    let mut fuser = Fuser::new(settings(200.0));
    let mut events = Vec::new();
    for (step, view) in views.into_iter().enumerate() {
        events.extend(show(&mut fuser, view, step as f32 * STEP_S).events);
    }
    events.iter().map(|event| event.kind).collect()
}

#[test]
fn a_stay_outlasts_a_change_of_camera_or_size_and_a_short_miss() {
    let infrared = View { camera: Camera::Infrared, size: Size::new(80, 64), ..IN_THE_YARD };
    let small = View { size: Size::new(160, 120), ..IN_THE_YARD };
    let missed = View { score: None, ..small };
    let views = [[infrared; 6], [IN_THE_YARD; 6], [small; 6], [missed; 6], [IN_THE_YARD; 6]];
    assert_eq!(kinds(views.concat()), [EventKind::Enter, EventKind::Dwell]);
}

#[test]
fn a_faint_box_keeps_no_zone_occupied_and_crosses_no_line() {
    let faint = (0..40).map(|step| View { x: 120.0 + step as f32 * 1.5, score: Some(FAINT), ..IN_THE_YARD });
    assert_eq!(kinds([IN_THE_YARD; 6].into_iter().chain(faint)), [EventKind::Enter, EventKind::Leave]);
}

#[test]
fn a_held_box_keeps_its_zone_and_crosses_a_line_only_once_it_is_found_beyond_it() {
    let walk = |held| (0..20).map(move |step| View { x: 120.0 + step as f32 * 3.0, held, ..IN_THE_YARD });
    let predicted = || [IN_THE_YARD; 6].into_iter().chain(walk(true));
    assert_eq!(kinds(predicted()), [EventKind::Enter]);
    let found_beyond = predicted().chain([View { x: 180.0, ..IN_THE_YARD }]);
    assert_eq!(kinds(found_beyond), [EventKind::Enter, EventKind::Dwell, EventKind::Cross]);
}

#[test]
fn an_object_that_is_on_its_way_out_does_not_dwell() {
    // It is inside from its second step to 0.98 s, and its `leave` is still being debounced at 1.07 s.
    let inside = [View { x: 102.0, ..IN_THE_YARD }; 15];
    let outside = [View { x: 98.0, ..IN_THE_YARD }; 15];
    assert_eq!(kinds([inside, outside].concat()), [EventKind::Enter, EventKind::Leave]);
}

#[test]
fn a_rate_too_low_for_tracks_is_a_symptom_and_one_outage_is_not() {
    let mut fuser = Fuser::new(settings(200.0));
    let counts = [0.0, 8.0, 16.0, 17.0].map(|time_s| show(&mut fuser, IN_THE_YARD, time_s).symptoms.len());
    assert_eq!(counts, [0, 0, 1, 0]);
    fuser.configure(Settings { max_fps: Some(0.1), ..settings(200.0) });
    assert!(show(&mut fuser, IN_THE_YARD, 18.0).symptoms[0].cause.contains("`yard`, `gate` cannot fire"));
}

#[derive(Clone, Debug)]
enum Action {
    Walk { speed: f32, steps: u32, score: Option<f32>, size: Size },
    Reload { right: f32 },
    Vacate,
}

fn action() -> impl Strategy<Value = Action> {
    let score = prop_oneof![3 => Just(Some(CONFIDENT)), 2 => Just(Some(FAINT)), 1 => Just(None)];
    let size = prop_oneof![Just(SCENE), Just(Size::new(160, 120))];
    let walk = (-4.0..4.0f32, 1..20u32, score, size);
    prop_oneof![
        12 => walk.prop_map(|(speed, steps, score, size)| Action::Walk { speed, steps, score, size }),
        1 => (110.0..300.0f32).prop_map(|right| Action::Reload { right }),
        1 => Just(Action::Vacate),
    ]
}

/// What can be told from the messages alone.
#[derive(Default)]
struct Subscriber {
    /// When each track was last published, in seconds.
    published: BTreeMap<u64, f32>,
    inside: BTreeSet<u64>,
}

impl Subscriber {
    fn follow(&mut self, events: &[ZoneEvent], occupancy: &BTreeMap<Arc<str>, u32>, time_s: f32) {
        for event in events {
            if event.kind == EventKind::Leave {
                assert!(self.inside.remove(&event.track), "{event:?}");
                continue;
            }
            assert_eq!(self.published.get(&event.track), Some(&time_s), "not in this message: {event:?}");
            if event.kind == EventKind::Enter {
                assert!(self.inside.insert(event.track), "{event:?}");
            }
        }
        assert_eq!(occupancy["yard"] as usize, self.inside.len());
        for track in &self.inside {
            assert!(time_s - self.published[track] <= MAX_MISSED_S, "{track} is still counted");
        }
    }
}

proptest! {
    #![proptest_config(repeatable(64))]

    #[test]
    fn events_and_occupancy_follow_from_what_was_published(actions in vec(action(), 1..30)) {
        let mut fuser = Fuser::new(settings(200.0));
        let mut subscriber = Subscriber::default();
        let mut x = IN_THE_YARD.x;
        let mut time_s = 0.0;
        for action in actions.into_iter().chain([Action::Vacate]) {
            match action {
                Action::Walk { speed, steps, score, size } => {
                    for _ in 0..steps {
                        time_s += STEP_S;
                        x = (x + speed).clamp(60.0, 240.0);
                        let fused = show(&mut fuser, View { x, score, size, ..IN_THE_YARD }, time_s);
                        let tracks = fused.objects.iter().filter_map(|object| object.track);
                        subscriber.published.extend(tracks.map(|track| (track, time_s)));
                        subscriber.follow(&fused.events, &fused.occupancy, time_s);
                    }
                }
                Action::Reload { right } => fuser.configure(settings(right)),
                Action::Vacate => {
                    if let Some(vacated) = fuser.vacate() {
                        prop_assert!(!vacated.events.is_empty());
                        subscriber.follow(&vacated.events, &vacated.occupancy, time_s);
                    }
                    prop_assert!(subscriber.inside.is_empty());
                }
            }
        }
    }
}
