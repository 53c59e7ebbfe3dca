//! The machine's `/dev/videoN` nodes, as sysfs describes them.

use std::path::{Path, PathBuf};

use super::modes::{Pixels, list_modes};
use crate::config::CameraConfig;
use crate::telemetry::jetson;

const CLASS_FOLDER: &str = "sys/class/video4linux";

/// One `/dev/videoN`. A camera may have several.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct VideoNode {
    pub number: u32,
}

impl VideoNode {
    /// In the order of their numbers.
    pub fn all() -> Vec<Self> {
        let entries = std::fs::read_dir(jetson::root().join(CLASS_FOLDER)).into_iter().flatten().flatten();
        let mut nodes: Vec<Self> = entries.filter_map(|entry| Self::named(&entry.path())).collect();
        nodes.sort();
        nodes
    }

    /// The node that `device` is or links to.
    pub fn of(device: &Path) -> Option<Self> {
        Self::named(&device.canonicalize().ok()?)
    }

    fn named(path: &Path) -> Option<Self> {
        let number = path.file_name()?.to_str()?.strip_prefix("video")?.parse().ok()?;
        Some(Self { number })
    }

    pub fn device(self) -> PathBuf {
        jetson::root().join(format!("dev/video{}", self.number))
    }

    /// One of the node's attributes, or an empty text if it cannot be read.
    fn attribute(self, file: &str) -> String {
        let path = jetson::root().join(format!("{CLASS_FOLDER}/video{}/{file}", self.number));
        std::fs::read_to_string(path).unwrap_or_default().trim().to_owned()
    }

    /// What the driver calls it.
    pub fn name(self) -> String {
        self.attribute("name")
    }

    /// Whether this is its camera's first node. The others mostly carry metadata.
    pub fn is_first(self) -> bool {
        self.attribute("index") == "0"
    }

    /// As `vendor:product`, for a camera on USB.
    pub fn usb_model(self) -> Option<String> {
        let vendor = self.attribute("device/../idVendor");
        let product = self.attribute("device/../idProduct");
        (!vendor.is_empty()).then(|| format!("{vendor}:{product}"))
    }

    /// Whether another camera has this one's model and serial number, from which udev makes a by-id name.
    pub fn has_twin(self) -> bool {
        let Some(model) = self.usb_model() else { return false };
        let is_twin = |other: Self| {
            let agree = |file| other.attribute(file) == self.attribute(file);
            other != self && other.usb_model().as_ref() == Some(&model) && agree("device/../serial") && agree("index")
        };
        Self::all().into_iter().any(is_twin)
    }

    pub fn is_boson(self) -> bool {
        self.name().to_lowercase().contains("boson")
    }

    /// Whether the node is a CSI sensor that gives only Bayer data, which takes Argus to become a picture. Tegra's
    /// capture driver also serves cameras that make their own.
    pub fn needs_argus(self) -> bool {
        if !self.name().starts_with("vi-output") || self.is_boson() {
            return false;
        }
        list_modes(&self.device(), &CameraConfig::default()).iter().all(|mode| mode.pixels == Pixels::Bayer)
    }
}
