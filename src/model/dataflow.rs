//! Follows values forwards through a graph, to find the tensors that depend on them.
//!
//! Only values count: a tensor that is computed from another's shape alone does not depend on it.

use std::collections::HashSet;

use tract_onnx::pb::NodeProto;

use super::graph::Graph;
use super::onnx::tensors_read;

/// `sources`, and the tensors that depend on them.
pub fn dependents<'a>(graph: &'a Graph, sources: &[&'a str]) -> HashSet<&'a str> {
    follow(graph, sources, None)
}

/// `sources`, and the tensors that depend on them by a path that does not go through `avoided`.
pub fn dependents_avoiding<'a>(graph: &'a Graph, sources: &[&'a str], avoided: &str) -> HashSet<&'a str> {
    follow(graph, sources, Some(avoided))
}

/// The outputs of the nodes that `is_source` picks, and the tensors that depend on them.
pub fn dependents_of_nodes(graph: &Graph, is_source: impl Fn(&NodeProto) -> bool) -> HashSet<&str> {
    let source_nodes = graph.nodes().iter().filter(|node| is_source(node));
    let sources: Vec<&str> = source_nodes.flat_map(|node| &node.output).map(String::as_str).collect();
    dependents(graph, &sources)
}

/// One pass is enough, because the nodes are in running order.
fn follow<'a>(graph: &'a Graph, sources: &[&'a str], avoided: Option<&str>) -> HashSet<&'a str> {
    let mut reached: HashSet<&str> = sources.iter().copied().collect();
    for node in graph.nodes() {
        let reads_only_a_shape = matches!(node.op_type.as_str(), "Shape" | "Size");
        if reads_only_a_shape || !tensors_read(node).iter().any(|name| reached.contains(name)) {
            continue;
        }
        for output in &node.output {
            if Some(output.as_str()) != avoided {
                reached.insert(output);
            }
        }
    }
    reached
}
