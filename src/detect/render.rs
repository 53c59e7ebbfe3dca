//! Frames as upright pictures for people and for calibration, through the same code that feeds the networks.

use image::{GrayImage, RgbImage};

use super::shot::Shading;
use super::{Shot, preprocess};
use crate::domain::{DataType, Frame, Size};
use crate::gpu::Fill;
use crate::model::Fit;

/// The frame, reduced until no side is longer than `longest`. Thermal frames are stretched, with hot things bright.
pub fn render(frame: &Frame, longest: u32) -> RgbImage {
    let (size, pixels) = pixels(frame, longest, 3);
    RgbImage::from_raw(size.width, size.height, pixels).unwrap_or_default()
}

pub fn render_grey(frame: &Frame, longest: u32) -> GrayImage {
    let (size, pixels) = pixels(frame, longest, 1);
    GrayImage::from_raw(size.width, size.height, pixels).unwrap_or_default()
}

fn pixels(frame: &Frame, longest: u32, channels: u32) -> (Size, Vec<u8>) {
    let full = frame.size();
    let side = |side: u32| (side * longest.min(Size::MAX_SIDE) / full.width.max(full.height)).clamp(1, side);
    let size = Size::new(side(full.width), side(full.height));
    (size, render_at(frame, size, channels))
}

/// The frame stretched to `size`, as grey or as interleaved RGB.
pub fn render_at(frame: &Frame, size: Size, channels: u32) -> Vec<u8> {
    let fill =
        Fill { width: size.width, height: size.height, channels, interleaved: 1, scale: [1.0; 3], ..Fill::default() };
    let shot = Shot::new(frame, 0, size, Fit::Stretch, Shading { stretched: true, hot_dark: false });
    DataType::Uint8.encode(&preprocess::fill(&fill, &shot.sources))
}
