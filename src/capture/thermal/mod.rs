//! Thermal sensors: their frame layouts, their units, and a contrast window that is steady and follows the scene.

mod grid;
mod scene;
mod sensor;
mod settings;
mod window;

pub use grid::{SampleGrid, Sampling};
pub use scene::scene_levels;
pub use sensor::{SensorImage, TC001_FRAME, read_sensor, sensor_of_layout};
pub use settings::{SettingsCheck, fixed_window};
pub use window::SmoothedWindow;
