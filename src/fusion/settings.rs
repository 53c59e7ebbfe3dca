//! The parts of the rig file that fusion acts on.

use crate::config::{Calibration, Config, Line, Mask, TrackingConfig, Zone};
use crate::domain::Size;

/// Everything that fusion takes from the rig file. A reload replaces it as a whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub calibration: Option<Calibration>,
    /// The visible camera's size, from its settings or the calibration. It is used until a visible frame arrives.
    pub visible_size: Option<Size>,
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
            min_score: config.model.min_score,
            tracking: config.tracking.clone(),
            zones: config.zones.clone(),
            lines: config.lines.clone(),
            masks: config.masks.clone(),
        }
    }
}
