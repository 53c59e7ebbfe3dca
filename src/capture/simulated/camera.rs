//! The simulated cameras, as video sources and as stills.

use std::ops::Range;
use std::time::Duration;

use super::render::Renderer;
use super::rig::FPS;
use super::scene::SECONDS;
use crate::capture::conditioner::still_frame;
use crate::capture::source::{CapturedImage, Pull, VideoSource};
use crate::domain::{Camera, Frame, PerCamera, Timestamp};
use crate::error::Result;

/// The thermal image stands still between these times, in seconds.
const SHUTTER: Range<f32> = 5.0..6.5;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// One camera's recording of the simulated street, rendered frame by frame.
pub struct SimulatedCamera {
    camera: Camera,
    renderer: Renderer,
    next_index: u32,
}

impl SimulatedCamera {
    pub fn new(camera: Camera) -> Self {
        Self { camera, renderer: Renderer::new(camera), next_index: 0 }
    }
}

impl VideoSource for SimulatedCamera {
    fn pull(&mut self) -> Result<Pull> {
        let index = self.next_index;
        let fps = FPS[self.camera];
        let time = index as f32 / fps as f32;
        if time >= SECONDS {
            return Ok(Pull::End);
        }
        self.next_index += 1;
        let shutter_closed = self.camera == Camera::Infrared && SHUTTER.contains(&time);
        let shown_time = if shutter_closed { SHUTTER.start } else { time };
        Ok(Pull::Image(CapturedImage {
            image: self.renderer.render(shown_time)?,
            stamp: Some(Timestamp::from_nanos(i64::from(index) * NANOS_PER_SECOND / i64::from(fps))),
            interval: Some(Duration::from_secs(1) / fps),
            file: None,
        }))
    }
}

/// Both cameras' frames at `time` seconds into the scene.
pub fn stills(time: f32) -> Result<PerCamera<Option<Frame>>> {
    let mut frames = PerCamera::default();
    for camera in Camera::BOTH {
        let image = Renderer::new(camera).render(time)?;
        frames[camera] = still_frame(image, camera)?;
    }
    Ok(frames)
}
