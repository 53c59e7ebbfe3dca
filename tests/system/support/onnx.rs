//! Builds and edits ONNX graphs.

use std::path::Path;

use prost::Message;
use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::*;

pub const FLOAT: i32 = 1;
pub const UINT8: i32 = 2;
pub const INT8: i32 = 3;
pub const INT32: i32 = 6;
pub const INT64: i32 = 7;
pub const BOOL: i32 = 9;
pub const HALF: i32 = 10;

/// A node's attribute: its name, and one integer, several, or a graph.
pub enum Attr {
    I(&'static str, i64),
    Ints(&'static str, Vec<i64>),
    Body(&'static str, Box<GraphProto>),
}
pub use Attr::{Body, I, Ints};

/// A model under construction. Methods that add a tensor return its name.
#[derive(Clone)]
pub struct Net {
    model: ModelProto,
}

/// A negative side is dynamic.
fn value_info(name: &str, elem_type: i32, shape: &[i64]) -> ValueInfoProto {
    let side = |(axis, &side): (usize, &i64)| {
        let value = if side < 0 {
            dimension::Value::DimParam(format!("{name}_{axis}"))
        } else {
            dimension::Value::DimValue(side)
        };
        Dimension { value: Some(value), ..Default::default() }
    };
    let tensor = type_proto::Tensor {
        elem_type,
        shape: Some(TensorShapeProto { dim: shape.iter().enumerate().map(side).collect() }),
    };
    ValueInfoProto {
        name: name.into(),
        r#type: Some(TypeProto { value: Some(type_proto::Value::TensorType(tensor)), ..Default::default() }),
        ..Default::default()
    }
}

impl Net {
    pub fn new(opset: i64) -> Self {
        let opset_import = vec![OperatorSetIdProto { version: opset, ..Default::default() }];
        let graph = GraphProto { name: "test".into(), ..Default::default() };
        Self { model: ModelProto { ir_version: 8, opset_import, graph: Some(graph), ..Default::default() } }
    }

    pub fn load(path: &Path) -> Self {
        Self { model: ModelProto::decode(&std::fs::read(path).unwrap()[..]).unwrap() }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.model.encode_to_vec()
    }

    pub fn graph(&mut self) -> &mut GraphProto {
        self.model.graph.as_mut().unwrap()
    }

    pub fn metadata(mut self, key: &str, value: &str) -> Self {
        self.model.metadata_props.retain(|entry| entry.key != key);
        self.model.metadata_props.push(StringStringEntryProto { key: key.into(), value: value.into() });
        self
    }

    pub fn metadata_of(&self, key: &str) -> &str {
        &self.model.metadata_props.iter().find(|entry| entry.key == key).unwrap().value
    }

    /// Drops the outputs and the metadata, so that nothing says who made the model.
    pub fn bare(mut self) -> Self {
        self.model.metadata_props.clear();
        self.graph().output.clear();
        self
    }

    pub fn set_exporter(&mut self, name: &str) {
        self.model.producer_name = name.into();
    }

    pub fn input(&mut self, name: &str, kind: i32, shape: &[i64]) -> String {
        self.graph().input.push(value_info(name, kind, shape));
        name.into()
    }

    pub fn output(&mut self, name: &str, from: &str, kind: i32, shape: &[i64]) {
        self.named("Identity", &[from], &[], &[name]);
        self.graph().output.push(value_info(name, kind, shape));
    }

    pub fn constant(&mut self, data_type: i32, dims: &[i64], raw_data: Vec<u8>) -> String {
        let name = format!("constant_{}", self.graph().initializer.len());
        self.graph().initializer.push(TensorProto {
            name: name.clone(),
            data_type,
            dims: dims.to_vec(),
            raw_data,
            ..Default::default()
        });
        name
    }

    pub fn floats(&mut self, dims: &[i64], values: impl IntoIterator<Item = f32>) -> String {
        self.constant(FLOAT, dims, values.into_iter().flat_map(f32::to_le_bytes).collect())
    }

    pub fn halves(&mut self, dims: &[i64], values: impl IntoIterator<Item = f32>) -> String {
        self.constant(
            HALF,
            dims,
            values.into_iter().flat_map(|value| half::f16::from_f32(value).to_le_bytes()).collect(),
        )
    }

    pub fn ints(&mut self, values: &[i64]) -> String {
        self.constant(INT64, &[values.len() as i64], values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    pub fn named(&mut self, kind: &str, inputs: &[&str], attributes: &[Attr], outputs: &[&str]) {
        let attribute = |attribute: &Attr| match attribute {
            I(name, i) => AttributeProto { name: (*name).into(), r#type: 2, i: *i, ..Default::default() },
            Ints(name, ints) => {
                AttributeProto { name: (*name).into(), r#type: 7, ints: ints.clone(), ..Default::default() }
            }
            Body(name, graph) => {
                AttributeProto { name: (*name).into(), r#type: 5, g: Some(*graph.clone()), ..Default::default() }
            }
        };
        let input = inputs.iter().map(|&name| name.into()).collect();
        let output = outputs.iter().map(|&name| name.into()).collect();
        let name = format!("node_{}", outputs[0]);
        let attribute = attributes.iter().map(attribute).collect();
        self.graph().node.push(NodeProto {
            op_type: kind.into(),
            name,
            input,
            output,
            attribute,
            ..Default::default()
        });
    }

    pub fn op(&mut self, kind: &str, inputs: &[&str], attributes: &[Attr]) -> String {
        let name = format!("{}_{}", kind.to_lowercase(), self.graph().node.len());
        self.named(kind, inputs, attributes, &[&name]);
        name
    }

    /// `x` with a number as the second operand.
    pub fn by(&mut self, kind: &str, x: &str, value: f32) -> String {
        let value = self.floats(&[], [value]);
        self.op(kind, &[x, &value], &[])
    }

    pub fn cast(&mut self, x: &str, kind: i32) -> String {
        self.op("Cast", &[x], &[I("to", kind.into())])
    }

    pub fn transpose(&mut self, x: &str, order: &[i64]) -> String {
        self.op("Transpose", &[x], &[Ints("perm", order.to_vec())])
    }

    pub fn reshape(&mut self, x: &str, shape: &[i64]) -> String {
        let shape = self.ints(shape);
        self.op("Reshape", &[x, &shape], &[])
    }

    pub fn slice(&mut self, x: &str, axis: i64, range: std::ops::Range<i64>) -> String {
        let start = self.ints(&[range.start]);
        let end = self.ints(&[range.end]);
        let axis = self.ints(&[axis]);
        self.op("Slice", &[x, &start, &end, &axis], &[])
    }

    /// These entries of one axis, in this order.
    pub fn pick(&mut self, x: &str, axis: i64, entries: &[i64]) -> String {
        let entries = self.ints(entries);
        self.op("Gather", &[x, &entries], &[I("axis", axis)])
    }

    pub fn concat(&mut self, parts: &[&str], axis: i64) -> String {
        self.op("Concat", parts, &[I("axis", axis)])
    }

    /// Puts the nodes that `body` adds into a Loop of that many passes, and returns the stack of each result.
    pub fn in_loop<const N: usize>(&mut self, passes: i64, body: impl FnOnce(&mut Self) -> [String; N]) -> [String; N] {
        let first_node = self.graph().node.len();
        let results = body(self);
        self.named("Identity", &["going"], &[], &["going on"]);
        let mut inner = GraphProto { node: self.graph().node.split_off(first_node), ..Default::default() };
        inner.input = vec![value_info("pass", INT64, &[]), value_info("going", BOOL, &[])];
        inner.output = vec![value_info("going on", BOOL, &[])];
        inner.output.extend(results.iter().map(|name| value_info(name, FLOAT, &[-1])));

        let limit = self.constant(INT64, &[], passes.to_le_bytes().into());
        let stacks = results.map(|name| format!("all {name}"));
        self.named("Loop", &[&limit, ""], &[Body("body", inner.into())], &stacks.each_ref().map(String::as_str));
        stacks
    }

    /// A model with a square input whose output is `value(index)`, whatever the picture.
    pub fn giving(side: i64, shape: &[i64], value: impl Fn(i64) -> f32) -> Self {
        let mut net = Self::new(17);
        net.input("images", FLOAT, &[1, 3, side, side]);
        net.give("output", shape, value);
        net
    }

    /// Adds such an output.
    pub fn give(&mut self, name: &str, shape: &[i64], value: impl Fn(i64) -> f32) {
        let mean = self.op("ReduceMean", &["images"], &[I("keepdims", 0)]);
        let nothing = self.by("Mul", &mean, 1e-9);
        let values = self.floats(shape, (0..shape.iter().product()).map(value));
        let sum = self.op("Add", &[&values, &nothing], &[]);
        self.output(name, &sum, FLOAT, shape);
    }
}
