//! The formats of an engine's inputs and outputs: those that the builder is offered, and those that it has chosen.

use std::ffi::{c_char, c_void};

use super::object::{CppObject, call, string_from_c};
use super::precision::FP16;
use super::slots::Abi;
use crate::gpu::format::Format;

/// Values of `nvinfer1::TensorFormat`.
pub const LINEAR: i32 = 0;
const HWC8: i32 = 2;
const CHW4: i32 = 3;

/// A picture input of the shape 1xCxHxW.
pub struct PlanarInput {
    pub name: String,
    pub channels: usize,
}

/// The format with that number, for a tensor of that shape, if the kernels can follow it.
pub fn format_of(number: i32, shape: &[usize]) -> Option<Format> {
    match (number, shape) {
        (LINEAR, _) => Some(Format::Linear),
        (HWC8, _) => Some(Format::ChannelsLast(8)),
        // With more channels than that, it has several planes.
        (CHW4, [_, 0..=4, _, _]) => Some(Format::ChannelsLast(4)),
        _ => None,
    }
}

/// Makes `pictures` and all the outputs FP16, and lets them have their channels last.
///
/// # Safety
/// `network` must be a live network of a TensorRT before 11, whose outputs are all 1xCxHxW maps of floats.
pub unsafe fn pack_ends(network: &CppObject, pictures: &[PlanarInput], abi: Abi) {
    // SAFETY: the signatures are the header's, and every index is below its count.
    unsafe {
        let allow = |tensor: &CppObject, formats: u32| {
            call!(tensor, TENSOR_SET_TYPE, (FP16 => i32));
            call!(tensor, TENSOR_SET_ALLOWED_FORMATS, (formats => u32));
        };
        for index in 0..call!(network, NETWORK_INPUT_COUNT, () -> i32) {
            let input = call!(network, NETWORK_INPUT, (index => i32) -> *mut c_void);
            let Some(input) = CppObject::public(input, abi) else { continue };
            let name = string_from_c(call!(input, TENSOR_NAME, () -> *const c_char));
            let Some(picture) = pictures.iter().find(|picture| picture.name == name) else { continue };
            let narrow = if picture.channels <= 4 { 1 << CHW4 } else { 0 };
            allow(&input, 1 << LINEAR | 1 << HWC8 | narrow);
        }
        for index in 0..call!(network, NETWORK_OUTPUT_COUNT, () -> i32) {
            let output = call!(network, NETWORK_OUTPUT, (index => i32) -> *mut c_void);
            if let Some(output) = CppObject::public(output, abi) {
                allow(&output, 1 << HWC8);
            }
        }
    }
}
