//! The simulated rig's fixed parts: its cameras' rates and alignment, and its model.

use crate::config::Calibration;
use crate::domain::{Homography, PerCamera, Size};

/// A detector that knows this scene and nothing else. scripts/make-simulated-model.py makes it.
pub const MODEL: &[u8] = include_bytes!("detector.onnx");

pub const FPS: PerCamera<u32> = PerCamera { visible: 30, infrared: 9 };

/// The true alignment of the two cameras.
pub const CALIBRATION: Calibration = Calibration {
    version: 1,
    visible_size: Size::new(640, 480),
    infrared_size: Size::new(320, 256),
    infrared_to_visible: Homography::from_rows([[1.88, -0.033, 26.0], [0.033, 1.88, 4.0], [0.0, 0.0, 1.0]]),
};
