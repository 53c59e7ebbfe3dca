//! One daemon with its two cameras, watched against the ground truth.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use super::cameras::{NetworkCamera, Scene};
use super::faults::{Fault, Kind};
use super::footage::{Footage, Lens, Light};
use crate::support::daemon::Daemon;
use crate::support::*;

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A rig that has not seen for this long is blind. A car may hide someone for a moment.
const BLIND_AFTER: Duration = Duration::from_secs(2);
/// How far a detection's centre may be from a person's, as a share of the image. People move 0.05 in a second.
const TOLERANCE: f64 = 0.05;
const WHOLE_SCENE: &str = "polygon: [[0, 0], [640, 0], [640, 480], [0, 480]]";

/// Something that the rig has stopped seeing.
pub struct Blindness {
    pub since: Instant,
    pub why: String,
}

/// The rig at one moment.
pub struct Look {
    pub blind: Option<Blindness>,
    /// The lines of `/healthz`, unless it answers 200.
    pub problems: Vec<String>,
    last_saw: Instant,
}

impl Look {
    /// Whether the rig has seen everything since then.
    pub fn saw_since(&self, time: Instant) -> bool {
        self.last_saw > time
    }
}

/// A rig under trial.
pub struct Site {
    daemon: Daemon,
    rig: Rig,
    scene: Scene,
    cameras: [NetworkCamera; 2],
    address: String,
    messages_read: usize,
    /// When each thing that the rig should see was last in a message.
    last_seen: BTreeMap<&'static str, Instant>,
    /// How late the slower camera is.
    delay: Duration,
}

fn rig_file(cameras: &[NetworkCamera], fault: Option<&Fault>) -> String {
    let mut text = "cameras:\n".to_owned();
    for camera in cameras {
        let delay_s = fault.filter(|fault| fault.lenses.contains(&camera.lens)).map_or(0.0, Fault::delay_s);
        text += &format!("  {}:\n    gstreamer: '{}'\n", camera.lens.name(), camera.pipeline());
        text += "    fps: 10\n    timeout_s: 1.5\n    frozen_s: 3\n    tamper: {for_s: 5}\n";
        text += &format!("    time_offset_ms: {}\n", -1000.0 * delay_s);
    }
    let zone = match fault.map(|fault| fault.kind) {
        Some(Kind::MistypedClass) => format!("{WHOLE_SCENE}, classes: [persom]"),
        Some(Kind::ZoneOutside) => "polygon: [[2000, 0], [2600, 0], [2600, 480]]".to_owned(),
        _ => format!("{WHOLE_SCENE}, classes: [person]"),
    };
    text += "    kelvin_per_count: 0.01\nfusion: {calibration: calibration.yaml}\n";
    // With a GPU, every rig would first build an engine of its own.
    text += "model: {path: simulated.onnx, backend: cpu}\n";
    text += "outputs: {stdout: true, http: {listen: '127.0.0.1:0'}}\n";
    text + &format!("zones: [{{name: street, {zone}}}]\n")
}

impl Site {
    pub fn start(footage: &Arc<Footage>, light: Light) -> Self {
        let scene = Scene { footage: footage.clone(), light, start: Instant::now() };
        let cameras = Lens::BOTH.map(|lens| NetworkCamera::start(lens, scene.clone()));
        let rig = Rig::simulated_once();
        rig.write("rig.yaml", rig_file(&cameras, None));
        let daemon = Daemon::start(&rig);
        daemon.next(|_| true);
        let url = rig.run("status --json").json()["http"].as_str().unwrap().to_owned();
        let address = url.trim_start_matches("http://").trim_end_matches('/').to_owned();
        let mut expected = vec!["people by infrared", "their temperature", "people in the zone"];
        if light == Light::Day {
            expected.push("people by visible");
        }
        let last_seen = expected.into_iter().map(|what| (what, scene.start)).collect();
        Self { daemon, rig, scene, cameras, address, messages_read: 0, last_seen, delay: Duration::ZERO }
    }

    pub fn age(&self) -> Duration {
        self.scene.start.elapsed()
    }

    /// The end of the daemon's log.
    pub fn log(&self) -> String {
        let log = self.daemon.log();
        let lines: Vec<&str> = log.lines().collect();
        lines[lines.len().saturating_sub(12)..].join("\n")
    }

    pub fn inject(&mut self, fault: &Fault) {
        for camera in self.cameras.iter().filter(|camera| fault.lenses.contains(&camera.lens)) {
            camera.set_fault(Some(fault));
        }
        self.set_rig_file(Some(fault));
    }

    pub fn mend(&mut self) {
        for camera in &self.cameras {
            camera.set_fault(None);
        }
        self.set_rig_file(None);
    }

    fn set_rig_file(&mut self, fault: Option<&Fault>) {
        self.delay = Duration::from_secs_f32(fault.map_or(0.0, Fault::delay_s));
        let text = rig_file(&self.cameras, fault);
        if text != self.rig.read("rig.yaml") {
            self.rig.write("rig.yaml", text);
            self.daemon.signal(Signal::HUP);
        }
    }

    /// Waits a moment, and then judges the messages that came and asks for the verdict.
    pub fn look(&mut self) -> Look {
        std::thread::sleep(LOOK_EVERY);
        let messages = self.daemon.messages_from(self.messages_read);
        self.messages_read += messages.len();
        for message in &messages {
            self.judge(message);
        }
        let (what, &since) = self.last_seen.iter().min_by_key(|(_, at)| **at).unwrap();
        let blind = (since.elapsed() > BLIND_AFTER).then(|| Blindness { since, why: format!("no {what}") });
        Look { blind, problems: self.problems(), last_saw: since }
    }

    fn judge(&mut self, message: &Value) {
        let now = Instant::now();
        let frame = self.scene.light.frame_at(self.scene.tick_at(now - self.delay - LOOK_EVERY));
        let people = self.scene.footage.people(frame);
        let size = [number(&message["width"]), number(&message["height"])];
        let is_at = |detection: &Value, [x, y]: [f64; 2]| {
            let [left, top, right, bottom] = numbers(&detection["box"]);
            let distance = ((left + right) / 2.0 / size[0] - x).hypot((top + bottom) / 2.0 / size[1] - y);
            detection["label"] == "person" && distance < TOLERANCE
        };
        // More than half of the people have a detection for which this holds.
        let most = |holds: &dyn Fn(&Value) -> bool| {
            let detections = list(&message["detections"]);
            let found = |&&person: &&[f64; 2]| detections.iter().any(|found| is_at(found, person) && holds(found));
            2 * people.iter().filter(found).count() > people.len()
        };
        let seen_by = |detection: &Value, lens: Lens| list(&detection["seen_by"]).contains(&lens.name().into());
        let is_warm = |detection: &Value| {
            detection["max_temperature_c"].as_f64().is_some_and(|celsius| (25.0..45.0).contains(&celsius))
        };
        let counted = message["occupancy"]["street"].as_u64().is_some_and(|count| count > 0);
        for (what, is_seen) in [
            ("people by visible", most(&|detection| seen_by(detection, Lens::Visible))),
            ("people by infrared", most(&|detection| seen_by(detection, Lens::Infrared))),
            ("their temperature", most(&is_warm)),
            ("people in the zone", counted),
        ] {
            if let Some(at) = self.last_seen.get_mut(what).filter(|_| is_seen) {
                *at = now;
            }
        }
    }

    fn problems(&self) -> Vec<String> {
        let mut server = TcpStream::connect(&self.address).unwrap_or_else(|error| panic!("{error}\n{}", self.log()));
        server.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
        let mut answer = String::new();
        server.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        if head.starts_with("HTTP/1.1 200") { Vec::new() } else { body.lines().map(String::from).collect() }
    }
}
