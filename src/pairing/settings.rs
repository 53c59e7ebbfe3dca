//! What the rig file says about pairing.

use std::time::Duration;

use crate::config::Config;
use crate::domain::{Camera, Frame};

/// How much more than their `time_offset_ms` say one camera may lag behind the other, and still be waited for.
const MAX_UNSTATED_LAG: Duration = Duration::from_millis(1500);

/// The limits on pairing live cameras.
#[derive(Clone, Copy, Debug)]
pub struct PairingSettings {
    /// `fusion.max_skew_ms`. Without it, the limit follows from the cameras' rates.
    pub max_skew: Option<Duration>,
    /// The shortest time between two sets, from `max_fps`.
    pub min_gap: Duration,
    /// The longest that a frame waits for its partner.
    pub max_wait: Duration,
}

impl Default for PairingSettings {
    fn default() -> Self {
        Self { max_skew: None, min_gap: Duration::ZERO, max_wait: MAX_UNSTATED_LAG }
    }
}

impl PairingSettings {
    pub fn of(config: &Config) -> Self {
        let min_gap = config.max_fps.map_or(Duration::ZERO, |fps| Duration::from_secs_f64(1.0 / fps));
        let offset_ms = |camera| config.camera(camera).map_or(0.0, |settings| settings.time_offset_ms);
        let stated_lag_ms = (offset_ms(Camera::Visible) - offset_ms(Camera::Infrared)).abs();
        let max_wait = Duration::from_secs_f64(stated_lag_ms / 1000.0) + MAX_UNSTATED_LAG;
        Self { max_skew: config.fusion.max_skew(), min_gap, max_wait }
    }
}

/// Whether two frames were captured near enough in time to show the same moment. The default limit is one and a half
/// of the slower camera's frame intervals.
pub fn show_the_same_moment(a: &Frame, b: &Frame, max_skew: Option<Duration>) -> bool {
    let limit = max_skew.unwrap_or_else(|| a.interval.max(b.interval) * 3 / 2);
    a.captured.distance(b.captured) <= limit
}
