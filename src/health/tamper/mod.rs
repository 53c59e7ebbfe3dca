//! Notices a camera that has been covered, blurred or turned.

use crate::config::Config;
use crate::domain::{Camera, FrameSet, Homography, Symptom};

/// Watches both cameras' views. Pure: the time comes with the frames.
pub struct TamperWatch {}

impl TamperWatch {
    pub fn new(_config: &Config) -> Self {
        Self {}
    }

    /// Called at each reload.
    pub fn configure(&mut self, _config: &Config) {}

    /// Called for every set, on the inference thread. `from_infrared` maps infrared pixels to visible pixels.
    pub fn observe(&mut self, _set: &FrameSet, _from_infrared: &Homography) {}

    /// What is wrong with the camera's view, if anything is.
    pub fn symptom(&self, _camera: Camera) -> Option<Symptom> {
        None
    }
}
