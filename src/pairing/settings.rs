//! What the rig file says about pairing.

use std::time::Duration;

use crate::config::Config;
use crate::domain::Frame;

/// The limits on pairing live cameras.
#[derive(Clone, Copy, Debug, Default)]
pub struct PairingSettings {
    /// `fusion.max_skew_ms`. Without it, the limit follows from the cameras' rates.
    pub max_skew: Option<Duration>,
    /// The shortest time between two sets, from `max_fps`.
    pub min_gap: Duration,
}

impl PairingSettings {
    pub fn of(config: &Config) -> Self {
        let min_gap = config.max_fps.map_or(Duration::ZERO, |fps| Duration::from_secs_f64(1.0 / fps));
        Self { max_skew: config.fusion.max_skew(), min_gap }
    }
}

/// Whether two frames were captured near enough in time to show the same moment. The default limit is one and a half
/// of the slower camera's frame intervals.
pub fn show_the_same_moment(a: &Frame, b: &Frame, max_skew: Option<Duration>) -> bool {
    let limit = max_skew.unwrap_or_else(|| a.interval.max(b.interval) * 3 / 2);
    a.captured.distance(b.captured) <= limit
}
