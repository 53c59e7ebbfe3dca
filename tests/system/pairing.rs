//! Pairing cameras that are late, through real GStreamer and a real RTSP server.

use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::Daemon;
use crate::support::*;

/// Two RTSP cameras on one scene, in which one person stands somewhere else in every frame.
struct RtspPair {
    _server: Daemon,
    port: u16,
    /// Here each connection's first 1.5 s of video come at once.
    burst_port: u16,
}

impl RtspPair {
    fn serve(visible_delay_s: f64, infrared_delay_s: f64) -> Option<Self> {
        let probe = "import gi; gi.require_version('GstRtspServer', '1.0')";
        if !Command::new("/usr/bin/python3").args(["-c", probe]).output().is_ok_and(|output| output.status.success()) {
            return skip("python3-gi and gir1.2-gst-rtsp-server-1.0");
        }
        let listeners = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, burst_port] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let mut command = Command::new("/usr/bin/python3");
        command.arg(repository("tests/reference/rtsp_pair.py")).arg(port.to_string());
        command.args([visible_delay_s.to_string(), infrared_delay_s.to_string(), burst_port.to_string()]);
        let server = Daemon::spawn(&mut command);
        server.logs("serving");
        Some(Self { _server: server, port, burst_port })
    }
}

fn rtsp_camera(port: u16, path: &str, delay_s: f64) -> String {
    format!("source: 'rtsp://127.0.0.1:{port}/{path}', time_offset_ms: {}, tamper: false", -1000.0 * delay_s)
}

/// With any other pair of frames, each camera sees the person somewhere else.
fn is_the_right_pair(message: &Value) -> bool {
    matches!(list(&message["detections"]), [person] if list(&person["seen_by"]).len() == 2)
}

/// The messages from the first fused one on, until there are `count`.
fn from_the_first_pair(rig: &Rig, count: usize) -> Vec<Value> {
    rig.append("tracking: {enabled: false}");
    let mut daemon = Daemon::start(rig);
    let first = number(&daemon.in_mode("fused")["seq"]);
    daemon.next(|message| number(&message["seq"]) >= first + count as f64);
    daemon.stop()[first as usize..][..count].to_vec()
}

fn share(messages: &[Value], holds: impl Fn(&Value) -> bool) -> f64 {
    messages.iter().filter(|message| holds(message)).count() as f64 / messages.len() as f64
}

fn assert_paired_rightly(delays_s: &[[f64; 2]], count: usize) {
    for &[visible_s, infrared_s] in delays_s {
        let Some(pair) = RtspPair::serve(visible_s, infrared_s) else { return };
        let visible = rtsp_camera(pair.port, "visible", visible_s);
        let rig = live_rig(&visible, &rtsp_camera(pair.port, "infrared", infrared_s));
        let right = share(&from_the_first_pair(&rig, count), is_the_right_pair);
        figure(format_args!("RTSP delays of {visible_s} and {infrared_s} s: {:.1}% right pairs", 100.0 * right));
        assert!(right >= 0.95, "{visible_s} and {infrared_s} s: {right}");
    }
}

#[test]
fn two_rtsp_cameras_a_second_apart_either_way_are_fused_from_the_right_frames() {
    assert_paired_rightly(&[[0.0, 1.0], [1.0, 0.0]], 100);
}

#[test]
#[ignore = "takes five minutes"]
fn two_rtsp_cameras_are_fused_from_the_right_frames_at_every_delay() {
    for delay_s in [0.0, 0.13, 0.4, 0.75, 1.0] {
        assert_paired_rightly(&[[0.0, delay_s], [delay_s, 0.0]], 200);
    }
}

#[test]
fn a_burst_of_frames_when_rtsp_connects_is_over_within_two_seconds() {
    let Some(pair) = RtspPair::serve(0.0, 0.0) else { return };
    let rig = live_rig(&rtsp_camera(pair.port, "visible", 0.0), &rtsp_camera(pair.burst_port, "infrared", 0.0));
    // The cameras give ten frames a second.
    let messages = from_the_first_pair(&rig, 120);
    let right = share(&messages[20..], is_the_right_pair);
    figure(format_args!("RTSP from 2 s after a burst: {:.1}% right pairs", 100.0 * right));
    assert!(right >= 0.95, "{right}");
}

#[test]
fn every_offset_that_the_file_accepts_is_fused() {
    for [visible_ms, infrared_ms] in [[0, -100], [100, 0], [-5000, 0], [-2500, 2500]] {
        let camera = |source: &str, offset_ms| format!("{}, time_offset_ms: {offset_ms}", pipeline(source));
        // Two cameras with the same pipeline would share one stream.
        let rig = live_rig(&camera(MOVING, visible_ms), &camera(&MOVING.replace("160", "128"), infrared_ms));
        let fused = share(&from_the_first_pair(&rig, 45), |message| message["mode"] == "fused");
        assert!(fused >= 0.9, "{visible_ms} and {infrared_ms} ms: {fused}");
    }
}

/// A camera whose frames come that late, with true time stamps.
fn delayed(milliseconds: u64) -> String {
    let unlimited = "max-size-buffers=0 max-size-bytes=0 max-size-time=0";
    pipeline(&format!("{MOVING} ! queue {unlimited} min-threshold-time={}", milliseconds * 1_000_000))
}

#[test]
fn a_late_camera_is_waited_for_and_past_the_limit_it_is_a_problem() {
    let rig = live_rig(&pipeline(MOVING), &delayed(400));
    let messages = from_the_first_pair(&rig, 60);
    assert!(share(&messages, |message| message["mode"] == "fused") >= 0.9);

    let rig = live_rig(&delayed(3000), &pipeline(MOVING));
    let mut daemon = Daemon::start(&rig);
    daemon.logs("PROBLEM pairing: the visible camera's frames come");
    let before = number(&daemon.in_mode("infrared_only")["seq"]);
    daemon.next(|message| number(&message["seq"]) > before + 30.0 && message["mode"] == "infrared_only");
    rig.edit(&delayed(3000), &delayed(400));
    daemon.signal(Signal::HUP);
    daemon.logs("the problem `pairing` is over");
    daemon.in_mode("fused");
    daemon.stop();
}

#[test]
fn a_max_skew_that_no_frames_meet_is_a_problem_until_it_is_raised() {
    let rig = live_rig(&pipeline(MOVING), &pipeline(&MOVING.replace("160", "128")));
    rig.append("fusion: {max_skew_ms: 0.000001}");
    let mut daemon = Daemon::start(&rig);
    daemon.logs("PROBLEM pairing");
    rig.edit("max_skew_ms: 0.000001", "max_skew_ms: 100");
    daemon.signal(rustix::process::Signal::HUP);
    daemon.logs("the problem `pairing` is over");
    daemon.in_mode("fused");
    daemon.stop();
}
