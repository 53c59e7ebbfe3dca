//! Sources as users have them: frozen, cropped, shared by both cameras, turned by their header, or short of a file.

use gstreamer::{self as gst, prelude::*};
use image::{GrayImage, Luma, imageops};
use rustix::process::Signal;
use serde_json::Value;

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::{Daemon, wait_until};
use crate::support::*;

const RAW_VIDEO: &str = "rawvideoparse format=gray8 width=320 height=240 framerate=15/1";
const SIDE_BY_SIDE: &str = "videotestsrc is-live=true pattern=snow ! video/x-raw,width=320,height=120,framerate=15/1";

/// A dark figure on light ground, which the simulated rig's model finds. `grain` seeds a faint noise.
fn scene(left: u32, grain: u64) -> GrayImage {
    let mut random = fastrand::Rng::with_seed(grain);
    GrayImage::from_fn(320, 240, |x, y| {
        let is_figure = (left..left + 12).contains(&x) && (50..80).contains(&y);
        Luma([if is_figure { 20 } else { 180 } + random.u8(..3)])
    })
}

/// Replaces a file at one stroke, since a camera is reading it.
fn show(rig: &Rig, file: &str, picture: &GrayImage) {
    rig.write("next", picture.as_raw());
    std::fs::rename(rig.path("next"), rig.path(file)).unwrap();
}

fn camera(rig: &Rig, name: &str) -> Value {
    rig.run("status --json").json()["cameras"][name].clone()
}

#[track_caller]
fn wait_for_camera(rig: &Rig, name: &str, wanted: impl Fn(&Value) -> bool) {
    wait_until(|| camera(rig, name).to_string(), || wanted(&camera(rig, name)));
}

fn has_detail(camera: &Value, text: &str) -> bool {
    camera["detail"].as_str().is_some_and(|detail| detail.contains(text))
}

fn use_only(rig: &Rig, visible: &str) {
    rig.write("rig.yaml", format!("cameras:\n  visible: {{{visible}}}\nmodel:\n  path: simulated.onnx\n"));
}

fn replay_only(rig: &Rig, visible: &str) -> Value {
    use_only(rig, visible);
    rig.replay().remove(0)
}

#[track_caller]
fn assert_same_view(message: &Value, expected: &Value, case: &str) {
    assert_eq!([&message["width"], &message["height"]], [&expected["width"], &expected["height"]], "{case}");
    let likeness = agreement(std::slice::from_ref(message), std::slice::from_ref(expected), 0.85);
    assert_eq!(likeness, 1.0, "{case}: {message}\n{expected}");
}

#[test]
fn a_camera_stays_frozen_through_errors_and_new_grain_until_its_picture_changes() {
    let source = pipeline(&format!("multifilesrc location=picture.raw ! {RAW_VIDEO}"));
    let rig = live_rig(&format!("{source}, frozen_s: 0.6"), &pipeline(MOVING));
    show(&rig, "picture.raw", &scene(60, 0));
    let mut daemon = Daemon::start(&rig);
    daemon.logs("the visible camera is frozen");
    let frozen = camera(&rig, "visible");
    for grain in 1..3 {
        std::fs::remove_file(rig.path("picture.raw")).unwrap();
        wait_for_camera(&rig, "visible", |camera| has_detail(camera, "and then"));
        assert_eq!(camera(&rig, "visible")["state"], "frozen");
        show(&rig, "picture.raw", &scene(60, grain));
        wait_for_camera(&rig, "visible", |camera| !has_detail(camera, "and then"));
    }
    let later = camera(&rig, "visible");
    for key in ["state", "frames", "connections"] {
        assert_eq!(later[key], frozen[key], "{key}");
    }
    assert!(!daemon.log().contains("is lost"), "{}", daemon.log());
    show(&rig, "picture.raw", &scene(200, 0));
    wait_for_camera(&rig, "visible", |camera| number(&camera["frames"]) > number(&frozen["frames"]));
    daemon.stop();
}

#[test]
fn a_camera_that_loops_a_few_buffers_is_frozen() {
    let source = pipeline(&format!("multifilesrc location=%d.raw loop=true ! {RAW_VIDEO}"));
    let rig = live_rig(&pipeline(MOVING), &format!("{source}, frozen_s: 1"));
    for index in 0..4 {
        show(&rig, &format!("{index}.raw"), &scene(60 + 40 * index, 0));
    }
    let mut daemon = Daemon::start(&rig);
    daemon.logs("the infrared camera is frozen");
    let frozen = camera(&rig, "infrared");
    let enough = number(&camera(&rig, "visible")["frames"]) + 45.0;
    wait_for_camera(&rig, "visible", |camera| number(&camera["frames"]) > enough);
    assert_eq!(camera(&rig, "infrared")["state"], "frozen");
    assert_eq!(camera(&rig, "infrared")["frames"], frozen["frames"]);
    daemon.stop();
}

#[test]
fn a_crop_with_odd_edges_shows_that_part_in_every_format() {
    let rig = Rig::simulated_once();
    let whole = scene(60, 0);
    whole.save(rig.path("whole.png")).unwrap();
    imageops::crop_imm(&whole, 21, 11, 299, 229).to_image().save(rig.path("part.png")).unwrap();
    let expected = replay_only(&rig, "source: part.png, rotate: 180");
    let keys = "crop: [21, 11, 320, 240], rotate: 180";
    assert_same_view(&replay_only(&rig, &format!("source: whole.png, {keys}")), &expected, "a picture");
    for format in ["NV12", "YUY2", "UYVY", "I420", "BGRx", "RGB"] {
        let source =
            pipeline(&format!("filesrc location=whole.png ! pngdec ! videoconvert ! video/x-raw,format={format}"));
        assert_same_view(&replay_only(&rig, &format!("{source}, live: false, {keys}")), &expected, format);
    }
    use_only(&rig, "source: whole.png, crop: [21, 11, 321, 240]");
    rig.run("check").fails(78, &["`crop: [21, 11, 321, 240]` reaches outside the picture, which is 320x240"]);
}

#[test]
fn a_recording_that_both_cameras_name_is_read_once() {
    let source = pipeline(
        "videotestsrc num-buffers=12 pattern=snow ! video/x-raw,format=GRAY8,width=320,height=120,framerate=10/1 \
         ! tee name=both ! queue ! filesink location=read.raw append=true async=false both. ! queue",
    );
    let rig = live_rig(
        &format!("{source}, live: false, crop: [0, 0, 200, 120]"),
        &format!("{source}, live: false, crop: [200, 0, 320, 120]"),
    );
    let messages = rig.replay();
    assert_eq!(messages.len(), 12);
    assert!(messages.iter().all(|message| message["mode"] == "fused" && message["width"] == 200));
    assert_eq!(rig.path("read.raw").metadata().unwrap().len(), 12 * 320 * 120);
    rig.edit("crop: [200,", "time_offset_ms: 800, crop: [200,");
    assert_eq!(rig.replay().len(), 20);
}

#[test]
fn the_halves_of_a_live_stream_have_one_time_and_restart_together() {
    let source = pipeline(SIDE_BY_SIDE);
    let rig = live_rig(&format!("{source}, crop: [0, 0, 161, 120]"), &format!("{source}, crop: [161, 0, 321, 120]"));
    let mut daemon = Daemon::start(&rig);
    daemon.next(|message| message["mode"] == "visible_only" && number(&message["frames"]["visible"]["index"]) > 20.0);
    assert_eq!(camera(&rig, "infrared")["state"], "lost");
    assert!(has_detail(&camera(&rig, "infrared"), "outside the picture, which is 320x120"));
    rig.edit("321", "320");
    daemon.signal(Signal::HUP);
    for _ in 0..5 {
        let message = daemon.next(|message| message["mode"] == "fused" && message["skew_ms"] == 0.0);
        assert_eq!(message["frames"]["visible"]["index"], message["frames"]["infrared"]["index"]);
        assert_eq!(message["width"], 161);
    }
    assert_eq!(daemon.log().matches("the visible camera gives 161x120").count(), 2, "{}", daemon.log());
    daemon.stop();
}

#[test]
fn one_half_of_a_stream_freezes_while_the_other_goes_on() {
    let source =
        pipeline(&format!("{MOVING},format=I420 ! videobox right=-160 ! videoconvert ! video/x-raw,format=YUY2"));
    let rig = live_rig(
        &format!("{source}, frozen_s: 0.5, crop: [0, 0, 160, 120]"),
        &format!("{source}, frozen_s: 0.5, crop: [161, 0, 320, 120]"),
    );
    let mut daemon = Daemon::start(&rig);
    daemon.logs("the infrared camera is frozen");
    let enough = number(&camera(&rig, "visible")["frames"]) + 20.0;
    wait_for_camera(&rig, "visible", |camera| number(&camera["frames"]) > enough);
    assert_eq!(camera(&rig, "visible")["connections"], 1);
    assert_eq!(camera(&rig, "infrared")["state"], "frozen");
    daemon.stop();
}

#[test]
fn one_device_cannot_be_asked_for_two_modes() {
    let rig = live_rig("source: csi://0, width: 1280", "source: csi://0, width: 640");
    rig.run("check").fails(78, &["opened once", "`width`"]);
}

#[test]
fn all_eight_orientation_tags_give_an_upright_picture() {
    let rig = Rig::simulated_once();
    let upright = scene(60, 0);
    upright.save(rig.path("upright.png")).unwrap();
    let crop = "crop: [20, 10, 300, 200]";
    let expected = replay_only(&rig, &format!("source: upright.png, {crop}"));
    // A player mirrors the stored picture and then turns it clockwise. This undoes both.
    let mut turned_back = upright;
    for degrees in [0, 90, 180, 270] {
        for (prefix, stored) in [("", turned_back.clone()), ("flip-", imageops::flip_horizontal(&turned_back))] {
            stored.save(rig.path("stored.png")).unwrap();
            let tag = format!("{prefix}rotate-{degrees}");
            let source =
                pipeline(&format!("filesrc location=stored.png ! pngdec ! taginject tags=image-orientation={tag}"));
            assert_same_view(&replay_only(&rig, &format!("{source}, live: false, {crop}")), &expected, &tag);
        }
        turned_back = imageops::rotate270(&turned_back);
    }
}

/// Writes `turned.mov`: the picture on its side, with a quarter turn in the matrix of its track's header.
fn write_turned_video(rig: &Rig, upright: &GrayImage) {
    const MATRIX_AFTER_NAME: usize = 44;
    const QUARTER_TURN: [i32; 5] = [0, 1 << 16, 0, -1 << 16, 0];
    rig.write("side.raw", imageops::rotate270(upright).as_raw());
    gst::init().unwrap();
    let text = format!(
        "filesrc location={} ! rawvideoparse format=gray8 width=240 height=320 ! videoconvert \
         ! video/x-raw,format=I420 ! jpegenc ! qtmux ! filesink location={}",
        rig.path("side.raw").display(),
        rig.path("turned.mov").display()
    );
    let encoder = gst::parse::launch(&text).unwrap();
    encoder.set_state(gst::State::Playing).unwrap();
    encoder.bus().unwrap().timed_pop_filtered(gst::ClockTime::NONE, &[gst::MessageType::Eos, gst::MessageType::Error]);
    encoder.set_state(gst::State::Null).unwrap();
    let mut video = std::fs::read(rig.path("turned.mov")).unwrap();
    let matrix = video.windows(4).rposition(|name| name == b"tkhd").unwrap() + MATRIX_AFTER_NAME;
    video[matrix..][..20].copy_from_slice(QUARTER_TURN.map(i32::to_be_bytes).as_flattened());
    rig.write("turned.mov", video);
}

#[test]
fn a_video_with_a_rotation_in_its_header_is_turned_once() {
    let rig = Rig::simulated_once();
    scene(60, 0).save(rig.path("upright.png")).unwrap();
    write_turned_video(&rig, &scene(60, 0));
    let expected = replay_only(&rig, "source: upright.png");
    let turning = pipeline("filesrc location=turned.mov ! qtdemux ! jpegdec ! videoflip method=clockwise");
    for keys in ["source: turned.mov", &format!("{turning}, live: false"), "source: turned.mov, rotate: 90"] {
        assert_same_view(&replay_only(&rig, keys), &expected, keys);
    }
    assert!(rig.run("replay").stderr.contains("replace the orientation in its video's header"));
}

#[test]
fn looping_folders_with_missing_files_pair_by_name() {
    let rig = live_rig("source: visible, fps: 10, loop: true", "source: infrared, fps: 10, loop: true");
    for (folder, names) in [("visible", vec![1, 2, 3, 4, 5, 6]), ("infrared", vec![0, 1, 3, 4])] {
        std::fs::create_dir(rig.path(folder)).unwrap();
        for name in names {
            scene(60, name).save(rig.path(&format!("{folder}/{name}.png"))).unwrap();
        }
    }
    let mut daemon = Daemon::start(&rig);
    daemon.next(|message| message["mode"] == "fused" && number(&message["frames"]["visible"]["index"]) > 18.0);
    daemon.next(|message| message["frames"]["visible"]["file"] == "2.png");
    for message in daemon.stop().iter().filter(|message| message["mode"] == "fused") {
        assert_eq!(message["frames"]["visible"]["file"], message["frames"]["infrared"]["file"], "{message}");
    }
}
