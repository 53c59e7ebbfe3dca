//! Frames as upright images for people and for calibration, through the same code that feeds the networks.

use image::{GrayImage, RgbImage};

use super::fill_tensor;
use crate::domain::{DataType, Frame, Size};
use crate::netspec::{Fit, InputLayout, NetworkInput, Position, Shading};

/// The frame, reduced until no side is longer than `longest`. Thermal frames are stretched, with hot things bright.
pub fn render(frame: &Frame, longest: u32) -> RgbImage {
    let size = reduced(frame.size(), longest);
    RgbImage::from_raw(size.width, size.height, render_at(frame, size, 3)).unwrap_or_default()
}

/// As [`render`], in grey.
pub fn render_grey(frame: &Frame, longest: u32) -> GrayImage {
    let size = reduced(frame.size(), longest);
    GrayImage::from_raw(size.width, size.height, render_at(frame, size, 1)).unwrap_or_default()
}

fn reduced(full: Size, longest: u32) -> Size {
    let longest = longest.min(Size::MAX_SIDE);
    let reduce = |side: u32| (side * longest / full.width.max(full.height)).clamp(1, side);
    Size::new(reduce(full.width), reduce(full.height))
}

/// The frame stretched to `size`, as grey (one channel) or as interleaved RGB (three).
pub fn render_at(frame: &Frame, size: Size, channels: u32) -> Vec<u8> {
    let layout = InputLayout { interleaved: true, ..InputLayout::plain(size, channels) };
    let shading = Shading { stretched: true, hot_dark: false };
    let input = NetworkInput::new(frame, Position::First, size, Fit::Stretch, shading);
    DataType::Uint8.encode(&fill_tensor(&layout, &input.images))
}
