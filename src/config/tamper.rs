//! A camera's `tamper` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The watch for a camera that is covered, blurred or turned.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TamperConfig {
    /// Tampering is a problem within this time.
    pub for_s: f64,
    /// The camera is on a vehicle or a turning mount, so a new view is no problem. A cover still is.
    pub moving: bool,
}

impl Default for TamperConfig {
    fn default() -> Self {
        Self { for_s: 10.0, moving: false }
    }
}
