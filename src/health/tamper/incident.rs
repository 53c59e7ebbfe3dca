//! An open tamper problem, in the form in which it outlasts a restart.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::finding::Tampering;
use super::thumbnail::{HEIGHT, Thumbnail, WIDTH};
use super::view::View;
use crate::config::CameraConfig;
use crate::domain::redact;
use crate::store;

/// What was done to a camera, and the view that it had before.
#[derive(Clone, Serialize, Deserialize)]
pub struct Incident {
    pub tampering: Tampering,
    /// The [`picture_key`] of the camera.
    picture: String,
    /// The thumbnail's levels. Empty if the camera never showed a view.
    levels: Vec<f32>,
    white: f32,
}

impl Incident {
    pub(super) fn new(tampering: Tampering, config: &CameraConfig, known: Option<&View>) -> Self {
        Self {
            tampering,
            picture: picture_key(config),
            levels: known.map(|view| view.full.levels.clone()).unwrap_or_default(),
            white: known.map_or(0.0, |view| view.white),
        }
    }

    pub(super) fn concerns(&self, config: &CameraConfig) -> bool {
        self.picture == picture_key(config)
    }

    pub(super) fn known_view(&self) -> Option<View> {
        if self.levels.len() != WIDTH * HEIGHT {
            return None;
        }
        Some(View::new(Thumbnail { width: WIDTH, height: HEIGHT, levels: self.levels.clone() }, self.white))
    }
}

/// Changes with the settings that give a camera another view.
pub fn picture_key(config: &CameraConfig) -> String {
    let source = config.source.as_deref().map(redact);
    let pipeline = config.gstreamer.as_deref().map(redact);
    store::key_of(&json!([source, pipeline, config.crop]))
}
