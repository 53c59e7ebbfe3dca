//! Logins and transports, against GStreamer's RTSP server on loopback.

use std::process::Command;

use rustix::process::Signal;

use crate::cameras::{MOVING, live_rig, pipeline};
use crate::support::daemon::{Daemon, wait_until};
use crate::support::*;

/// A server that tells of each request. See `tests/reference/rtsp_logins.py`.
struct Server {
    process: Daemon,
    port: String,
}

impl Server {
    /// The users are `user0`, `user1` and so on, each with one of `passwords`.
    fn start(method: &str, passwords: &[String]) -> Option<Self> {
        let python = || Command::new("/usr/bin/python3");
        let probe = python().args(["-c", "import gi; gi.require_version('GstRtspServer', '1.0')"]).output();
        if !probe.is_ok_and(|output| output.status.success()) {
            return skip("python3-gi and gir1.2-gst-rtsp-server-1.0");
        }
        let process =
            Daemon::spawn(python().arg(repository("tests/reference/rtsp_logins.py")).arg(method).args(passwords));
        process.logs("port ");
        let port = process.log().split("port ").nth(1)?.split_whitespace().next()?.to_owned();
        Some(Self { process, port })
    }

    fn source(&self, scheme: &str, login: &str, path: &str) -> String {
        let address = format!("{scheme}://{login}@127.0.0.1:{}/{path}", self.port);
        format!("source: {}", serde_json::Value::from(address))
    }

    fn count(&self, event: &str) -> usize {
        self.process.log().matches(event).count()
    }
}

/// Together they hold every printable ASCII character and some others, twice over in different company.
fn seeded_passwords() -> Vec<String> {
    let mut characters: Vec<char> = (' '..='~').chain("äßéж水🔑".chars()).collect();
    let mut random = fastrand::Rng::with_seed(8);
    let mut passwords = ["100%", "%00", "p@ss/w?rd", " edge "].map(String::from).to_vec();
    for _ in 0..2 {
        random.shuffle(&mut characters);
        passwords.extend(characters.chunks(26).map(String::from_iter));
    }
    passwords
}

#[test]
fn any_password_works_in_the_address_and_in_its_file() {
    let passwords = seeded_passwords();
    for method in ["basic", "digest"] {
        let Some(server) = Server::start(method, &passwords) else { return };
        for (user, password) in passwords.iter().enumerate() {
            let in_address = server.source("rtsp", &format!("user{user}:{password}"), "visible");
            let in_file = server.source("rtsp", &format!("user{user}"), "thermal") + ", password_file: password";
            let rig = live_rig(&in_address, &in_file);
            rig.write("password", password);
            if rig.run("check").status != 0 {
                rig.run("check").fails(78, &["password_file"]);
                rig.edit(&in_address, &pipeline(MOVING));
            }
            let report = rig.run("doctor").stdout;
            let streams = rig.read("rig.yaml").matches("rtsp://").count();
            assert_eq!(report.matches(" gives 160x120").count(), streams, "{password:?} by {method}: {report}");
        }
        assert_eq!(server.count("refused"), 0);
    }
}

#[test]
fn a_login_whose_end_is_unclear_is_refused() {
    let rig = live_rig("source: 'rtsp://admin:12/34@camera.invalid/live'", &pipeline(MOVING));
    rig.run("check").fails(78, &["unclear at which @", "password_file"]);
    rig.edit("12/34", "12%2F34");
    rig.run("check").ok();
}

#[test]
fn a_wrong_password_is_not_retried_until_a_reload() {
    let Some(server) = Server::start("digest", &["right".into()]) else { return };
    let camera = |path| server.source("rtsp", "user0", path) + ", password_file: password";
    let rig = live_rig(&camera("visible"), &camera("thermal"));
    rig.write("password", "wrong");
    let report = rig.run("doctor").stdout;
    assert_eq!(report.matches("may lock a user out").count(), 2, "{report}");
    assert_eq!(server.count("refused"), 1);
    rig.run("doctor --report report.txt");
    assert_eq!(server.count("refused"), 2);

    let daemon = Daemon::start(&rig);
    let both_refused = || daemon.log().matches("may lock a user out").count() >= 2;
    wait_until(|| daemon.log(), both_refused);
    // Longer than the first five waits between attempts at any other lost camera.
    std::thread::sleep(std::time::Duration::from_secs(4));
    let refused = server.count("refused");
    assert_eq!(refused, 3);

    daemon.signal(Signal::HUP);
    wait_until(|| daemon.log(), || server.count("refused") > refused);
    rig.write("password", "\u{feff}right\r\n");
    daemon.signal(Signal::HUP);
    daemon.in_mode("fused");
}

#[test]
fn only_video_is_set_up_over_tcp_or_udp() {
    let Some(server) = Server::start("basic", &["right".into()]) else { return };
    let camera = |scheme| server.source(scheme, "user0:right", "with-sound");
    let rig = live_rig(&camera("rtsp"), &camera("rtspu"));
    assert_eq!(rig.run("doctor").stdout.matches(" gives 160x120").count(), 2);
    assert_eq!(server.count("setup"), 2);
    assert_eq!(server.count("setup stream=1 RTP/AVP/TCP;"), 1);
    assert_eq!(server.count("setup stream=1 RTP/AVP;"), 1);
}

#[test]
fn a_stream_of_sound_alone_is_named_as_one_without_video() {
    let Some(server) = Server::start("basic", &["right".into()]) else { return };
    let rig = live_rig(&server.source("rtsp", "user0:right", "only-sound"), &pipeline(MOVING));
    let report = rig.run("doctor").stdout;
    assert!(report.contains("has no video") && !report.contains("Install gstreamer"), "{report}");
}
