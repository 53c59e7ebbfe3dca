//! Whether there is room in memory to build an engine beside the one that serves.

use crate::config::Config;
use crate::telemetry::jetson;

/// How much memory a build needs, and how much there is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shortage {
    pub needed_mb: u32,
    pub available_mb: f32,
}

impl Shortage {
    /// `None` if there is enough.
    pub fn now(config: &Config) -> Option<Self> {
        let needed_mb = config.model.engine.build_memory_mb;
        let available_mb = jetson::available_mb()?;
        (available_mb < needed_mb as f32).then_some(Self { needed_mb, available_mb })
    }
}
