//! Frames as upright images for people and for calibration, through the same code that feeds the networks.

use image::{GrayImage, RgbImage};

use super::fill_tensor;
use super::sample::Sampler;
use super::scale::scale;
use crate::domain::{DataType, Frame, Homography, Size};
use crate::netspec::{Fit, InputLayout, NetworkInput, Position, SampledImage, Shading};

const HOT_BRIGHT: Shading = Shading { stretched: true, hot_dark: false };
/// In an overlay, the hottest level covers this many 256ths of the visible picture, and the coldest none of it.
const HEAT_COVER: i32 = 192;
const HEAT_PIXELS: usize = 2;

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
    let input = NetworkInput::new(frame, Position::First, size, Fit::Centre, HOT_BRIGHT);
    let to_picture = input.to_input();
    let mut picture = input.images[0].as_ref().map(|image| scale(image, size)).unwrap_or_default();
    if let Some((infrared, to_infrared)) = heat {
        let to_coarse = Homography::scale_and_shift([HEAT_PIXELS as f64; 2], [0.0; 2]);
        let [_, heat] = input.with_second(infrared, to_infrared, HOT_BRIGHT).moved(&to_coarse).images;
        heat.inspect(|heat| tint(&mut picture, heat));
    }
    (picture, to_picture)
}

/// What is warm glows from red to yellow. `heat` is sampled once for each square of [`HEAT_PIXELS`].
fn tint(picture: &mut RgbImage, heat: &SampledImage) {
    let width = picture.width() as usize;
    let mut levels = vec![None; width.div_ceil(HEAT_PIXELS)];
    let sampler = Sampler::new(heat, levels.len() as u32);
    for (y, row) in picture.chunks_exact_mut(3 * width).enumerate() {
        if y % HEAT_PIXELS == 0 {
            sampler.sample_row(y / HEAT_PIXELS, &mut levels);
        }
        for (pixels, level) in row.as_chunks_mut::<3>().0.chunks_mut(HEAT_PIXELS).zip(&levels) {
            let level = level.map_or(0, |[level, ..]| level as i32);
            let warmth = level * level / 255;
            let cover = warmth * HEAT_COVER / 255;
            for pixel in pixels {
                for (value, glow) in pixel.iter_mut().zip([255, warmth, 0]) {
                    *value = (i32::from(*value) + (glow - i32::from(*value)) * cover / 256) as u8;
                }
            }
        }
    }
}
