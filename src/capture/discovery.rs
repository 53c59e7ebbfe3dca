//! Finds the cameras of this machine.

use std::path::PathBuf;

use nokhwa::utils::ApiBackend;
use serde::Serialize;

use super::device::stable_name;
use super::webcam::best_mode;
use crate::config::{Format, Sensor};
use crate::domain::Size;

/// A camera that is attached to this machine.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// What the driver calls it.
    pub name: String,
    /// Its `/dev/videoN` node.
    pub device: PathBuf,
    /// What to write in the rig file: a name that survives a restart.
    pub source: String,
    /// Set for a thermal sensor that is known by its USB numbers.
    pub sensor: Option<Sensor>,
    /// The size and format to ask a colour camera for.
    pub mode: Option<(Size, Format)>,
}

/// The cameras, in the order of their device numbers.
pub fn discover() -> Vec<Found> {
    let mut cameras = Vec::new();
    let mut csi_sensors = 0;
    for node in video_nodes() {
        if node.is_csi() {
            cameras.push(node.into_csi_camera(csi_sensors));
            csi_sensors += 1;
        } else if let Some(camera) = node.into_v4l2_camera() {
            cameras.push(camera);
        }
    }
    cameras
}

fn video_nodes() -> Vec<VideoNode> {
    let mut nodes = Vec::new();
    for camera in nokhwa::query(ApiBackend::Video4Linux).unwrap_or_default() {
        if let Ok(number) = camera.index().as_index() {
            nodes.push(VideoNode { number, name: camera.human_name().trim().to_owned() });
        }
    }
    nodes.sort_by_key(|node| node.number);
    nodes
}

/// One `/dev/videoN`. A camera may have several.
struct VideoNode {
    number: u32,
    name: String,
}

impl VideoNode {
    fn device(&self) -> PathBuf {
        PathBuf::from(format!("/dev/video{}", self.number))
    }

    /// One of the node's attributes in sysfs, or an empty text if it cannot be read.
    fn attribute(&self, file: &str) -> String {
        let path = format!("/sys/class/video4linux/video{}/{file}", self.number);
        std::fs::read_to_string(path).unwrap_or_default().trim().to_owned()
    }

    /// Whether the node is of Tegra's capture driver. That gives raw Bayer data, which only Argus turns into an image.
    fn is_csi(&self) -> bool {
        self.name.starts_with("vi-output")
    }

    fn thermal_sensor(&self) -> Option<Sensor> {
        let vendor = self.attribute("device/../idVendor");
        let product = self.attribute("device/../idProduct");
        match format!("{vendor}:{product}").as_str() {
            "09cb:4007" => Some(Sensor::Boson),
            "1e4e:0100" => Some(Sensor::Lepton),
            "0bda:5830" => Some(Sensor::Tc001),
            _ => None,
        }
    }

    fn into_csi_camera(self, sensor_id: u32) -> Found {
        Found { device: self.device(), name: self.name, source: format!("csi://{sensor_id}"), sensor: None, mode: None }
    }

    /// `None` for a camera's further nodes, which carry metadata.
    fn into_v4l2_camera(self) -> Option<Found> {
        let device = self.device();
        let sensor = self.thermal_sensor();
        let mode = if sensor.is_none() { best_mode(&device) } else { None };
        if mode.is_none() && self.attribute("index") != "0" {
            return None;
        }
        let source = stable_name(&device).to_string_lossy().into_owned();
        Some(Found { name: self.name, device, source, sensor, mode })
    }
}
