//! The picture on which the zones, lines and masks were drawn.

use super::settings::Settings;
use crate::domain::{FrameSet, Size};

/// The size that the regions' points refer to.
pub struct Scene {
    /// From the rig file or the calibration.
    stated: Option<Size>,
    /// Of the first frame of the scene's camera, in this run or an earlier one. It is used if none is stated.
    first_seen: Option<Size>,
    key: String,
}

impl Scene {
    pub fn new(settings: &Settings) -> Self {
        Self { stated: settings.scene_size, first_seen: None, key: settings.scene_key.clone() }
    }

    /// The first size is forgotten when the regions' points or the camera's settings change.
    pub fn configure(&mut self, settings: &Settings) {
        self.stated = settings.scene_size;
        if self.key != settings.scene_key {
            self.key.clone_from(&settings.scene_key);
            self.first_seen = None;
        }
    }

    pub fn observe(&mut self, set: &FrameSet, settings: &Settings) {
        if let Some(slot) = &set[settings.scene_camera] {
            self.first_seen.get_or_insert(slot.frame.size());
        }
    }

    /// Takes the first size of an earlier run.
    pub fn recall(&mut self, size: Size) {
        self.first_seen = Some(size);
    }

    /// `None` until the scene's camera has been seen, unless the size is stated.
    pub fn size(&self) -> Option<Size> {
        self.stated.or(self.first_seen)
    }

    /// The size, if only a frame has told it.
    pub fn learnt_size(&self) -> Option<Size> {
        self.first_seen.filter(|_| self.stated.is_none())
    }
}
