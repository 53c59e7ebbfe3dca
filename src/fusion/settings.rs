//! The parts of the rig file that fusion acts on.

use crate::config::{Calibration, Config, Line, Mask, TrackingConfig, Zone};
use crate::domain::{Camera, Size};

/// Everything that fusion takes from the rig file. A reload replaces it as a whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub calibration: Option<Calibration>,
    /// The visible camera's size, from its settings or the calibration. It is used until a visible frame arrives.
    pub visible_size: Option<Size>,
    /// The size that the regions' points refer to, if the rig file or the calibration tells it.
    pub scene_size: Option<Size>,
    /// Otherwise this camera's first frame does.
    pub scene_camera: Camera,
    /// See [`Config::scene_key`].
    pub scene_key: String,
    /// The most messages a second, if that is limited.
    pub max_fps: Option<f64>,
    /// From 0 to 1. A detection with a lower score is not published, but may keep a track alive.
    pub min_score: f32,
    pub tracking: TrackingConfig,
    pub zones: Vec<Zone>,
    pub lines: Vec<Line>,
    pub masks: Vec<Mask>,
}

impl Settings {
    pub fn of(config: &Config) -> Self {
        Self {
            calibration: config.calibration.clone(),
            visible_size: config.visible_size(),
            scene_size: config.scene_size.or(config.visible_size()),
            scene_camera: config.scene_camera(),
            scene_key: config.scene_key(),
            max_fps: config.max_fps.filter(|_| !config.is_recorded()),
            min_score: config.model.min_score,
            tracking: config.tracking.clone(),
            zones: config.zones.clone(),
            lines: config.lines.clone(),
            masks: config.masks.clone(),
        }
    }

    /// Whether there is any zone, line or mask.
    pub fn has_regions(&self) -> bool {
        self.needs_tracks() || !self.masks.is_empty()
    }

    /// Whether there is any zone or line.
    pub fn needs_tracks(&self) -> bool {
        !self.zones.is_empty() || !self.lines.is_empty()
    }
}
