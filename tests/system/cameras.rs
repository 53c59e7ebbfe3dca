//! Live cameras that fail, through real GStreamer.

use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use crate::support::daemon::{Daemon, wait_until};
use crate::support::*;

pub const MOVING: &str = "videotestsrc is-live=true pattern=snow ! video/x-raw,width=160,height=120,framerate=15/1";

pub fn live_rig(visible: &str, infrared: &str) -> Rig {
    let rig = Rig::simulated_once();
    rig.write(
        "rig.yaml",
        format!("cameras:\n  visible: {{{visible}}}\n  infrared: {{{infrared}}}\nmodel:\n  path: simulated.onnx\n"),
    );
    rig
}

pub fn pipeline(text: &str) -> String {
    format!("gstreamer: '{text}'")
}

fn status(rig: &Rig) -> Value {
    rig.run("status --json").json()
}

fn connections(rig: &Rig, camera: &str) -> f64 {
    number(&status(rig)["cameras"][camera]["connections"])
}

#[test]
fn a_camera_that_appears_late_is_waited_for_and_16_bit_frames_fuse() {
    let late = "filesrc location=late.raw ! rawvideoparse format=gray16-le width=16 height=16 framerate=9/1";
    let rig = live_rig(&pipeline(MOVING), &pipeline(late));
    let mut daemon = Daemon::start(&rig);
    assert_eq!(daemon.in_mode("visible_only")["alignment"], "assumed");
    daemon.logs("the infrared camera (filesrc");
    let mut noise = vec![0; 512 * 2000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    rig.write("late.raw", noise);
    let fused = daemon.in_mode("fused");
    assert_eq!(fused["width"], 160);
    for stage in ["capture", "pairing", "preprocess", "inference", "postprocess", "fusion", "total"] {
        assert!(fused["latency_ms"][stage].is_number(), "{stage}");
    }
    daemon.stop();
    assert!(daemon.log().contains("no calibration"));
    assert!(daemon.log().contains("16x16 Gray16"));
}

#[test]
fn an_rtsp_server_is_paused_killed_and_restarted() {
    let python = |arguments: &[&str]| {
        let mut command = Command::new("/usr/bin/python3");
        command.args(arguments);
        command
    };
    let probe = python(&["-c", "import gi; gi.require_version('GstRtspServer', '1.0')"]).output();
    if !probe.is_ok_and(|output| output.status.success()) {
        return skip("python3-gi and gir1.2-gst-rtsp-server-1.0").unwrap_or(());
    }
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let serve = || Daemon::spawn(&mut python(&[repository("tests/reference/rtsp_server.py").to_str().unwrap(), &port]));
    let rig = live_rig(&format!("source: 'RTSP://admin:hunter2@127.0.0.1:{port}/live'"), &pipeline(MOVING));
    let mut daemon = Daemon::start(&rig);
    let server = serve();
    let recovers = |after: &str| {
        let started = Instant::now();
        daemon.in_mode("fused");
        figure(format_args!("RTSP: fused again {:.1} s after {after}", started.elapsed().as_secs_f32()));
    };
    daemon.in_mode("fused");
    server.signal(Signal::STOP);
    daemon.logs("no frame came for 3.0 s");
    server.signal(Signal::CONT);
    recovers("a pause");
    drop(server);
    wait_until(|| daemon.log(), || status(&rig)["cameras"]["visible"]["state"] == "lost");
    daemon.in_mode("infrared_only");
    let _server = serve();
    recovers("a restart");
    let report = rig.run("status").stdout;
    daemon.stop();
    assert!(!(daemon.log() + &report).contains("hunter2"));
    assert!(daemon.log().contains("admin:***@"));
}

/// glibc's heaps beside the main one: each is 64 MiB, so aligned, and its unused end has no permissions.
fn further_heaps(pid: u32) -> usize {
    let maps = std::fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    let bound = |line: &str, which| u64::from_str_radix(line.split(['-', ' ']).nth(which).unwrap(), 16).unwrap();
    let is_heap = |(used, unused): &(&str, &str)| {
        bound(used, 0).is_multiple_of(64 << 20)
            && bound(unused, 1) == bound(used, 0) + (64 << 20)
            && unused.contains("---p")
    };
    maps.lines().zip(maps.lines().skip(1)).filter(is_heap).count()
}

/// What the daemon holds of the machine.
#[derive(Debug)]
struct Usage {
    memory_mb: f64,
    threads: usize,
    descriptors: usize,
}

/// The least of several samples, since a connection that is open holds some more of each.
fn least_usage(rig: &Rig, daemon: &Daemon) -> Usage {
    let count = |what: &str| std::fs::read_dir(format!("/proc/{}/{what}", daemon.pid())).unwrap().count();
    let mut least = Usage { memory_mb: f64::INFINITY, threads: usize::MAX, descriptors: usize::MAX };
    for _ in 0..12 {
        std::thread::sleep(Duration::from_millis(23));
        least.memory_mb = least.memory_mb.min(number(&status(rig)["memory_mb"]));
        least.threads = least.threads.min(count("task"));
        least.descriptors = least.descriptors.min(count("fd"));
    }
    least
}

fn wait_for_connections(rig: &Rig, daemon: &Daemon, wanted: f64) {
    let has_enough = || {
        std::thread::sleep(Duration::from_millis(500));
        connections(rig, "visible") + connections(rig, "infrared") >= wanted
    };
    wait_until(|| daemon.log(), has_enough);
}

#[test]
fn memory_threads_and_descriptors_stay_flat_over_1000_reconnections() {
    let brief = "videotestsrc is-live=true num-buffers=1 pattern=snow \
                 ! video/x-raw,width=160,height=120,framerate=200/1 ! queue";
    // Every connection gives the same picture. The two pipelines differ, so that each is opened.
    let camera = |text: &str| format!("{}, frozen_s: 0", pipeline(text));
    let rig = live_rig(&camera(brief), &camera(&format!("{brief} ! identity")));
    rig.append("max_fps: 5");
    let mut daemon = Daemon::start(&rig);
    daemon.next(|_| true);
    wait_for_connections(&rig, &daemon, 200.0);
    let before = least_usage(&rig, &daemon);
    wait_for_connections(&rig, &daemon, 1250.0);
    let later = least_usage(&rig, &daemon);
    figure(format_args!("{before:?} after 200 connections, {later:?} after 1250"));
    assert!(later.memory_mb < before.memory_mb + 4.0);
    assert!(later.threads <= before.threads + 4);
    assert!(later.descriptors <= before.descriptors + 8);
    assert!(further_heaps(daemon.pid()) <= 1, "each heap keeps the frames that were freed in it");
    daemon.stop();
    assert!(daemon.log().lines().count() < 120, "the log is not rate-limited");
}
