//! Finds the cameras of this machine, without changing or disturbing them.

use std::path::PathBuf;

use serde::Serialize;

use super::thermal::sensor_of_layout;
use super::v4l2::{Mode, Pixels, Purpose, VideoNode, best_mode, list_modes, stable_name};
use crate::config::{CameraConfig, Format, Sensor};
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
    /// Set for a thermal sensor that is known by its USB numbers, its name or its modes.
    pub sensor: Option<Sensor>,
    /// The size and format to ask a colour camera for.
    pub mode: Option<(Size, Format)>,
}

/// The cameras, in the order of their device numbers.
pub fn discover() -> Vec<Found> {
    let mut cameras = Vec::new();
    let mut csi_sensors = 0;
    for node in VideoNode::all() {
        if node.needs_argus() {
            let source = format!("csi://{csi_sensors}");
            cameras.push(Found { name: node.name(), device: node.device(), source, sensor: None, mode: None });
            csi_sensors += 1;
        } else {
            cameras.extend(v4l2_camera(node));
        }
    }
    cameras
}

/// `None` for a camera's further nodes, which carry metadata or a compressed stream.
fn v4l2_camera(node: VideoNode) -> Option<Found> {
    let device = node.device();
    let modes = list_modes(&device, &CameraConfig::default());
    let sensor = thermal_sensor(node, &modes);
    let is_thermal = sensor.is_some() || node.is_boson();
    let mode = if is_thermal { None } else { colour_mode(modes) };
    if mode.is_none() && !node.is_first() {
        return None;
    }
    let source = stable_name(&device).to_string_lossy().into_owned();
    Some(Found { name: node.name(), device, source, sensor, mode })
}

fn thermal_sensor(node: VideoNode, modes: &[Mode]) -> Option<Sensor> {
    // On CSI a Boson offers only a finished picture, for which `sensor` is not set.
    let has_16_bits = modes.iter().any(|mode| mode.pixels == Pixels::Named(Format::Gray16));
    match node.usb_model().as_deref() {
        Some("09cb:4007") => Some(Sensor::Boson),
        Some("1e4e:0100") => Some(Sensor::Lepton),
        Some("0bda:5830") => Some(Sensor::Tc001),
        _ if node.is_boson() && has_16_bits => Some(Sensor::Boson),
        _ => modes.iter().find_map(|mode| sensor_of_layout(mode.pixels.format()?, mode.size)),
    }
}

fn colour_mode(modes: Vec<Mode>) -> Option<(Size, Format)> {
    let mode = best_mode(modes, Purpose::Picture)?;
    let format = mode.pixels.format().filter(|format| !matches!(format, Format::Gray8 | Format::Gray16))?;
    Some((mode.size, format))
}
