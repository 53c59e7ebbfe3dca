//! Checks GStreamer, its plugins, and the elements that the rig's own pipelines need.

use super::findings::{Findings, Level};
use crate::capture;
use crate::config::{Config, Source};
use crate::telemetry::jetson;

/// A Debian package of plugins, and the elements that show it to be installed.
struct Package {
    name: &'static str,
    elements: &'static [&'static str],
}

const PACKAGES: [Package; 5] = [
    Package { name: "gstreamer1.0-plugins-base", elements: &["appsink", "videoconvert", "decodebin"] },
    Package { name: "gstreamer1.0-plugins-good", elements: &["v4l2src", "rtspsrc", "jpegdec", "qtdemux"] },
    Package { name: "gstreamer1.0-plugins-bad", elements: &["h264parse", "jpegparse"] },
    Package { name: "gstreamer1.0-plugins-ugly", elements: &["x264enc"] },
    Package { name: "gstreamer1.0-libav", elements: &["avdec_h264"] },
];
const JETSON_PACKAGE: Package =
    Package { name: "nvidia-l4t-gstreamer", elements: &["nvarguscamerasrc", "nvv4l2decoder", "nvvidconv"] };

pub fn check(findings: &mut Findings, config: Option<&Config>) {
    findings.add_result("GStreamer", Level::Failure, capture::gstreamer_version());
    for package in &PACKAGES {
        check_package(findings, package);
    }
    if jetson::is_jetson() {
        check_package(findings, &JETSON_PACKAGE);
    }
    if let Some(config) = config {
        check_pipelines(findings, config);
    }
}

fn check_package(findings: &mut Findings, package: &Package) {
    let mut missing = package.elements.to_vec();
    missing.retain(|element| !capture::has_element(element));
    if missing.is_empty() {
        findings.add("plugins", Level::Ok, package.name);
    } else {
        let text = format!("{} missing; `sudo apt install {}`", missing.join(", "), package.name);
        findings.add("plugins", Level::Warning, text);
    }
}

fn check_pipelines(findings: &mut Findings, config: &Config) {
    for (camera, settings) in config.cameras() {
        if matches!(settings.resolved, Source::Pictures(_) | Source::Simulated) {
            continue;
        }
        match capture::check_pipeline(camera, settings) {
            Ok(()) => findings.add("pipeline", Level::Ok, format!("{camera}: every element is installed")),
            Err(error) => findings.add("pipeline", Level::Failure, error.about(camera)),
        }
    }
}
