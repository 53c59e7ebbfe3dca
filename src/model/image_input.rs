//! Reads the declaration of an input that takes an image.

use super::description::{ModelInput, Role};
use super::onnx::{self, DeclaredTensor, element};
use crate::domain::{DataType, Size, TensorInfo};
use crate::error::{Result, bad_input};
use crate::netspec::Content;

/// The axes of an image without a batch: channels, height and width.
const IMAGE_AXES: usize = 3;

/// An input of the graph that takes an image, before its size is chosen.
pub struct ImageInput {
    pub name: String,
    data_type: DataType,
    has_batch_axis: bool,
    pub axes: ImageAxes,
    /// Which of a run's images it takes.
    pub content: Content,
}

/// What the last three axes of an image input hold.
pub struct ImageAxes {
    /// 1, 3, 4 or 6.
    pub channels: usize,
    /// Whether the channels are the last axis (NHWC), and not the first (NCHW).
    interleaved: bool,
    /// In pixels, or `None` if dynamic.
    pub width: Option<usize>,
    /// In pixels, or `None` if dynamic.
    pub height: Option<usize>,
}

impl ImageInput {
    /// Whether `declared` is meant for an image. A pixel mask has as many axes, and only its name tells it apart.
    pub fn is_image(declared: &DeclaredTensor) -> bool {
        matches!(declared.shape.len(), 3 | 4) && !declared.name.contains("mask")
    }

    /// Reads an input that passes [`Self::is_image`]. It takes the first image until `content` is changed.
    pub fn new(declared: &DeclaredTensor) -> Result<Self> {
        let name = &declared.name;
        let shape = declared.shape_text();
        let data_type = pixel_type(declared)?;
        let (batch_axis, image_axes) = declared.shape.split_at(declared.shape.len() - IMAGE_AXES);
        if let [Some(batch @ 2..)] = batch_axis {
            return Err(bad_input!("the input `{name}` ({shape}) has a fixed batch of {batch}; export with batch=1"));
        }
        let Some(axes) = ImageAxes::new(name, image_axes) else {
            return Err(bad_input!(
                "the input `{name}` ({shape}) is not a picture with 1, 3, 4 or 6 channels, in NCHW or NHWC; export \
                 with a fixed channel count"
            ));
        };
        let has_batch_axis = !batch_axis.is_empty();
        Ok(Self { name: name.clone(), data_type, has_batch_axis, axes, content: Content::First })
    }

    /// Whether it has more channels than one colour image, and so takes two images.
    pub fn is_stacked(&self) -> bool {
        self.axes.channels > 3
    }

    /// The input with its shape fixed at `size`.
    pub fn at_size(&self, size: Size) -> ModelInput {
        let ImageAxes { channels, interleaved, .. } = self.axes;
        let height = size.height as usize;
        let width = size.width as usize;
        let mut shape = if interleaved { vec![height, width, channels] } else { vec![channels, height, width] };
        if self.has_batch_axis {
            shape.insert(0, 1);
        }
        ModelInput {
            tensor: TensorInfo { name: self.name.clone(), data_type: self.data_type, shape },
            role: Role::Picture { content: self.content, channels: channels as u32, interleaved },
        }
    }
}

impl ImageAxes {
    fn new(input_name: &str, lengths: &[Option<usize>]) -> Option<Self> {
        match *lengths {
            [Some(channels @ (1 | 3 | 4 | 6)), height, width] => {
                Some(Self { channels, interleaved: false, width, height })
            }
            [height, width, Some(channels @ (1 | 3 | 4 | 6))] => {
                Some(Self { channels, interleaved: true, width, height })
            }
            // Hugging Face's exporter leaves even the channels dynamic.
            [None, height, width] if input_name == "pixel_values" => {
                Some(Self { channels: 3, interleaved: false, width, height })
            }
            _ => None,
        }
    }
}

fn pixel_type(declared: &DeclaredTensor) -> Result<DataType> {
    let DeclaredTensor { name, onnx_type, .. } = declared;
    match onnx::data_type(*onnx_type) {
        Some(data_type) if data_type.is_float() || data_type == DataType::Uint8 => Ok(data_type),
        _ if *onnx_type == element::INT8 => {
            Err(bad_input!("the input `{name}` is INT8, which cannot hold 255; export it as FP32, FP16 or UINT8"))
        }
        _ => Err(bad_input!("the input `{name}` has ONNX type {onnx_type}; export it as FP32, FP16 or UINT8")),
    }
}
