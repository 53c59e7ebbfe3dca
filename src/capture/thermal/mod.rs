//! Thermal sensors: their frame layouts, and a contrast window that is steady over time.

mod sensor;
mod window;

pub use sensor::read_sensor;
pub use window::{Levels, Steady};
