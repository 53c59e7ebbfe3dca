//! Thermal sensors: their frame layouts, and a contrast window that is steady over time.

mod sensor;
mod window;

pub use sensor::{SensorImage, TC001_FRAME, read_sensor};
pub use window::{Percentiles, Sampling, SmoothedWindow};
