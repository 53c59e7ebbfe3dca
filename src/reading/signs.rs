//! What a graph's structure and metadata say about its family.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use tract_onnx::pb::NodeProto;

use super::binding::Reading;
use crate::model::Graph;

/// The channels of the mask prototypes that Ultralytics' segmentation models give as an output of their own.
const MASK_PROTOTYPES: usize = 32;
/// ONNX has no such operator. It is counted where a node computes `x * sigmoid(x)`.
const SILU: &str = "Silu";

/// Conditions that must all hold.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Signs {
    /// How many nodes use each operator.
    at_least: BTreeMap<String, usize>,
    at_most: BTreeMap<String, usize>,
    /// An operator between the last convolutions and the head's first tensor.
    tail: Option<String>,
    /// A key of the metadata.
    metadata: Option<String>,
    /// The metadata's `task`.
    task: Option<String>,
    /// The start of the exporter's name.
    producer: Option<String>,
    /// For each, an input or an output whose name starts so.
    tensors: Vec<String>,
    classes: Option<usize>,
    mask_prototypes: bool,
}

/// A graph, with what the signs ask of it counted once.
pub struct Traits<'a> {
    graph: &'a Graph,
    operators: HashMap<&'a str, usize>,
    tensor_names: Vec<String>,
    has_mask_prototypes: bool,
}

impl<'a> Traits<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let mut operators = HashMap::new();
        for node in graph.nodes() {
            let operator = if is_silu(graph, node) { SILU } else { &node.op_type };
            *operators.entry(operator).or_default() += 1;
        }
        let outputs = graph.outputs();
        let has_mask_prototypes = outputs.len() == 2
            && outputs.iter().any(|output| matches!(output.shape[..], [_, Some(MASK_PROTOTYPES), _, _]));
        let tensor_names = graph.inputs().into_iter().chain(outputs).map(|tensor| tensor.name).collect();
        Self { graph, operators, tensor_names, has_mask_prototypes }
    }

    /// Whether any one of the sets of signs holds for the graph, if it is read in this way.
    pub fn show_any(&self, sets: &[Signs], reading: &Reading) -> bool {
        sets.iter().any(|signs| self.show(signs, reading))
    }

    fn show(&self, signs: &Signs, reading: &Reading) -> bool {
        let graph = self.graph;
        let count = |operator: &String| self.operators.get(operator.as_str()).copied().unwrap_or(0);
        let has_tensor = |start: &String| self.tensor_names.iter().any(|name| name.starts_with(start));
        signs.at_least.iter().all(|(operator, &least)| count(operator) >= least)
            && signs.at_most.iter().all(|(operator, &most)| count(operator) <= most)
            && signs.metadata.iter().all(|key| graph.metadata(key).is_some())
            && signs.task.iter().all(|task| graph.metadata("task") == Some(task))
            && signs.producer.iter().all(|start| graph.exporter().starts_with(start))
            && signs.tensors.iter().all(has_tensor)
            && signs.classes.iter().all(|&classes| reading.classes() == Some(classes))
            && (!signs.mask_prototypes || self.has_mask_prototypes)
            && signs.tail.iter().all(|operator| graph.tail_has(&reading.outputs[0].name, operator))
    }
}

fn is_silu(graph: &Graph, node: &NodeProto) -> bool {
    if node.op_type != "Mul" {
        return false;
    }
    let is_sigmoid_of_an_operand = |producer: &NodeProto| {
        producer.op_type == "Sigmoid" && producer.input.first().is_some_and(|source| node.input.contains(source))
    };
    node.input.iter().filter_map(|operand| graph.producer(operand)).any(is_sigmoid_of_an_operand)
}
