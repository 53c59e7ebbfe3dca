//! An ONNX graph in running order, with the queries and edits that the rest of the module needs.

use std::collections::{BTreeSet, HashMap, HashSet};

use prost::Message;
use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::{
    GraphProto, ModelProto, NodeProto, TensorProto, TensorShapeProto, TypeProto, ValueInfoProto, type_proto,
};

use super::Description;
use crate::domain::{DataType, TensorInfo};
use crate::error::{Result, bad_input};

const MAX_NODES: usize = 100_000;

/// ONNX's numbers for the types that can cross a network's boundary.
const TYPES: [(i32, DataType); 6] = [
    (1, DataType::Fp32),
    (2, DataType::Uint8),
    (6, DataType::Int32),
    (7, DataType::Int64),
    (9, DataType::Bool),
    (10, DataType::Fp16),
];

pub fn data_type(onnx: i32) -> Option<DataType> {
    TYPES.iter().find(|(number, _)| *number == onnx).map(|&(_, kind)| kind)
}

/// An input or output as the file declares it. Dynamic sides are `None`.
pub struct Declared {
    pub name: String,
    pub onnx_type: i32,
    pub shape: Vec<Option<usize>>,
}

impl Declared {
    fn new(value: &ValueInfoProto) -> Self {
        let tensor =
            value.r#type.as_ref().and_then(|kind| kind.value.as_ref()).map(|type_proto::Value::TensorType(t)| t);
        let side = |side: &Dimension| match side.value {
            Some(dimension::Value::DimValue(length @ 1..)) => usize::try_from(length).ok(),
            _ => None,
        };
        Self {
            name: value.name.clone(),
            onnx_type: tensor.map_or(0, |tensor| tensor.elem_type),
            shape: tensor
                .and_then(|t| t.shape.as_ref())
                .map_or_else(Vec::new, |shape| shape.dim.iter().map(side).collect()),
        }
    }

    pub fn shape_text(&self) -> String {
        let sides: Vec<_> = self.shape.iter().map(|side| side.map_or("?".into(), |side| side.to_string())).collect();
        crate::domain::shape_text(&sides)
    }
}

pub fn value_info(name: &str, kind: DataType, shape: Option<&[usize]>) -> ValueInfoProto {
    let side = |&side: &usize| Dimension { value: Some(dimension::Value::DimValue(side as i64)), ..Default::default() };
    let tensor = type_proto::Tensor {
        elem_type: TYPES.iter().find(|(_, other)| *other == kind).map_or(1, |&(number, _)| number),
        shape: shape.map(|shape| TensorShapeProto { dim: shape.iter().map(side).collect() }),
    };
    let kind = TypeProto { value: Some(type_proto::Value::TensorType(tensor)), ..Default::default() };
    ValueInfoProto { name: name.into(), r#type: Some(kind), ..Default::default() }
}

/// Visits every stored tensor, in subgraphs too. The protobuf reader limits their depth.
pub fn for_each_tensor(graph: &mut GraphProto, visit: &mut impl FnMut(&mut TensorProto) -> Result<()>) -> Result<()> {
    graph.initializer.iter_mut().try_for_each(&mut *visit)?;
    for attribute in graph.node.iter_mut().flat_map(|node| &mut node.attribute) {
        attribute.t.iter_mut().chain(&mut attribute.tensors).try_for_each(&mut *visit)?;
        attribute.g.iter_mut().chain(&mut attribute.graphs).try_for_each(|inner| for_each_tensor(inner, visit))?;
    }
    Ok(())
}

pub fn subgraphs(node: &NodeProto) -> impl Iterator<Item = &GraphProto> {
    node.attribute.iter().flat_map(|attribute| attribute.g.iter().chain(&attribute.graphs))
}

/// The tensors that a node reads, with those that its subgraphs read.
pub fn reads(node: &NodeProto) -> Vec<&str> {
    let own = node.input.iter().filter(|name| !name.is_empty()).map(String::as_str);
    own.chain(subgraphs(node).flat_map(|graph| &graph.node).flat_map(reads)).collect()
}

#[derive(Clone)]
pub struct Graph {
    /// The model without its graph.
    shell: ModelProto,
    pub(super) proto: GraphProto,
    producers: HashMap<String, usize>,
}

impl Graph {
    pub fn new(mut shell: ModelProto) -> Result<Self> {
        let mut proto = shell.graph.take().unwrap_or_default();
        if !(1..=MAX_NODES).contains(&proto.node.len()) {
            return Err(bad_input!("the graph has {} nodes; 1 to {MAX_NODES} are allowed", proto.node.len()));
        }
        let weights: HashSet<String> = proto.initializer.iter().map(|tensor| tensor.name.clone()).collect();
        if shell.ir_version >= 4 {
            // Old exporters list the weights as inputs; before IR 4 that was the rule.
            proto.input.retain(|input| !weights.contains(&input.name));
        }
        // Shapes are worked out again for the size that is really used.
        proto.value_info.clear();
        let mut names = HashSet::new();
        for (index, node) in proto.node.iter_mut().enumerate() {
            while node.name.is_empty() || !names.insert(node.name.clone()) {
                node.name = format!("{}_{index}", if node.name.is_empty() { &node.op_type } else { &node.name });
            }
        }
        let mut graph = Self { shell, proto, producers: HashMap::new() };
        graph.index();
        graph.sort(&weights)?;
        Ok(graph)
    }

    fn index(&mut self) {
        let outputs =
            self.proto.node.iter().enumerate().flat_map(|(at, node)| node.output.iter().map(move |o| (o, at)));
        self.producers = outputs.filter(|(name, _)| !name.is_empty()).map(|(name, at)| (name.clone(), at)).collect();
    }

    /// Puts every node after those it reads from, keeping the file's order where it already is so.
    fn sort(&mut self, weights: &HashSet<String>) -> Result<()> {
        let damaged = |why: String| bad_input!("{why}. The file is damaged: export or copy it again");
        let inputs: HashSet<&str> = self.proto.input.iter().map(|input| &*input.name).collect();
        let exists =
            |name: &String| self.producers.contains_key(name) || weights.contains(name) || inputs.contains(&**name);
        let mut used =
            self.nodes().iter().flat_map(|node| &node.input).chain(self.proto.output.iter().map(|o| &o.name));
        if let Some(name) = used.find(|name| !name.is_empty() && !exists(name)) {
            return Err(damaged(format!("the graph uses `{name}`, which nothing provides")));
        }
        let count = self.nodes().len();
        let (mut waiting, mut followers) = (vec![0; count], vec![Vec::new(); count]);
        for (at, node) in self.nodes().iter().enumerate() {
            for &source in reads(node).iter().filter_map(|name| self.producers.get(*name)) {
                waiting[at] += 1;
                followers[source].push(at);
            }
        }
        let mut ready: BTreeSet<usize> = (0..count).filter(|&at| waiting[at] == 0).collect();
        let mut sorted = Vec::with_capacity(count);
        while let Some(at) = ready.pop_first() {
            sorted.push(std::mem::take(&mut self.proto.node[at]));
            for &follower in &followers[at] {
                waiting[follower] -= 1;
                if waiting[follower] == 0 {
                    ready.insert(follower);
                }
            }
        }
        if sorted.len() < count {
            return Err(damaged("the graph has a cycle".into()));
        }
        self.proto.node = sorted;
        self.index();
        Ok(())
    }

    pub fn nodes(&self) -> &[NodeProto] {
        &self.proto.node
    }

    pub fn opset(&self) -> i64 {
        let standard = self.shell.opset_import.iter().find(|set| matches!(&*set.domain, "" | "ai.onnx"));
        standard.map_or(0, |set| set.version)
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.shell.metadata_props.iter().find(|entry| entry.key == key).map(|entry| &*entry.value)
    }

    pub fn inputs(&self) -> Vec<Declared> {
        let weights: HashSet<&str> = self.proto.initializer.iter().map(|tensor| &*tensor.name).collect();
        self.proto.input.iter().filter(|input| !weights.contains(&*input.name)).map(Declared::new).collect()
    }

    pub fn outputs(&self) -> Vec<Declared> {
        self.proto.output.iter().map(Declared::new).collect()
    }

    pub fn producer(&self, tensor: &str) -> Option<&NodeProto> {
        self.producers.get(tensor).map(|&at| &self.proto.node[at])
    }

    pub fn consumers<'a>(&'a self, tensor: &'a str) -> impl Iterator<Item = &'a NodeProto> {
        self.nodes().iter().filter(move |node| node.input.iter().any(|input| input == tensor))
    }

    pub fn count(&self, operator: &str) -> usize {
        self.nodes().iter().filter(|node| node.op_type == operator).count()
    }

    /// Whether the file stores this tensor's value.
    pub fn is_stored(&self, name: &str) -> bool {
        self.producer(name).map_or_else(|| self.stored(name).is_some(), |node| node.op_type == "Constant")
    }

    fn stored(&self, name: &str) -> Option<&TensorProto> {
        match self.producer(name) {
            Some(node) => node.attribute.first().filter(|_| node.op_type == "Constant")?.t.as_ref(),
            None => self.proto.initializer.iter().find(|tensor| tensor.name == name),
        }
    }

    /// The first value of a small stored tensor.
    pub fn scalar(&self, name: &str) -> Option<f32> {
        let tensor = self.stored(name).filter(|tensor| tensor.raw_data.len() <= 64)?;
        let kind = data_type(tensor.data_type)?;
        let listed = tensor.int32_data.first().map(|&bits| match kind {
            DataType::Fp16 => half::f16::from_bits(bits as u16).to_f32(),
            _ => bits as f32,
        });
        let listed = listed.or(tensor.float_data.first().copied()).or(tensor.int64_data.first().map(|&v| v as f32));
        kind.decode(&tensor.raw_data).first().copied().or(listed)
    }

    /// The nodes that `tensors` are computed from, in running order, not looking behind those that `stop` picks.
    pub fn upstream(&self, tensors: &[&str], stop: impl Fn(&NodeProto) -> bool) -> Vec<&NodeProto> {
        let (mut seen, mut open) = (BTreeSet::new(), tensors.to_vec());
        while let Some(tensor) = open.pop() {
            if let Some(&at) = self.producers.get(tensor).filter(|&&at| !stop(&self.proto.node[at]) && seen.insert(at))
            {
                open.extend(reads(&self.proto.node[at]));
            }
        }
        seen.into_iter().map(|at| &self.proto.node[at]).collect()
    }

    /// `names` as tensors of this graph. tract names what it computes inside a node after that node, and such a name
    /// stands for the node's outputs.
    pub fn with_whole_nodes(&self, names: &BTreeSet<String>) -> Vec<String> {
        let inside = |node: &&NodeProto| {
            names
                .iter()
                .any(|name| name.strip_prefix(&node.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
        };
        let mut all: BTreeSet<&String> = self.nodes().iter().filter(inside).flat_map(|node| &node.output).collect();
        all.extend(names.iter().filter(|name| self.producers.contains_key(*name) || self.is_stored(name)));
        all.into_iter().cloned().collect()
    }

    /// The part of the graph that computes `outputs`, with these input shapes. Inputs that it does not read are gone.
    pub fn part(&self, inputs: &[TensorInfo], outputs: Vec<ValueInfoProto>) -> Self {
        let names: Vec<&str> = outputs.iter().map(|output| &*output.name).collect();
        let nodes = self.upstream(&names, |_| false);
        let used: HashSet<&str> = nodes.iter().flat_map(|node| reads(node)).chain(names.iter().copied()).collect();
        let fixed = |input: &ValueInfoProto| match inputs.iter().find(|tensor| tensor.name == input.name) {
            Some(tensor) => value_info(&tensor.name, tensor.data_type, Some(&tensor.shape)),
            None => input.clone(),
        };
        let proto = GraphProto {
            name: self.proto.name.clone(),
            input: self.proto.input.iter().filter(|input| used.contains(&*input.name)).map(fixed).collect(),
            initializer: self.proto.initializer.iter().filter(|tensor| used.contains(&*tensor.name)).cloned().collect(),
            node: nodes.into_iter().cloned().collect(),
            output: outputs.clone(),
            ..Default::default()
        };
        let mut part = Self { shell: self.shell.clone(), proto, producers: HashMap::new() };
        part.index();
        part
    }

    /// The graph that both back ends run: fixed shapes, and only the outputs that are read.
    pub fn as_described(&self, description: &Description) -> Self {
        let inputs: Vec<TensorInfo> = description.inputs.iter().map(|input| input.tensor.clone()).collect();
        let outputs =
            description.outputs.iter().map(|output| value_info(&output.name, output.data_type, Some(&output.shape)));
        self.part(&inputs, outputs.collect())
    }

    pub fn into_model(self) -> ModelProto {
        ModelProto { graph: Some(self.proto), ..self.shell }
    }

    pub fn encode(self) -> Vec<u8> {
        self.into_model().encode_to_vec()
    }
}
