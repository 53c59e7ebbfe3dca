//! Lists the cameras that are connected, and checks those that the rig file names.

use std::path::Path;

use super::findings::{Findings, Level};
use crate::capture::{self, Found};
use crate::config::{Config, Source};
use crate::domain::Camera;

const SUBJECT: &str = "cameras";
/// nvargus-daemon, which serves CSI cameras, makes this file.
const ARGUS_SOCKET: &str = "/tmp/argus_socket";

pub fn check(findings: &mut Findings, config: Option<&Config>) {
    list_connected(findings);
    let Some(config) = config else {
        return;
    };
    for (camera, settings) in config.cameras() {
        match &settings.resolved {
            Source::V4l2(device) => check_v4l2_device(findings, camera, device),
            Source::Csi(_) => check_argus(findings),
            _ => {}
        }
        if let Err(error) = settings.password() {
            let level = if settings.awaits_credential() { Level::Warning } else { Level::Failure };
            findings.add(SUBJECT, level, error);
        }
    }
}

fn list_connected(findings: &mut Findings) {
    let connected = capture::discover();
    if connected.is_empty() {
        let text = "no CSI or USB camera was found; check the cables, unless the rig uses RTSP or files";
        findings.add(SUBJECT, Level::Warning, text);
    }
    for camera in connected {
        match capture::explain_device(&camera.device) {
            Ok(()) => findings.add(SUBJECT, Level::Ok, describe(&camera)),
            Err(error) => findings.add(SUBJECT, Level::Warning, error),
        }
    }
}

fn describe(camera: &Found) -> String {
    match camera.sensor {
        Some(sensor) => format!("{} ({sensor}): {}", camera.name, camera.source),
        None => format!("{}: {}", camera.name, camera.source),
    }
}

fn check_v4l2_device(findings: &mut Findings, camera: Camera, device: &Path) {
    match capture::explain_device(device) {
        Ok(()) => findings.add(SUBJECT, Level::Ok, format!("{camera}: {}", device.display())),
        Err(error) => findings.add(SUBJECT, Level::Failure, error),
    }
    let has_stable_name = device.starts_with("/dev/v4l");
    if !has_stable_name {
        let text = format!("{} may be another camera after a reboot; use its /dev/v4l/by-id name", device.display());
        findings.add(SUBJECT, Level::Warning, text);
    }
}

fn check_argus(findings: &mut Findings) {
    if !Path::new(ARGUS_SOCKET).exists() {
        let text = "nvargus-daemon is not running; `sudo systemctl restart nvargus-daemon`";
        findings.add(SUBJECT, Level::Failure, text);
    }
}
