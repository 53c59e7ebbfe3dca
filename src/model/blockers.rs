//! Everything in a graph that would stop a TensorRT release from building it, found without TensorRT.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use tract_onnx::pb::NodeProto;

use super::cut;
use super::graph::{Graph, subgraphs};
use super::operators::{self, INT32, INT64, UINT8};

const MAX_TOP_K: f32 = 3840.0;
/// Nodes beyond this many, for one cause, are only counted.
const MAX_NAMED: usize = 5;

const SIMPLIFY: &str =
    "export with fixed shapes and constant folding (`dynamic=False simplify=True`), or run `onnxslim` on the file";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocker {
    pub cause: String,
    pub fix: String,
    /// The first few nodes with this cause, and how many there are in all.
    pub nodes: Vec<String>,
    pub count: usize,
}

impl std::fmt::Display for Blocker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.cause)?;
        if !self.nodes.is_empty() {
            write!(f, ", at node `{}`", self.nodes.join("`, `"))?;
        }
        if self.count > self.nodes.len() {
            write!(f, " and {} more", self.count - self.nodes.len())?;
        }
        write!(f, ". Fix: {}", self.fix)
    }
}

struct Scan<'a> {
    graph: &'a Graph,
    release: (i32, i32),
    types: HashMap<&'a str, i32>,
    /// Tensors whose values, not only their shapes, depend on an input.
    data: HashSet<&'a str>,
}

/// `release` is TensorRT's major and minor version.
pub fn blockers(graph: &Graph, release: (i32, i32)) -> Vec<Blocker> {
    let inputs = graph.inputs();
    let inputs: Vec<&str> = inputs.iter().map(|input| &*input.name).collect();
    let scan =
        Scan { graph, release, types: operators::types(graph), data: cut::spread(graph, &inputs, None, |_| false) };
    let mut found: Vec<Blocker> = Vec::new();
    let (opset, (major, minor)) = (graph.opset(), release);
    // Releases from 10.2 on raised the limit by steps; their own parser has the last word.
    let newest = match release {
        (..10, _) => 17,
        (10, ..2) => 20,
        _ => 25,
    };
    if opset > newest {
        let cause = format!("the model uses opset {opset}, and TensorRT {major}.{minor} knows up to {newest}");
        found.push(Blocker { cause, fix: format!("export with `opset={newest}`"), nodes: Vec::new(), count: 0 });
    }
    let mut open: Vec<(&NodeProto, bool)> = graph.nodes().iter().rev().map(|node| (node, true)).collect();
    while let Some((node, top_level)) = open.pop() {
        open.extend(subgraphs(node).flat_map(|inner| &inner.node).map(|node| (node, false)));
        for (cause, fix) in
            scan.unknown_operator(node).into_iter().chain(top_level.then(|| scan.misuse(node)).flatten())
        {
            let at = found.iter().position(|blocker| blocker.cause == cause).unwrap_or_else(|| {
                found.push(Blocker { cause, fix, nodes: Vec::new(), count: 0 });
                found.len() - 1
            });
            found[at].count += 1;
            if found[at].nodes.len() < MAX_NAMED {
                found[at].nodes.push(node.name.clone());
            }
        }
    }
    found
}

impl Scan<'_> {
    fn unknown_operator(&self, node: &NodeProto) -> Option<(String, String)> {
        let (operator, (major, minor)) = (&*node.op_type, self.release);
        let standard = matches!(&*node.domain, "" | "ai.onnx");
        let fix = match operators::first_release(operator) {
            _ if operator.ends_with("_TRT") || operator.starts_with("TRT_") => return None,
            Some(first) if first <= self.release => return None,
            None if standard && self.release > (10, 1) => return None,
            Some(_) if operator == "LayerNormalization" => {
                "export with `opset=16`, which writes it as simpler operators"
            }
            Some(_) => "export with `opset=17` or lower, which writes it as simpler operators",
            None if operator.ends_with("Integer")
                || operator.contains("QLinear")
                || operator.starts_with("DynamicQuantize") =>
            {
                "export the model without ONNX Runtime's quantisation"
            }
            None if node.domain == "com.microsoft" => "export the model without ONNX Runtime's optimisations",
            None => "replace it in the network with standard ONNX operators, and export with `opset=16`",
        };
        Some((format!("TensorRT {major}.{minor} has no {operator} operator"), fix.into()))
    }

    fn misuse(&self, node: &NodeProto) -> Option<(String, String)> {
        let input = |index: usize| node.input.get(index).map(String::as_str).filter(|name| !name.is_empty());
        let has_type = |kinds: &[i32]| {
            node.input.iter().any(|name| self.types.get(&**name).is_some_and(|kind| kinds.contains(kind)))
        };
        let from_data = |index: usize| input(index).is_some_and(|name| self.data.contains(name));
        // TensorRT 8.5 wants K stored in the file; later releases also take one computed from shapes.
        let computed = |index: usize| {
            from_data(index) || (self.release < (8, 6) && input(index).is_some_and(|name| !self.is_weights(name)))
        };
        let operator = &*node.op_type;
        let (cause, fix) = match operator {
            "NonZero" | "Compress" | "Unique" | "NonMaxSuppression" if from_data(0) => (
                format!("{operator} makes shapes depend on the picture"),
                "export without post-processing (`nms=False`), and without indexing by a mask",
            ),
            "TopK" if computed(1) => ("TopK has a K that is computed".into(), SIMPLIFY),
            "TopK" if input(1).and_then(|k| self.graph.scalar(k)).is_some_and(|k| k > MAX_TOP_K) => (
                format!("TopK has a K above TensorRT's limit of {MAX_TOP_K}"),
                "export with fewer detections (`max_det=300`)",
            ),
            "Resize" if input(3).is_none() && from_data(node.input.len().min(3).saturating_sub(1)) => {
                ("Resize has scales that are not constant".into(), SIMPLIFY)
            }
            "Upsample" if from_data(1) => ("Upsample has scales that are not constant".into(), SIMPLIFY),
            "MatMul" | "Gemm" if has_type(&[INT32, INT64]) => (
                format!("{operator} has integer operands"),
                "convert these operands to float in the network and export again; leave shapes and indices as integers",
            ),
            "Cast" | "Shape" | "Identity" | "QuantizeLinear" | "DequantizeLinear" => return None,
            _ if has_type(&[UINT8]) && self.reads_an_input(node) => (
                format!("a UINT8 input feeds {operator}, and TensorRT takes UINT8 only into a Cast"),
                "make the cast to float the network's first step, or export with a float32 input. INT8 cannot hold 255",
            ),
            _ => return None,
        };
        Some((cause, fix.into()))
    }

    /// The parser passes stored values through Identity.
    fn is_weights(&self, name: &str) -> bool {
        let through =
            self.graph.producer(name).filter(|node| node.op_type == "Identity").and_then(|node| node.input.first());
        self.graph.is_stored(through.map_or(name, String::as_str))
    }

    fn reads_an_input(&self, node: &NodeProto) -> bool {
        node.input.iter().any(|name| {
            self.data.contains(&**name)
                && self.graph.producer(name).is_none()
                && self.types.get(&**name) == Some(&UINT8)
        })
    }
}
