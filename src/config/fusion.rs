use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ModelConfig;
use super::yaml::{Checked, Problem, in_range};
use crate::domain::FusionMode;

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
    pub fn max_skew(&self) -> Option<std::time::Duration> {
        self.max_skew_ms.map(|ms| std::time::Duration::from_secs_f64(ms / 1000.0))
    }

    pub(super) fn complete(&mut self, folder: &Path) -> Checked {
        self.calibration = self.calibration.take().map(|path| folder.join(path));
        if let Some(model) = &mut self.infrared_model {
            if self.mode.is_some_and(|mode| mode != FusionMode::Late) {
                return Err(Problem::at(
                    "infrared_model",
                    "a separate model works only with `mode: late`; remove one of the two",
                ));
            }
            if let Some(key) = model.rig_wide_setting() {
                return Err(
                    Problem::at(key, "this holds for both models; set it under `model`").under("infrared_model")
                );
            }
            model.complete(folder).map_err(|problem| problem.under("infrared_model"))?;
        }
        in_range("max_skew_ms", self.max_skew_ms, 0.0..=60_000.0)
    }
}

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
