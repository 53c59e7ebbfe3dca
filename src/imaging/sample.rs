//! Bilinear sampling of an image in any pixel format.

use crate::domain::{PixelFormat, Plane};
use crate::netspec::{Conversion, SampledImage};

/// Red, green and blue from 0 to 255; or a pixel as it is stored: YUV, RGB, or a level in the first place.
pub type Pixel = [f32; 3];

pub fn luma([red, green, blue]: Pixel) -> f32 {
    0.299 * red + 0.587 * green + 0.114 * blue
}

fn mix(from: Pixel, to: Pixel, share: f32) -> Pixel {
    let between = |channel: usize| from[channel] + (to[channel] - from[channel]) * share;
    [between(0), between(1), between(2)]
}

/// The two pixels that a position lies between, along one axis.
#[derive(Clone, Copy)]
struct Neighbours {
    before: usize,
    after: usize,
    /// The weight of `after`.
    share: f32,
}

impl Neighbours {
    /// `None` outside an image of that `length`.
    #[inline]
    fn at(position: f32, length: u32) -> Option<Self> {
        if !(0.0..length as f32).contains(&position) {
            return None;
        }
        let position = (position - 0.5).max(0.0);
        let before = position as u32;
        let after = (before + 1).min(length - 1);
        Some(Self { before: before as usize, after: after as usize, share: position - before as f32 })
    }
}

/// Reads one image into the rows of a tensor.
pub struct Sampler<'a> {
    source: &'a SampledImage,
    /// Without a rotation or a warp, every row reads the same columns, so they are worked out once.
    fixed_columns: Option<Vec<Option<Neighbours>>>,
}

impl<'a> Sampler<'a> {
    pub fn new(source: &'a SampledImage, tensor_width: u32) -> Self {
        let [to_x, to_y, to_w] = source.to_sensor;
        let upright = [to_x[1], to_y[0], to_w[0], to_w[1]] == [0.0; 4];
        let column = |x: u32| {
            let position = (to_x[0] * (x as f32 + 0.5) + to_x[2]) / to_w[2];
            Neighbours::at(position, source.image.size().width)
        };
        Self { source, fixed_columns: upright.then(|| (0..tensor_width).map(column).collect()) }
    }

    /// Fills in the colours under the centres of the pixels of tensor row `row`; `None` where the image does not reach.
    pub fn sample_row(&self, row: usize, out: &mut [Option<Pixel>]) {
        let image = &self.source.image;
        let bytes = image.bytes();
        let [main, u_plane, v_plane] = *image.planes();
        let at = |x: usize, y: usize| f32::from(bytes[main.offset + y * main.stride + x]);
        let chroma = |plane: Plane, x: usize, y: usize| f32::from(bytes[plane.offset + y / 2 * plane.stride + x]);
        let grey = self.source.conversion.is_grey();
        // Each format has a loop of its own, so that nothing is decided for each pixel.
        match image.format() {
            PixelFormat::Gray8 => self.interpolate(row, out, |x, y| [at(x, y), 0.0, 0.0]),
            PixelFormat::Nv12 | PixelFormat::I420 if grey => self.interpolate(row, out, |x, y| [at(x, y), 0.0, 0.0]),
            PixelFormat::Gray16 => {
                self.interpolate(row, out, |x, y| [at(2 * x, y) + 256.0 * at(2 * x + 1, y), 0.0, 0.0]);
            }
            PixelFormat::Rgb => self.interpolate(row, out, |x, y| [at(3 * x, y), at(3 * x + 1, y), at(3 * x + 2, y)]),
            PixelFormat::Bgrx => self.interpolate(row, out, |x, y| [at(4 * x + 2, y), at(4 * x + 1, y), at(4 * x, y)]),
            PixelFormat::Yuyv => {
                self.interpolate(row, out, |x, y| [at(2 * x, y), at(x / 2 * 4 + 1, y), at(x / 2 * 4 + 3, y)]);
            }
            PixelFormat::Uyvy => {
                self.interpolate(row, out, |x, y| [at(2 * x + 1, y), at(x / 2 * 4, y), at(x / 2 * 4 + 2, y)]);
            }
            PixelFormat::Nv12 => {
                self.interpolate(row, out, |x, y| [at(x, y), chroma(u_plane, x & !1, y), chroma(u_plane, x | 1, y)]);
            }
            PixelFormat::I420 => {
                self.interpolate(row, out, |x, y| [at(x, y), chroma(u_plane, x / 2, y), chroma(v_plane, x / 2, y)]);
            }
        }
    }

    /// `fetch` gives the stored pixel at a column and a row of the image.
    #[inline]
    fn interpolate(&self, row: usize, out: &mut [Option<Pixel>], fetch: impl Fn(usize, usize) -> Pixel) {
        let size = self.source.image.size();
        let conversion = self.source.conversion;
        let stored_as_rgb = matches!(self.source.image.format(), PixelFormat::Rgb | PixelFormat::Bgrx);
        let colour = |across: Neighbours, down: Neighbours| {
            let along = |y: usize| mix(fetch(across.before, y), fetch(across.after, y), across.share);
            let mut stored = along(down.before);
            if down.share != 0.0 {
                stored = mix(stored, along(down.after), down.share);
            }
            match conversion {
                Conversion::None => stored,
                Conversion::Grey { gain, bias } => {
                    let level = if stored_as_rgb { luma(stored) } else { stored[0] };
                    [clamp_level(level * gain + bias); 3]
                }
                Conversion::Yuv { luma_floor, luma_gain, red_v, green_u, green_v, blue_u } => {
                    let luma = (stored[0] - luma_floor) * luma_gain;
                    let u = stored[1] - 128.0;
                    let v = stored[2] - 128.0;
                    let red = luma + red_v * v;
                    let green = luma + green_u * u + green_v * v;
                    let blue = luma + blue_u * u;
                    [clamp_level(red), clamp_level(green), clamp_level(blue)]
                }
            }
        };

        let y = row as f32 + 0.5;
        if let Some(columns) = &self.fixed_columns {
            let [_, to_y, to_w] = self.source.to_sensor;
            let Some(down) = Neighbours::at((to_y[1] * y + to_y[2]) / to_w[2], size.height) else {
                out.fill(None);
                return;
            };
            for (out, across) in out.iter_mut().zip(columns) {
                *out = across.map(|across| colour(across, down));
            }
            return;
        }
        for (column, out) in (0u16..).zip(out) {
            let x = f32::from(column) + 0.5;
            let [u, v, w] = self.source.to_sensor.map(|terms| terms[0] * x + terms[1] * y + terms[2]);
            let across = Neighbours::at(u / w, size.width);
            let down = Neighbours::at(v / w, size.height);
            *out = across.zip(down).map(|(across, down)| colour(across, down));
        }
    }
}

#[inline]
fn clamp_level(level: f32) -> f32 {
    level.clamp(0.0, 255.0)
}
