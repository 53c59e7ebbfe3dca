//! Fills an input tensor on the CPU. The `preprocess` kernel computes the same thing, and is tested against this.

use crate::domain::{Image, PixelFormat, Plane, Tensor, TensorInfo};
use crate::gpu::{Content, Feed, Fill, Source, Sources, Wiring};

type Pixel = [f32; 3];

/// All inputs of a run. `shapes` are the inputs' descriptions, in the wiring's order.
pub fn input_tensors<'a>(
    wiring: &Wiring,
    shapes: impl Iterator<Item = &'a TensorInfo>,
    sources: &Sources,
) -> Vec<Tensor> {
    let tensor = |((_, feed), shape): (&(String, Feed), &TensorInfo)| match feed {
        Feed::Picture(layout) => fill(layout, sources),
        Feed::Constant(values) => values.iter().copied().cycle().take(shape.elements()).collect(),
    };
    wiring.inputs.iter().zip(shapes).map(tensor).collect()
}

pub fn fill(fill: &Fill, sources: &Sources) -> Tensor {
    let (width, pad) = (fill.width as usize, [fill.pad; 3]);
    let wanted = [fill.content != Content::Second as u32, fill.content != Content::First as u32];
    let sources = [0, 1].map(|index| {
        sources[index].as_ref().filter(|_| wanted[index]).map(|source| (source, fixed_columns(source, fill.width)))
    });
    let (mut tensor, mut rows) = (vec![0.0; fill.elements()], [vec![None; width], vec![None; width]]);
    for y in 0..fill.height as usize {
        for ((source, columns), out) in
            sources.iter().zip(&mut rows).filter_map(|(source, out)| Some((source.as_ref()?, out)))
        {
            sample(Row { source, y: y as f32 + 0.5, columns: columns.as_deref(), out });
        }
        let ([first, second], mut put) =
            (&mut rows, |colours: &[Option<Pixel>], channels| put(fill, &mut tensor, y, colours, channels, pad));
        match (&sources, fill.content == Content::Stacked as u32) {
            (_, true) => {
                put(first, 0..3);
                put(second, 3..fill.channels as usize);
            }
            ([Some(_), Some(_)], _) => {
                for (first, &second) in first.iter_mut().zip(&*second) {
                    *first = first
                        .zip(second)
                        .map(|(first, second)| first.map(|visible| blend(visible, second[0])))
                        .or(*first)
                        .or(second);
                }
                put(first, 0..fill.channels as usize);
            }
            ([visible, _], _) => put(if visible.is_some() { first } else { second }, 0..fill.channels as usize),
        }
    }
    tensor
}

/// Writes a row of colours to one channel or to three.
fn put(
    fill: &Fill,
    tensor: &mut [f32],
    y: usize,
    colours: &[Option<Pixel>],
    channels: std::ops::Range<usize>,
    pad: Pixel,
) {
    let plane = fill.width as usize * fill.height as usize;
    let (pixel_step, channel_step) = if fill.interleaved != 0 { (fill.channels as usize, 1) } else { (1, plane) };
    for (position, channel) in channels.clone().enumerate() {
        let colour = if fill.bgr != 0 { channels.len() - 1 - position } else { position };
        let (scale, bias, grey) = (fill.scale[colour], fill.bias[colour], channels.len() == 1);
        let values = tensor[y * colours.len() * pixel_step + channel * channel_step..].chunks_mut(pixel_step);
        for (value, rgb) in values.zip(colours) {
            let rgb = rgb.as_ref().unwrap_or(&pad);
            value[0] = if grey { luma(*rgb) } else { rgb[colour] } * scale + bias;
        }
    }
}

fn luma([r, g, b]: Pixel) -> f32 {
    0.299 * r + 0.587 * g + 0.114 * b
}

/// Half of a brightened visible picture and half of the infrared one, which arrives with hot things dark.
fn blend(visible: f32, infrared: f32) -> f32 {
    127.5 * ((visible / 255.0).sqrt() + 1.0 - (1.0 - infrared / 255.0).max(0.0).powf(0.7))
}

/// Fills in the colours, 0 to 255, under the centres of the row's pixels; `None` where the picture does not reach.
fn sample(row: Row) {
    let image: &Image = row.source.image;
    let (bytes, [first, second, third]) = (image.bytes(), *image.planes());
    let at = |x: usize, y: usize| f32::from(bytes[first.offset + y * first.stride + x]);
    let chroma = |plane: Plane, x: usize, y: usize| f32::from(bytes[plane.offset + y / 2 * plane.stride + x]);
    match image.format() {
        PixelFormat::Gray8 => row.interpolate(|x, y| [at(x, y), 0.0, 0.0]),
        PixelFormat::Nv12 | PixelFormat::I420 if row.source.view.grey != 0 => {
            row.interpolate(|x, y| [at(x, y), 0.0, 0.0])
        }
        PixelFormat::Gray16 => row.interpolate(|x, y| [at(2 * x, y) + 256.0 * at(2 * x + 1, y), 0.0, 0.0]),
        PixelFormat::Rgb => row.interpolate(|x, y| [at(3 * x, y), at(3 * x + 1, y), at(3 * x + 2, y)]),
        PixelFormat::Bgrx => row.interpolate(|x, y| [at(4 * x + 2, y), at(4 * x + 1, y), at(4 * x, y)]),
        PixelFormat::Yuyv => row.interpolate(|x, y| [at(2 * x, y), at(x / 2 * 4 + 1, y), at(x / 2 * 4 + 3, y)]),
        PixelFormat::Uyvy => row.interpolate(|x, y| [at(2 * x + 1, y), at(x / 2 * 4, y), at(x / 2 * 4 + 2, y)]),
        PixelFormat::Nv12 => row.interpolate(|x, y| [at(x, y), chroma(second, x & !1, y), chroma(second, x | 1, y)]),
        PixelFormat::I420 => row.interpolate(|x, y| [at(x, y), chroma(second, x / 2, y), chroma(third, x / 2, y)]),
    }
}

/// The two pixels that a position lies between, and the second one's share.
#[derive(Clone, Copy)]
struct Tap(usize, usize, f32);

impl Tap {
    #[inline]
    fn at(position: f32, length: u32) -> Option<Self> {
        (position >= 0.0 && position < length as f32).then(|| {
            let position = (position - 0.5).max(0.0);
            let first = position as u32;
            Self(first as usize, (first + 1).min(length - 1) as usize, position - first as f32)
        })
    }
}

/// The columns' taps, if they are the same in every row, as they are without a rotation or a warp.
fn fixed_columns(source: &Source, width: u32) -> Option<Vec<Option<Tap>>> {
    let m = &source.view.to_source;
    let tap = |x: u32| Tap::at((m[0] * (x as f32 + 0.5) + m[2]) / m[8], source.image.size().width);
    ([m[1], m[3], m[6], m[7]] == [0.0; 4]).then(|| (0..width).map(tap).collect())
}

/// One row of tensor pixels to sample.
struct Row<'a> {
    source: &'a Source<'a>,
    y: f32,
    columns: Option<&'a [Option<Tap>]>,
    out: &'a mut [Option<Pixel>],
}

impl Row<'_> {
    /// `fetch` gives a stored pixel: YUV, RGB, or a level in its first place.
    #[inline]
    fn interpolate(self, fetch: impl Fn(usize, usize) -> Pixel) {
        let (view, m, size, format) =
            (self.source.view, self.source.view.to_source, self.source.image.size(), self.source.image.format());
        let mix = |p: Pixel, q: Pixel, share: f32| {
            [p[0] + (q[0] - p[0]) * share, p[1] + (q[1] - p[1]) * share, p[2] + (q[2] - p[2]) * share]
        };
        let (rgb, yuv) = (matches!(format, PixelFormat::Rgb | PixelFormat::Bgrx), format.is_yuv());
        let colour = |Tap(x0, x1, across): Tap, Tap(y0, y1, down): Tap| {
            let upper = mix(fetch(x0, y0), fetch(x1, y0), across);
            let stored = if down == 0.0 { upper } else { mix(upper, mix(fetch(x0, y1), fetch(x1, y1), across), down) };
            if view.grey != 0 {
                [(if rgb { luma(stored) } else { stored[0] } * view.grey_gain + view.grey_bias).clamp(0.0, 255.0); 3]
            } else if yuv {
                let (l, u, v) = ((stored[0] - view.luma_floor) * view.luma_gain, stored[1] - 128.0, stored[2] - 128.0);
                let byte = |value: f32| value.clamp(0.0, 255.0);
                [byte(l + view.red_v * v), byte(l + view.green_u * u + view.green_v * v), byte(l + view.blue_u * u)]
            } else {
                stored
            }
        };
        match (self.columns, Tap::at((m[4] * self.y + m[5]) / m[8], size.height)) {
            (Some(_), None) => self.out.fill(None),
            (Some(columns), Some(down)) => self
                .out
                .iter_mut()
                .zip(columns)
                .for_each(|(out, across)| *out = across.map(|across| colour(across, down))),
            (None, _) => {
                for (x, out) in (0u16..).zip(self.out) {
                    let [u, v, w] =
                        [0, 3, 6].map(|row| m[row] * (f32::from(x) + 0.5) + m[row + 1] * self.y + m[row + 2]);
                    *out = Tap::at(u / w, size.width)
                        .zip(Tap::at(v / w, size.height))
                        .map(|(across, down)| colour(across, down));
                }
            }
        }
    }
}
