//! Turns an FP16 graph into an FP32 one.
//!
//! tract computes FP16 in software, hundreds of times slower, and the reference must not share the engine's rounding.

use half::f16;
use tract_onnx::pb::{GraphProto, TensorProto, TypeProto, type_proto};

use super::graph::Graph;
use super::onnx::element::{FLOAT, FLOAT16};
use super::onnx::stored_tensors_mut;
use crate::domain::DataType;

impl Graph {
    /// Whether most of the weights are FP16.
    pub fn is_fp16(&self) -> bool {
        let attributes = self.nodes().iter().flat_map(|node| &node.attribute);
        let constants = attributes.filter_map(|attribute| attribute.t.as_ref());
        let mut fp16_elements = 0;
        let mut fp32_elements = 0;
        for tensor in self.proto.initializer.iter().chain(constants) {
            let elements = tensor.dims.iter().copied().fold(1, i64::saturating_mul);
            match tensor.data_type {
                FLOAT16 => fp16_elements += elements,
                FLOAT => fp32_elements += elements,
                _ => {}
            }
        }
        fp16_elements > fp32_elements
    }

    /// The same graph with FP32 wherever it has FP16.
    pub fn widened(mut self) -> Self {
        for tensor in stored_tensors_mut(&mut self.proto) {
            if tensor.data_type == FLOAT16 {
                widen_values(tensor);
            }
        }
        widen_types(&mut self.proto);
        self
    }
}

fn widen_values(tensor: &mut TensorProto) {
    // FP16 values are stored either as raw bytes, or as bits in the list of 32-bit integers.
    let mut values = DataType::Fp16.decode(&tensor.raw_data);
    for bits in tensor.int32_data.drain(..) {
        values.push(f16::from_bits(bits as u16).to_f32());
    }
    tensor.raw_data = DataType::Fp32.encode(&values);
    tensor.data_type = FLOAT;
}

/// Changes the declared types, and the attributes that name a type, in subgraphs too.
fn widen_types(graph: &mut GraphProto) {
    for declared in graph.input.iter_mut().chain(&mut graph.output).chain(&mut graph.value_info) {
        if let Some(TypeProto { value: Some(type_proto::Value::TensorType(tensor)), .. }) = &mut declared.r#type
            && tensor.elem_type == FLOAT16
        {
            tensor.elem_type = FLOAT;
        }
    }
    for attribute in graph.node.iter_mut().flat_map(|node| &mut node.attribute) {
        let names_a_type = matches!(attribute.name.as_str(), "to" | "dtype");
        if names_a_type && attribute.i == i64::from(FLOAT16) {
            attribute.i = i64::from(FLOAT);
        }
        for subgraph in attribute.g.iter_mut().chain(&mut attribute.graphs) {
            widen_types(subgraph);
        }
    }
}
