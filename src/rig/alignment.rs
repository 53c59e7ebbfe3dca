//! Notices that the cameras are out of register.

use crate::config::Config;
use crate::domain::{Alignment, FrameSet, Message, Symptom};
use crate::fusion::Geometry;

/// Watches the alignment of a running rig.
pub struct AlignmentWatch {}

impl AlignmentWatch {
    pub fn new(_config: &Config) -> Self {
        Self {}
    }

    /// Called at each reload.
    pub fn configure(&mut self, _config: &Config) {}

    /// Called for every set, on the inference thread, and may correct the message's `alignment` and `misalignment_px`.
    pub fn observe(&mut self, _set: &FrameSet, geometry: &Geometry, message: &mut Message) -> Option<Symptom> {
        if message.alignment != Alignment::Suspect {
            return None;
        }
        let cause = match geometry.reshaped() {
            Some((camera, now, then)) => {
                format!("the {camera} camera gives {now} frames but was calibrated at {then}, another shape")
            }
            None => {
                let pixels = message.misalignment_px.unwrap_or_default();
                format!("the cameras are {pixels} px out of register: the rig may have been knocked")
            }
        };
        Some(Symptom::new("alignment", cause, "run `pitviper calibrate`"))
    }
}
