//! Draws the simulated street as one of the two cameras sees it.

use super::CALIBRATION;
use super::scene::{self, Surface};
use crate::domain::{Camera, Homography, Image, PixelFormat, Size};
use crate::error::Result;

pub struct Renderer {
    camera: Camera,
    size: Size,
    to_scene: Homography,
    /// The empty street, as red, green and blue, or as hundredths of a kelvin.
    backdrop: Vec<u16>,
}

impl Renderer {
    pub fn new(camera: Camera) -> Self {
        let (size, to_scene) = match camera {
            Camera::Visible => (CALIBRATION.visible_size, Homography::IDENTITY),
            Camera::Infrared => (CALIBRATION.infrared_size, CALIBRATION.infrared_to_visible),
        };
        let mut renderer = Self { camera, size, to_scene, backdrop: Vec::new() };
        let mut backdrop = vec![0; size.area() * renderer.channels()];
        for (x, y) in (0..size.height).flat_map(|y| (0..size.width).map(move |x| (x, y))) {
            renderer.paint(&mut backdrop, x, y, |x, y| Some(scene::backdrop(x, y)));
        }
        renderer.backdrop = backdrop;
        renderer
    }

    fn channels(&self) -> usize {
        if self.camera == Camera::Visible { 3 } else { 1 }
    }

    fn paint(&self, levels: &mut [u16], x: u32, y: u32, surface: impl Fn(f32, f32) -> Option<Surface>) {
        let ([u, v], at) = (self.to_scene.point([x as f32 + 0.5, y as f32 + 0.5]), (y * self.size.width + x) as usize);
        match (surface(u, v), self.camera) {
            (Some((colour, _)), Camera::Visible) => levels[3 * at..][..3].copy_from_slice(&colour.map(u16::from)),
            (Some((_, celsius)), Camera::Infrared) => levels[at] = ((celsius + 273.15) * 100.0) as u16,
            (None, _) => {}
        }
    }

    /// The same time always gives the same picture, noise included.
    pub fn render(&self, time: f32) -> Result<Image> {
        let (mut levels, from_scene) = (self.backdrop.clone(), self.to_scene.inverse().unwrap_or(Homography::IDENTITY));
        for (actor, bounds) in scene::truth(time) {
            let (seen, [cx, cy]) = (from_scene.bounds(&bounds), bounds.centre());
            let span = |low: f32, high: f32, limit: u32| (low - 2.0) as u32..((high + 2.0) as u32).min(limit);
            for (x, y) in span(seen.top, seen.bottom, self.size.height)
                .flat_map(|y| span(seen.left, seen.right, self.size.width).map(move |x| (x, y)))
            {
                self.paint(&mut levels, x, y, |x, y| {
                    let (x, y) = (2.0 * (x - cx) / bounds.width(), 2.0 * (y - cy) / bounds.height());
                    actor.surface(x, y, time).filter(|_| x.abs() <= 1.0 && y.abs() <= 1.0)
                });
            }
        }
        let mut noise = vec![0; levels.len()];
        fastrand::Rng::with_seed(time.to_bits().into()).fill(&mut noise);
        let noisy = levels.iter().zip(noise);
        match self.camera {
            Camera::Visible => {
                let gain = (scene::daylight(time) * 256.0) as u16;
                let pixels: Vec<u8> = noisy.map(|(level, noise)| ((level * gain) >> 8) as u8 + (noise & 7)).collect();
                Image::packed(PixelFormat::Rgb, self.size, pixels)
            }
            Camera::Infrared => {
                let pixels: Vec<u8> =
                    noisy.flat_map(|(level, noise)| (level + u16::from(noise & 15) - 8).to_le_bytes()).collect();
                Image::packed(PixelFormat::Gray16, self.size, pixels)
            }
        }
    }
}
