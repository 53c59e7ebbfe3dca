//! The parts of the rig file that fusion acts on.

use std::sync::Arc;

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
    /// Without a model, the zones serve only for temperatures.
    pub follows_objects: bool,
    pub tracking: TrackingConfig,
    pub zones: Vec<Zone>,
    pub lines: Vec<Line>,
    pub masks: Vec<Mask>,
    /// The names of the alarms on objects that have neither a zone nor a line.
    pub whole_picture_alarms: Vec<Arc<str>>,
    /// Whether an alarm is on the heat of the whole picture.
    pub watches_all_heat: bool,
    /// The zone of each alarm on a rise. `None` is the whole picture.
    pub watched_for_rise: Vec<Option<Arc<str>>>,
}

impl Settings {
    pub fn of(config: &Config) -> Self {
        let unplaced = || config.alarms.iter().filter(|rule| rule.zone.is_none() && rule.line.is_none());
        let on_a_rise = config.alarms.iter().filter(|rule| rule.rise_c_per_min.is_some());
        Self {
            whole_picture_alarms: unplaced().filter(|rule| !rule.is_on_heat()).map(|rule| rule.name.clone()).collect(),
            watches_all_heat: unplaced().any(|rule| rule.is_on_heat()),
            watched_for_rise: on_a_rise.map(|rule| rule.zone.clone()).collect(),
            follows_objects: config.has_model(),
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
        !self.zones.is_empty() || !self.lines.is_empty() || !self.masks.is_empty()
    }

    /// Whether there is any zone, line or alarm for objects.
    pub fn needs_tracks(&self) -> bool {
        let is_watched = !self.zones.is_empty() || !self.lines.is_empty() || !self.whole_picture_alarms.is_empty();
        is_watched && self.follows_objects
    }
}
