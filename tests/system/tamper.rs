//! Covered, blurred and turned cameras on the running daemon, and footage that must raise nothing.

use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::{Daemon, wait_for, wait_until};
use crate::support::*;

const CAPS: &str = "video/x-raw,format=GRAY8,width=320,height=240";
/// Reads its file again and again, so that a test can change the picture.
const FROM_FILE: &str =
    "multifilesrc location=view.raw ! rawvideoparse format=gray8 width=320 height=240 framerate=10/1";
const BARS: &str = "pattern=smpte";
const DARK_NOISE: &str = "pattern=snow ! videobalance contrast=0.05";
const BLURRED_BARS: &str = "pattern=smpte ! gaussianblur sigma=6 ! videoconvert";
const TURNED_BARS: &str = "pattern=smpte ! video/x-raw,width=480,height=400 ! videocrop left=160 top=160";

/// Shows the camera what `videotestsrc` gives with these settings and elements.
fn show(rig: &Rig, picture: &str) {
    let pipeline =
        format!("-q videotestsrc num-buffers=3 {picture} ! videoconvert ! {CAPS} ! filesink location=next.raw");
    Outcome::of(Command::new("gst-launch-1.0").args(pipeline.split(' ')).current_dir(rig.path(""))).ok();
    std::fs::rename(rig.path("next.raw"), rig.path("view.raw")).unwrap();
}

fn tamper_problem(rig: &Rig) -> Option<Value> {
    let status = rig.run("status --json").json();
    list(&status["health"]["problems"]).iter().find(|problem| problem["name"] == "tamper_visible").cloned()
}

fn is_tampered(message: &Value) -> bool {
    optional_list(&message["faults"]).iter().any(|fault| fault["kind"] == "tampered")
}

/// Waits while the visible camera gives this many frames, in at least a third as many messages.
fn watch_frames(daemon: &Daemon, count: u32) {
    let index = |message: &Value| message["frames"]["visible"]["index"].as_u64();
    let first = index(&daemon.next(|message| index(message).is_some())).unwrap();
    for _ in 0..count / 3 {
        daemon.next(|_| true);
    }
    daemon.next(|message| index(message) >= Some(first + u64::from(count)));
}

#[test]
fn a_covered_blurred_or_turned_camera_is_a_problem_until_its_view_is_back_or_accepted() {
    let rig = Rig::simulated_once();
    let camera = format!("{}, frozen_s: 0, tamper: {{for_s: 2}}", pipeline(FROM_FILE));
    rig.write("rig.yaml", format!("cameras:\n  visible: {{{camera}}}\nmodel: {{path: simulated.onnx}}\n"));
    show(&rig, BARS);
    let mut daemon = Daemon::start(&rig);
    watch_frames(&daemon, 20);
    assert_eq!(tamper_problem(&rig), None);

    for (picture, word) in [(DARK_NOISE, "covered"), (BLURRED_BARS, "blurred"), (TURNED_BARS, "turned")] {
        show(&rig, picture);
        let says_it = |problem: &Value| problem["cause"].as_str().unwrap().contains(word);
        let problem = wait_for(|| format!("{word}: {}", daemon.log()), || tamper_problem(&rig).filter(says_it));
        daemon.next(is_tampered);
        daemon.stop();
        daemon = Daemon::start(&rig);
        watch_frames(&daemon, 20);
        assert!(tamper_problem(&rig).is_some_and(|problem| says_it(&problem)), "{word}, after a restart");
        if word == "turned" {
            assert!(problem["fix"].as_str().unwrap().contains("reload"), "{problem}");
            daemon.signal(Signal::HUP);
        } else {
            show(&rig, BARS);
        }
        daemon.next(|message| !is_tampered(message));
    }
    wait_until(|| daemon.log(), || tamper_problem(&rig).is_none());
    daemon.stop();

    let mut daemon = Daemon::start(&rig);
    assert!(!is_tampered(&daemon.next(|_| true)), "an ended problem came back with a restart");
    daemon.stop();

    show(&rig, DARK_NOISE);
    let mut daemon = Daemon::start(&rig);
    daemon.next(is_tampered);
    daemon.stop();
}

#[test]
fn moving_test_patterns_raise_nothing() {
    for pattern in ["snow", "ball", "smpte horizontal-speed=2"] {
        let camera = format!("{}, tamper: {{for_s: 1}}", pipeline(&MOVING.replace("snow", pattern)));
        let rig = live_rig(&camera, &camera);
        let mut daemon = Daemon::start(&rig);
        watch_frames(&daemon, 45);
        assert!(!daemon.stop().iter().any(is_tampered), "{pattern}");
    }
}

/// `cameras` gives each camera's source. The model is of no account.
fn replay_is_tampered(source: impl Fn(&str) -> String) -> bool {
    let camera = |name: &str| format!("source: '{}', tamper: {{for_s: 3}}", source(name));
    let messages = live_rig(&camera("visible"), &camera("infrared")).replay();
    assert!(messages.len() > 100);
    messages.iter().any(is_tampered)
}

#[test]
fn the_simulated_night_raises_nothing() {
    assert!(!replay_is_tampered(|_| "simulated://".into()));
}

#[test]
fn the_real_clips_raise_nothing() {
    let Some(data) = data() else { return };
    for clip in ["smoke", "stairs", "pier"] {
        assert!(!replay_is_tampered(|camera| format!("{}/video/{clip}-{camera}.mp4", data.display())), "{clip}");
    }
}

#[test]
fn a_moving_camera_may_be_turned_but_not_covered() {
    let rig = Rig::simulated_once();
    let camera = format!("{}, frozen_s: 0, tamper: {{for_s: 2, moving: true}}", pipeline(FROM_FILE));
    rig.write("rig.yaml", format!("cameras:\n  visible: {{{camera}}}\nmodel: {{path: simulated.onnx}}\n"));
    show(&rig, BARS);
    let mut daemon = Daemon::start(&rig);
    watch_frames(&daemon, 20);
    show(&rig, TURNED_BARS);
    watch_frames(&daemon, 50);
    assert_eq!(tamper_problem(&rig), None);
    show(&rig, DARK_NOISE);
    daemon.next(is_tampered);
    daemon.stop();
}
