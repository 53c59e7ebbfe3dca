//! The types, shapes and values of a network's inputs and outputs.

use half::f16;
use serde::{Deserialize, Serialize};

/// The element types that can cross a network's boundary. The numbers are shared with the CUDA kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DataType {
    Fp32 = 0,
    Fp16 = 1,
    Uint8 = 2,
    Int32 = 3,
    Int64 = 4,
    Bool = 5,
}

impl DataType {
    /// The size of one element.
    pub fn bytes(self) -> usize {
        match self {
            Self::Uint8 | Self::Bool => 1,
            Self::Fp16 => 2,
            Self::Fp32 | Self::Int32 => 4,
            Self::Int64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Fp32 | Self::Fp16)
    }

    /// `values` as little-endian elements of this type. Whole-number types round to the nearest.
    pub fn encode(self, values: &[f32]) -> Vec<u8> {
        let values = values.iter();
        match self {
            Self::Fp32 => values.flat_map(|value| value.to_le_bytes()).collect(),
            Self::Fp16 => values.flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
            Self::Uint8 | Self::Bool => values.map(|&value| (value + 0.5) as u8).collect(),
            Self::Int32 => values.flat_map(|value| (value.round() as i32).to_le_bytes()).collect(),
            Self::Int64 => values.flat_map(|value| (value.round() as i64).to_le_bytes()).collect(),
        }
    }

    /// Little-endian elements of this type as FP32.
    pub fn decode(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::Fp32 => decode_each(bytes, f32::from_le_bytes),
            Self::Fp16 => decode_each(bytes, |element| f16::from_le_bytes(element).to_f32()),
            Self::Uint8 | Self::Bool => bytes.iter().map(|&byte| f32::from(byte)).collect(),
            Self::Int32 => decode_each(bytes, |element| i32::from_le_bytes(element) as f32),
            Self::Int64 => decode_each(bytes, |element| i64::from_le_bytes(element) as f32),
        }
    }
}

/// Decodes every `SIZE` bytes. Any that are left over are ignored.
fn decode_each<const SIZE: usize>(bytes: &[u8], decode: impl Fn([u8; SIZE]) -> f32) -> Vec<f32> {
    let (elements, _) = bytes.as_chunks();
    elements.iter().map(|&element| decode(element)).collect()
}

impl std::fmt::Display for DataType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

/// A network input or output with every dimension known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TensorInfo {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: DataType,
    pub shape: Vec<usize>,
}

impl TensorInfo {
    /// The most elements in any input or output.
    pub const MAX_ELEMENTS: usize = 1 << 27;

    /// It saturates, so that an absurd shape fails a comparison with [`Self::MAX_ELEMENTS`].
    pub fn elements(&self) -> usize {
        self.shape.iter().fold(1, |product, &side| product.saturating_mul(side))
    }
}

impl std::fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` {} {}", self.name, self.data_type, shape_text(&self.shape))
    }
}

/// As in `1x3x640x640`.
pub fn shape_text<T: ToString>(shape: &[T]) -> String {
    shape.iter().map(T::to_string).collect::<Vec<_>>().join("x")
}

/// A tensor's values, whatever their type, as FP32.
pub type Tensor = Vec<f32>;
