//! V4L2 cameras, through the stand-ins for a device's list of modes, for v4l2src and for NVIDIA's decoder.
//! `cross/guest` tests the kernel's real V4L2.

use std::process::Command;

use rustix::process::Signal;

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::{Daemon, wait_until};
use crate::support::stand_in::{Node, device_source, use_stand_ins};
use crate::support::*;

const WEBCAM: Node = Node {
    number: 0,
    name: "Webcam",
    modes: &["YUYV 1920x1080@5", "YUYV 640x360@10", "MJPG 640x360@30", "MJPG 320x180@30"],
    serial: Some("0001"),
};
/// What the stand-in for NVIDIA's decoder prints at its first frame.
const HARDWARE_DECODES: &str = "Opening in BLOCKING MODE";

/// A rig whose visible camera is [`WEBCAM`], by this name and with these further keys.
fn webcam_rig(name: &str, keys: &str) -> Rig {
    let mut rig = live_rig("DEVICE", &pipeline(MOVING));
    rig.edit("DEVICE", &format!("{}{keys}", device_source(&rig, name)));
    rig.append("max_fps: 5");
    use_stand_ins(&mut rig);
    WEBCAM.plug_into(&rig);
    rig
}

#[test]
fn a_webcam_with_only_a_source_gets_its_full_rate_through_mjpeg() {
    let rig = webcam_rig("video0", "");
    let daemon = Daemon::start(&rig);
    assert_eq!(daemon.in_mode("fused")["width"], 640);
    daemon.logs(HARDWARE_DECODES);
}

#[test]
fn a_mode_that_the_camera_lacks_is_answered_with_those_it_has() {
    let rig = webcam_rig("video0", ", width: 1920, fps: 30");
    let daemon = Daemon::start(&rig);
    daemon.logs("no such mode as `width: 1920`, `fps: 30`. Change or remove a key; it has yuyv 1920x1080 at 5 fps;");
    rig.edit("width: 1920", "width: 320");
    daemon.signal(Signal::HUP);
    assert_eq!(daemon.in_mode("fused")["height"], 180);
}

#[test]
fn mjpeg_that_the_hardware_refuses_is_decoded_in_software() {
    let mut rig = webcam_rig("video0", "");
    rig.env.push(("STAND_IN_REFUSES_JPEG", "1".into()));
    let daemon = Daemon::start(&rig);
    daemon.in_mode("fused");
    daemon.logs("so the CPU decodes it");
}

#[test]
fn a_busy_camera_is_not_held_against_the_hardware_decoder() {
    let rig = webcam_rig("video0", "");
    let other_program = std::fs::File::open(rig.path("machine/dev/video0")).unwrap();
    other_program.lock().unwrap();
    let daemon = Daemon::start(&rig);
    daemon.logs("Another program has the camera open");
    for _ in 0..10 {
        daemon.in_mode("infrared_only");
    }
    drop(other_program);
    daemon.in_mode("fused");
    daemon.logs(HARDWARE_DECODES);
}

#[test]
fn the_hardware_decoder_is_set_up_for_a_jpeg_video_and_for_speed() {
    let mut rig = Rig::simulated_once();
    let record = "videotestsrc num-buffers=3 ! jpegenc ! avimux ! filesink";
    let location = format!("location={}", rig.path("clip.avi").display());
    Outcome::of(Command::new("gst-launch-1.0").args(record.split(' ')).arg(location)).ok();
    rig.write("rig.yaml", "cameras: {visible: {source: clip.avi}}\nmodel: {path: simulated.onnx}\n");
    use_stand_ins(&mut rig);
    let outcome = rig.run("replay");
    assert!(outcome.stderr.contains(HARDWARE_DECODES), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("full clock"), "{}", outcome.stderr);
    assert_eq!(outcome.lines().len(), 3);
}

#[test]
fn a_hung_camera_that_stays_busy_comes_back_in_a_new_process() {
    let rig = webcam_rig("video0", ", width: 320, timeout_s: 1");
    let daemon = Daemon::start(&rig);
    let first_run = daemon.in_mode("fused");
    rig.write("machine/dev/video0.hang", "");
    daemon.logs("keeps it from being opened again; starting again as a clean process");
    daemon.next(|message| message["mode"] == "fused" && message["run_id"] != first_run["run_id"]);
}

#[test]
fn init_gives_each_kind_of_node_its_role_without_changing_it() {
    let imx219 = Node { number: 2, name: "vi-output, imx219", modes: &["RG10 1640x1232@30"], serial: None };
    let csi_boson =
        Node { name: "vi-output, boson", modes: &["UYVY 640x512@60", "RG14 640x512@60"], ..Node::default() };
    let csi_yuv = Node { name: "vi-output, ar0234", modes: &["UYVY 1280x720@30"], ..Node::default() };
    let lepton = Node { number: 1, name: "Board", modes: &["UYVY 160x120@9", "Y16  160x122@9"], serial: None };
    for (nodes, visible, infrared) in [
        ([csi_boson, imx219], "csi://0", "video0"),
        ([csi_yuv, lepton], "format: uyvy", "sensor: lepton"),
        ([WEBCAM, lepton], "format: mjpeg", "video1"),
    ] {
        let mut rig = Rig::simulated_once();
        use_stand_ins(&mut rig);
        for node in nodes {
            node.plug_into(&rig);
        }
        rig.run("init --force --model simulated.onnx").ok();
        let text = rig.read("rig.yaml");
        let (before, after) = text.split_once("infrared:").unwrap();
        assert!(before.contains(visible) && after.contains(infrared), "{text}");
    }
}

#[test]
fn two_cameras_with_one_serial_number_are_named_by_their_ports() {
    let rig = webcam_rig("v4l/by-id/usb-0001", "");
    Node { number: 1, serial: Some("0002"), ..WEBCAM }.plug_into(&rig);
    let alone = rig.run("doctor").stdout;
    assert!(!alone.contains("by-path") && !alone.contains("may be another camera"), "{alone}");

    Node { number: 2, ..WEBCAM }.plug_into(&rig);
    let report = rig.run("doctor").stdout;
    for name in ["by-path/port-0", "by-id/usb-0002", "by-path/port-2"] {
        assert!(report.lines().any(|line| line.contains("Webcam: ") && line.ends_with(name)), "{report}");
    }
    assert!(report.lines().any(|line| line.contains("may be another camera") && line.ends_with("by-path/port-2")));
    rig.edit("by-id/usb-0001", "by-path/port-2");
    assert!(!rig.run("doctor").stdout.contains("may be another camera"));
}

#[test]
fn a_twin_that_is_plugged_in_later_does_not_take_the_cameras_place() {
    let rig = webcam_rig("video0", "");
    let daemon = Daemon::start(&rig);
    assert_eq!(daemon.in_mode("fused")["width"], 640);
    // The twin's picture is told by its size.
    Node { number: 1, modes: &["MJPG 160x90@30"], ..WEBCAM }.plug_into(&rig);
    rig.write("machine/dev/video0.unplug", "");
    let connections = || number(&rig.run("status --json").json()["cameras"]["visible"]["connections"]);
    wait_until(|| daemon.log(), || connections() > 1.0);
    assert_eq!(daemon.in_mode("fused")["width"], 640);
}
