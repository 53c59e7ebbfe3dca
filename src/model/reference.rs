//! Runs a graph in FP32 on the CPU with tract: the CPU back end, and the reference for every engine.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tract_onnx::prelude::*;
use tract_onnx::tract_core::plan::{SimplePlan, eval};

use super::graph::Graph;
use super::onnx::{DeclaredTensor, data_type};
use crate::domain::{self, DataType};
use crate::error::{Error, Result};

/// tract's errors can be very long, so a message quotes only this many bytes of one.
const MAX_QUOTED_BYTES: usize = 600;

/// A tensor's shape and values.
pub type ShapeAndValues = (Vec<usize>, domain::Tensor);

/// A graph that is ready to run on the CPU. Clones share the weights.
#[derive(Clone)]
pub struct Reference {
    runnable: Arc<TypedRunnableModel>,
    /// In the graph's order.
    inputs: Vec<TractInput>,
}

impl Reference {
    /// `graph` must have fixed input shapes.
    pub fn new(graph: Graph) -> Result<Self> {
        Self::load(graph, TypedModel::into_optimized)
    }

    /// Slower to run, but every tensor of the file still exists under its name.
    pub fn unoptimised(graph: Graph) -> Result<Self> {
        Self::load(graph, Ok)
    }

    fn load(graph: Graph, optimise: fn(TypedModel) -> TractResult<TypedModel>) -> Result<Self> {
        let inputs = graph.inputs().iter().map(TractInput::new).collect();
        let proto = graph.widened().into_model();
        let runnable = catch_failure(|| {
            let parser = tract_onnx::onnx().with_ignore_output_shapes(true).with_ignore_output_types(true);
            let model = parser.model_for_proto_model(&proto)?;
            // tract has its own copy of the weights, so these are freed before it makes more.
            drop(proto);
            let model = optimise(model.into_typed()?)?;
            SimplePlan::new(model)
        })?;
        Ok(Self { runnable, inputs })
    }

    /// Inputs and outputs are in the graph's order.
    pub fn run(&self, inputs: &[domain::Tensor]) -> Result<Vec<ShapeAndValues>> {
        catch_failure(|| {
            let outputs = self.runnable.run(self.tract_inputs(inputs)?)?;
            let mut results = Vec::with_capacity(outputs.len());
            for output in &outputs {
                let values = with_floats(output, <[f32]>::to_vec)?;
                results.push((output.shape().to_vec(), values));
            }
            Ok(results)
        })
    }

    /// Adds to `found` the tensors that hold a finite value beyond `limit` for these inputs.
    pub fn find_large(&self, inputs: &[domain::Tensor], limit: f32, found: &mut BTreeSet<String>) -> Result<()> {
        let model = self.runnable.model();
        let any_too_large = |values: &[f32]| values.iter().any(|value| value.is_finite() && value.abs() > limit);
        catch_failure(|| {
            let mut state = self.runnable.spawn()?;
            state.run_plan_with_eval(self.tract_inputs(inputs)?, |context, operator, node, node_inputs| {
                let outputs = eval(context, operator, node, node_inputs)?;
                for (slot, output) in outputs.iter().enumerate() {
                    if output.datum_type().is_float() && with_floats(output, any_too_large)? {
                        let label = model.outlet_label(OutletId::new(node.id, slot));
                        found.insert(label.unwrap_or(&node.name).to_owned());
                    }
                }
                TractResult::Ok(outputs)
            })?;
            Ok(())
        })
    }

    fn tract_inputs(&self, inputs: &[domain::Tensor]) -> TractResult<TVec<TValue>> {
        let mut tensors = TVec::new();
        for (input, values) in self.inputs.iter().zip(inputs) {
            tensors.push(input.tensor(values)?.into_tvalue());
        }
        Ok(tensors)
    }
}

/// The form in which tract takes one of the graph's inputs.
#[derive(Clone)]
struct TractInput {
    shape: Vec<usize>,
    datum_type: DatumType,
}

impl TractInput {
    fn new(declared: &DeclaredTensor) -> Self {
        let datum_type = match data_type(declared.onnx_type) {
            Some(DataType::Uint8) => DatumType::U8,
            Some(DataType::Int32) => DatumType::I32,
            Some(DataType::Int64) => DatumType::I64,
            Some(DataType::Bool) => DatumType::Bool,
            // This covers FP16 too, because the graph is widened.
            _ => DatumType::F32,
        };
        let shape = declared.shape.iter().map(|length| length.unwrap_or(1)).collect();
        Self { shape, datum_type }
    }

    fn tensor(&self, values: &[f32]) -> TractResult<Tensor> {
        match self.datum_type {
            DatumType::F32 => Tensor::from_shape(&self.shape, values),
            DatumType::U8 => Tensor::from_shape(&self.shape, &DataType::Uint8.encode(values)),
            other => {
                let floats = Tensor::from_shape(&self.shape, values)?;
                Ok(floats.cast_to_dt(other)?.into_owned())
            }
        }
    }
}

/// Turns tract's errors into pitviper's, and its panics too: it panics on some graphs that it does not understand.
fn catch_failure<T>(work: impl FnOnce() -> TractResult<T>) -> Result<T> {
    let why = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => format!("{error:#}"),
        Err(panic) => match panic.downcast::<String>() {
            Ok(message) => *message,
            Err(_) => "it does not understand the graph".to_owned(),
        },
    };
    let quoted = &why[..why.floor_char_boundary(MAX_QUOTED_BYTES)];
    Err(Error::from_library(format!("the CPU back end cannot run this model: {quoted}")))
}

/// Lends the tensor's values to `read` as FP32, without a copy if they are FP32 already.
fn with_floats<T>(tensor: &Tensor, read: impl FnOnce(&[f32]) -> T) -> TractResult<T> {
    let floats = tensor.cast_to::<f32>()?;
    let in_memory = floats.try_as_plain_ram()?;
    Ok(read(in_memory.as_slice()?))
}
