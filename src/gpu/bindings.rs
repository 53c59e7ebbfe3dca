//! The device memory of an engine's inputs and outputs, checked against what the kernels will do with it.

use super::cuda::{DeviceMemory, Stream};
use super::params::{Candidate, Content, Feed, Fill, Table, Wiring};
use super::tensorrt::Context;
use crate::domain::{DataType, Tensor, TensorInfo};
use crate::error::{Result, failure};

pub struct Bound {
    pub info: TensorInfo,
    pub memory: DeviceMemory,
}

impl Bound {
    pub fn read(&self, stream: &Stream) -> Result<Tensor> {
        // SAFETY: the memory was allocated with the tensor's size.
        Ok(self.info.data_type.decode(&unsafe { self.memory.read(stream, self.info.bytes()) }?))
    }
}

/// Every fill and table is known to fit its tensors.
pub struct Bindings {
    pub pictures: Vec<(Fill, Bound)>,
    _constants: Vec<DeviceMemory>,
    pub outputs: Vec<Bound>,
    pub tables: Vec<Table>,
}

impl Bindings {
    /// Binds by name. Types and shapes come from the engine, and must be able to hold what `wiring` describes.
    ///
    /// # Safety
    /// `context` must not run once the result, or an error, has been dropped.
    pub unsafe fn new(
        mut context: Option<&mut Context>,
        tensors: &[TensorInfo],
        wiring: &Wiring,
        stream: &Stream,
    ) -> Result<Self> {
        let mismatch = |what: &dyn std::fmt::Display| failure!("the engine's tensor {what} does not match the model");
        let mut attach = |name: &str, values: &[f32]| -> Result<Bound> {
            let info = tensors.iter().find(|tensor| tensor.name == name).ok_or_else(|| mismatch(&name))?.clone();
            let values: Vec<f32> = values.iter().copied().cycle().take(info.elements()).collect();
            let mut bytes = info.data_type.encode(&values);
            bytes.resize(info.bytes(), 0);
            let memory = DeviceMemory::holding(stream, &bytes)?;
            if let Some(context) = &mut context {
                // SAFETY: the memory has the tensor's size, and the caller keeps it for as long as the context runs.
                unsafe { context.set_address(name, memory.raw) }?;
            }
            Ok(Bound { info, memory })
        };
        let (mut pictures, mut constants, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        for (name, feed) in &wiring.inputs {
            match feed {
                Feed::Constant(values) => constants.push(attach(name, values)?.memory),
                Feed::Picture(fill) => {
                    let bound = attach(name, &[])?;
                    let channels: &[u32] = if fill.content == Content::Stacked as u32 { &[4, 6] } else { &[1, 3] };
                    let writable = matches!(bound.info.data_type, DataType::Fp32 | DataType::Fp16 | DataType::Uint8);
                    if !writable || bound.info.elements() != fill.elements() || !channels.contains(&fill.channels) {
                        return Err(mismatch(&bound.info));
                    }
                    pictures.push((Fill { data_type: bound.info.data_type as u32, ..*fill }, bound));
                }
            }
        }
        for expected in &wiring.outputs {
            let bound = attach(&expected.name, &[])?;
            if bound.info.shape != expected.shape || !(wiring.tables.is_empty() || bound.info.data_type.is_float()) {
                return Err(mismatch(&bound.info));
            }
            outputs.push(bound);
        }
        let lengths: Vec<usize> = outputs.iter().map(|bound| bound.info.elements()).collect();
        if tensors.len() != wiring.inputs.len() + outputs.len()
            || !wiring.tables.iter().all(|table| table.fits(&lengths))
        {
            return Err(mismatch(&"list"));
        }
        Ok(Self { pictures, _constants: constants, outputs, tables: wiring.tables.clone() })
    }

    /// The most that a run sends back: every row as a candidate or, with no tables, the whole outputs.
    pub fn result_bytes(&self) -> usize {
        if self.tables.is_empty() {
            self.outputs.iter().map(|bound| bound.info.bytes()).sum()
        } else {
            self.tables.iter().map(|table| table.rows as usize * size_of::<Candidate>()).sum()
        }
    }
}
