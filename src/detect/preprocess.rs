//! Fills an input tensor on the CPU. The `preprocess` kernel computes the same thing, and is tested against this.

use crate::domain::{Image, PixelFormat, Tensor, TensorInfo};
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
    let (width, channels) = (fill.width as usize, fill.channels as usize);
    let (pixel_step, channel_step) =
        if fill.interleaved != 0 { (channels, 1) } else { (1, width * fill.height as usize) };
    let mut tensor = vec![0.0; fill.elements()];
    let mut put = |pixel: usize, first: usize, count: usize, rgb: Pixel| {
        let at = pixel * pixel_step + first * channel_step;
        if count == 1 {
            tensor[at] = luma(rgb) * fill.scale[0] + fill.bias[0];
        } else {
            for (colour, channel) in if fill.bgr != 0 { [2, 1, 0] } else { [0, 1, 2] }.into_iter().enumerate() {
                tensor[at + channel * channel_step] = rgb[colour] * fill.scale[colour] + fill.bias[colour];
            }
        }
    };
    let wanted = [fill.content != Content::Second as u32, fill.content != Content::First as u32];
    let (mut rows, pad) = ([vec![None; width], vec![None; width]], [fill.pad; 3]);
    for y in 0..fill.height as usize {
        for ((source, row), _) in sources.iter().zip(&mut rows).zip(wanted).filter(|(_, wanted)| *wanted) {
            if let Some(source) = source {
                sample_row(source, y, row);
            }
        }
        for (pixel, (&first, &second)) in (y * width..).zip(rows[0].iter().zip(&rows[1])) {
            if fill.content == Content::Stacked as u32 {
                put(pixel, 0, 3, first.unwrap_or(pad));
                put(pixel, 3, channels - 3, second.unwrap_or(pad));
            } else {
                let mixed = first.zip(second).map(|(first, second)| [0, 1, 2].map(|c| blend(first[c], second[c])));
                put(pixel, 0, channels, mixed.or(first).or(second).unwrap_or(pad));
            }
        }
    }
    tensor
}

fn luma([r, g, b]: Pixel) -> f32 {
    0.299 * r + 0.587 * g + 0.114 * b
}

/// Half of a brightened visible picture and half of the infrared one, which arrives with hot things dark.
fn blend(visible: f32, infrared: f32) -> f32 {
    127.5 * ((visible / 255.0).sqrt() + 1.0 - (1.0 - infrared / 255.0).max(0.0).powf(0.7))
}

/// The colours, 0 to 255, under the centres of one row of tensor pixels; `None` where the picture does not reach.
fn sample_row(source: &Source, y: usize, out: &mut [Option<Pixel>]) {
    let (image, bytes): (&Image, _) = (source.image, source.image.bytes());
    let [first, second, third] = *image.planes();
    let at = |x: usize, y: usize| bytes[first.offset + y * first.stride + x];
    let three = |values: [u8; 3]| values.map(f32::from);
    match image.format() {
        PixelFormat::Gray8 => interpolate(source, y, out, |x, y| three([at(x, y), 0, 0])),
        PixelFormat::Gray16 => {
            interpolate(source, y, out, |x, y| [u16::from_le_bytes([at(2 * x, y), at(2 * x + 1, y)]).into(), 0.0, 0.0])
        }
        PixelFormat::Rgb => interpolate(source, y, out, |x, y| three([0, 1, 2].map(|c| at(3 * x + c, y)))),
        PixelFormat::Bgrx => interpolate(source, y, out, |x, y| three([2, 1, 0].map(|c| at(4 * x + c, y)))),
        PixelFormat::Yuyv => {
            interpolate(source, y, out, |x, y| three([2 * x, x / 2 * 4 + 1, x / 2 * 4 + 3].map(|x| at(x, y))))
        }
        PixelFormat::Uyvy => {
            interpolate(source, y, out, |x, y| three([2 * x + 1, x / 2 * 4, x / 2 * 4 + 2].map(|x| at(x, y))))
        }
        PixelFormat::Nv12 => interpolate(source, y, out, |x, y| {
            let chroma = second.offset + y / 2 * second.stride + (x & !1);
            three([at(x, y), bytes[chroma], bytes[chroma + 1]])
        }),
        PixelFormat::I420 => interpolate(source, y, out, |x, y| {
            let [u, v] = [second, third].map(|plane| bytes[plane.offset + y / 2 * plane.stride + x / 2]);
            three([at(x, y), u, v])
        }),
    }
}

fn interpolate(source: &Source, y: usize, out: &mut [Option<Pixel>], fetch: impl Fn(usize, usize) -> Pixel) {
    let (view, m, size, format) = (&source.view, &source.view.to_source, source.image.size(), source.image.format());
    let mix = |p: Pixel, q: Pixel, share: f32| [0, 1, 2].map(|c| p[c] + (q[c] - p[c]) * share);
    for (x, out) in (0u16..).zip(out) {
        let (cx, cy) = (f32::from(x) + 0.5, y as f32 + 0.5);
        let w = m[6] * cx + m[7] * cy + m[8];
        let (sx, sy) = ((m[0] * cx + m[1] * cy + m[2]) / w, (m[3] * cx + m[4] * cy + m[5]) / w);
        *out = (sx >= 0.0 && sy >= 0.0 && sx < size.width as f32 && sy < size.height as f32).then(|| {
            let (sx, sy) = ((sx - 0.5).max(0.0), (sy - 0.5).max(0.0));
            let (x0, y0) = (sx as u32, sy as u32);
            let (x1, y1) = ((x0 + 1).min(size.width - 1) as usize, (y0 + 1).min(size.height - 1) as usize);
            let row = |y: usize| mix(fetch(x0 as usize, y), fetch(x1, y), sx - x0 as f32);
            let stored = mix(row(y0 as usize), row(y1), sy - y0 as f32);
            if view.grey != 0 {
                let level =
                    if matches!(format, PixelFormat::Rgb | PixelFormat::Bgrx) { luma(stored) } else { stored[0] };
                [(level * view.grey_gain + view.grey_bias).clamp(0.0, 255.0); 3]
            } else if format.is_yuv() {
                let (l, u, v) = ((stored[0] - view.luma_floor) * view.luma_gain, stored[1] - 128.0, stored[2] - 128.0);
                [l + view.red_v * v, l + view.green_u * u + view.green_v * v, l + view.blue_u * u]
                    .map(|c| c.clamp(0.0, 255.0))
            } else {
                stored
            }
        });
    }
}
