//! What every kind of source provides.

use std::sync::Arc;
use std::time::Duration;

use super::{gst::GstSource, pictures::Folder, simulated::Simulated, webcam::Webcam};
use crate::config::{CameraConfig, CaptureBackend, Source as Kind};
use crate::domain::{Camera, Image, Timestamp};
use crate::error::Result;

pub struct Picture {
    pub image: Image,
    /// For a recording, the time from its start. For a camera, its claim about the monotonic clock.
    pub stamp: Option<Timestamp>,
    /// The time between frames that the source announces.
    pub interval: Option<Duration>,
    pub file: Option<Arc<str>>,
}

pub enum Pull {
    Picture(Picture),
    /// Nothing has come for a moment.
    Waiting,
    End,
}

/// Opening, pulling and dropping may each hang in a driver; the supervisor allows for that.
pub trait Source {
    fn pull(&mut self) -> Result<Pull>;
}

pub type Opener = Arc<dyn Fn() -> Result<Box<dyn Source>> + Send + Sync>;

pub fn open(camera: Camera, config: &CameraConfig) -> Result<Box<dyn Source>> {
    Ok(match &config.resolved {
        Kind::Pictures(path) => Box::new(Folder::open(path, config.fps)?),
        Kind::Simulated => Box::new(Simulated::new(camera)),
        Kind::V4l2(device) if config.backend == CaptureBackend::Nokhwa => Box::new(Webcam::open(device, config)?),
        _ => Box::new(GstSource::open(camera, config)?),
    })
}
