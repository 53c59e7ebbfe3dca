//! Lists the cameras that are connected, and checks those that the rig file names.

use std::path::Path;
use std::time::Duration;

use super::findings::{Findings, Level};
use crate::capture::{self, Found};
use crate::config::{CameraConfig, Config, Source};
use crate::domain::Camera;

const SUBJECT: &str = "cameras";
/// How long a network camera may take to give its first frames.
const RTSP_PATIENCE: Duration = Duration::from_secs(10);

pub fn check(findings: &mut Findings, config: Option<&Config>) {
    list_connected(findings);
    let Some(config) = config else {
        return;
    };
    for (camera, settings) in config.cameras() {
        match &settings.resolved {
            Source::V4l2(device) => check_v4l2_device(findings, camera, device),
            Source::Rtsp(_) if settings.password().is_ok() => check_login(findings, camera, settings),
            source if source.uses_argus() => check_argus(findings, camera),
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
    if let Some(better) = capture::better_name(device) {
        let text = format!("{} may be another camera after a reboot; write {}", device.display(), better.display());
        findings.add(SUBJECT, Level::Warning, text);
    }
}

fn check_login(findings: &mut Findings, camera: Camera, settings: &CameraConfig) {
    let source = &settings.resolved;
    match capture::probe(camera, settings, RTSP_PATIENCE) {
        Ok(probed) => findings.add(SUBJECT, Level::Ok, format!("{camera}: {source} gives {probed}")),
        Err(error) => findings.add(SUBJECT, Level::Failure, format!("{camera}: {source}: {error}")),
    }
}

fn check_argus(findings: &mut Findings, camera: Camera) {
    let answer = capture::check_argus_listens().map(|()| format!("{camera}: nvargus-daemon answers"));
    findings.add_result(SUBJECT, Level::Failure, answer);
}
