//! `evidence`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::validation::{Checked, in_range};

const MAX_DAYS: f64 = 3650.0;
const MAX_MB: f64 = 1_048_576.0;

/// The picture and the clip that are kept of each alarm.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EvidenceConfig {
    /// A clip begins this long before its alarm starts.
    pub pre_s: f64,
    /// A clip goes on for this long after its alarm ends.
    pub post_s: f64,
    /// Older alarms are deleted.
    pub keep_days: f64,
    /// The disk space that the alarms may take. Beyond it the oldest go.
    pub max_mb: f64,
}

impl Default for EvidenceConfig {
    fn default() -> Self {
        Self { pre_s: 5.0, post_s: 10.0, keep_days: 30.0, max_mb: 2048.0 }
    }
}

impl EvidenceConfig {
    pub(super) const WITHOUT_LIMITS: Self = Self { pre_s: 0.0, post_s: 0.0, keep_days: MAX_DAYS, max_mb: MAX_MB };

    pub(super) fn check(&self) -> Checked {
        in_range("pre_s", self.pre_s, 0.0..=60.0)?;
        in_range("post_s", self.post_s, 0.0..=600.0)?;
        in_range("keep_days", self.keep_days, 0.00001..=MAX_DAYS)?;
        in_range("max_mb", self.max_mb, 1.0..=MAX_MB)
    }
}
