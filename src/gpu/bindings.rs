//! The device memory of an engine's inputs and outputs, checked against what the kernels will do with it.

use super::cuda::{DeviceMemory, Stream};
use super::format::EngineTensor;
use super::tensorrt::Context;
use crate::domain::{DataType, Tensor, TensorInfo};
use crate::error::{Error, Result, failure};
use crate::netspec::{Candidate, Columns, Content, InputKind, InputLayout, IoSpec, OutputLayout};

/// One of an engine's tensors, in memory of its size.
pub struct DeviceTensor {
    pub form: EngineTensor,
    pub memory: DeviceMemory,
}

impl DeviceTensor {
    /// Filled with `values`, repeated; with none, with zeros.
    pub fn new(form: &EngineTensor, values: &[f32], stream: &Stream) -> Result<Self> {
        let bytes = form.encode(values.iter().copied().cycle());
        Ok(Self { form: form.clone(), memory: DeviceMemory::holding(stream, &bytes)? })
    }

    pub fn info(&self) -> &TensorInfo {
        &self.form.info
    }

    pub fn read(&self, stream: &Stream) -> Result<Tensor> {
        // SAFETY: the memory was allocated with the tensor's size.
        let bytes = unsafe { self.memory.read(stream, self.form.bytes()) }?;
        Ok(self.form.decode(&bytes))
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
    pub fn new(tensors: &[EngineTensor], spec: &IoSpec, stream: &Stream) -> Result<Self> {
        let allocate = |wanted: &TensorInfo, values: &[f32]| {
            let form = tensors.iter().find(|tensor| tensor.info.name == wanted.name);
            DeviceTensor::new(form.ok_or_else(|| mismatch(&wanted.name))?, values, stream)
        };
        let mut images = Vec::new();
        let mut constants = Vec::new();
        for (wanted, kind) in &spec.inputs {
            match kind {
                InputKind::Constant(values) => constants.push(allocate(wanted, values)?),
                InputKind::Image(layout) => {
                    let tensor = allocate(wanted, &[])?;
                    if !can_hold(&tensor.form, layout) {
                        return Err(mismatch(tensor.info()));
                    }
                    images.push((*layout, tensor));
                }
            }
        }
        let mut outputs = Vec::new();
        for wanted in &spec.outputs {
            let tensor = allocate(wanted, &[])?;
            if tensor.info().shape != wanted.shape {
                return Err(mismatch(tensor.info()));
            }
            outputs.push(tensor);
        }
        let lengths: Vec<usize> = outputs.iter().map(|tensor| tensor.info().elements()).collect();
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
            unsafe { context.set_address(&tensor.info().name, tensor.memory.raw) }?;
        }
        Ok(())
    }

    /// The most that a run sends back: every prediction as a candidate or, with no layouts, the whole outputs.
    pub fn result_bytes(&self) -> usize {
        if self.layouts.is_empty() {
            self.outputs.iter().map(|tensor| tensor.form.bytes()).sum()
        } else {
            self.layouts.iter().map(|layout| layout.most_candidates() * size_of::<Candidate>()).sum()
        }
    }
}

/// Whether the `preprocess` kernel can write `layout` into that tensor.
fn can_hold(form: &EngineTensor, layout: &InputLayout) -> bool {
    let tensor = &form.info;
    let channels = if layout.content == Content::Stacked { [4, 6] } else { [1, 3] };
    let writable = matches!(tensor.data_type, DataType::Fp32 | DataType::Fp16 | DataType::Uint8);
    let has_its_pixels = form.pixel_step().is_none() || tensor.shape[1] == layout.channels as usize;
    writable && has_its_pixels && tensor.elements() == layout.elements() && channels.contains(&layout.channels)
}

/// Whether the `filter` kernel reads the types and formats of the tensors that `layout` names. It must fit them.
fn can_read(layout: &OutputLayout, outputs: &[DeviceTensor]) -> bool {
    let type_of = |columns: &Columns| outputs[columns.tensor as usize].info().data_type;
    let floats = [Some(layout.scores), Some(layout.boxes), layout.objectness_column(), layout.background_column()];
    let is_number = |columns: &Columns| !matches!(type_of(columns), DataType::Uint8 | DataType::Bool);
    let can_follow = |columns: &Columns| outputs[columns.tensor as usize].form.can_translate(*columns, layout);
    floats.iter().flatten().all(|columns| type_of(columns).is_float() && can_follow(columns))
        && layout.class_at.iter().all(|columns| is_number(columns) && can_follow(columns))
}
