//! Finds where to cut a graph that ends in NMS.
//!
//! An NMS node gives shapes that depend on data, which rules out a CUDA graph, or needs a plugin, which the reference
//! cannot run. So the tensor that feeds it is read instead, and pitviper's own NMS takes its place.

use std::collections::HashSet;

use tract_onnx::pb::NodeProto;

use super::graph::{Graph, reads};

/// How many tensors before the NMS are tried as the head.
const MAX_CUTS: usize = 24;

pub struct Cuts {
    pub node: String,
    /// Tensors that hold everything the NMS sees, the latest first.
    pub heads: Vec<String>,
    /// The NMS's own box and score inputs, where their shapes are fixed.
    pub pair: Option<[String; 2]>,
}

pub fn is_nms(node: &NodeProto) -> bool {
    node.op_type == "NonMaxSuppression" || node.op_type.contains("NMS")
}

pub fn find(graph: &Graph, pictures: &[&str]) -> Option<Cuts> {
    let nms = graph.nodes().iter().find(|node| is_nms(node))?;
    let [boxes, scores, ..] = &nms.input[..] else { return None };
    let all: Vec<&str> = graph
        .nodes()
        .iter()
        .filter(|node| is_nms(node))
        .flat_map(|node| node.input.iter().take(2))
        .map(String::as_str)
        .collect();
    let ragged = spread(graph, &[], None, |node| matches!(&*node.op_type, "NonZero" | "Compress") || is_nms(node));
    let tail = graph.upstream(&all, |node| node.op_type == "Conv");
    let heads = tail
        .iter()
        .rev()
        .filter(|node| matches!(&*node.op_type, "Concat" | "Transpose" | "ScatterND" | "Identity" | "Cast"));
    let heads = heads.filter_map(|node| node.output.first()).filter(|name| !ragged.contains(name.as_str())).take(200);
    let holds_everything = |name: &&String| {
        let around = spread(graph, pictures, Some(name), |_| false);
        !all.iter().any(|input| around.contains(input))
    };
    // Boxes that went through an ArgMax carry an offset for their class.
    let offset = graph.upstream(&[boxes], |node| node.op_type == "Conv").iter().any(|node| node.op_type == "ArgMax");
    let fixed = all.len() == 2 && !offset && !all.iter().any(|input| ragged.contains(input));
    Some(Cuts {
        node: nms.name.clone(),
        heads: heads.filter(holds_everything).take(MAX_CUTS).cloned().collect(),
        pair: fixed.then(|| [boxes.clone(), scores.clone()]),
    })
}

/// The tensors whose values come from `sources` or from a node that `starts` picks, other than through `barrier`.
pub fn spread<'a>(
    graph: &'a Graph,
    sources: &[&'a str],
    barrier: Option<&str>,
    starts: impl Fn(&NodeProto) -> bool,
) -> HashSet<&'a str> {
    let mut reached: HashSet<&str> = sources.iter().copied().collect();
    for node in graph.nodes().iter().filter(|node| !matches!(&*node.op_type, "Shape" | "Size")) {
        if starts(node) || reads(node).iter().any(|name| reached.contains(name)) {
            reached.extend(node.output.iter().map(String::as_str).filter(|name| Some(*name) != barrier));
        }
    }
    reached
}
