//! CSI cameras, through the stand-ins for NVIDIA's plugins and for nvargus-daemon.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::{Daemon, wait_for, wait_until};
use crate::support::stand_in::{Argus, Node, use_stand_ins};
use crate::support::*;

const SMALL_CSI: &str = "source: csi://0, width: 320, height: 240, fps: 10";
const OWN_PIPELINE: &str =
    "gstreamer: 'nvarguscamerasrc ! video/x-raw(memory:NVMM),width=1280,height=720,framerate=5/1 ! nvvidconv'";
/// The modes of an IMX219. Only the first and the fourth show its whole field.
const IMX219: &str = "3280x2464@21 3280x1848@28 1920x1080@30 1640x1232@30 1280x720@60";
const STARTED: &str = "starts the rig";

/// The stand-in's picture is one flat colour.
fn csi_rig(visible: &str) -> Rig {
    let mut rig = live_rig(&format!("{visible}, frozen_s: 0, tamper: false"), &pipeline(MOVING));
    rig.append("max_fps: 5");
    use_stand_ins(&mut rig);
    rig
}

fn plug_in_imx219(rig: &Rig) {
    let modes: Vec<String> = IMX219.split(' ').map(|mode| format!("RG10 {mode}")).collect();
    let modes: Vec<&str> = modes.iter().map(String::as_str).collect();
    Node { number: 1, name: "vi-output, imx219 9-0010", modes: &modes, serial: None }.plug_into(rig);
}

fn starts(daemon: &Daemon) -> usize {
    daemon.log().matches(STARTED).count()
}

/// The daemon gives no status while it restarts.
fn status(rig: &Rig) -> Value {
    serde_json::from_str(&rig.run("status --json").stdout).unwrap_or_default()
}

#[track_caller]
fn wait_for_problem(rig: &Rig, words: &str) {
    let problems = || status(rig)["health"]["problems"].to_string();
    wait_until(|| format!("{words:?} in {}", problems()), || problems().contains(words));
}

/// Lets the daemon live through more than one of its longest waits between attempts.
fn let_it_retry(daemon: &Daemon) {
    for _ in 0..20 {
        daemon.in_mode("infrared_only");
    }
}

#[test]
fn argus_is_waited_for_and_its_restart_is_survived() {
    for camera in [SMALL_CSI, OWN_PIPELINE] {
        let rig = csi_rig(camera);
        rig.run("check").ok();
        let daemon = Daemon::start(&rig);
        daemon.in_mode("infrared_only");
        wait_for_problem(&rig, "sudo systemctl restart nvargus-daemon");
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", daemon.pid())).unwrap();
        assert!(!maps.contains("libgstnvarguscamerasrc"));

        let argus = Argus::start(&rig, IMX219);
        let first_run = daemon.in_mode("fused");
        drop(argus);
        daemon.logs("the stream ended. Check the ribbon cable");
        let_it_retry(&daemon);
        assert_eq!(starts(&daemon), 1);

        let _argus = Argus::start(&rig, IMX219);
        assert_ne!(daemon.in_mode("fused")["run_id"], first_run["run_id"]);
        assert_eq!(starts(&daemon), 2);
        // Every line of standard output has been read as JSON by now.
        assert!(!daemon.messages().is_empty());
        assert!(daemon.log().contains("GST_ARGUS"));
    }
}

#[test]
fn under_systemd_a_restart_of_argus_ends_the_process() {
    let mut rig = csi_rig(SMALL_CSI);
    rig.env.push(("NOTIFY_SOCKET", rig.path("notify")));
    // A service prints no messages unless it is told to.
    rig.append("outputs: {stdout: true}");
    let argus = Argus::start(&rig, IMX219);
    let mut daemon = Daemon::start(&rig);
    daemon.in_mode("fused");
    drop(argus);
    let _argus = Argus::start(&rig, IMX219);
    assert_eq!(daemon.exit(), Some(1));
    assert!(daemon.log().contains("nvargus-daemon has started anew; exiting"), "{}", daemon.log());
}

#[test]
fn a_plugin_that_the_scan_loaded_before_argus_is_replaced_too() {
    let mut rig = csi_rig(SMALL_CSI);
    rig.env.push(("GST_REGISTRY_FORK", "no".into()));
    rig.env.push(("GST_REGISTRY", rig.path("registry.bin")));
    let daemon = Daemon::start(&rig);
    daemon.logs("nvargus-daemon does not answer");
    let _argus = Argus::start(&rig, IMX219);
    daemon.in_mode("fused");
    assert_eq!(starts(&daemon), 2);
}

#[test]
fn an_unplugged_camera_costs_one_restart_of_argus() {
    let mut rig = csi_rig(SMALL_CSI);
    rig.env.push(("RUNTIME_DIRECTORY", rig.path("machine/tmp")));
    let flag = rig.path("machine/tmp/argus-wedged");
    let argus = Argus::start(&rig, "");
    let daemon = Daemon::start(&rig);
    wait_until(|| daemon.log(), || flag.exists());
    assert_eq!(starts(&daemon), 1);

    // As the opt-in unit does.
    std::fs::remove_file(&flag).unwrap();
    drop(argus);
    let _argus = Argus::start(&rig, "");
    wait_until(|| daemon.log(), || starts(&daemon) == 2);
    for _ in 0..4 {
        let_it_retry(&daemon);
    }
    assert!(!flag.exists());
    assert_eq!(starts(&daemon), 2);
}

#[test]
fn an_argus_that_keeps_crashing_costs_three_restarts_an_hour() {
    let rig = csi_rig(SMALL_CSI);
    let mut argus = Argus::start(&rig, IMX219);
    let daemon = Daemon::start(&rig);
    for start in 1..=4 {
        wait_until(|| daemon.log(), || starts(&daemon) == start);
        daemon.in_mode("fused");
        drop(argus);
        argus = Argus::start(&rig, IMX219);
    }
    daemon.logs("has restarted 3 times within an hour");
    wait_for_problem(&rig, "sudo systemctl restart pitviper");
    assert_eq!(starts(&daemon), 4);

    drop(daemon);
    Daemon::start(&rig).in_mode("fused");
}

#[test]
fn a_pipeline_is_checked_without_argus() {
    csi_rig("gstreamer: 'nvarguscamerasrc ! nvvidconv ! queue leeky=2'").run("check").fails(78, &["leeky"]);
}

#[test]
fn doctor_knows_a_dead_socket_from_a_living_argus() {
    let rig = csi_rig(OWN_PIPELINE);
    let argus = Argus::start(&rig, IMX219);
    assert!(rig.run("doctor").stdout.contains("visible: nvargus-daemon answers"));
    drop(argus);
    assert!(rig.run("doctor").stdout.contains("nvargus-daemon does not answer"));
}

#[test]
fn a_sensor_shows_its_whole_field_unless_the_keys_say_otherwise() {
    for (keys, asked, size) in [
        ("", "mode 3 at 30 fps", [1640, 1232]),
        (", width: 820", "mode 3 at 30 fps", [820, 616]),
        (", fps: 60", "mode 4 at 60 fps", [1280, 720]),
        (", width: 1920, height: 1080", "mode 2 at 30 fps", [1920, 1080]),
        (", sensor_mode: 1, width: 640", "mode 1 at 28 fps", [640, 360]),
    ] {
        let rig = csi_rig(&format!("source: csi://0{keys}"));
        // A camera with its own image processor takes no number of Argus's.
        Node { number: 0, name: "vi-output, ar0234", modes: &["UYVY 1280x720@30"], serial: None }.plug_into(&rig);
        plug_in_imx219(&rig);
        let _argus = Argus::start(&rig, IMX219);
        let daemon = Daemon::start(&rig);
        let message = daemon.in_mode("fused");
        assert_eq!([&message["width"], &message["height"]], size, "{keys}");
        daemon.logs(asked);
    }
}

#[test]
fn a_mode_that_the_sensor_lacks_is_answered_with_those_it_has() {
    let rig = csi_rig("source: csi://0, sensor_mode: 0, fps: 30");
    plug_in_imx219(&rig);
    Daemon::start(&rig).logs("its modes are 0: Bayer 3280x2464 at 21 fps; 1: Bayer 3280x1848 at 28 fps");
    rig.edit("csi://0", "/dev/video0");
    rig.run("check").fails(78, &["sensor_mode", "csi://"]);
}

#[test]
fn a_fractional_rate_is_not_rounded_down() {
    let rig = csi_rig("source: csi://0, width: 320, height: 240, fps: 0.5");
    rig.edit(&format!("  infrared: {{{}}}\n", pipeline(MOVING)), "");
    let _argus = Argus::start(&rig, IMX219);
    let daemon = Daemon::start(&rig);
    let captured = |message: &Value| humantime::parse_rfc3339(message["time"].as_str().unwrap()).unwrap();
    let first = daemon.next(|_| true);
    let index = |message: &Value| number(&message["frames"]["visible"]["index"]);
    let later = daemon.next(|message| index(message) >= index(&first) + 3.0);
    // The sensor gives one frame a second, and a busy machine could only make the gap longer.
    assert!(captured(&later).duration_since(captured(&first)).unwrap().as_secs_f64() > 4.5);
    daemon.logs("at 1 fps");
}

/// The middle pixel of the visible camera's snapshot.
fn visible_colour(rig: &Rig) -> [u8; 3] {
    let snapshot = || {
        let status = rig.run("status").stdout;
        let address = status.split("http://").nth(1)?.split('/').next()?;
        let mut server = TcpStream::connect(address).ok()?;
        server.write_all(b"GET /snapshot/visible.jpg HTTP/1.0\r\nHost: localhost\r\n\r\n").ok()?;
        let mut answer = Vec::new();
        server.read_to_end(&mut answer).ok()?;
        let head = answer.windows(4).position(|bytes| bytes == b"\r\n\r\n")?;
        image::load_from_memory(&answer[head + 4..]).ok()
    };
    let picture = wait_for(|| "a snapshot".into(), snapshot).to_rgb8();
    picture.get_pixel(picture.width() / 2, picture.height() / 2).0
}

#[test]
fn large_frames_from_nvvidconv_keep_their_colours() {
    for camera in ["source: csi://0, width: 1280, height: 720, fps: 5", OWN_PIPELINE] {
        let rig = csi_rig(camera);
        rig.append("outputs: {http: {listen: '127.0.0.1:0'}}");
        let _argus = Argus::start(&rig, IMX219);
        let _daemon = Daemon::start(&rig);
        let colour = visible_colour(&rig);
        // Read as BT.709, it would be 215, 46, 28.
        assert!(colour.iter().zip([200, 30, 30]).all(|(seen, red)| seen.abs_diff(red) <= 4), "{colour:?}");
    }
}

#[test]
fn on_a_jetson_nvidias_elements_get_no_display() {
    let mut rig = csi_rig(SMALL_CSI);
    rig.edit("path: simulated.onnx", "path: simulated.onnx\n  backend: cpu");
    rig.write("machine/etc/nv_tegra_release", "# R35 (release), REVISION: 4.1");
    rig.env.push(("DISPLAY", "no-such-display".into()));
    let _argus = Argus::start(&rig, IMX219);
    Daemon::start(&rig).logs("display unset");
}
