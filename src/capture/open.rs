//! Chooses and opens the video source that a camera's settings ask for.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::device::stable_name;
use super::folder::ImageFolder;
use super::gst::GstSource;
use super::simulated::SimulatedCamera;
use super::source::VideoSource;
use super::webcam::Webcam;
use crate::config::{CameraConfig, CaptureBackend, Source};
use crate::domain::Camera;
use crate::error::Result;

/// Opens one camera's source afresh at each call.
pub type Opener = Box<dyn Fn() -> Result<Box<dyn VideoSource>> + Send + Sync>;

pub fn open_source(camera: Camera, config: &CameraConfig) -> Result<Box<dyn VideoSource>> {
    Ok(match &config.resolved {
        Source::Pictures(path) => Box::new(ImageFolder::open(path, config.fps)?),
        Source::Simulated => Box::new(SimulatedCamera::new(camera)),
        Source::V4l2(device) if config.backend == CaptureBackend::Nokhwa => Box::new(Webcam::open(device, config)?),
        _ => Box::new(GstSource::open(camera, config)?),
    })
}

/// An opener that finds the same V4L2 camera again after it has been unplugged.
pub fn opener(camera: Camera, config: CameraConfig) -> Opener {
    let pinned = OnceLock::new();
    Box::new(move || {
        let mut config = config.clone();
        if let Source::V4l2(device) = &mut config.resolved {
            *device = pinned_name(device, &pinned).to_owned();
        }
        open_source(camera, &config)
    })
}

/// The name to open a device by. `/dev/videoN` may be another camera after a reconnection, so the first stable name
/// that the device is seen with is kept in `pinned`.
fn pinned_name<'a>(device: &'a Path, pinned: &'a OnceLock<PathBuf>) -> &'a Path {
    if let Some(name) = pinned.get() {
        return name;
    }
    if !device.exists() {
        return device;
    }
    let name = stable_name(device);
    pinned.get_or_init(|| name)
}
