//! The verdict on a made-up rig, in made-up time.

use std::time::Duration;

use super::*;
use crate::domain::{Camera, CameraState, Health, PerCamera, Symptom, Timestamp};

const TICK: Duration = Duration::from_millis(500);

/// Two cameras and a detector, whose rates the test sets.
struct Bench {
    judge: Judge,
    evidence: Evidence,
    now: Timestamp,
    frames_per_tick: u64,
    messages_per_tick: u64,
    unpaired_per_tick: u64,
    changes: Vec<Change>,
}

impl Bench {
    /// Healthy, at 30 frames and 30 messages a second.
    fn new(expected: Expectations) -> Self {
        let now = Timestamp::default() + Duration::from_secs(1000);
        let camera = CameraEvidence { state: CameraState::Streaming, since: now, detail: String::new(), frames: 0 };
        let mut evidence = Evidence {
            detector: DetectorPhase::Serving(now),
            cameras: PerCamera::from_fn(|_| Some(camera.clone())),
            ..Evidence::default()
        };
        evidence.latency.inference = 20.0;
        let mut judge = Judge::default();
        judge.expect(expected);
        let changes = Vec::new();
        Self { judge, evidence, now, frames_per_tick: 15, messages_per_tick: 15, unpaired_per_tick: 0, changes }
    }

    fn set_state(&mut self, camera: Camera, state: CameraState) {
        let camera = self.evidence.cameras[camera].as_mut().unwrap();
        camera.state = state;
        camera.since = self.now;
    }

    fn run(&mut self, seconds: f32) -> Health {
        let mut health = Health::default();
        for _ in 0..(seconds / TICK.as_secs_f32()) as u32 {
            self.now = self.now + TICK;
            for camera in Camera::BOTH {
                self.evidence.cameras[camera].as_mut().unwrap().frames += self.frames_per_tick;
            }
            self.evidence.messages += self.messages_per_tick;
            self.evidence.unpaired += self.unpaired_per_tick;
            if self.messages_per_tick > 0 {
                self.evidence.last_message = Some(self.now);
            }
            let (verdict, changes) = self.judge.judge(&self.evidence, self.now);
            assert_eq!(verdict.healthy, verdict.problems.is_empty());
            self.changes.extend(changes);
            health = verdict;
        }
        health
    }

    /// The names of the problems after `seconds` more.
    fn problems_after(&mut self, seconds: f32) -> Vec<String> {
        self.run(seconds).problems.into_iter().map(|problem| problem.name).collect()
    }
}

const NONE: [&str; 0] = [];

#[test]
fn a_rig_that_stops_making_messages_is_unhealthy_though_nothing_failed() {
    let mut bench = Bench::new(Expectations::default());
    assert_eq!(bench.problems_after(20.0), NONE);
    bench.messages_per_tick = 0;
    assert_eq!(bench.problems_after(9.5), NONE);
    assert_eq!(bench.problems_after(0.5), ["detection"]);
    assert!(!bench.run(0.5).detecting);
    bench.messages_per_tick = 15;
    assert_eq!(bench.problems_after(2.0), NONE);
}

#[test]
fn a_shutter_and_a_quick_reopening_raise_nothing_but_a_stuck_shutter_does() {
    let mut bench = Bench::new(Expectations::default());
    bench.run(1.0);
    bench.set_state(Camera::Visible, CameraState::Lost);
    assert_eq!(bench.problems_after(0.5), NONE);
    bench.set_state(Camera::Visible, CameraState::Streaming);
    bench.set_state(Camera::Infrared, CameraState::Shutter);
    assert_eq!(bench.problems_after(9.5), NONE);
    assert_eq!(bench.problems_after(0.5), ["camera_infrared"]);
}

#[test]
fn streaming_cameras_that_are_not_fused_are_a_problem() {
    let mut bench = Bench::new(Expectations::default());
    bench.unpaired_per_tick = 2;
    assert_eq!(bench.problems_after(20.0), NONE);
    bench.unpaired_per_tick = 15;
    assert_eq!(bench.problems_after(2.0), ["pairing"]);
}

#[test]
fn the_rate_is_a_problem_only_when_one_was_asked_for() {
    for (max_fps, problems) in [(None, &[][..]), (Some(5.0), &["rate"])] {
        let mut bench = Bench::new(Expectations { max_fps, ..Expectations::default() });
        bench.messages_per_tick = 1;
        assert_eq!(bench.problems_after(11.0), problems);
        let rate = bench.run(0.5).rate.unwrap();
        assert_eq!((rate.messages_per_second, rate.keeps_up, rate.limited_by.as_str()), (2.0, false, "inference"));
    }
}

#[test]
fn the_rate_names_the_cap_or_the_camera_as_its_limit() {
    let mut bench = Bench::new(Expectations { max_fps: Some(4.0), ..Expectations::default() });
    bench.messages_per_tick = 2;
    let health = bench.run(11.0);
    assert!(health.healthy);
    assert_eq!(health.rate.unwrap().limited_by, "max_fps");
    bench.frames_per_tick = 1;
    bench.messages_per_tick = 1;
    assert!(bench.run(11.0).problems[0].cause.ends_with("limited by camera"));
}

#[test]
fn a_camera_that_is_slower_than_its_fps_is_a_problem() {
    let camera_fps = PerCamera { visible: None, infrared: Some(60.0) };
    let health = Bench::new(Expectations { max_fps: None, camera_fps }).run(11.0);
    assert_eq!(health.problems[0].cause, "the infrared camera gives 30.0 frames a second, where its `fps` is 60");
}

#[test]
fn a_fault_that_comes_and_goes_becomes_one_problem_with_one_start() {
    for away_s in [0.5, 3.0, 10.0, 25.0] {
        let mut bench = Bench::new(Expectations::default());
        for _ in 0..100 {
            bench.evidence.symptoms = vec![Symptom::new("mqtt", "the broker is away", "start it")];
            bench.run(0.5);
            bench.evidence.symptoms.clear();
            bench.run(away_s);
        }
        let starts = bench.changes.iter().filter(|change| matches!(change, Change::Began(_))).count();
        assert!(starts <= 5, "away for {away_s} s: {starts} starts");
        assert_eq!(bench.problems_after(30.0), NONE);
    }
}

#[test]
fn a_password_in_a_symptom_is_not_in_its_problem() {
    let mut bench = Bench::new(Expectations::default());
    bench.evidence.symptoms = vec![Symptom::new("reload", "rtsp://admin:hunter2@host/ is wrong", "fix it")];
    assert!(!bench.run(0.5).problems[0].cause.contains("hunter2"));
    bench.evidence.symptoms.clear();
    assert_eq!(bench.problems_after(0.5), NONE);
}
