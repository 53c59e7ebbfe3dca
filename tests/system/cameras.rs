//! Live cameras that fail, through real GStreamer.

use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::daemon::{Daemon, wait_for};
use crate::support::*;

pub const MOVING: &str = "videotestsrc is-live=true pattern=snow ! video/x-raw,width=160,height=120,framerate=15/1";

pub fn live_rig(visible: &str, infrared: &str) -> Rig {
    let rig = Rig::simulated(false);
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
    assert!(
        fused["width"] == 160
            && ["capture", "pairing", "preprocess", "inference", "postprocess", "fusion", "total"]
                .iter()
                .all(|stage| fused["latency_ms"][stage].is_number())
    );
    daemon.stop();
    assert!(daemon.log().contains("no calibration") && daemon.log().contains("16x16 Gray16"));
}

#[test]
fn a_frozen_camera_is_reopened() {
    let still = "videotestsrc is-live=true pattern=red ! video/x-raw,width=160,height=120";
    let rig = live_rig(&format!("{}, frozen_s: 0.5", pipeline(still)), &pipeline(MOVING));
    let mut daemon = Daemon::start(&rig);
    daemon.logs("the visible camera is frozen");
    wait_for(|| daemon.log(), || (number(&status(&rig)["cameras"]["visible"]["connections"]) >= 2.0).then_some(()));
    daemon.stop();
}

#[test]
fn an_rtsp_server_is_paused_killed_and_restarted() {
    let python = |arguments: &[&str]| {
        let mut command = Command::new("/usr/bin/python3");
        command.args(arguments);
        command
    };
    if !python(&["-c", "import gi; gi.require_version('GstRtspServer', '1.0')"])
        .output()
        .is_ok_and(|output| output.status.success())
    {
        return skip("python3-gi and gir1.2-gst-rtsp-server-1.0").unwrap_or(());
    }
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let serve = || Daemon::spawn(&mut python(&[repository("tests/reference/rtsp_server.py").to_str().unwrap(), &port]));
    let rig = live_rig(&format!("source: 'RTSP://admin:hunter2@127.0.0.1:{port}/live'"), &pipeline(MOVING));
    let (mut daemon, server) = (Daemon::start(&rig), serve());
    let recovers = |after: &str| {
        let started = std::time::Instant::now();
        daemon.in_mode("fused");
        figure(format_args!("RTSP: fused again {:.1} s after {after}", started.elapsed().as_secs_f32()));
    };
    daemon.in_mode("fused");
    server.signal(Signal::STOP);
    daemon.logs("no frame came for 3.0 s");
    server.signal(Signal::CONT);
    recovers("a pause");
    drop(server);
    wait_for(|| daemon.log(), || (status(&rig)["cameras"]["visible"]["state"] == "lost").then_some(()));
    daemon.in_mode("infrared_only");
    let _server = serve();
    recovers("a restart");
    let report = rig.run("status").stdout;
    daemon.stop();
    assert!(!(daemon.log() + &report).contains("hunter2") && daemon.log().contains("admin:***@"));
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

#[test]
fn memory_threads_and_descriptors_stay_flat_over_1000_reconnections() {
    let brief = "videotestsrc is-live=true num-buffers=1 pattern=snow ! video/x-raw,width=160,height=120,framerate=200/1 ! queue";
    let rig = live_rig(&pipeline(brief), &pipeline(brief));
    rig.append("max_fps: 5");
    let mut daemon = Daemon::start(&rig);
    daemon.next(|_| true);
    let after = |connections: f64| {
        let slowly = || (std::thread::sleep(std::time::Duration::from_millis(500)), status(&rig)["cameras"].clone()).1;
        wait_for(
            || daemon.log(),
            || {
                Some(slowly()).filter(|all| {
                    number(&all["visible"]["connections"]) + number(&all["infrared"]["connections"]) >= connections
                })
            },
        );
        let count = |what: &str| std::fs::read_dir(format!("/proc/{}/{what}", daemon.pid())).unwrap().count() as f64;
        let sample = |_| {
            (
                std::thread::sleep(std::time::Duration::from_millis(23)),
                [number(&status(&rig)["memory_mb"]), count("task"), count("fd")],
            )
                .1
        };
        (0..12).map(sample).reduce(|a, b| [0, 1, 2].map(|index| a[index].min(b[index]))).unwrap()
    };
    let (before, later) = (after(200.0), after(1250.0));
    figure(format_args!("[MB, threads, descriptors]: {before:?} after 200 connections, {later:?} after 1250"));
    assert!(later[0] < before[0] + 4.0 && later[1] <= before[1] + 4.0 && later[2] <= before[2] + 8.0);
    assert!(further_heaps(daemon.pid()) <= 1, "each heap keeps the frames that were freed in it");
    daemon.stop();
    assert!(daemon.log().lines().count() < 120, "the log is not rate-limited");
}
