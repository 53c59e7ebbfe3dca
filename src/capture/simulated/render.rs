//! Draws the simulated street as one of the two cameras sees it.

use std::ops::Range;

use super::rig::CALIBRATION;
use super::scene::{self, Actor, Material};
use crate::domain::{BoundingBox, Camera, Homography, Image, PixelFormat, Size};
use crate::error::Result;

const ZERO_CELSIUS_IN_KELVIN: f32 = 273.15;
const LEVELS_PER_KELVIN: f32 = 100.0;
/// This many pixels around an actor's box are drawn too, so that rounding cuts nothing off.
const ACTOR_MARGIN: f32 = 2.0;
/// Noise adds 0 to 7 levels to the visible image.
const VISIBLE_NOISE_MASK: u8 = 7;
/// Noise adds -8 to 7 levels to the thermal image.
const THERMAL_NOISE_MASK: u8 = 15;
const THERMAL_NOISE_CENTRE: u16 = 8;

/// Renders one camera's view. It works in levels: red, green and blue for each pixel, or hundredths of a kelvin.
pub struct Renderer {
    camera: Camera,
    size: Size,
    /// From this camera's pixels to the scene's, which are the visible camera's.
    to_scene: Homography,
    /// The levels of the empty street, which are drawn only once.
    backdrop: Vec<u16>,
}

impl Renderer {
    pub fn new(camera: Camera) -> Self {
        let backdrop = Vec::new();
        let mut renderer = match camera {
            Camera::Visible => {
                Self { camera, size: CALIBRATION.visible_size, to_scene: Homography::IDENTITY, backdrop }
            }
            Camera::Infrared => {
                Self { camera, size: CALIBRATION.infrared_size, to_scene: CALIBRATION.infrared_to_visible, backdrop }
            }
        };
        renderer.backdrop = renderer.draw_backdrop();
        renderer
    }

    /// The same time, in seconds, always gives the same image, noise included.
    pub fn render(&self, time: f32) -> Result<Image> {
        let mut levels = self.backdrop.clone();
        for (actor, bounds) in scene::truth(time) {
            self.draw_actor(&mut levels, actor, &bounds, time);
        }
        let mut noise = vec![0; levels.len()];
        fastrand::Rng::with_seed(time.to_bits().into()).fill(&mut noise);
        match self.camera {
            Camera::Visible => {
                let pixels = visible_pixels(&levels, &noise, scene::daylight(time));
                Image::packed(PixelFormat::Rgb, self.size, pixels)
            }
            Camera::Infrared => Image::packed(PixelFormat::Gray16, self.size, thermal_pixels(&levels, &noise)),
        }
    }

    fn draw_backdrop(&self) -> Vec<u16> {
        let channels = if self.camera == Camera::Visible { 3 } else { 1 };
        let mut levels = vec![0; self.size.area() * channels];
        for y in 0..self.size.height {
            for x in 0..self.size.width {
                let [scene_x, scene_y] = self.scene_point(x, y);
                self.set_pixel(&mut levels, x, y, scene::backdrop(scene_x, scene_y));
            }
        }
        levels
    }

    /// `bounds` is the actor's box in the scene.
    fn draw_actor(&self, levels: &mut [u16], actor: &Actor, bounds: &BoundingBox, time: f32) {
        let from_scene = self.to_scene.inverse().unwrap_or(Homography::IDENTITY);
        let in_image = from_scene.bounds(bounds);
        let [centre_x, centre_y] = bounds.centre();
        for y in pixel_range(in_image.top, in_image.bottom, self.size.height) {
            for x in pixel_range(in_image.left, in_image.right, self.size.width) {
                let [scene_x, scene_y] = self.scene_point(x, y);
                let box_x = 2.0 * (scene_x - centre_x) / bounds.width();
                let box_y = 2.0 * (scene_y - centre_y) / bounds.height();
                let is_in_box = box_x.abs() <= 1.0 && box_y.abs() <= 1.0;
                if is_in_box && let Some(material) = actor.material_at(box_x, box_y, time) {
                    self.set_pixel(levels, x, y, material);
                }
            }
        }
    }

    /// Where the centre of a pixel lies in the scene.
    fn scene_point(&self, x: u32, y: u32) -> [f32; 2] {
        self.to_scene.point([x as f32 + 0.5, y as f32 + 0.5])
    }

    fn set_pixel(&self, levels: &mut [u16], x: u32, y: u32, material: Material) {
        let pixel = (y * self.size.width + x) as usize;
        match self.camera {
            Camera::Visible => levels[3 * pixel..][..3].copy_from_slice(&material.colour.map(u16::from)),
            Camera::Infrared => {
                let kelvin = material.celsius + ZERO_CELSIUS_IN_KELVIN;
                levels[pixel] = (kelvin * LEVELS_PER_KELVIN) as u16;
            }
        }
    }
}

/// The pixels from `low` to `high` with a margin, within an image side of `limit` pixels.
fn pixel_range(low: f32, high: f32, limit: u32) -> Range<u32> {
    let start = (low - ACTOR_MARGIN) as u32;
    let end = (high + ACTOR_MARGIN) as u32;
    start..end.min(limit)
}

/// RGB bytes, dimmed by `daylight`, which is from 0 to 1.
fn visible_pixels(levels: &[u16], noise: &[u8], daylight: f32) -> Vec<u8> {
    let gain_in_256ths = (daylight * 256.0) as u16;
    let expose = |(level, noise): (&u16, &u8)| {
        let dimmed = (level * gain_in_256ths / 256) as u8;
        dimmed + (noise & VISIBLE_NOISE_MASK)
    };
    levels.iter().zip(noise).map(expose).collect()
}

/// Little-endian 16-bit levels.
fn thermal_pixels(levels: &[u16], noise: &[u8]) -> Vec<u8> {
    let expose = |(level, noise): (&u16, &u8)| {
        let noisy = level + u16::from(noise & THERMAL_NOISE_MASK) - THERMAL_NOISE_CENTRE;
        noisy.to_le_bytes()
    };
    levels.iter().zip(noise).flat_map(expose).collect()
}
