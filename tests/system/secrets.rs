//! No secret leaves the process, however the rig file is mistyped.

use std::process::Command;

use rustix::process::Signal;

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::{Daemon, wait_until};
use crate::support::*;

/// Every password below is made of these, so that a part of one counts as a leak too.
const PARTS: [&str; 2] = ["zebra7", "quokka9"];

/// Ways to write a camera. Nothing listens on port 9 of loopback.
const CAMERAS: [&str; 30] = [
    "source: rtsp://admin:zebra7@127.0.0.1:9/live",
    "source: rtsp://admin:zebra7@quokka9@127.0.0.1:9/live",
    "source: rtsp://admin:zebra7/quokka9@127.0.0.1:9/live",
    "source: rtsp://admin:zebra7:quokka9@127.0.0.1:9/live",
    "source: rtsp://admin:zebra7#quokka9@127.0.0.1:9/live",
    "source: rtsp://admin:zebra7 quokka9@127.0.0.1:9/live",
    "source: rtsp://admin:zebra7\"quokka9@127.0.0.1:9/live",
    "source: rtsp://admin:zebra7%40quokka9@127.0.0.1:9/live",
    "source: rtsp:/admin:zebra7@127.0.0.1:9/live",
    "source: rtsp//admin:zebra7@127.0.0.1:9/live",
    "source: rstp://admin:zebra7@127.0.0.1:9/live",
    "source: admin:zebra7@127.0.0.1:9/live",
    "source: rtsp://127.0.0.1:9/live?user=admin&pass=zebra7",
    "source: rtsp://127.0.0.1:9/live?password=zebra7&token=quokka9",
    "source: rtsp://127.0.0.1:9/user=admin_password=zebra7_channel=1",
    "source: rtsp://127.0.0.1:9/live?auth=zebra7",
    "source: \"rtsp://admin:zebra7@127.0.0.1:9/live",
    "source: rtsp://admin:zebra7: quokka9@127.0.0.1:9/live",
    "source: [rtsp://admin:zebra7@127.0.0.1:9/live]",
    "sorce: rtsp://admin:zebra7@127.0.0.1:9/live",
    "source rtsp://admin:zebra7@127.0.0.1:9/live",
    "source: rtsp://admin@127.0.0.1:9/live\n    password: zebra7 quokka9",
    "source: rtsp://admin@127.0.0.1:9/live\n    pasword_file: zebra7",
    "source: rtsp://admin@127.0.0.1:9/live\n    password_file: zebra7",
    "source: rtsp://admin@127.0.0.1:9/live\n    pw: zebra7",
    "gstreamer: rtspsrc location=rtsp://127.0.0.1:9/ user-id=admin user-pw=\"zebra7 quokka9\" ! decodebin",
    "gstreamer: rtspsrc location=rtsp://127.0.0.1:9/ user-pw = zebra7 ! decodebin",
    "gstreamer: rtspsrc location=rtsp://127.0.0.1:9/ user-pw=zebra7 quokka9 ! decodebin",
    "gstreamer: rtspsrc location=rtsp://admin:zebra7@127.0.0.1:9/ latency=soon ! ! decodebin",
    "gstreamer: rtspsrc location=rtsp://127.0.0.1:9/ userpw=zebra7 ! decodebin",
];

fn rig_files() -> Vec<String> {
    let with = |camera: &str| format!("cameras:\n  visible:\n    {camera}\nmodel: {{path: simulated.onnx}}\n");
    let mut files: Vec<String> = CAMERAS.into_iter().map(with).collect();
    // An error may cut a long line before the `@` that shows it to hold a password.
    for length in [40, 90, 150] {
        let password = "zebra7".repeat(length / 6);
        files.push(format!("cameras: {{visible: {{sorce: 'rtsp://admin:{password}@127.0.0.1:9/live'}}}}\n"));
    }
    files.push(with(CAMERAS[0]) + "name: a\noutputs: {mqtt: {url: 'mqtt://admin:quokka9@127.0.0.1:9'}}\n");
    files
}

fn leaks(text: &str) -> bool {
    PARTS.iter().any(|part| text.contains(part))
}

#[test]
fn no_spelling_of_a_password_is_printed_by_check_or_doctor() {
    let rig = Rig::simulated_once();
    let mut leaked = Vec::new();
    for file in rig_files() {
        rig.write("rig.yaml", &file);
        for command in ["check", "check --json", "doctor"] {
            let outcome = rig.run(command);
            let printed = outcome.stdout + &outcome.stderr;
            assert!(!printed.is_empty(), "{command} says nothing of {file}");
            if leaks(&printed) {
                leaked.push(format!("{command} on\n{file}gives\n{printed}"));
            }
        }
    }
    assert!(leaked.is_empty(), "{}", leaked.join("\n"));
}

#[test]
fn no_spelling_of_a_password_reaches_the_log_or_the_status_at_a_reload() {
    let mut leaked = Vec::new();
    // A daemon for each few files, since the log limits how many reloads it tells of.
    for files in rig_files().chunks(7) {
        let rig = live_rig(&pipeline(MOVING), &pipeline(MOVING));
        let mut daemon = Daemon::start(&rig);
        daemon.next(|_| true);
        let count = |text: &str| daemon.log().matches(text).count();
        for (reloads, file) in (1..).zip(files) {
            let logged = daemon.log().len();
            let applied = count("was reloaded");
            rig.write("rig.yaml", file);
            daemon.signal(Signal::HUP);
            wait_until(|| daemon.log(), || count("was reloaded") + count("error: the reload FAILED") == reloads);
            let status = || rig.run("status --json").stdout;
            if count("was reloaded") > applied {
                wait_until(|| daemon.log(), || status().contains("\"state\": \"lost\""));
            }
            // MQTT's status topic, /status and /healthz all show parts of this.
            let told = status() + &daemon.log()[logged..];
            if leaks(&told) {
                leaked.push(format!("{file}gives\n{told}"));
            }
        }
        daemon.stop();
    }
    assert!(leaked.is_empty(), "{}", leaked.join("\n"));
}

#[test]
fn a_camera_logs_in_with_any_password_from_its_file() {
    const PASSWORD: &str = "zebra7 @/#:%\"'&quokka9";
    let probe = "import gi; gi.require_version('GstRtspServer', '1.0')";
    if !Command::new("/usr/bin/python3").args(["-c", probe]).output().is_ok_and(|output| output.status.success()) {
        return skip("python3-gi and gir1.2-gst-rtsp-server-1.0").unwrap_or(());
    }
    for method in ["basic", "digest"] {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let script = repository("tests/reference/rtsp_server.py");
        let _server =
            Daemon::spawn(Command::new("/usr/bin/python3").arg(script).args([&port, method, "admin", PASSWORD]));
        let camera = format!("source: 'rtsp://admin@127.0.0.1:{port}/live', password_file: camera.password");
        let rig = live_rig(&camera, &pipeline(MOVING));
        rig.run("check").fails(78, &["password_file"]);

        rig.write("camera.password", "wrong-quokka9\n");
        let mut daemon = Daemon::start(&rig);
        daemon.logs("Unauthorized");
        rig.write("camera.password", format!("{PASSWORD}\r\n"));
        daemon.signal(Signal::HUP);
        daemon.in_mode("fused");
        let status = rig.run("status --json").stdout;
        daemon.stop();
        assert!(!leaks(&(daemon.log() + &status)), "{}", daemon.log());
    }
}
