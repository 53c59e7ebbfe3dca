//! An ONNX graph in running order, with the queries and edits that the rest of the module needs.

use std::collections::{BTreeSet, HashMap, HashSet};

use half::f16;
use prost::Message;
use tract_onnx::pb::{GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto};

use super::onnx::{self, DeclaredTensor, tensors_read, value_info};
use crate::domain::{DataType, TensorInfo};
use crate::error::{Error, Result, bad_input};

const MAX_NODES: usize = 100_000;
/// A stored tensor with more raw bytes than this is not decoded to look for a scalar.
const MAX_SCALAR_BYTES: usize = 64;
/// Before this version of ONNX's file format, the weights had to be listed as inputs too.
const FIRST_IR_WITHOUT_WEIGHT_INPUTS: i64 = 4;

/// A model's graph. Each node has a name of its own, and comes after the nodes that it reads from.
#[derive(Clone)]
pub struct Graph {
    /// The model without its graph: the opsets and the metadata.
    header: ModelProto,
    pub(super) proto: GraphProto,
    /// For each computed tensor, the index of the node that gives it.
    producers: HashMap<String, usize>,
}

impl Graph {
    /// Checks the model's graph and puts it in running order.
    pub fn new(mut model: ModelProto) -> Result<Self> {
        let mut proto = model.graph.take().unwrap_or_default();
        if !(1..=MAX_NODES).contains(&proto.node.len()) {
            return Err(bad_input!("the graph has {} nodes; 1 to {MAX_NODES} are allowed", proto.node.len()));
        }
        if model.ir_version >= FIRST_IR_WITHOUT_WEIGHT_INPUTS {
            // Old exporters list the weights as inputs even where the format does not ask for it.
            let weights = weight_names(&proto.initializer);
            proto.input.retain(|input| !weights.contains(input.name.as_str()));
        }
        // Shapes are worked out again for the size that is really used.
        proto.value_info.clear();
        give_unique_names(&mut proto.node);
        check_references(&proto)?;
        proto.node = in_running_order(proto.node)?;
        Ok(Self::from_sorted(model, proto))
    }

    fn from_sorted(header: ModelProto, proto: GraphProto) -> Self {
        let producers = index_producers(&proto.node);
        Self { header, proto, producers }
    }

    pub fn nodes(&self) -> &[NodeProto] {
        &self.proto.node
    }

    /// The version of the standard operators, or 0 if the file gives none.
    pub fn opset(&self) -> i64 {
        let standard = self.header.opset_import.iter().find(|opset| onnx::is_standard_domain(&opset.domain));
        standard.map_or(0, |opset| opset.version)
    }

    /// The name of the program that wrote the file.
    pub fn exporter(&self) -> &str {
        &self.header.producer_name
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        let entry = self.header.metadata_props.iter().find(|entry| entry.key == key)?;
        Some(&entry.value)
    }

    /// The inputs that must be fed, which leaves out any weights that are listed as inputs.
    pub fn inputs(&self) -> Vec<DeclaredTensor> {
        let weights = weight_names(&self.proto.initializer);
        let fed = self.proto.input.iter().filter(|input| !weights.contains(input.name.as_str()));
        fed.map(DeclaredTensor::new).collect()
    }

    pub fn outputs(&self) -> Vec<DeclaredTensor> {
        self.proto.output.iter().map(DeclaredTensor::new).collect()
    }

    /// The node that computes `tensor`. Inputs and weights have none.
    pub fn producer(&self, tensor: &str) -> Option<&NodeProto> {
        self.producers.get(tensor).map(|&index| &self.proto.node[index])
    }

    pub fn consumers<'a>(&'a self, tensor: &'a str) -> impl Iterator<Item = &'a NodeProto> {
        self.nodes().iter().filter(move |node| node.input.iter().any(|input| input == tensor))
    }

    /// Whether the file stores this tensor's value.
    pub fn is_stored(&self, name: &str) -> bool {
        match self.producer(name) {
            Some(node) => node.op_type == "Constant",
            None => self.stored(name).is_some(),
        }
    }

    pub(super) fn stored(&self, name: &str) -> Option<&TensorProto> {
        match self.producer(name) {
            Some(node) if node.op_type == "Constant" => node.attribute.first()?.t.as_ref(),
            Some(_) => None,
            None => self.proto.initializer.iter().find(|tensor| tensor.name == name),
        }
    }

    /// The first value of a small stored tensor.
    pub fn scalar(&self, name: &str) -> Option<f32> {
        let tensor = self.stored(name)?;
        if tensor.raw_data.len() > MAX_SCALAR_BYTES {
            return None;
        }
        first_value(tensor)
    }

    /// Whether a stored tensor of integers, of any width, holds one that is not 0.
    pub fn has_nonzero_integer(&self, name: &str) -> bool {
        let Some(tensor) = self.stored(name) else { return false };
        tensor.raw_data.iter().any(|&byte| byte != 0) || tensor.int32_data.iter().any(|&value| value != 0)
    }

    /// The nodes that `tensors` are computed from, in running order.
    pub fn upstream(&self, tensors: &[&str]) -> Vec<&NodeProto> {
        self.upstream_until(tensors, |_| false)
    }

    /// Every tensor that `tensors` are computed from.
    pub fn tensors_behind(&self, tensors: &[&str]) -> HashSet<&str> {
        self.upstream(tensors).into_iter().flat_map(tensors_read).collect()
    }

    /// The nodes between the last convolutions and `tensors`, in running order. A detector decodes its boxes there.
    pub fn tail(&self, tensors: &[&str]) -> Vec<&NodeProto> {
        self.upstream_until(tensors, |node| node.op_type == "Conv")
    }

    /// Whether `operator` lies between the last convolutions and `tensor`.
    pub fn tail_has(&self, tensor: &str, operator: &str) -> bool {
        self.tail(&[tensor]).iter().any(|node| node.op_type == operator)
    }

    /// Walks back from `tensors`. A node that `is_boundary` picks is left out, and the walk goes no further there.
    fn upstream_until(&self, tensors: &[&str], is_boundary: impl Fn(&NodeProto) -> bool) -> Vec<&NodeProto> {
        let mut visited = BTreeSet::new();
        let mut pending = tensors.to_vec();
        while let Some(tensor) = pending.pop() {
            let Some(&index) = self.producers.get(tensor) else { continue };
            let node = &self.proto.node[index];
            if is_boundary(node) || visited.contains(&index) {
                continue;
            }
            visited.insert(index);
            pending.extend(tensors_read(node));
        }
        visited.into_iter().map(|index| &self.proto.node[index]).collect()
    }

    /// Turns tract's names for tensors into this graph's, sorted.
    ///
    /// tract names what it computes inside a node after that node, and such a name stands for all the node's outputs.
    pub fn with_whole_nodes(&self, names: &BTreeSet<String>) -> Vec<String> {
        let mut tensors: BTreeSet<&String> = BTreeSet::new();
        for node in self.nodes() {
            if names.iter().any(|name| is_named_after(name, node)) {
                tensors.extend(&node.output);
            }
        }
        for name in names {
            if self.producers.contains_key(name) || self.is_stored(name) {
                tensors.insert(name);
            }
        }
        tensors.into_iter().cloned().collect()
    }

    /// The part of the graph that computes `outputs`, with these input shapes. Inputs that it does not read are gone.
    pub fn extract(&self, inputs: &[TensorInfo], outputs: &[ValueInfoProto]) -> Self {
        let output_names: Vec<&str> = outputs.iter().map(|output| output.name.as_str()).collect();
        let nodes = self.upstream(&output_names);
        let mut used: HashSet<&str> = output_names.into_iter().collect();
        for node in &nodes {
            used.extend(tensors_read(node));
        }
        let used_inputs = self.proto.input.iter().filter(|input| used.contains(input.name.as_str()));
        let used_weights = self.proto.initializer.iter().filter(|tensor| used.contains(tensor.name.as_str()));
        let with_fixed_shape = |input: &ValueInfoProto| match inputs.iter().find(|fixed| fixed.name == input.name) {
            Some(fixed) => declare(fixed),
            None => input.clone(),
        };
        let proto = GraphProto {
            name: self.proto.name.clone(),
            input: used_inputs.map(with_fixed_shape).collect(),
            initializer: used_weights.cloned().collect(),
            node: nodes.into_iter().cloned().collect(),
            output: outputs.to_vec(),
            ..Default::default()
        };
        Self::from_sorted(self.header.clone(), proto)
    }

    pub fn into_model(self) -> ModelProto {
        ModelProto { graph: Some(self.proto), ..self.header }
    }

    /// The bytes of an ONNX file.
    pub fn encode(self) -> Vec<u8> {
        self.into_model().encode_to_vec()
    }
}

pub(super) fn declare(tensor: &TensorInfo) -> ValueInfoProto {
    value_info(&tensor.name, tensor.data_type, Some(&tensor.shape))
}

fn weight_names(weights: &[TensorProto]) -> HashSet<&str> {
    weights.iter().map(|tensor| tensor.name.as_str()).collect()
}

/// Whether `name` is the node's name, alone or followed by a dot and more.
fn is_named_after(name: &str, node: &NodeProto) -> bool {
    name.strip_prefix(&node.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// ONNX stores a tensor's values either as raw bytes or in one of several typed lists.
fn first_value(tensor: &TensorProto) -> Option<f32> {
    let data_type = onnx::data_type(tensor.data_type)?;
    if let Some(&value) = data_type.decode(&tensor.raw_data).first() {
        return Some(value);
    }
    if let Some(&value) = tensor.int32_data.first() {
        return match data_type {
            // The list of 32-bit integers also serves for the bits of FP16 values.
            DataType::Fp16 => Some(f16::from_bits(value as u16).to_f32()),
            _ => Some(value as f32),
        };
    }
    if let Some(&value) = tensor.float_data.first() {
        return Some(value);
    }
    tensor.int64_data.first().map(|&value| value as f32)
}

/// Names each nameless node after its operator, and adds the node's index to a name that is taken.
fn give_unique_names(nodes: &mut [NodeProto]) {
    let mut taken = HashSet::new();
    for (index, node) in nodes.iter_mut().enumerate() {
        if node.name.is_empty() {
            node.name = format!("{}_{index}", node.op_type);
        }
        while taken.contains(&node.name) {
            node.name = format!("{}_{index}", node.name);
        }
        taken.insert(node.name.clone());
    }
}

fn index_producers(nodes: &[NodeProto]) -> HashMap<String, usize> {
    let mut producers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        for output in node.output.iter().filter(|name| !name.is_empty()) {
            producers.insert(output.clone(), index);
        }
    }
    producers
}

/// Checks that each tensor that the graph uses is stored, fed or computed.
fn check_references(graph: &GraphProto) -> Result<()> {
    let mut provided = weight_names(&graph.initializer);
    provided.extend(graph.input.iter().map(|input| input.name.as_str()));
    provided.extend(graph.node.iter().flat_map(|node| &node.output).map(String::as_str));

    let node_inputs = graph.node.iter().flat_map(|node| &node.input);
    let graph_outputs = graph.output.iter().map(|output| &output.name);
    for name in node_inputs.chain(graph_outputs) {
        if !name.is_empty() && !provided.contains(name.as_str()) {
            return Err(damaged(&format!("the graph uses `{name}`, which nothing provides")));
        }
    }
    Ok(())
}

/// Puts every node after those that it reads from, keeping the file's order where it already is so.
fn in_running_order(mut nodes: Vec<NodeProto>) -> Result<Vec<NodeProto>> {
    let producers = index_producers(&nodes);
    let mut unmet_inputs = vec![0; nodes.len()];
    let mut consumers = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        for tensor in tensors_read(node) {
            if let Some(&producer) = producers.get(tensor) {
                unmet_inputs[index] += 1;
                consumers[producer].push(index);
            }
        }
    }

    let mut ready: BTreeSet<usize> = (0..nodes.len()).filter(|&index| unmet_inputs[index] == 0).collect();
    let mut sorted = Vec::with_capacity(nodes.len());
    while let Some(index) = ready.pop_first() {
        sorted.push(std::mem::take(&mut nodes[index]));
        for &consumer in &consumers[index] {
            unmet_inputs[consumer] -= 1;
            if unmet_inputs[consumer] == 0 {
                ready.insert(consumer);
            }
        }
    }
    if sorted.len() < nodes.len() {
        return Err(damaged("the graph has a cycle"));
    }
    Ok(sorted)
}

fn damaged(why: &str) -> Error {
    bad_input!("{why}. The file is damaged: export or copy it again")
}
