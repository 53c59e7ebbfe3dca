//! Chooses and opens the video source that a camera's settings ask for.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::csi::with_csi_mode;
use super::folder::ImageFolder;
use super::gst::{GstSource, JpegTrial};
use super::simulated::SimulatedCamera;
use super::source::VideoSource;
use super::v4l2::{PinnedName, Purpose, choose_mode, explain_device, list_modes};
use super::webcam::Webcam;
use crate::config::{CameraConfig, CaptureBackend, Source};
use crate::domain::Camera;
use crate::error::Result;
use crate::sync::lock;

/// Opens one camera's source afresh at each call.
pub type Opener = Box<dyn Fn() -> Result<Box<dyn VideoSource>> + Send + Sync>;

pub fn open_source(camera: Camera, config: &CameraConfig) -> Result<Box<dyn VideoSource>> {
    open_with(camera, config, &Arc::default())
}

/// An opener that learns from one opening for the next: which V4L2 camera is meant, and what can decode its MJPEG.
pub fn opener(camera: Camera, config: CameraConfig) -> Opener {
    let pinned = Mutex::new(None);
    let jpeg_trial = Arc::default();
    Box::new(move || {
        let mut config = config.clone();
        if let Source::V4l2(device) = &mut config.resolved {
            *device = lock(&pinned).get_or_insert_with(|| PinnedName::new(device)).follow();
        }
        open_with(camera, &config, &jpeg_trial)
    })
}

fn open_with(camera: Camera, config: &CameraConfig, jpeg_trial: &Arc<JpegTrial>) -> Result<Box<dyn VideoSource>> {
    let purpose = Purpose::of(camera, config);
    let config = match &config.resolved {
        Source::Pictures(path) => return Ok(Box::new(ImageFolder::open(path, config.fps)?)),
        Source::Simulated => return Ok(Box::new(SimulatedCamera::new(camera))),
        Source::V4l2(device) if config.backend == CaptureBackend::Nokhwa => {
            return Ok(Box::new(Webcam::open(device, purpose, config)?));
        }
        Source::V4l2(device) => with_v4l2_mode(device, purpose, config)?,
        Source::Csi(sensor) => with_csi_mode(*sensor, config)?,
        Source::Rtsp(_) | Source::Pipeline(_) | Source::Video(_) => config.clone(),
    };
    Ok(Box::new(GstSource::open(camera, &config, jpeg_trial)?))
}

/// `config` with its format, size and rate filled in. It stays as it is for a driver that lists no modes.
fn with_v4l2_mode(device: &Path, purpose: Purpose, config: &CameraConfig) -> Result<CameraConfig> {
    explain_device(device)?;
    let modes = list_modes(device, config);
    if modes.is_empty() {
        return Ok(config.clone());
    }
    let mode = choose_mode(&modes, purpose, config)?;
    Ok(CameraConfig {
        format: mode.pixels.format(),
        width: Some(mode.size.width),
        height: Some(mode.size.height),
        fps: mode.fps.or(config.fps),
        ..config.clone()
    })
}
