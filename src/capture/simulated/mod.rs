//! The simulated rig: a street that goes from day to night, seen by a colour camera and by a slower 16-bit thermal one
//! with a narrower view and a shutter. Its ground truth serves the demo and the tests.

mod render;
mod scene;

use std::time::Duration;

pub use scene::{SECONDS, truth};

use super::pictures::still_of;
use super::source::{Picture, Pull, Source};
use crate::config::Calibration;
use crate::domain::{Camera, Frame, Homography, PerCamera, Size, Timestamp};
use crate::error::Result;
use render::Renderer;

/// A detector that knows this scene and nothing else. scripts/make-simulated-model.py makes it.
pub const MODEL: &[u8] = include_bytes!("detector.onnx");

pub const FPS: PerCamera<u32> = PerCamera { visible: 30, infrared: 9 };
pub const CALIBRATION: Calibration = Calibration {
    version: 1,
    visible_size: Size::new(640, 480),
    infrared_size: Size::new(320, 256),
    infrared_to_visible: Homography::from_rows([[1.88, -0.033, 26.0], [0.033, 1.88, 4.0], [0.0, 0.0, 1.0]]),
};

/// The thermal picture stands still between these times.
const SHUTTER: std::ops::Range<f32> = 5.0..6.5;

pub struct Simulated {
    camera: Camera,
    renderer: Renderer,
    index: u32,
}

impl Simulated {
    pub fn new(camera: Camera) -> Self {
        Self { camera, renderer: Renderer::new(camera), index: 0 }
    }
}

impl Source for Simulated {
    fn pull(&mut self) -> Result<Pull> {
        let (index, fps) = (self.index, FPS[self.camera]);
        let time = index as f32 / fps as f32;
        if time >= SECONDS {
            return Ok(Pull::End);
        }
        self.index += 1;
        let closed = self.camera == Camera::Infrared && SHUTTER.contains(&time);
        let image = self.renderer.render(if closed { SHUTTER.start } else { time })?;
        let stamp = Some(Timestamp::from_nanos(i64::from(index) * 1_000_000_000 / i64::from(fps)));
        Ok(Pull::Picture(Picture { image, stamp, interval: Some(Duration::from_secs(1) / fps), file: None }))
    }
}

/// Both cameras' pictures of one moment.
pub fn stills(time: f32) -> Result<PerCamera<Option<Frame>>> {
    let mut frames = PerCamera::default();
    for camera in Camera::BOTH {
        frames[camera] = still_of(Renderer::new(camera).render(time)?, camera)?;
    }
    Ok(frames)
}
