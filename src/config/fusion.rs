//! `fusion` and `tracking`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::model::ModelConfig;
use super::validation::{Checked, InvalidValue, in_range};
use crate::domain::FusionMode;

/// How the two cameras are combined.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FusionConfig {
    /// The file that `pitviper calibrate` wrote. Without it, both cameras are taken to show the same view.
    pub calibration: Option<PathBuf>,
    /// The default is `model` for a network that takes both cameras, else `late`.
    pub mode: Option<FusionMode>,
    /// In `late` mode, a separate model for the infrared camera.
    pub infrared_model: Option<ModelConfig>,
    /// Frames further apart are not fused. The default is 1.5 frame intervals of the slower camera.
    pub max_skew_ms: Option<f64>,
}

impl FusionConfig {
    pub fn max_skew(&self) -> Option<Duration> {
        self.max_skew_ms.map(|ms| Duration::from_secs_f64(ms / 1000.0))
    }

    pub(super) fn complete(&mut self, folder: &Path) -> Checked {
        if let Some(path) = &mut self.calibration {
            *path = folder.join(&path);
        }
        self.complete_infrared_model(folder).map_err(|problem| problem.under("infrared_model"))?;
        in_range("max_skew_ms", self.max_skew_ms, 0.0..=60_000.0)
    }

    fn complete_infrared_model(&mut self, folder: &Path) -> Checked {
        let Some(model) = &mut self.infrared_model else {
            return Ok(());
        };
        if self.mode.is_some_and(|mode| mode != FusionMode::Late) {
            return Err(InvalidValue::in_section(
                "a separate model works only with `mode: late`; remove one of the two",
            ));
        }
        if let Some(key) = model.rig_wide_setting() {
            return Err(InvalidValue::at(key, "this holds for both models; set it under `model`"));
        }
        model.complete(folder)
    }
}

/// How objects are followed from frame to frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TrackingConfig {
    pub enabled: bool,
    /// How long an object may go unseen and keep its track.
    pub max_age_s: f32,
}

impl Default for TrackingConfig {
    fn default() -> Self {
        Self { enabled: true, max_age_s: 2.0 }
    }
}

impl TrackingConfig {
    pub(super) fn check(&self) -> Checked {
        in_range("max_age_s", self.max_age_s, 0.0..=60.0)
    }
}
