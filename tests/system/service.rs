//! The daemon as a service: notifications, reload, and a change of model.

use std::os::unix::net::UnixDatagram;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::{Daemon, wait_until};
use crate::support::onnx::Net;
use crate::support::*;

/// Three seconds of the simulated rig, which is far more than a busy machine drops at a stretch.
const MAX_STEP_FRAMES: f64 = 90.0;

#[test]
fn systemd_hears_of_readiness_life_a_reload_and_the_stop_even_with_no_camera() {
    let mut rig = live_rig("source: /dev/v4l/by-id/absent", "source: /dev/v4l/by-id/absent-too");
    let socket = UnixDatagram::bind(rig.path("notify")).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    rig.env.push(("NOTIFY_SOCKET", rig.path("notify")));
    let hear = |wanted: &str| {
        let mut buffer = [0; 2048];
        loop {
            let length = socket.recv(&mut buffer).unwrap();
            if String::from_utf8_lossy(&buffer[..length]).contains(wanted) {
                return;
            }
        }
    };
    let mut daemon = Daemon::start(&rig);
    for notice in ["EXTEND_TIMEOUT_USEC=", "READY=1", "visible camera lost", "WATCHDOG=1", "WATCHDOG=1"] {
        hear(notice);
    }
    if let Some(data) = data() {
        // A real model takes seconds to examine.
        rig.edit("simulated.onnx", &data.join("models/yolov5n.onnx").to_string_lossy());
        daemon.signal(Signal::HUP);
        for notice in ["RELOADING=1", "EXTEND_TIMEOUT_USEC=", "READY=1"] {
            hear(notice);
        }
    }
    daemon.signal(Signal::TERM);
    hear("STOPPING=1");
    assert_eq!(daemon.exit(), Some(0));
    assert!(daemon.log().contains("does not exist"));
}

#[test]
fn a_reload_restarts_only_what_changed_and_a_bad_file_changes_nothing() {
    let rig = live_rig(&pipeline(MOVING), &pipeline(&MOVING.replace("15/1", "9/1")));
    let mut daemon = Daemon::start(&rig);
    daemon.in_mode("fused");
    rig.edit("width=160", "width=320");
    daemon.signal(Signal::HUP);
    daemon.next(|message| message["width"] == 320);
    rig.append("  min_scor: 0.5");
    daemon.signal(Signal::HUP);
    daemon.logs("did you mean `min_score`");
    daemon.in_mode("fused");
    let status = rig.run("status --json").json();
    assert_eq!(status["cameras"]["infrared"]["connections"], 1, "{status}");
    assert!(status["problems"]["reload"].is_string(), "{status}");
    daemon.stop();
    assert_eq!(daemon.log().matches("serving ").count(), 1);
    rig.run("status").fails(1, &["no daemon is running"]);
}

#[test]
fn a_model_is_swapped_without_a_gap_and_a_broken_one_leaves_the_old_one_even_after_a_restart() {
    let rig = Rig::simulated_looping();
    let mut daemon = Daemon::start(&rig);
    let first = daemon.next(|message| message["detections"][0]["track"].is_number())["model"]["id"].clone();
    let missed_at_the_start = frames_without_a_model(&rig);
    rig.write("simulated.onnx", Net::load(&rig.path("simulated.onnx")).metadata("version", "2").bytes());
    daemon.signal(Signal::HUP);
    let second = daemon.next(|message| message["model"]["id"] != first)["model"]["id"].clone();
    rig.write("simulated.onnx", "not a model");
    daemon.signal(Signal::HUP);
    let serves_the_second_and_says_why = |daemon: &Daemon| {
        daemon.logs("REJECTED");
        assert_eq!(daemon.next(|_| true)["model"]["id"], second);
        wait_until(|| daemon.log(), || rig.run("status").stdout.contains("PROBLEM"));
    };
    serves_the_second_and_says_why(&daemon);
    assert_eq!(frames_without_a_model(&rig), missed_at_the_start);
    let step = longest_step(&daemon.stop());
    assert!(step <= MAX_STEP_FRAMES, "detection paused for {step} frames");

    let mut restarted = Daemon::start(&rig);
    serves_the_second_and_says_why(&restarted);
    restarted.stop();

    // What a power cut may leave.
    for entry in std::fs::read_dir(rig.path("state/pitviper/serving")).unwrap() {
        std::fs::write(entry.unwrap().path(), "").unwrap();
    }
    rig.run("run").fails(78, &["not an ONNX model"]);
}

#[test]
fn a_wrong_setting_fails_the_start_though_a_model_has_served_wherever_its_weights_are() {
    for external in [false, true] {
        let rig = Rig::simulated_looping();
        let mut net = Net::load(&rig.path("simulated.onnx"));
        if external {
            forms::move_weights_out(&mut net, &rig);
            rig.write("simulated.onnx", net.bytes());
        }
        let mut daemon = Daemon::start(&rig);
        daemon.next(|_| true);
        daemon.stop();
        rig.edit("simulated.onnx", "simulated.onnx\n  classes: [persom]");
        let mut daemon = Daemon::start(&rig);
        assert_eq!(daemon.exit(), Some(78), "{}", daemon.log());
        assert!(daemon.log().contains("did you mean `person`"), "{}", daemon.log());
    }
}

#[test]
fn it_needs_no_environment_working_folder_or_writable_disk() {
    let rig = Rig::simulated_looping();
    rig.append("state_dir: rig.yaml/impossible\noutputs: {stdout: true, journal: {max_per_second: 1}, summary_s: 0.5}");
    let mut daemon =
        Daemon::spawn(rig.program().env_clear().current_dir("/").args(["run", "--config"]).arg(rig.path("rig.yaml")));
    daemon.logs("seeing ");
    daemon.logs("p50/p99 ms: capture");
    assert!(!daemon.stop().is_empty());
}

#[test]
fn an_unread_standard_output_does_not_stop_detection() {
    let rig = live_rig(&pipeline(&MOVING.replace("15/1", "300/1")), "source: /dev/absent");
    let mut child = rig.command("run").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let is_dropping = || {
        std::thread::sleep(Duration::from_millis(500));
        rig.run("status").stdout.contains("the stdout output dropped")
    };
    wait_until(|| rig.run("status").stdout, is_dropping);
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn files_play_at_their_own_rate_and_end_with_exit_0() {
    let clip = "videotestsrc num-buffers=20 pattern=ball ! video/x-raw,framerate=10/1";
    let rig =
        live_rig(&format!("{}, live: false", pipeline(clip)), &format!("{}, live: false, rotate: 90", pipeline(clip)));
    assert_eq!(rig.replay().len(), 20);
    let messages = rig.run("run").lines();
    let time = |message: &Value| humantime::parse_rfc3339(message["time"].as_str().unwrap()).unwrap();
    let index = |message: &Value| number(&message["frames"]["visible"]["index"]);
    let first = messages.first().unwrap();
    let last = messages.last().unwrap();
    let frames = index(last) - index(first);
    let seconds = time(last).duration_since(time(first)).unwrap().as_secs_f64();
    assert!(frames >= 10.0);
    assert!((seconds - frames / 10.0).abs() < 0.15, "{frames} frames in {seconds} s");
}
