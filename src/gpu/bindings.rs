//! The device memory of an engine's inputs and outputs, checked against what the kernels will do with it.

use super::cuda::{DeviceMemory, Stream};
use super::tensorrt::Context;
use crate::domain::{DataType, Tensor, TensorInfo};
use crate::error::{Error, Result, failure};
use crate::netspec::{Candidate, Columns, Content, InputKind, InputLayout, IoSpec, OutputLayout};

/// One of an engine's tensors, in memory of its size.
pub struct DeviceTensor {
    pub info: TensorInfo,
    pub memory: DeviceMemory,
}

impl DeviceTensor {
    /// Filled with `values`, repeated; with none, with zeros.
    pub fn new(info: &TensorInfo, values: &[f32], stream: &Stream) -> Result<Self> {
        let values: Vec<f32> = values.iter().copied().cycle().take(info.elements()).collect();
        let mut bytes = info.data_type.encode(&values);
        bytes.resize(info.bytes(), 0);
        Ok(Self { info: info.clone(), memory: DeviceMemory::holding(stream, &bytes)? })
    }

    pub fn read(&self, stream: &Stream) -> Result<Tensor> {
        // SAFETY: the memory was allocated with the tensor's size.
        let bytes = unsafe { self.memory.read(stream, self.info.bytes()) }?;
        Ok(self.info.data_type.decode(&bytes))
    }
}

/// All of an engine's tensors. Every input and output layout is known to fit its tensors.
pub struct Bindings {
    pub images: Vec<(InputLayout, DeviceTensor)>,
    /// Written once, and kept for the engine to read.
    constants: Vec<DeviceTensor>,
    pub outputs: Vec<DeviceTensor>,
    pub layouts: Vec<OutputLayout>,
}

fn mismatch(what: impl std::fmt::Display) -> Error {
    failure!("the engine's tensor {what} does not match the model")
}

impl Bindings {
    /// Matches by name. Types and shapes come from the engine's `tensors`, and must be able to hold what `spec` says.
    pub fn new(tensors: &[TensorInfo], spec: &IoSpec, stream: &Stream) -> Result<Self> {
        let allocate = |wanted: &TensorInfo, values: &[f32]| {
            let info = tensors.iter().find(|tensor| tensor.name == wanted.name);
            DeviceTensor::new(info.ok_or_else(|| mismatch(&wanted.name))?, values, stream)
        };
        let mut images = Vec::new();
        let mut constants = Vec::new();
        for (wanted, kind) in &spec.inputs {
            match kind {
                InputKind::Constant(values) => constants.push(allocate(wanted, values)?),
                InputKind::Image(layout) => {
                    let tensor = allocate(wanted, &[])?;
                    if !can_hold(&tensor.info, layout) {
                        return Err(mismatch(&tensor.info));
                    }
                    images.push((*layout, tensor));
                }
            }
        }
        let mut outputs = Vec::new();
        for wanted in &spec.outputs {
            let tensor = allocate(wanted, &[])?;
            if tensor.info.shape != wanted.shape {
                return Err(mismatch(&tensor.info));
            }
            outputs.push(tensor);
        }
        let lengths: Vec<usize> = outputs.iter().map(|tensor| tensor.info.elements()).collect();
        let all_bound = tensors.len() == spec.inputs.len() + outputs.len();
        if !all_bound || !spec.layouts.iter().all(|layout| layout.fits(&lengths) && can_read(layout, &outputs)) {
            return Err(mismatch("list"));
        }
        Ok(Self { images, constants, outputs, layouts: spec.layouts.clone() })
    }

    /// Gives `context` the address of every tensor.
    ///
    /// # Safety
    /// `context` must not run once these bindings have been dropped.
    pub unsafe fn attach(&self, context: &mut Context) -> Result<()> {
        let images = self.images.iter().map(|(_, tensor)| tensor);
        for tensor in images.chain(&self.constants).chain(&self.outputs) {
            // SAFETY: the memory has the tensor's size, and the caller keeps it for as long as the context runs.
            unsafe { context.set_address(&tensor.info.name, tensor.memory.raw) }?;
        }
        Ok(())
    }

    /// The most that a run sends back: every prediction as a candidate or, with no layouts, the whole outputs.
    pub fn result_bytes(&self) -> usize {
        if self.layouts.is_empty() {
            self.outputs.iter().map(|tensor| tensor.info.bytes()).sum()
        } else {
            self.layouts.iter().map(|layout| layout.most_candidates() * size_of::<Candidate>()).sum()
        }
    }
}

/// Whether the `preprocess` kernel can write `layout` into that tensor.
fn can_hold(tensor: &TensorInfo, layout: &InputLayout) -> bool {
    let channels = if layout.content == Content::Stacked { [4, 6] } else { [1, 3] };
    let writable = matches!(tensor.data_type, DataType::Fp32 | DataType::Fp16 | DataType::Uint8);
    writable && tensor.elements() == layout.elements() && channels.contains(&layout.channels)
}

/// Whether the `filter` kernel reads the types of the tensors that `layout` names. It must fit them.
fn can_read(layout: &OutputLayout, outputs: &[DeviceTensor]) -> bool {
    let type_of = |columns: &Columns| outputs[columns.tensor as usize].info.data_type;
    let floats = [Some(layout.scores), Some(layout.boxes), layout.objectness_column(), layout.background_column()];
    let is_number = |columns: &Columns| !matches!(type_of(columns), DataType::Uint8 | DataType::Bool);
    floats.iter().flatten().all(|columns| type_of(columns).is_float()) && layout.class_at.iter().all(is_number)
}
