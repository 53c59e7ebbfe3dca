//! The precision of a parsed network's layers: FP16 for all that can take it, or FP32 for chosen ones.

use std::collections::HashSet;
use std::ffi::{c_char, c_void};

use super::object::{CppObject, call, string_from_c};
use super::slots::Abi;

/// The first two values of `nvinfer1::DataType`.
const FP32: i32 = 0;
pub const FP16: i32 = 1;

/// An `ILayer`, with its tensors.
struct NetworkLayer {
    object: CppObject,
    inputs: Vec<LayerTensor>,
    outputs: Vec<LayerTensor>,
}

impl NetworkLayer {
    fn tensors(&self) -> impl Iterator<Item = &LayerTensor> {
        self.inputs.iter().chain(&self.outputs)
    }

    fn touches(&self, names: &HashSet<&str>) -> bool {
        self.tensors().any(|tensor| names.contains(tensor.name.as_str()))
    }

    fn gives_floats(&self) -> bool {
        self.outputs.first().is_some_and(|tensor| tensor.is_float)
    }
}

/// An input or output of a layer.
struct LayerTensor {
    name: String,
    /// FP32 or FP16.
    is_float: bool,
}

impl LayerTensor {
    /// Whether the parser made this tensor, which then has no ONNX name.
    fn is_helper(&self) -> bool {
        self.is_float && (self.name.starts_with("(Unnamed") || self.name.starts_with("ONNXTRT_"))
    }
}

/// Holds in FP32 every layer that touches a named tensor, with the unnamed helpers and constants that the parser made
/// for the same node. Returns how many layers that is.
///
/// # Safety
/// `network` must be a live network of a TensorRT before 11.
pub unsafe fn pin_to_fp32(network: &CppObject, names: &[String], abi: Abi) -> usize {
    // SAFETY: passed on to the caller.
    let layers = unsafe { read_layers(network, abi) };
    let names = with_helpers(names, &layers);
    let mut pinned = 0;
    for layer in &layers {
        if !layer.gives_floats() || !layer.touches(&names) {
            continue;
        }
        // SAFETY: the layer belongs to the live network, and the signatures are the header's.
        unsafe {
            call!(layer.object, LAYER_SET_PRECISION, (FP32 => i32));
            for (index, output) in layer.outputs.iter().enumerate() {
                if output.is_float {
                    call!(layer.object, LAYER_SET_OUTPUT_TYPE, (index as i32 => i32, FP32 => i32));
                }
            }
        }
        pinned += 1;
    }
    pinned
}

/// Asks for FP16 in every layer of floats. The builder then times no FP32 kernels, nor the conversions to them.
///
/// # Safety
/// `network` must be a live network of a TensorRT before 11.
pub unsafe fn prefer_fp16(network: &CppObject, abi: Abi) {
    // SAFETY: the layers belong to the live network, and the signature is the header's.
    unsafe {
        for layer in read_layers(network, abi).iter().filter(|layer| layer.gives_floats()) {
            call!(layer.object, LAYER_SET_PRECISION, (FP16 => i32));
        }
    }
}

/// `names`, and every helper tensor that is joined to one of them by a layer or by a chain of other helpers.
fn with_helpers<'a>(names: &'a [String], layers: &'a [NetworkLayer]) -> HashSet<&'a str> {
    let mut all: HashSet<&str> = names.iter().map(String::as_str).collect();
    loop {
        let count_before = all.len();
        for layer in layers {
            if layer.touches(&all) {
                let helpers = layer.tensors().filter(|tensor| tensor.is_helper());
                all.extend(helpers.map(|tensor| tensor.name.as_str()));
            }
        }
        if all.len() == count_before {
            return all;
        }
    }
}

/// # Safety
/// `network` must be a live network.
unsafe fn read_layers(network: &CppObject, abi: Abi) -> Vec<NetworkLayer> {
    let mut layers = Vec::new();
    // SAFETY: the signatures are the header's, every index is below its count, and absent tensors are skipped.
    unsafe {
        for layer_index in 0..call!(network, NETWORK_LAYER_COUNT, () -> i32) {
            let layer = call!(network, NETWORK_LAYER, (layer_index => i32) -> *mut c_void);
            let Some(object) = CppObject::public(layer, abi) else { continue };
            let mut inputs = Vec::new();
            for index in 0..call!(object, LAYER_INPUT_COUNT, () -> i32) {
                let input = call!(object, LAYER_INPUT, (index => i32) -> *mut c_void);
                if let Some(input) = read_tensor(input, abi) {
                    inputs.push(input);
                }
            }
            let mut outputs = Vec::new();
            for index in 0..call!(object, LAYER_OUTPUT_COUNT, () -> i32) {
                let output = call!(object, LAYER_OUTPUT, (index => i32) -> *mut c_void);
                if let Some(output) = read_tensor(output, abi) {
                    outputs.push(output);
                }
            }
            layers.push(NetworkLayer { object, inputs, outputs });
        }
    }
    layers
}

/// # Safety
/// `pointer` must be null or a live `ITensor`.
unsafe fn read_tensor(pointer: *mut c_void, abi: Abi) -> Option<LayerTensor> {
    // SAFETY: the caller vouches for the pointer, and the signatures are the header's.
    unsafe {
        let tensor = CppObject::public(pointer, abi)?;
        let name = string_from_c(call!(tensor, TENSOR_NAME, () -> *const c_char));
        let data_type = call!(tensor, TENSOR_TYPE, () -> i32);
        Some(LayerTensor { name, is_float: data_type <= FP16 })
    }
}
