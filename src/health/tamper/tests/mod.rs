//! The watch on real and simulated footage, with and without tampering.

mod footage;

use std::sync::LazyLock;

use self::footage::{Footage, Picture, STEP_S, config, read};
use super::TamperWatch;
use crate::config::Config;
use crate::domain::{Camera, FrameSet, PerCamera};

const FOR_S: f64 = 3.0;
const VISIBLE: &[Camera] = &[Camera::Visible];
const INFRARED: &[Camera] = &[Camera::Infrared];
const BOTH: &[Camera] = &Camera::BOTH;

/// Changes the picture of a time, in seconds.
type Change = fn(&Picture, f64) -> Picture;

const UNCHANGED: Change = |picture, _| picture.clone();
const DARK_COVER: Change = |picture, time| picture.covered(8.0, 1.0, time);
const GREY_COVER: Change = |picture, time| picture.covered(120.0, 1.0, time);
const BLUR: Change = |picture, time| picture.blurred(0.015).noisy(1.0, time);
const PAN: Change = |picture, _| picture.turned(0.15, 0.0);
const DRIVING: Change = |picture, time| picture.turned(0.13 * time as f32, 0.07 * time as f32);
const NIGHTFALL: Change = |picture, time| picture.painted(|_, _, level| 8.0 + level * fading(time)).noisy(2.0, time);
const TAMPERINGS: [(&str, Change); 9] = [
    ("dark cover", DARK_COVER),
    ("grey cover", GREY_COVER),
    ("white cover", |picture, time| picture.covered(250.0, 1.0, time)),
    ("most covered", |picture, time| picture.covered(90.0, 0.8, time)),
    ("blur", BLUR),
    ("heavy blur", |picture, time| picture.blurred(0.05).noisy(2.0, time)),
    ("pan", PAN),
    ("tilt", |picture, _| picture.turned(0.03, -0.2)),
    ("turned away", |picture, _| picture.turned(1.3, 1.1)),
];

static STREET: LazyLock<Footage> = LazyLock::new(|| read(|_| "simulated://".into()));
/// The simulated street before dusk.
static DAY: LazyLock<Footage> = LazyLock::new(|| PerCamera::from_fn(|camera| STREET[camera][..36].to_vec()));

fn clip(name: &str) -> Option<Footage> {
    let folder = crate::testing::data()?.join("video");
    Some(read(|camera| format!("{}/{name}-{}.mp4", folder.display(), camera.name())))
}

fn rig(settings: &str) -> Config {
    let line = |camera: Camera| {
        format!("  {}: {{source: 'simulated://', tamper: {{for_s: {FOR_S}, {settings}}}}}\n", camera.name())
    };
    config(&Camera::BOTH.map(line).concat())
}

/// Plays footage to a watch, in a loop.
struct Player<'a> {
    footage: &'a Footage,
    watch: TamperWatch,
    step: usize,
}

impl<'a> Player<'a> {
    fn new(footage: &'a Footage) -> Self {
        Self { footage, watch: TamperWatch::new(&rig("")), step: 0 }
    }

    /// Returns the cameras that had a problem at any time.
    fn play(&mut self, seconds: f64, changed: &[Camera], change: Change) -> Vec<Camera> {
        let mut ever = Vec::new();
        for _ in 0..(seconds / STEP_S) as usize {
            let time = self.step as f64 * STEP_S;
            let frame = |camera: Camera| {
                let picture = &self.footage[camera][self.step % self.footage[camera].len()];
                Some(if changed.contains(&camera) { change(picture, time).frame(time) } else { picture.frame(time) })
            };
            self.watch.observe(&FrameSet::fresh(frame(Camera::Visible), frame(Camera::Infrared)));
            ever.extend(self.raised());
            self.step += 1;
        }
        Camera::BOTH.into_iter().filter(|camera| ever.contains(camera)).collect()
    }

    fn after(footage: &'a Footage, seconds: f64) -> Self {
        let mut player = Self::new(footage);
        assert_eq!(player.play(seconds, BOTH, UNCHANGED), []);
        player
    }

    fn raised(&self) -> Vec<Camera> {
        Camera::BOTH.into_iter().filter(|&camera| self.watch.symptom(camera).is_some()).collect()
    }

    fn cause(&self) -> String {
        self.watch.symptom(Camera::Visible).unwrap().cause
    }
}

/// Runs a case, and prints its name if it fails.
fn holds(name: String, case: impl FnOnce() -> bool) -> bool {
    let held = case();
    if !held {
        println!("failed: {name}");
    }
    held
}

fn assert_quiet_and_catches(footage: &Footage, start_s: f64) {
    let length_s = footage.visible.len() as f64 * STEP_S;
    let mut all_hold =
        holds("untouched".into(), || Player::new(footage).play(1.5 * length_s, BOTH, UNCHANGED).is_empty());
    for (name, change) in TAMPERINGS {
        for cameras in [VISIBLE, INFRARED, BOTH] {
            all_hold &= holds(format!("{name} on {cameras:?}"), || {
                let mut player = Player::new(footage);
                player.play(start_s, BOTH, UNCHANGED);
                player.play(FOR_S, cameras, change);
                let was_raised = player.raised() == cameras;
                player.play(1.5, BOTH, UNCHANGED);
                was_raised && player.raised().is_empty()
            });
        }
    }
    assert!(all_hold);
}

#[test]
fn the_street_is_quiet_by_day_and_night_until_it_is_tampered_with() {
    assert_quiet_and_catches(&STREET, 2.0);
}

#[test]
fn the_stairs_are_quiet_until_they_are_tampered_with() {
    let Some(footage) = clip("stairs") else { return };
    assert_quiet_and_catches(&footage, 1.5);
    assert_innocent_changes_raise_nothing(&footage);
}

#[test]
fn the_pier_is_quiet_until_it_is_tampered_with() {
    let Some(footage) = clip("pier") else { return };
    assert_quiet_and_catches(&footage, 4.0);
    assert_innocent_changes_raise_nothing(&footage);
}

#[test]
fn the_smoke_is_quiet_until_it_is_tampered_with() {
    let Some(footage) = clip("smoke") else { return };
    assert_quiet_and_catches(&footage, 3.0);
}

/// From 1 at 2 s to 0 at 14 s, by equal ratios, as light fades.
fn fading(time: f64) -> f32 {
    if time < 14.0 { 0.6f32.powf(time as f32 - 2.0) } else { 0.0 }
}

fn assert_innocent_changes_raise_nothing(footage: &Footage) {
    let innocent: [(&str, &[Camera], Change); 9] = [
        ("nightfall", VISIBLE, NIGHTFALL),
        ("lights out", VISIBLE, |picture, time| picture.painted(|_, _, level| 8.0 + level * 0.04).noisy(2.0, time)),
        ("headlights", VISIBLE, |picture, _| {
            picture.painted(|x, y, level| 0.4 * level + 600.0 * (-15.0 * ((x - 0.5).powi(2) + (y - 0.6).powi(2))).exp())
        }),
        ("monochrome", VISIBLE, |picture, time| picture.painted(|_, _, level| (level - 110.0).abs()).noisy(3.0, time)),
        ("flat thermal scene", INFRARED, |picture, time| picture.flattened(fading(time)).noisy(2.0, time)),
        ("resolution", BOTH, |picture, _| picture.halved()),
        ("sway", BOTH, |picture, time| picture.turned(0.005 * (5.0 * time).sin() as f32, 0.0)),
        ("crowd", BOTH, |picture, time| {
            picture.painted(|x, y, level| if y > 0.25 { picture.at(2.0 * y, 3.0 * x + time as f32) } else { level })
        }),
        (
            "lorry",
            BOTH,
            |picture, time| if time % 6.0 < 1.0 { picture.covered(150.0, 0.9, time) } else { picture.clone() },
        ),
    ];
    let mut all_hold = true;
    for (name, cameras, change) in innocent {
        all_hold &= holds(name.into(), || Player::after(footage, 2.0).play(17.0, cameras, change).is_empty());
    }
    assert!(all_hold);
}

#[test]
fn innocent_changes_to_the_street_raise_nothing() {
    assert_innocent_changes_raise_nothing(&DAY);
}

#[test]
fn a_cover_from_the_start_is_caught_where_the_witness_allows() {
    for cameras in [VISIBLE, INFRARED, BOTH] {
        let mut player = Player::new(&DAY);
        assert_eq!(player.play(FOR_S, cameras, GREY_COVER), cameras);
        player.play(1.0, BOTH, UNCHANGED);
        assert_eq!(player.raised(), []);
    }
    assert_eq!(Player::new(&DAY).play(FOR_S, BOTH, DARK_COVER), BOTH);
    // This is what a start at night looks like.
    assert_eq!(Player::new(&DAY).play(2.0 * FOR_S, VISIBLE, DARK_COVER), []);
}

#[test]
fn a_cover_that_slides_on_is_caught() {
    let sliding: Change = |picture, time| picture.covered(8.0, (time as f32 - 2.0) / 2.5, time);
    let mut player = Player::after(&DAY, 2.0);
    player.play(2.5 + FOR_S, BOTH, sliding);
    assert_eq!(player.raised(), BOTH);
}

#[test]
fn headlights_may_light_a_black_night_and_go() {
    let mut player = Player::after(&DAY, 2.0);
    assert_eq!(player.play(15.0, VISIBLE, NIGHTFALL), []);
    assert_eq!(player.play(5.0, VISIBLE, UNCHANGED), []);
    assert_eq!(player.play(2.0 * FOR_S, VISIBLE, NIGHTFALL), []);
}

#[test]
fn missing_frames_raise_nothing_and_hide_nothing() {
    let mut player = Player::after(&DAY, 2.0);
    player.step += 100;
    assert_eq!(player.play(FOR_S, BOTH, UNCHANGED), []);
    player.step += 100;
    assert_eq!(player.play(FOR_S, VISIBLE, DARK_COVER), VISIBLE);
}

#[test]
fn waiting_accepts_nothing_and_a_reload_only_a_turn() {
    for (word, change) in [("covered", DARK_COVER), ("blurred", BLUR), ("turned", PAN)] {
        let mut player = Player::after(&DAY, 2.0);
        player.play(45.0, VISIBLE, change);
        assert!(player.cause().contains(word), "{}", player.cause());
        player.watch.configure(&rig(""));
        let expected = if word == "turned" { &[] } else { VISIBLE };
        assert_eq!(player.play(2.0 * FOR_S, VISIBLE, change), expected);
        assert_eq!(player.raised(), expected);
    }
}

#[test]
fn a_vehicle_may_drive_and_stop_but_not_be_covered() {
    let mut player = Player::after(&DAY, 2.0);
    assert_eq!(player.play(30.0, BOTH, DRIVING), []);
    assert_eq!(player.play(5.0, BOTH, UNCHANGED), []);
    assert_eq!(player.play(5.0, BOTH, PAN), []);
    assert_eq!(player.play(5.0, BOTH, DRIVING), []);
    assert_eq!(player.play(FOR_S, BOTH, DARK_COVER), BOTH);
}

#[test]
fn a_moving_camera_is_never_turned() {
    let mut player = Player { watch: TamperWatch::new(&rig("moving: true")), ..Player::new(&DAY) };
    player.play(2.0, BOTH, UNCHANGED);
    assert_eq!(player.play(2.0 * FOR_S, BOTH, PAN), []);
    assert_eq!(player.play(FOR_S, BOTH, GREY_COVER), BOTH);
}
