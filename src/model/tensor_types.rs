//! Works out the element types of a graph's inner tensors, which the file need not declare.

use std::collections::HashMap;

use tract_onnx::pb::NodeProto;

use super::graph::Graph;
use super::onnx::element;

/// The ONNX element type of each tensor, by name.
pub type TensorTypes = HashMap<String, i32>;

/// The type of each tensor for which simple rules tell it.
pub fn infer(graph: &Graph) -> TensorTypes {
    let mut types = TensorTypes::new();
    for weights in &graph.proto.initializer {
        types.insert(weights.name.clone(), weights.data_type);
    }
    for input in graph.inputs() {
        types.insert(input.name, input.onnx_type);
    }
    for node in graph.nodes() {
        let result_type = result_type(node, &types);
        for (index, output) in node.output.iter().enumerate() {
            let holds_indices = index == 1 && matches!(node.op_type.as_str(), "TopK" | "MaxPool");
            if holds_indices {
                types.insert(output.clone(), element::INT64);
            } else if let Some(result_type) = result_type {
                types.insert(output.clone(), result_type);
            }
        }
    }
    types
}

/// The type that `node` gives, from the types of the tensors before it.
fn result_type(node: &NodeProto, types: &TensorTypes) -> Option<i32> {
    let type_of_input = |index: usize| types.get(node.input.get(index)?).copied();
    match node.op_type.as_str() {
        "Cast" => {
            let target = node.attribute.iter().find(|attribute| attribute.name == "to")?;
            Some(target.i as i32)
        }
        "Constant" | "ConstantOfShape" => {
            let value = node.attribute.iter().find_map(|attribute| attribute.t.as_ref())?;
            Some(value.data_type)
        }
        "Shape" | "Size" | "ArgMax" | "ArgMin" | "NonZero" | "NonMaxSuppression" => Some(element::INT64),
        "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" | "IsNaN" | "IsInf" => Some(element::BOOL),
        "Where" | "CastLike" | "DequantizeLinear" => type_of_input(1),
        "OneHot" | "QuantizeLinear" => type_of_input(2),
        _ => type_of_input(0),
    }
}
