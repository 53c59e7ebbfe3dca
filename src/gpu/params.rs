//! The kernels' parameters, laid out as in `kernels.cu`, and made from the plain types of [`crate::netspec`].

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::CUdeviceptr;

use super::bindings::DeviceTensor;
use super::format::EngineTensor;
use crate::netspec::{ChannelOrder, Columns, Conversion, InputLayout, OutputLayout, SampledImage};

/// A [`SampledImage`] and where its pixels were packed. All zeros means that there is no image.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct ImageParams {
    format: u32,
    width: u32,
    height: u32,
    /// Not 0: use only the level, through `grey_gain` and `grey_bias`.
    grey: u32,
    /// Where each plane starts in the upload buffer, and the bytes from one of its rows to the next.
    pub plane: [u32; 3],
    pub stride: [u32; 3],
    /// Where the image's two row tables start among all the row tables.
    pub luma_rows: u32,
    pub chroma_rows: u32,
    to_sensor: [[f32; 3]; 3],
    luma_floor: f32,
    luma_gain: f32,
    red_v: f32,
    green_u: f32,
    green_v: f32,
    blue_u: f32,
    grey_gain: f32,
    grey_bias: f32,
}

impl ImageParams {
    /// The caller fills in where the pixels are.
    pub fn new(source: &SampledImage) -> Self {
        let size = source.image.size();
        let params = Self {
            format: source.image.format() as u32,
            width: size.width,
            height: size.height,
            to_sensor: source.to_sensor,
            ..Self::default()
        };
        match source.conversion {
            Conversion::None => params,
            Conversion::Grey { gain, bias } => Self { grey: 1, grey_gain: gain, grey_bias: bias, ..params },
            Conversion::Yuv { luma_floor, luma_gain, red_v, green_u, green_v, blue_u } => {
                Self { luma_floor, luma_gain, red_v, green_u, green_v, blue_u, ..params }
            }
        }
    }
}

/// The counters that the `filter` kernel adds to.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Counters {
    pub candidates: u32,
    pub not_finite: u32,
}

/// Everything that changes from run to run. Uploading it also resets the counters. The row tables follow it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Header {
    pub counters: Counters,
    pub min_score: f32,
    pub images: [ImageParams; 2],
}

/// An [`InputLayout`] with its tensor's element type and format.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct InputParams {
    width: u32,
    height: u32,
    data_type: u32,
    channels: u32,
    /// The elements from one pixel to the next, and from one channel to the next.
    pixel_step: u32,
    channel_step: u32,
    content: u32,
    bgr: u32,
    pad: f32,
    scale: [f32; 3],
    bias: [f32; 3],
}

impl InputParams {
    pub fn new(layout: &InputLayout, tensor: &EngineTensor) -> Self {
        let packed = tensor.pixel_step().map(|step| step as u32).or(layout.interleaved.then_some(layout.channels));
        Self {
            width: layout.size.width,
            height: layout.size.height,
            data_type: tensor.info.data_type as u32,
            channels: layout.channels,
            pixel_step: packed.unwrap_or(1),
            channel_step: if packed.is_some() { 1 } else { layout.size.width * layout.size.height },
            content: layout.content as u32,
            bgr: (layout.channel_order == ChannelOrder::Bgr).into(),
            pad: layout.pad,
            scale: layout.scale,
            bias: layout.bias,
        }
    }
}

/// [`Columns`] with their tensor's address and element type. All zeros means that the head has no such part.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
struct ColumnParams {
    tensor: CUdeviceptr,
    data_type: u32,
    first: u32,
    outer: u32,
    inner: u32,
    column: u32,
}

impl ColumnParams {
    fn new(columns: Option<Columns>, outputs: &[DeviceTensor]) -> Self {
        let Some(columns) = columns else { return Self::default() };
        let tensor = &outputs[columns.tensor as usize];
        let Columns { first, outer, inner, column, .. } = tensor.form.translate(columns);
        Self { tensor: tensor.memory.raw, data_type: tensor.info().data_type as u32, first, outer, inner, column }
    }
}

/// An [`OutputLayout`] over an engine's outputs.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct OutputParams {
    scores: ColumnParams,
    boxes: ColumnParams,
    objectness: ColumnParams,
    background: ColumnParams,
    class_number: ColumnParams,
    rows: u32,
    inner_rows: u32,
    classes: u32,
    activation: u32,
    /// 0 if the box values are plain.
    bins: u32,
    runners_up: u32,
}

impl OutputParams {
    pub fn new(layout: &OutputLayout, outputs: &[DeviceTensor]) -> Self {
        Self {
            scores: ColumnParams::new(Some(layout.class_columns()), outputs),
            boxes: ColumnParams::new(Some(layout.boxes), outputs),
            objectness: ColumnParams::new(layout.objectness_column(), outputs),
            background: ColumnParams::new(layout.background_column(), outputs),
            class_number: ColumnParams::new(layout.class_at, outputs),
            rows: layout.rows,
            inner_rows: layout.inner_rows,
            classes: layout.classes,
            activation: layout.activation as u32,
            bins: layout.bins.unwrap_or(0),
            runners_up: layout.runners_up.unwrap_or(0),
        }
    }
}
