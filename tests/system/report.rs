//! `doctor --report`.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::{Daemon, children, wait_until};
use crate::support::*;

const REPORT: &str = "doctor --report report.txt";

/// Puts a shell script in the place of `journalctl`.
fn replace_journalctl(rig: &mut Rig, script: &str) {
    rig.write("bin/journalctl", format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(rig.path("bin/journalctl"), PermissionsExt::from_mode(0o755)).unwrap();
    rig.env.push(("PATH", format!("{}:{}", rig.path("bin").display(), std::env::var("PATH").unwrap()).into()));
}

#[track_caller]
fn assert_has(rig: &Rig, parts: &[&str]) {
    let report = rig.read("report.txt");
    for part in parts {
        assert!(report.contains(part), "no {part:?} in:\n{report}");
    }
}

#[test]
fn a_working_rig_goes_through_every_step_and_a_running_daemon_keeps_its_cameras() {
    let mut rig = live_rig(&pipeline(MOVING), &pipeline(MOVING));
    rig.append("  backend: cpu");
    replace_journalctl(&mut rig, "echo \"an entry of $4\"");
    rig.run(REPORT).ok();
    assert_has(&rig, &["Capture from the visible camera: ok", "Capture from the infrared camera: ok", "160x120"]);
    assert_has(&rig, &["Diagnosis: ok", "Engine and acceptance test: ok", "Bench: ok", "model.backend: cpu"]);
    assert_has(&rig, &["an entry of --unit=pitviper", "an entry of --unit=nvargus-daemon"]);
    assert!(!rig.read("report.txt").contains("UNFINISHED"));

    let mut daemon = Daemon::start(&rig);
    daemon.in_mode("fused");
    rig.run(REPORT).ok();
    assert_has(&rig, &["Status of the running daemon: ok", "visible camera: skipped, because the running daemon"]);
    daemon.in_mode("fused");
    daemon.stop();
}

#[test]
fn the_real_builder_is_tried_and_a_missing_gpu_fails_only_the_bench() {
    let Some(libraries) = tool("PITVIPER_TEST_RTX") else { return };
    let mut rig = Rig::simulated_once();
    rig.env.push(("LD_LIBRARY_PATH", libraries));
    rig.append("  backend: tensorrt");
    rig.run(REPORT).fails(1, &["report.txt"]);
    assert_has(&rig, &["Engine and acceptance test: ok", "TensorRT-RTX", "memory: mapped", "Bench: FAILED"]);
}

#[test]
fn a_step_that_hangs_is_stopped_and_an_interrupted_report_says_where() {
    let mut rig = Rig::new("not a rig file");
    replace_journalctl(&mut rig, "echo 'last words'; touch hanging; exec sleep 600");
    rig.run(&format!("{REPORT} --timeout 1")).fails(1, &["report.txt"]);
    assert_has(&rig, &["Diagnosis: FAILED", "no usable rig file", "Argus: incomplete (it was stopped after 1 s)"]);

    let _ = std::fs::remove_file(rig.path("hanging"));
    let mut process = Daemon::spawn(&mut rig.command(REPORT));
    wait_until(|| process.log(), || rig.path("hanging").exists());
    let hanging = children(process.pid());
    process.signal(Signal::KILL);
    process.exit();
    for pid in hanging {
        rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
    }
    assert_has(&rig, &["Diagnosis: FAILED", "Journal: warnings: UNFINISHED"]);
}

#[test]
fn only_a_report_is_replaced() {
    let rig = Rig::new("precious");
    std::os::unix::fs::symlink("rig.yaml", rig.path("link")).unwrap();
    for file in ["rig.yaml", "link", "."] {
        rig.run(&format!("doctor --report {file}")).fails(2, &["is not a report"]);
    }
    assert_eq!(rig.read("rig.yaml"), "precious");
}

/// Every secret has `zebra` in it, but the short one. Nothing listens on port 9 of loopback.
const RIG_FILES: [&str; 3] = [
    "# the password is zebra1\nname: gate\n\
     cameras:\n  \
       visible: {source: 'rtsp://admin:zebra2@127.0.0.1:9/zebra3zebra3zebra3?token=zebra4'}\n  \
       infrared: {source: 'rtsp://admin@127.0.0.1:9/live', password_file: camera.password}\n\
     model: {path: none.onnx}\n\
     outputs:\n  \
       mqtt: {url: 'mqtts://127.0.0.1:9', username: zebra5, client_id: zebra6, password_file: mqtt.password,\n    \
              cert_file: key.pem, key_file: key.pem}\n  \
       http: {token_file: token}\n",
    "cameras:\n  \
       visible: {gstreamer: 'rtspsrc location=rtsp://127.0.0.1:9/ user-pw=\"zebra1 zebra2\" ! decodebin'}\n  \
       infrared: {source: 'rtsp://admin@127.0.0.1:9/live', password_file: zebra3}\n\
     model: {path: none.onnx}\noutputs: {http: {token_file: zebra4}}\n",
    "cameras: {visible: {sorce: 'rtsp://admin:zebra1@127.0.0.1:9/', password: zebra2}}\n\
     outputs: {mqtt: {url: 'mqtt://admin:zebra3@127.0.0.1:9'}}\n",
];

/// What libraries, and earlier rig files, may have left in the journal.
const JOURNAL: &str = "opening (rtsp://old:zebra20@127.0.0.1:9/live), rtsps://127.0.0.1:9/zebra21\n\
                       GET http://127.0.0.1:9/?t=zebra22 location=RTSP://127.0.0.1:9/live?p=zebra23 user-pw=zebra24\n";
const JOURNAL_OF_FIRST_RIG: &str = "said zebra2, zebra4 and 'x9!' then azebra 11b zebra12 zebra13\n";

#[test]
fn no_secret_of_the_rig_file_its_files_or_the_journal_is_in_the_report() {
    for (index, file) in RIG_FILES.into_iter().enumerate() {
        let mut rig = Rig::new(file);
        rig.write("camera.password", "x9!\n");
        rig.write("mqtt.password", "zebra 11\n");
        rig.write("token", "zebra12\n");
        rig.write("key.pem", "-----BEGIN PRIVATE KEY-----\nzebra13\n-----END PRIVATE KEY-----\n");
        rig.write("journal", [JOURNAL, if index == 0 { JOURNAL_OF_FIRST_RIG } else { "" }].concat());
        replace_journalctl(&mut rig, "cat journal");
        // GStreamer's own log names the addresses and the properties.
        rig.env.push(("GST_DEBUG", "rtspsrc:5,GST_PIPELINE:5".into()));
        let outcome = rig.run(REPORT);
        assert_eq!(outcome.status, 1, "{}", outcome.stderr);
        let all = rig.read("report.txt") + &outcome.stdout + &outcome.stderr;
        let leaks: Vec<&str> = all.lines().filter(|line| line.contains("zebra") || line.contains("x9!")).collect();
        assert!(leaks.is_empty(), "{}", leaks.join("\n"));
        assert_has(&rig, &["opening (rtsp://old:***@127.0.0.1:9/***),"]);
        if index < 2 {
            assert_has(&rig, &["Diagnosis: FAILED", "Bench: skipped"]);
        }
    }
}
