//! A camera's `tamper` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The watch for a camera that is covered, blurred or turned.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TamperConfig {
    /// Tampering that lasts this long is a problem.
    pub for_s: f64,
}

impl Default for TamperConfig {
    fn default() -> Self {
        Self { for_s: 10.0 }
    }
}
