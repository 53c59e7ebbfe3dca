//! Probes a graph: runs it once on a test image, for the true shapes of its tensors and an idea of their values.

use super::description::{ModelInput, Role};
use super::graph::Graph;
use super::onnx::{DeclaredTensor, data_type, value_info};
use super::reference::Reference;
use super::tensor_types;
use crate::domain::{DataType, Tensor, TensorInfo};
use crate::error::Result;

/// The test image is a ramp of middle greys that repeats after this many values. A prime does not line up with rows.
const RAMP_LENGTH: usize = 251;
/// The ramp's darkest grey and its rise, as shares of white.
const RAMP_START: f32 = 0.4;
const RAMP_RISE: f32 = 0.2;

/// A tensor that may be read as a detector's output, and what it held for the test image.
pub struct ProbedOutput {
    pub tensor: TensorInfo,
    /// `None` if the CPU back end cannot run the graph.
    pub values: Option<Tensor>,
}

/// A tensor to compute.
struct WantedTensor<'a> {
    name: &'a str,
    /// `None` if the type is unknown, or one that no back end reads. Such a tensor is left out of the result.
    data_type: Option<DataType>,
}

/// Probes the graph's own outputs.
pub fn graph_outputs(graph: &Graph, inputs: &[ModelInput]) -> Result<Vec<ProbedOutput>> {
    let outputs = graph.outputs();
    let mut wanted = Vec::new();
    for output in &outputs {
        wanted.push(WantedTensor { name: &output.name, data_type: data_type(output.onnx_type) });
    }
    run(graph, inputs, &wanted)
}

/// Probes the tensors with these names, wherever they lie in the graph.
pub fn inner_tensors(graph: &Graph, inputs: &[ModelInput], names: &[String]) -> Result<Vec<ProbedOutput>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let types = tensor_types::infer(graph);
    let mut wanted = Vec::new();
    for name in names {
        let onnx_type = types.get(name).copied();
        wanted.push(WantedTensor { name, data_type: onnx_type.and_then(data_type) });
    }
    run(graph, inputs, &wanted)
}

/// The outputs as the file declares them, without values. `None` unless every axis but the batch is fixed.
pub fn declared_outputs(graph: &Graph) -> Option<Vec<ProbedOutput>> {
    graph.outputs().into_iter().map(as_declared).collect()
}

fn as_declared(output: DeclaredTensor) -> Option<ProbedOutput> {
    let (batch, other_axes) = output.shape.split_first()?;
    let mut shape = vec![batch.unwrap_or(1)];
    for &length in other_axes {
        shape.push(length?);
    }
    let tensor = TensorInfo { name: output.name, data_type: data_type(output.onnx_type)?, shape };
    Some(ProbedOutput { tensor, values: None })
}

fn run(graph: &Graph, inputs: &[ModelInput], wanted: &[WantedTensor]) -> Result<Vec<ProbedOutput>> {
    let input_tensors: Vec<TensorInfo> = inputs.iter().map(|input| input.tensor.clone()).collect();
    let mut declarations = Vec::new();
    for tensor in wanted {
        declarations.push(value_info(tensor.name, tensor.data_type.unwrap_or(DataType::Fp32), None));
    }
    let part = graph.extract(&input_tensors, &declarations);

    let part_inputs = part.inputs();
    let is_used = |input: &&ModelInput| part_inputs.iter().any(|used| used.name == input.tensor.name);
    let input_values: Vec<Tensor> = inputs.iter().filter(is_used).map(test_values).collect();
    let results = Reference::new(part)?.run(&input_values)?;

    let mut outputs = Vec::new();
    for (wanted, (shape, values)) in wanted.iter().zip(results) {
        if let Some(data_type) = wanted.data_type {
            let tensor = TensorInfo { name: wanted.name.to_owned(), data_type, shape };
            outputs.push(ProbedOutput { tensor, values: Some(values) });
        }
    }
    Ok(outputs)
}

fn test_values(input: &ModelInput) -> Tensor {
    let white = if input.tensor.data_type == DataType::Uint8 { 255.0 } else { 1.0 };
    let value_at = |index: usize| match &input.role {
        Role::Constant(values) => values[index % values.len()],
        Role::Picture { .. } => {
            let step = (index % RAMP_LENGTH) as f32;
            white * (RAMP_START + RAMP_RISE * step / RAMP_LENGTH as f32)
        }
    };
    (0..input.tensor.elements()).map(value_at).collect()
}
