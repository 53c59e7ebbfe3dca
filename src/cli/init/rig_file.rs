//! The text of a new rig file.

use std::path::Path;

use super::name;
use super::network_camera::NetworkCamera;
use super::service::service_name;
use crate::capture::Found;
use crate::domain::Camera;
use crate::store;

/// The rig file to be written at `path`. With no camera, it names the simulated ones.
pub fn text(path: &Path, found: &[Found], network: &[NetworkCamera], model: &Path) -> String {
    let mut text = String::new();
    text += "# Written by `pitviper init`. /usr/share/doc/pitviper/configs/rig.yaml explains every key.\n";
    text += "version: 1\n";
    let name = quoted(&name::for_rig(path));
    text += &format!("name: {name}  # it names the MQTT topics, so no other rig of the site may have it\n");
    if let Some(unit) = service_name(path) {
        // So that `sudo pitviper build` fills the cache that the service reads.
        text += &format!("state_dir: /var/lib/{unit}\n");
    }

    text += "cameras:\n";
    if found.is_empty() && network.is_empty() {
        text += &simulated_cameras();
    } else {
        for camera in network {
            text += &network_section(camera, path);
        }
        text += &real_cameras(found, network);
    }

    let model = model.strip_prefix(store::parent(path)).unwrap_or(model);
    text += &format!("model:\n  path: {}\n", quoted(&model.to_string_lossy()));
    text
}

fn simulated_cameras() -> String {
    let mut text = String::new();
    for role in Camera::BOTH {
        text += &format!("  {role}:\n    source: simulated://\n    loop: true\n");
    }
    text
}

/// Gives each role that is still free to the first camera that suits it, and lists the other cameras in comments.
fn real_cameras(found: &[Found], network: &[NetworkCamera]) -> String {
    let is_free = |role: Camera| network.iter().all(|camera| camera.role != role);
    let visible = found.iter().find(|camera| is_colour(camera));
    let known_thermal = found.iter().find(|camera| camera.sensor.is_some());
    let monochrome = found.iter().find(|camera| !is_colour(camera));
    let infrared = known_thermal.or(monochrome);

    let mut text = String::new();
    let mut used_sources = Vec::new();
    if let Some(camera) = visible.filter(|_| is_free(Camera::Visible)) {
        text += &camera_section(Camera::Visible, camera);
        used_sources.push(&camera.source);
    }
    if let Some(camera) = infrared.filter(|_| is_free(Camera::Infrared)) {
        text += &camera_section(Camera::Infrared, camera);
        used_sources.push(&camera.source);
    }
    for camera in found {
        if !used_sources.contains(&&camera.source) {
            text += &format!("  # Also found: {} ({})\n", camera.source, on_one_line(&camera.name));
        }
    }
    text
}

fn is_colour(camera: &Found) -> bool {
    camera.mode.is_some() || camera.source.starts_with("csi:")
}

fn camera_section(role: Camera, camera: &Found) -> String {
    let mut text = format!("  {role}:\n");
    text += &format!("    source: {}  # {}\n", quoted(&camera.source), on_one_line(&camera.name));
    if let Some(sensor) = camera.sensor {
        text += &format!("    sensor: {sensor}\n");
    }
    if let Some((size, format)) = camera.mode {
        text += &format!("    width: {}\n", size.width);
        text += &format!("    height: {}\n", size.height);
        text += &format!("    format: {format}\n");
    }
    text
}

fn network_section(camera: &NetworkCamera, rig_file: &Path) -> String {
    let mut text = format!("  {}:\n    source: {}\n", camera.role, quoted(&camera.source));
    if let Some(file) = camera.password_file(rig_file) {
        let name = file.file_name().unwrap_or_default();
        text += &format!("    password_file: {}\n", quoted(&name.to_string_lossy()));
    }
    text
}

/// A JSON string is also a valid YAML string.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A device names itself, and a line break in its name would end the comment that holds it.
fn on_one_line(name: &str) -> String {
    name.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Format, Sensor, Source};
    use crate::domain::Size;

    fn camera(source: &str) -> Found {
        Found { name: "a: #camera".into(), device: source.into(), source: source.into(), sensor: None, mode: None }
    }

    #[test]
    fn each_camera_gets_its_role_whatever_the_order_found() {
        let thermal = Found { sensor: Some(Sensor::Boson), ..camera("/dev/v4l/by-id/usb-FLIR") };
        let webcam = Found { mode: Some((Size::new(1280, 720), Format::Mjpeg)), ..camera("/dev/v4l/by-id/usb-cam") };
        let found = [thermal, webcam, camera("csi://0")];
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("gate.yaml");
        let model = folder.path().join("m.onnx");
        std::fs::write(&path, text(&path, &found, &[], &model)).unwrap();

        let config = Config::load(&path).unwrap();
        let visible = config.cameras.visible.unwrap();
        assert_eq!(visible.resolved, Source::V4l2("/dev/v4l/by-id/usb-cam".into()));
        assert_eq!(visible.format, Some(Format::Mjpeg));
        assert_eq!(visible.width, Some(1280));
        assert_eq!(config.cameras.infrared.unwrap().sensor, Some(Sensor::Boson));
        assert_eq!(config.model.path, model);
    }

    #[test]
    fn an_address_takes_its_role_and_leaves_the_other_to_a_connected_camera() {
        let found = [Found { sensor: Some(Sensor::Boson), ..camera("/dev/v4l/by-id/usb-FLIR") }, camera("csi://0")];
        let network = [NetworkCamera::from_argument(Camera::Visible, "rtsp://cam/live").unwrap()];
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("gate.yaml");
        std::fs::write(&path, text(&path, &found, &network, Path::new("m.onnx"))).unwrap();

        let cameras = Config::load(&path).unwrap().cameras;
        assert_eq!(cameras.visible.unwrap().resolved, Source::Rtsp("rtsp://cam/live".into()));
        assert_eq!(cameras.infrared.unwrap().sensor, Some(Sensor::Boson));
    }
}
