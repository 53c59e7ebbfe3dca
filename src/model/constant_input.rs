//! Chooses the values for an input beside the image: an image size, a scale or a pixel mask.
//!
//! A size is given as the image input's own, and a scale as 1, so that boxes come back in input pixels.

use super::description::{ModelInput, Role};
use super::onnx::{DeclaredTensor, data_type};
use crate::domain::{Size, TensorInfo};
use crate::error::{Result, bad_input};

/// The input with its shape and values fixed, for images of `size`.
pub fn at_size(declared: &DeclaredTensor, size: Size) -> Result<ModelInput> {
    recognise(declared, size).ok_or_else(|| {
        bad_input!(
            "the input `{}` ({}) is not a picture, an image size, a scale or a pixel mask; export with it as a \
             constant",
            declared.name,
            declared.shape_text()
        )
    })
}

fn recognise(declared: &DeclaredTensor, size: Size) -> Option<ModelInput> {
    let name = declared.name.to_lowercase();
    match declared.shape[..] {
        [_, _, _] if name.contains("mask") => {
            let mask_shape = [1, size.height as usize, size.width as usize];
            constant(declared, &mask_shape, vec![1.0])
        }
        [None | Some(2)] => constant(declared, &[2], size_or_scale(&name, size)?),
        [None | Some(1), None | Some(2)] => constant(declared, &[1, 2], size_or_scale(&name, size)?),
        _ => None,
    }
}

/// The values for an input of two numbers, going by its name in lower case.
fn size_or_scale(name: &str, size: Size) -> Option<Vec<f32>> {
    let width = size.width as f32;
    let height = size.height as f32;
    if name.contains("scale") {
        return Some(vec![1.0]);
    }
    // RT-DETR's own exporter wants the width first, and all others the height.
    if name.contains("orig_target_size") || name.ends_with("wh") {
        return Some(vec![width, height]);
    }
    // For a square input the order does not matter, so any name will do.
    if name.contains("size") || name.contains("shape") || size.width == size.height {
        return Some(vec![height, width]);
    }
    None
}

/// `default_shape` gives the length of each axis that the file leaves dynamic.
fn constant(declared: &DeclaredTensor, default_shape: &[usize], values: Vec<f32>) -> Option<ModelInput> {
    let data_type = data_type(declared.onnx_type)?;
    let shape = declared.shape.iter().zip(default_shape).map(|(fixed, &default)| fixed.unwrap_or(default)).collect();
    let tensor = TensorInfo { name: declared.name.clone(), data_type, shape };
    if tensor.elements() > TensorInfo::MAX_ELEMENTS {
        return None;
    }
    Some(ModelInput { tensor, role: Role::Constant(values) })
}
