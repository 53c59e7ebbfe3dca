//! Helpers for ONNX's protobuf messages: element types, declared tensors, and subgraphs.

use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::{GraphProto, NodeProto, TensorProto, TensorShapeProto, TypeProto, ValueInfoProto, type_proto};

use crate::domain::{DataType, shape_text};

/// ONNX's numbers for the types of a tensor's elements.
pub mod element {
    use tract_onnx::pb::tensor_proto::DataType;

    pub const UNDEFINED: i32 = DataType::Undefined as i32;
    pub const FLOAT: i32 = DataType::Float as i32;
    pub const UINT8: i32 = DataType::Uint8 as i32;
    pub const INT8: i32 = DataType::Int8 as i32;
    pub const UINT16: i32 = DataType::Uint16 as i32;
    pub const INT16: i32 = DataType::Int16 as i32;
    pub const INT32: i32 = DataType::Int32 as i32;
    pub const INT64: i32 = DataType::Int64 as i32;
    pub const BOOL: i32 = DataType::Bool as i32;
    pub const FLOAT16: i32 = DataType::Float16 as i32;
    pub const DOUBLE: i32 = DataType::Double as i32;
    pub const BFLOAT16: i32 = DataType::Bfloat16 as i32;
}

/// The type that an ONNX number stands for, if a network's input or output can have it.
pub fn data_type(onnx_type: i32) -> Option<DataType> {
    match onnx_type {
        element::FLOAT => Some(DataType::Fp32),
        element::UINT8 => Some(DataType::Uint8),
        element::INT32 => Some(DataType::Int32),
        element::INT64 => Some(DataType::Int64),
        element::BOOL => Some(DataType::Bool),
        element::FLOAT16 => Some(DataType::Fp16),
        _ => None,
    }
}

fn onnx_type(data_type: DataType) -> i32 {
    match data_type {
        DataType::Fp32 => element::FLOAT,
        DataType::Uint8 => element::UINT8,
        DataType::Int32 => element::INT32,
        DataType::Int64 => element::INT64,
        DataType::Bool => element::BOOL,
        DataType::Fp16 => element::FLOAT16,
    }
}

/// An input or output as the file declares it.
pub struct DeclaredTensor {
    pub name: String,
    /// One of the numbers in [`element`].
    pub onnx_type: i32,
    /// The length of each axis, or `None` where it is dynamic. Empty if the file gives no shape.
    pub shape: Vec<Option<usize>>,
}

impl DeclaredTensor {
    pub fn new(value: &ValueInfoProto) -> Self {
        let name = value.name.clone();
        let Some(TypeProto { value: Some(type_proto::Value::TensorType(tensor)), .. }) = &value.r#type else {
            return Self { name, onnx_type: element::UNDEFINED, shape: Vec::new() };
        };
        let shape = match &tensor.shape {
            Some(shape) => shape.dim.iter().map(fixed_length).collect(),
            None => Vec::new(),
        };
        Self { name, onnx_type: tensor.elem_type, shape }
    }

    /// The shape for a message, such as `?x3x640x640`.
    pub fn shape_text(&self) -> String {
        let length_text = |length: &Option<usize>| match length {
            Some(length) => length.to_string(),
            None => "?".to_owned(),
        };
        let lengths: Vec<String> = self.shape.iter().map(length_text).collect();
        shape_text(&lengths)
    }
}

fn fixed_length(axis: &Dimension) -> Option<usize> {
    match axis.value {
        Some(dimension::Value::DimValue(length @ 1..)) => usize::try_from(length).ok(),
        _ => None,
    }
}

/// The declaration of an input or output. Without a `shape`, the runtime works it out.
pub fn value_info(name: &str, data_type: DataType, shape: Option<&[usize]>) -> ValueInfoProto {
    let tensor = type_proto::Tensor { elem_type: onnx_type(data_type), shape: shape.map(shape_proto) };
    let tensor_type = TypeProto { value: Some(type_proto::Value::TensorType(tensor)), ..Default::default() };
    ValueInfoProto { name: name.into(), r#type: Some(tensor_type), ..Default::default() }
}

fn shape_proto(shape: &[usize]) -> TensorShapeProto {
    let mut dim = Vec::new();
    for &length in shape {
        let value = dimension::Value::DimValue(length as i64);
        dim.push(Dimension { value: Some(value), ..Default::default() });
    }
    TensorShapeProto { dim }
}

/// Whether operators of this domain are ONNX's own, and not a vendor's.
pub fn is_standard_domain(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// Every tensor whose values the file stores, in subgraphs too. The protobuf reader limits the depth of the recursion.
pub fn stored_tensors_mut(graph: &mut GraphProto) -> Vec<&mut TensorProto> {
    let mut tensors: Vec<&mut TensorProto> = graph.initializer.iter_mut().collect();
    for attribute in graph.node.iter_mut().flat_map(|node| &mut node.attribute) {
        tensors.extend(attribute.t.as_mut());
        tensors.extend(&mut attribute.tensors);
        for subgraph in attribute.g.iter_mut().chain(&mut attribute.graphs) {
            tensors.extend(stored_tensors_mut(subgraph));
        }
    }
    tensors
}

/// The nodes directly inside `node`, such as the branches of an If or the body of a Loop.
pub fn subgraph_nodes(node: &NodeProto) -> impl Iterator<Item = &NodeProto> {
    let subgraphs = node.attribute.iter().flat_map(|attribute| attribute.g.iter().chain(&attribute.graphs));
    subgraphs.flat_map(|subgraph| &subgraph.node)
}

/// The tensors that a node reads, with those that its subgraphs read.
pub fn tensors_read(node: &NodeProto) -> Vec<&str> {
    // An optional input that is left out has an empty name.
    let mut names: Vec<&str> = node.input.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
    for inner in subgraph_nodes(node) {
        names.extend(tensors_read(inner));
    }
    names
}
