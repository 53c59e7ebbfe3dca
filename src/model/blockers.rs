//! Everything in a graph that would stop a TensorRT release from building it, found without TensorRT.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use tract_onnx::pb::NodeProto;

use super::dataflow;
use super::graph::Graph;
use super::onnx::{element, is_standard_domain, subgraph_nodes};
use super::operators::{self, TensorRtRelease};
use super::tensor_types::{self, TensorTypes};

/// The largest K that TensorRT's TopK takes.
const MAX_TOP_K: f32 = 3840.0;
/// Nodes beyond this many, for one cause, are only counted.
const MAX_NAMED_NODES: usize = 5;

const SIMPLIFY: &str =
    "export with fixed shapes and constant folding (`dynamic=False simplify=True`), or run `onnxslim` on the file";

/// One reason why TensorRT would refuse a graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocker {
    pub cause: String,
    /// What the operator can do about it.
    pub fix: String,
    /// The names of the first few nodes with this cause.
    pub nodes: Vec<String>,
    /// How many nodes have this cause in all. It is 0 if the cause lies in no node.
    pub count: usize,
}

impl Blocker {
    fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: fix.into(), nodes: Vec::new(), count: 0 }
    }

    fn add_node(&mut self, node: &NodeProto) {
        self.count += 1;
        if self.nodes.len() < MAX_NAMED_NODES {
            self.nodes.push(node.name.clone());
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.cause)?;
        if !self.nodes.is_empty() {
            write!(formatter, ", at node `{}`", self.nodes.join("`, `"))?;
        }
        if self.count > self.nodes.len() {
            write!(formatter, " and {} more", self.count - self.nodes.len())?;
        }
        write!(formatter, ". Fix: {}", self.fix)
    }
}

/// The blockers for the TensorRT release with this major and minor version, one for each cause.
pub fn blockers(graph: &Graph, (major, minor): (i32, i32)) -> Vec<Blocker> {
    let inputs = graph.inputs();
    let input_names: Vec<&str> = inputs.iter().map(|input| input.name.as_str()).collect();
    let rules = ParserRules {
        graph,
        release: TensorRtRelease::new(major, minor),
        types: tensor_types::infer(graph),
        input_dependent: dataflow::dependents(graph, &input_names),
    };

    let mut found = Vec::new();
    if let Some(blocker) = rules.unknown_opset() {
        found.push(blocker);
    }
    for node in graph.nodes() {
        if let Some(blocker) = rules.unknown_operator(node) {
            record(&mut found, blocker, node);
        }
        if let Some(blocker) = rules.unsupported_use(node) {
            record(&mut found, blocker, node);
        }
        // The tensors inside a subgraph are not traced, so only its operators can be checked.
        let mut pending: Vec<&NodeProto> = subgraph_nodes(node).collect();
        while let Some(inner) = pending.pop() {
            pending.extend(subgraph_nodes(inner));
            if let Some(blocker) = rules.unknown_operator(inner) {
                record(&mut found, blocker, inner);
            }
        }
    }
    found
}

/// Adds `node` to the blocker with the same cause, or to `blocker` if the cause is a new one.
fn record(found: &mut Vec<Blocker>, mut blocker: Blocker, node: &NodeProto) {
    if let Some(known) = found.iter_mut().find(|known| known.cause == blocker.cause) {
        known.add_node(node);
    } else {
        blocker.add_node(node);
        found.push(blocker);
    }
}

/// The rules of one release's ONNX parser, applied to one graph.
struct ParserRules<'a> {
    graph: &'a Graph,
    release: TensorRtRelease,
    types: TensorTypes,
    /// Tensors whose values, not only their shapes, depend on an input.
    input_dependent: HashSet<&'a str>,
}

impl ParserRules<'_> {
    fn unknown_opset(&self) -> Option<Blocker> {
        let opset = self.graph.opset();
        let newest = self.release.newest_opset();
        if opset <= newest {
            return None;
        }
        let cause = format!("the model uses opset {opset}, and TensorRT {} knows up to {newest}", self.release);
        Some(Blocker::new(cause, format!("export with `opset={newest}`")))
    }

    fn unknown_operator(&self, node: &NodeProto) -> Option<Blocker> {
        let operator = node.op_type.as_str();
        let is_plugin = operator.ends_with("_TRT") || operator.starts_with("TRT_");
        if is_plugin {
            return None;
        }
        let fix = match operators::first_release(operator) {
            Some(first) if first <= self.release => return None,
            Some(_) if operator == "LayerNormalization" => {
                "export with `opset=16`, which writes it as simpler operators"
            }
            Some(_) => "export with `opset=17` or lower, which writes it as simpler operators",
            // A release that is newer than the list may have gained any standard operator.
            None if is_standard_domain(&node.domain) && self.release > TensorRtRelease::LAST_LISTED => return None,
            None if is_onnx_runtime_quantisation(operator) => "export the model without ONNX Runtime's quantisation",
            None if node.domain == "com.microsoft" => "export the model without ONNX Runtime's optimisations",
            None => "replace it in the network with standard ONNX operators, and export with `opset=16`",
        };
        Some(Blocker::new(format!("TensorRT {} has no {operator} operator", self.release), fix))
    }

    /// Finds an operator that is used in a way that TensorRT, or a CUDA graph, does not allow.
    fn unsupported_use(&self, node: &NodeProto) -> Option<Blocker> {
        let operator = node.op_type.as_str();
        let blocker = match operator {
            "NonZero" | "Compress" | "Unique" | "NonMaxSuppression" if self.operand_varies(node, 0) => Blocker::new(
                format!("{operator} makes shapes depend on the picture"),
                "export without post-processing (`nms=False`), and without indexing by a mask",
            ),
            "TopK" if self.k_is_computed(node) => Blocker::new("TopK has a K that is computed", SIMPLIFY),
            "TopK" if self.k_is_too_large(node) => Blocker::new(
                format!("TopK has a K above TensorRT's limit of {MAX_TOP_K}"),
                "export with fewer detections (`max_det=300`)",
            ),
            "Resize" if self.resize_scales_vary(node) => {
                Blocker::new("Resize has scales that are not constant", SIMPLIFY)
            }
            "Upsample" if self.operand_varies(node, 1) => {
                Blocker::new("Upsample has scales that are not constant", SIMPLIFY)
            }
            "MatMul" | "Gemm" if self.has_integer_operand(node) => Blocker::new(
                format!("{operator} has integer operands"),
                "convert these operands to float in the network and export again; leave shapes and indices as integers",
            ),
            "QuantizeLinear" | "DequantizeLinear" if self.has_an_offset(node) => Blocker::new(
                "the model is quantised with zero points other than 0, which TensorRT does not take",
                "export it without quantisation; for a .tflite file, give tf2onnx `--dequantize`",
            ),
            // These may read a UINT8 input.
            "Cast" | "Shape" | "Identity" | "QuantizeLinear" | "DequantizeLinear" => return None,
            _ if self.reads_a_uint8_input(node) => Blocker::new(
                format!("a UINT8 input feeds {operator}, and TensorRT takes UINT8 only into a Cast"),
                "make the cast to float the network's first step, or export with a float32 input. INT8 cannot hold 255",
            ),
            _ => return None,
        };
        Some(blocker)
    }

    /// Whether the values of the operand at `index` depend on an input of the graph.
    fn operand_varies(&self, node: &NodeProto, index: usize) -> bool {
        operand(node, index).is_some_and(|name| self.input_dependent.contains(name))
    }

    /// TensorRT 8.5 wants TopK's K stored in the file. Later releases also take one that is computed from shapes.
    fn k_is_computed(&self, top_k: &NodeProto) -> bool {
        let Some(count) = operand(top_k, 1) else { return false };
        let must_be_stored = self.release < TensorRtRelease::new(8, 6);
        self.input_dependent.contains(count) || (must_be_stored && !self.parser_sees_as_stored(count))
    }

    fn k_is_too_large(&self, top_k: &NodeProto) -> bool {
        let count = operand(top_k, 1).and_then(|name| self.graph.scalar(name));
        count.is_some_and(|count| count > MAX_TOP_K)
    }

    /// Resize's operands are the image, a region, the scales and the sizes. In opset 10 they are the image and scales.
    fn resize_scales_vary(&self, resize: &NodeProto) -> bool {
        let has_sizes = operand(resize, 3).is_some();
        let scales_index = resize.input.len().min(3).saturating_sub(1);
        !has_sizes && self.operand_varies(resize, scales_index)
    }

    /// The parser passes stored values through Identity.
    fn parser_sees_as_stored(&self, name: &str) -> bool {
        if let Some(producer) = self.graph.producer(name)
            && producer.op_type == "Identity"
            && let Some(source) = producer.input.first()
        {
            return self.graph.is_stored(source);
        }
        self.graph.is_stored(name)
    }

    /// The operands of a quantising node are the values, the scale and the zero point.
    fn has_an_offset(&self, node: &NodeProto) -> bool {
        operand(node, 2).is_some_and(|zero_points| self.graph.has_nonzero_integer(zero_points))
    }

    fn has_integer_operand(&self, node: &NodeProto) -> bool {
        node.input.iter().any(|name| matches!(self.types.get(name), Some(&(element::INT32 | element::INT64))))
    }

    fn reads_a_uint8_input(&self, node: &NodeProto) -> bool {
        node.input.iter().any(|name| {
            let is_graph_input = self.input_dependent.contains(name.as_str()) && self.graph.producer(name).is_none();
            is_graph_input && self.types.get(name) == Some(&element::UINT8)
        })
    }
}

/// The name of the node's input at `index`, unless it is left out.
fn operand(node: &NodeProto, index: usize) -> Option<&str> {
    node.input.get(index).map(String::as_str).filter(|name| !name.is_empty())
}

fn is_onnx_runtime_quantisation(operator: &str) -> bool {
    operator.ends_with("Integer") || operator.contains("QLinear") || operator.starts_with("DynamicQuantize")
}
