//! Computes chosen tensors of a graph on the CPU, for their true shapes and their values.

use super::description::{ModelInput, Role};
use super::graph::Graph;
use super::onnx::{DeclaredTensor, data_type, value_info};
use super::reference::Reference;
use super::tensor_types;
use crate::domain::{DataType, Tensor, TensorInfo};
use crate::error::{Result, bad_input};

/// The shapes are found on a picture of this share of white.
const GREY: f32 = 0.5;

/// The part of a graph that computes some tensors, ready to run.
pub struct Probe {
    reference: Reference,
    /// Those that the tensors are computed from.
    pub inputs: Vec<ModelInput>,
    pub outputs: Vec<TensorInfo>,
}

impl Probe {
    /// The tensors may lie anywhere in the graph. One of a type that no back end reads is left out.
    pub fn new(graph: &Graph, inputs: &[ModelInput], names: &[String]) -> Result<Self> {
        let mut types = tensor_types::infer(graph);
        types.extend(graph.outputs().into_iter().map(|output| (output.name, output.onnx_type)));
        let mut outputs = Vec::new();
        for name in names {
            if let Some(data_type) = types.get(name).copied().and_then(data_type) {
                outputs.push(TensorInfo { name: name.clone(), data_type, shape: Vec::new() });
            }
        }
        let declarations: Vec<_> =
            outputs.iter().map(|output| value_info(&output.name, output.data_type, None)).collect();
        let input_tensors: Vec<TensorInfo> = inputs.iter().map(|input| input.tensor.clone()).collect();
        let part = graph.extract(&input_tensors, &declarations);

        let used = part.inputs();
        let mut inputs = inputs.to_vec();
        inputs.retain(|input| used.iter().any(|used| used.name == input.tensor.name));
        let reference = Reference::new(part)?;
        for (output, (shape, _)) in outputs.iter_mut().zip(reference.run(&grey_values(&inputs))?) {
            output.shape = shape;
        }
        Ok(Self { reference, inputs, outputs })
    }

    /// The outputs' values, for values of the inputs.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut outputs = Vec::new();
        for ((shape, values), expected) in self.reference.run(inputs)?.into_iter().zip(&self.outputs) {
            if shape != expected.shape {
                return Err(bad_input!(
                    "the shape of the output {expected} changes with the picture; export without post-processing"
                ));
            }
            outputs.push(values);
        }
        Ok(outputs)
    }

    pub fn run_on_grey(&self) -> Result<Vec<Tensor>> {
        self.run(&grey_values(&self.inputs))
    }
}

/// These outputs as the file declares them. `None` unless every axis but the batch is fixed.
pub fn declared_outputs(graph: &Graph, names: &[String]) -> Option<Vec<TensorInfo>> {
    let declared = graph.outputs();
    names.iter().map(|name| as_declared(declared.iter().find(|output| output.name == *name)?)).collect()
}

fn as_declared(output: &DeclaredTensor) -> Option<TensorInfo> {
    let (batch, other_axes) = output.shape.split_first()?;
    let mut shape = vec![batch.unwrap_or(1)];
    for &length in other_axes {
        shape.push(length?);
    }
    Some(TensorInfo { name: output.name.clone(), data_type: data_type(output.onnx_type)?, shape })
}

fn grey_values(inputs: &[ModelInput]) -> Vec<Tensor> {
    let mut tensors = Vec::new();
    for ModelInput { tensor, role } in inputs {
        let white = if tensor.data_type == DataType::Uint8 { 255.0 } else { 1.0 };
        tensors.push(match role {
            Role::Constant(values) => values.iter().copied().cycle().take(tensor.elements()).collect(),
            Role::Picture { .. } => vec![GREY * white; tensor.elements()],
        });
    }
    tensors
}
