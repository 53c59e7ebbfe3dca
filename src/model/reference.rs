//! Runs a graph in FP32 on the CPU with tract: the CPU back end, and the reference for every engine.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tract_onnx::prelude::*;
use tract_onnx::tract_core::plan::{SimplePlan, eval};

use super::Graph;
use super::graph::data_type;
use crate::domain::{self, DataType};
use crate::error::{Result, bad_input};

/// A tensor's shape and values.
pub type Output = (Vec<usize>, domain::Tensor);

#[derive(Clone)]
pub struct Reference {
    plan: Arc<TypedRunnableModel>,
    inputs: Vec<(Vec<usize>, DatumType)>,
}

/// tract panics on some graphs that it does not understand.
fn guarded<T>(work: impl FnOnce() -> TractResult<T>) -> Result<T> {
    let why = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => format!("{error:#}"),
        Err(panic) => panic.downcast::<String>().map_or_else(|_| "it does not understand the graph".into(), |why| *why),
    };
    Err(bad_input!("the CPU back end cannot run this model: {}", &why[..why.floor_char_boundary(600)]))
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

    fn load(graph: Graph, finish: fn(TypedModel) -> TractResult<TypedModel>) -> Result<Self> {
        let input = |input: super::graph::Declared| {
            let kind = match data_type(input.onnx_type) {
                Some(DataType::Uint8) => DatumType::U8,
                Some(DataType::Int32) => DatumType::I32,
                Some(DataType::Int64) => DatumType::I64,
                Some(DataType::Bool) => DatumType::Bool,
                _ => DatumType::F32,
            };
            (input.shape.iter().map(|side| side.unwrap_or(1)).collect(), kind)
        };
        let inputs = graph.inputs().into_iter().map(input).collect();
        let proto = graph.widened().into_model();
        let plan = guarded(|| {
            let onnx = tract_onnx::onnx().with_ignore_output_shapes(true).with_ignore_output_types(true);
            let model = onnx.model_for_proto_model(&proto)?;
            drop(proto);
            SimplePlan::new(finish(model.into_typed()?)?)
        })?;
        Ok(Self { plan, inputs })
    }

    fn tensors(&self, inputs: &[domain::Tensor]) -> TractResult<TVec<TValue>> {
        let tensor = |(values, (shape, kind)): (&domain::Tensor, &(Vec<usize>, DatumType))| {
            Ok(match kind {
                DatumType::F32 => Tensor::from_shape(shape, values)?,
                DatumType::U8 => Tensor::from_shape(shape, &DataType::Uint8.encode(values))?,
                _ => Tensor::from_shape(shape, values)?.cast_to_dt(*kind)?.into_owned(),
            }
            .into_tvalue())
        };
        inputs.iter().zip(&self.inputs).map(tensor).collect()
    }

    /// Inputs and outputs are in the graph's order.
    pub fn run(&self, inputs: &[domain::Tensor]) -> Result<Vec<Output>> {
        guarded(|| {
            let outputs = self.plan.run(self.tensors(inputs)?)?;
            outputs.iter().map(|output| Ok((output.shape().to_vec(), floats(output, <[f32]>::to_vec)?))).collect()
        })
    }

    /// Adds to `found` the tensors that hold a finite value beyond `limit` for these inputs.
    pub fn find_large(&self, inputs: &[domain::Tensor], limit: f32, found: &mut BTreeSet<String>) -> Result<()> {
        let model = self.plan.model();
        guarded(|| {
            let mut state = self.plan.spawn()?;
            state.run_plan_with_eval(self.tensors(inputs)?, |context, op, node, inputs| {
                let outputs = eval(context, op, node, inputs)?;
                for (slot, output) in outputs.iter().enumerate().filter(|(_, output)| output.datum_type().is_float()) {
                    if floats(output, |values| values.iter().any(|value| value.is_finite() && value.abs() > limit))? {
                        found.insert(model.outlet_label(OutletId::new(node.id, slot)).unwrap_or(&node.name).to_owned());
                    }
                }
                TractResult::Ok(outputs)
            })?;
            Ok(())
        })
    }
}

fn floats<T>(tensor: &Tensor, read: impl FnOnce(&[f32]) -> T) -> TractResult<T> {
    Ok(read(tensor.cast_to::<f32>()?.try_as_plain_ram()?.as_slice()?))
}
