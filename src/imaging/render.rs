//! Frames as upright images for people and for calibration, through the same code that feeds the networks.

use image::{GrayImage, RgbImage};

use super::fill_tensor;
use super::sample::{Pixel, Sampler};
use crate::domain::{DataType, Frame, Homography, Size};
use crate::netspec::{Fit, InputLayout, NetworkInput, Position, Shading};

const HOT_BRIGHT: Shading = Shading { stretched: true, hot_dark: false };
/// In an overlay, the hottest level covers this share of the visible picture, and the coldest none of it.
const HEAT_COVER: f32 = 0.75;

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
    let input = NetworkInput::new(frame, Position::First, size, Fit::Stretch, HOT_BRIGHT);
    DataType::Uint8.encode(&fill_tensor(&layout, &input.images))
}

/// The frame in the middle of a black picture of `size`, and the map from its pixels to that picture's. `heat` is an
/// infrared frame to lay over it, with the map from this frame's pixels to that one's.
pub fn render_fitted(frame: &Frame, heat: Option<(&Frame, &Homography)>, size: Size) -> (RgbImage, Homography) {
    let mut input = NetworkInput::new(frame, Position::First, size, Fit::Centre, HOT_BRIGHT);
    if let Some((infrared, to_infrared)) = heat {
        input = input.with_second(infrared, to_infrared, HOT_BRIGHT);
    }
    let [base, heat] = input.images.each_ref().map(|image| image.as_ref().map(|image| Sampler::new(image, size.width)));
    let mut picture = RgbImage::new(size.width, size.height);
    let mut colours = vec![None; size.width as usize];
    let mut levels = colours.clone();
    for (y, row) in picture.chunks_exact_mut(3 * size.width as usize).enumerate() {
        if let Some(base) = &base {
            base.sample_row(y, &mut colours);
        }
        if let Some(heat) = &heat {
            heat.sample_row(y, &mut levels);
            tint_row(&mut colours, &levels);
        }
        for (pixel, colour) in row.as_chunks_mut::<3>().0.iter_mut().zip(&colours) {
            *pixel = colour.unwrap_or_default().map(|level| level as u8);
        }
    }
    (picture, input.to_input())
}

/// What is warm glows from red to yellow.
fn tint_row(colours: &mut [Option<Pixel>], levels: &[Option<Pixel>]) {
    for (colour, level) in colours.iter_mut().zip(levels) {
        let (Some(colour), Some([level, ..])) = (colour, level) else { continue };
        let warmth = level / 255.0;
        let glow = [255.0, 255.0 * warmth * warmth, 0.0];
        let cover = HEAT_COVER * warmth * warmth;
        *colour = std::array::from_fn(|channel| colour[channel] + (glow[channel] - colour[channel]) * cover);
    }
}
