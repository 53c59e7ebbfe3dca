//! Cameras that are out of register, in every fusion mode, recorded and live.

use image::{GrayImage, Luma};
use rustix::process::Signal;
use serde_json::Value;

use crate::support::daemon::{Daemon, wait_until};
use crate::support::*;

const FIND_NOBODY: &str = "model: {path: simulated.onnx, min_score: 1}";

/// Blocks of random greys, moved `shift` pixels to the left. The two cameras see the same blocks in other greys.
fn blocks(grey_seed: u64, shift: u32) -> GrayImage {
    let mut places = fastrand::Rng::with_seed(1);
    let mut greys = fastrand::Rng::with_seed(grey_seed);
    let mut world = GrayImage::from_pixel(1000, 480, Luma([128]));
    for _ in 0..600 {
        let block = GrayImage::from_pixel(places.u32(15..70), places.u32(15..70), Luma([greys.u8(100..)]));
        image::imageops::replace(&mut world, &block, places.i64(-30..1000), places.i64(-30..480));
    }
    image::imageops::crop_imm(&world, shift, 0, 640, 480).to_image()
}

/// A rig with nobody in view and no calibration, whose cameras give a frame each second.
fn empty_rig(mode: &str) -> Rig {
    let rig = Rig::simulated_once();
    let cameras = "cameras:\n  visible: {source: visible, fps: 1}\n  infrared: {source: infrared, fps: 1}";
    rig.write("rig.yaml", format!("{cameras}\n{FIND_NOBODY}\nfusion: {{mode: {mode}}}\n"));
    rig
}

fn record(rig: &Rig, camera: &str, seconds: std::ops::Range<u32>, image: &GrayImage) {
    std::fs::create_dir_all(rig.path(camera)).unwrap();
    for second in seconds {
        // No two frames of a real camera are the same.
        let mut image = image.clone();
        image.put_pixel(second, 0, Luma([0]));
        image.save(rig.path(&format!("{camera}/{second:03}.pgm"))).unwrap();
    }
}

fn suspect_messages(messages: &[Value]) -> Vec<usize> {
    (0..messages.len()).filter(|&index| messages[index]["alignment"] == "suspect").collect()
}

#[test]
fn a_knock_with_nobody_in_view_is_suspect_through_darkness_until_it_is_undone() {
    for (mode, shift) in [("late", 20), ("blend", 90), ("late", 250)] {
        let rig = empty_rig(mode);
        record(&rig, "visible", 0..10, &blocks(1, 0));
        record(&rig, "visible", 10..16, &GrayImage::new(640, 480));
        record(&rig, "visible", 16..24, &blocks(1, 0));
        record(&rig, "infrared", 0..3, &blocks(2, 0));
        record(&rig, "infrared", 3..10, &blocks(2, shift));
        record(&rig, "infrared", 10..24, &blocks(2, 0));
        let outcome = rig.run("replay");
        assert!(outcome.stderr.contains("out of register"), "{}", outcome.stderr);
        let messages = outcome.lines();
        assert_eq!(suspect_messages(&messages), Vec::from_iter(7..18), "{shift} px in {mode} mode");
        assert!((number(&messages[7]["misalignment_px"]) - f64::from(shift)).abs() < 2.0, "{}", messages[7]);
        assert_eq!(messages[23]["alignment"], "assumed");
    }
}

#[test]
fn stills_are_not_checked() {
    let rig = empty_rig("late");
    rig.write("rig.yaml", rig.read("rig.yaml").replace(", fps: 1", ""));
    record(&rig, "visible", 0..6, &blocks(1, 0));
    record(&rig, "infrared", 0..6, &blocks(2, 90));
    let messages = rig.replay();
    assert_eq!(messages.len(), 6);
    assert!(suspect_messages(&messages).is_empty());
}

#[test]
fn the_simulated_rig_is_never_suspect_by_day_or_night() {
    let messages = Rig::simulated_once().replay();
    assert!(messages.iter().all(|message| message["alignment"] == "calibrated"));
}

#[test]
fn a_live_rig_is_unhealthy_until_it_is_calibrated_as_advised() {
    let rig = empty_rig("blend");
    blocks(1, 0).save(rig.path("visible.png")).unwrap();
    blocks(2, 90).save(rig.path("infrared.png")).unwrap();
    let live = |camera: &str| {
        let pipeline = format!(
            "filesrc location={camera}.png ! pngdec ! imagefreeze ! video/x-raw,framerate=5/1 ! identity sync=true"
        );
        format!("  {camera}: {{gstreamer: '{pipeline}', frozen_s: 0}}\n")
    };
    let outputs = "outputs: {stdout: true}";
    let cameras = format!("cameras:\n{}{}", live("visible"), live("infrared"));
    rig.write("rig.yaml", format!("{cameras}{FIND_NOBODY}\n{outputs}\nfusion: {{mode: blend}}\n"));
    let has_problem = || {
        let status = rig.run("status --json").json();
        list(&status["health"]["problems"]).iter().any(|problem| problem["name"] == "alignment")
    };
    let mut daemon = Daemon::start(&rig);
    daemon.next(|message| message["alignment"] == "suspect");
    wait_until(|| daemon.log(), has_problem);

    rig.run("calibrate --seconds 2 --pairs 1 --output found.yaml").ok();
    rig.edit("mode: blend", "mode: blend, calibration: found.yaml");
    daemon.signal(Signal::HUP);
    daemon.next(|message| message["alignment"] == "calibrated");
    wait_until(|| daemon.log(), || !has_problem());
    daemon.stop();
}
