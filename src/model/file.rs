//! Reads a model file and checks that it is whole.

use std::io::ErrorKind;
use std::path::Path;

use prost::Message;
use tract_onnx::pb::{ModelProto, TensorProto};

use super::description::Description;
use super::external_weights::{MAX_MODEL_BYTES, WeightsReader, is_external};
use super::graph::{Graph, declare};
use super::onnx::{element, stored_tensors_mut};
use super::unroll::Unrolled;
use super::wrong_format::{self, EXPORT_ADVICE};
use crate::domain::TensorInfo;
use crate::error::{Error, Result, bad_input, failure};
use crate::store;

/// An ONNX model in memory, with all its weights.
pub struct ModelFile {
    /// A self-contained ONNX file: the file itself, unless it had external weights.
    pub bytes: Vec<u8>,
    /// The hash of `bytes`, in hexadecimal.
    pub sha256: String,
    pub graph: Graph,
}

impl ModelFile {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = store::read(path, MAX_MODEL_BYTES).map_err(|error| match error.kind() {
            ErrorKind::FileTooLarge => bad_input!("the model is too large: {error}. Use a smaller model"),
            _ => Error::unreadable("the model", &error, "Give the path of an ONNX file that this user may read"),
        })?;
        Self::parse(bytes, store::parent(path))
    }

    /// Reads the file that `description` was made from, and fails if it has changed since.
    pub fn read_as(path: &Path, description: &Description) -> Result<Self> {
        // It was read well before, so the next start may succeed.
        let file = Self::read(path).map_err(|error| failure!("{error}"))?;
        if file.sha256 != description.sha256 {
            return Err(failure!("{} changed while it was being loaded; try again", path.display()));
        }
        Ok(file)
    }

    /// The graph that both back ends run: fixed shapes, and only the outputs that are read.
    pub fn graph_as(&self, description: &Description) -> Graph {
        let unrolled = if description.unrolled { Unrolled::new(&self.graph) } else { None };
        let graph = unrolled.as_ref().map_or(&self.graph, |unrolled| &unrolled.graph);
        let inputs: Vec<TensorInfo> = description.inputs.iter().map(|input| input.tensor.clone()).collect();
        let outputs: Vec<_> = description.outputs.iter().map(declare).collect();
        let part = graph.extract(&inputs, &outputs);
        match description.tailored_from {
            Some(exported) if exported != description.size => part.resized(exported, description.size),
            _ => part,
        }
    }

    /// `folder` is where any external weights lie.
    fn parse(mut bytes: Vec<u8>, folder: &Path) -> Result<Self> {
        if let Some(what) = wrong_format::identify(&bytes) {
            return Err(bad_input!("this is {what}"));
        }
        let mut model = ModelProto::decode(&bytes[..]).map_err(not_onnx)?;
        let graph = model.graph.as_mut().ok_or_else(|| not_onnx("it has no graph"))?;

        let mut weights_reader = WeightsReader::new(folder, bytes.len());
        let mut had_external_weights = false;
        for tensor in stored_tensors_mut(graph) {
            if is_external(tensor) {
                weights_reader.inline(tensor)?;
                had_external_weights = true;
            }
            check_length(tensor)?;
        }
        if had_external_weights {
            bytes = model.encode_to_vec();
        }
        let sha256 = store::sha256_hex(&bytes);
        Ok(Self { bytes, sha256, graph: Graph::new(model)? })
    }
}

fn not_onnx(why: impl std::fmt::Display) -> Error {
    bad_input!(
        "this is not an ONNX model, or it is cut short ({why}). Copy it again, or export it with {EXPORT_ADVICE}"
    )
}

/// Native parsers trust a tensor's shape, so it must agree with its data.
fn check_length(tensor: &TensorProto) -> Result<()> {
    let Some(element_bytes) = element_bytes(tensor.data_type) else { return Ok(()) };
    let bytes = if tensor.raw_data.is_empty() { listed_values(tensor) * element_bytes } else { tensor.raw_data.len() };
    if bytes_for_shape(&tensor.dims, element_bytes) == Some(bytes) {
        return Ok(());
    }
    let TensorProto { name, dims, .. } = tensor;
    Err(bad_input!("the weights `{name}` have shape {dims:?} but {bytes} bytes. The file is damaged: copy it again"))
}

/// The size of one element, for the types whose length is checked.
fn element_bytes(onnx_type: i32) -> Option<usize> {
    match onnx_type {
        element::UINT8 | element::INT8 | element::BOOL => Some(1),
        element::UINT16 | element::INT16 | element::FLOAT16 | element::BFLOAT16 => Some(2),
        element::FLOAT | element::INT32 => Some(4),
        element::INT64 | element::DOUBLE => Some(8),
        _ => None,
    }
}

/// How many values are in the list that ONNX uses for this type, in a tensor without raw bytes.
fn listed_values(tensor: &TensorProto) -> usize {
    match tensor.data_type {
        element::FLOAT => tensor.float_data.len(),
        element::INT64 => tensor.int64_data.len(),
        element::DOUBLE => tensor.double_data.len(),
        _ => tensor.int32_data.len(),
    }
}

/// `None` if an axis has a negative length, or the product overflows.
fn bytes_for_shape(shape: &[i64], element_bytes: usize) -> Option<usize> {
    let mut bytes = element_bytes;
    for &length in shape {
        let length = usize::try_from(length).ok()?;
        bytes = bytes.checked_mul(length)?;
    }
    Some(bytes)
}
