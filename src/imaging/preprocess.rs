//! Fills an input tensor on the CPU. The `preprocess` kernel computes the same thing, and is tested against this.

use std::ops::Range;

use super::sample::{Pixel, Sampler, luma};
use crate::domain::Tensor;
use crate::netspec::{ChannelOrder, Content, InputKind, InputLayout, IoSpec, SampledImages};

/// All the input tensors of a run.
pub fn input_tensors(spec: &IoSpec, images: &SampledImages) -> Vec<Tensor> {
    let mut tensors = Vec::new();
    for (info, kind) in &spec.inputs {
        tensors.push(match kind {
            InputKind::Image(layout) => fill_tensor(layout, images),
            InputKind::Constant(values) => values.iter().copied().cycle().take(info.elements()).collect(),
        });
    }
    tensors
}

/// One image tensor, filled row by row.
pub fn fill_tensor(layout: &InputLayout, images: &SampledImages) -> Tensor {
    let [first, second] = images;
    let first = first.as_ref().filter(|_| layout.content != Content::Second);
    let second = second.as_ref().filter(|_| layout.content != Content::First);
    let first = first.map(|image| Sampler::new(image, layout.size.width));
    let second = second.map(|image| Sampler::new(image, layout.size.width));

    let channels = layout.channels as usize;
    let mut tensor = vec![0.0; layout.elements()];
    let mut first_row = vec![None; layout.size.width as usize];
    let mut second_row = first_row.clone();
    for y in 0..layout.size.height as usize {
        if let Some(sampler) = &first {
            sampler.sample_row(y, &mut first_row);
        }
        if let Some(sampler) = &second {
            sampler.sample_row(y, &mut second_row);
        }
        if layout.content == Content::Stacked {
            write_row(layout, &mut tensor, y, &first_row, 0..3);
            write_row(layout, &mut tensor, y, &second_row, 3..channels);
        } else if first.is_none() {
            write_row(layout, &mut tensor, y, &second_row, 0..channels);
        } else {
            if second.is_some() {
                blend_rows(&mut first_row, &second_row);
            }
            write_row(layout, &mut tensor, y, &first_row, 0..channels);
        }
    }
    tensor
}

/// Writes a row of colours to one channel or to three. `None` is padding.
fn write_row(layout: &InputLayout, tensor: &mut [f32], y: usize, colours: &[Option<Pixel>], channels: Range<usize>) {
    let pixel_step = if layout.interleaved { layout.channels as usize } else { 1 };
    let channel_step = if layout.interleaved { 1 } else { layout.size.area() };
    let count = channels.len();
    let pad = [layout.pad; 3];
    for (position, channel) in channels.enumerate() {
        let colour = match layout.channel_order {
            ChannelOrder::Rgb => position,
            ChannelOrder::Bgr => count - 1 - position,
        };
        let scale = layout.scale[colour];
        let bias = layout.bias[colour];
        let start = y * colours.len() * pixel_step + channel * channel_step;
        for (value, rgb) in tensor[start..].chunks_mut(pixel_step).zip(colours) {
            let rgb = rgb.as_ref().unwrap_or(&pad);
            let level = if count == 1 { luma(*rgb) } else { rgb[colour] };
            value[0] = level * scale + bias;
        }
    }
}

/// Mixes the infrared row into the visible one. Where only one of them reaches, it is used alone.
fn blend_rows(visible: &mut [Option<Pixel>], infrared: &[Option<Pixel>]) {
    for (visible, &infrared) in visible.iter_mut().zip(infrared) {
        *visible = match (*visible, infrared) {
            (Some(colour), Some([grey, ..])) => Some(colour.map(|level| blend(level, grey))),
            (colour, grey) => colour.or(grey),
        };
    }
}

/// Half of a brightened visible level and half of the infrared one, which arrives with hot things dark.
fn blend(visible: f32, infrared: f32) -> f32 {
    let heat = (1.0 - infrared / 255.0).max(0.0).powf(0.7);
    127.5 * ((visible / 255.0).sqrt() + 1.0 - heat)
}
