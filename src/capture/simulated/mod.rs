//! The simulated rig: a street that goes from day to night, seen by a colour camera and by a slower 16-bit thermal one
//! with a narrower view and a shutter. Its ground truth serves the demo and the tests.

mod camera;
mod render;
mod rig;
mod scene;

pub use camera::{SimulatedCamera, stills};
pub use render::Renderer;
pub use rig::{CALIBRATION, FPS, MODEL};
pub use scene::{SECONDS, truth};
