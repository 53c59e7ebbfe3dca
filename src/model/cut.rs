//! Finds where to cut a graph that ends in NMS.
//!
//! An NMS node gives shapes that depend on data, which rules out a CUDA graph, or needs a plugin, which the reference
//! cannot run. So the tensor that feeds it is read instead, and pitviper's own NMS takes its place.

use std::collections::HashSet;

use tract_onnx::pb::NodeProto;

use super::dataflow;
use super::graph::Graph;

/// How many tensors before the NMS are examined. Each costs a pass over the graph.
const MAX_EXAMINED: usize = 200;
/// How many of those are tried as the head.
const MAX_HEADS: usize = 8;
/// The operators that pick, clip or rearrange values, and so may lie between a head and an NMS for each class.
const SELECTING: &str =
    "Cast Compress Gather GatherND Identity Max Min Reshape Slice Split Squeeze TopK Transpose Unsqueeze";

/// The tensors that could be read in place of the output of a graph's NMS.
pub struct CutPoints {
    /// The name of the first NMS node.
    pub nms_node: String,
    /// Groups of tensors that each hold everything that the NMS sees. The last may be its own boxes and scores.
    pub heads: Vec<Vec<String>>,
    /// The last tensors of fixed shape that the NMS's scores are picked from. Empty if they are computed later.
    pub scores: Vec<String>,
    /// The overlap at which the NMS drops a box, if the file says.
    pub iou: Option<f32>,
}

/// Where the graph could be cut, or `None` if it has no NMS.
pub fn find_cut(graph: &Graph, image_inputs: &[&str]) -> Option<CutPoints> {
    // The first two inputs of an NMS are its boxes and its scores.
    let nms_nodes: Vec<&NodeProto> =
        graph.nodes().iter().filter(|node| is_nms(node) && node.input.len() >= 2).collect();
    let nms_node = nms_nodes.first()?.name.clone();
    let iou = overlap_limit(graph, nms_nodes[0]);
    let dynamic = dataflow::dependents_of_nodes(graph, has_data_dependent_shape);
    let sources_of = |input: usize| {
        let mut all = Vec::new();
        for node in &nms_nodes {
            all.push(sources(graph, &node.input[input]).filter(|name| !dynamic.contains(name)).collect::<Vec<_>>());
        }
        all
    };
    let box_sources = sources_of(0);
    let score_sources = sources_of(1);
    let scores: Option<Vec<String>> =
        score_sources.iter().map(|sources| Some((*sources.first()?).to_owned())).collect();

    let nms_inputs: Vec<&str> = nms_nodes.iter().flat_map(|node| &node.input[..2]).map(String::as_str).collect();
    let is_late_power = |node: &NodeProto| {
        matches!(&*node.op_type, "Sqrt" | "Pow") && node.output.iter().any(|name| dynamic.contains(name.as_str()))
    };
    if graph.nodes().iter().any(is_late_power) {
        // A cut would lose what is done to the scores after some of them have been picked.
        return Some(CutPoints { nms_node, heads: Vec::new(), scores: Vec::new(), iou });
    }
    let whole_heads = find_heads(graph, image_inputs, &nms_inputs, &dynamic);
    let mut heads: Vec<Vec<String>> = whole_heads.into_iter().map(|head| vec![head]).collect();
    if let Some(boxes) = latest_in_all(&box_sources)
        && let Some(scores) = latest_in_all(&score_sources)
        // Boxes that went through an ArgMax carry an offset for their class.
        && !graph.tail_has(boxes, "ArgMax")
    {
        heads.push(vec![boxes.to_owned(), scores.to_owned()]);
    }
    Some(CutPoints { nms_node, heads, scores: scores.unwrap_or_default(), iou })
}

/// ONNX's operator has it as its fourth input, and NVIDIA's plugins as an attribute.
fn overlap_limit(graph: &Graph, nms: &NodeProto) -> Option<f32> {
    let limit = if nms.op_type == "NonMaxSuppression" {
        let stored = sources(graph, nms.input.get(3)?).last()?;
        graph.scalar(stored)?
    } else {
        nms.attribute.iter().find(|attribute| matches!(&*attribute.name, "iou_threshold" | "iouThreshold"))?.f
    };
    (limit > 0.0 && limit < 1.0).then_some(limit)
}

/// `tensor`, and each earlier one that its values are only picked from, the latest first.
fn sources<'a>(graph: &'a Graph, tensor: &'a str) -> impl Iterator<Item = &'a str> {
    std::iter::successors(Some(tensor), |tensor| {
        let node = graph.producer(tensor)?;
        let selects = SELECTING.split(' ').any(|operator| operator == node.op_type);
        node.input.first().filter(|_| selects).map(String::as_str)
    })
}

fn latest_in_all<'a>(lists: &[Vec<&'a str>]) -> Option<&'a str> {
    lists.first()?.iter().copied().find(|name| lists.iter().all(|list| list.contains(name)))
}

/// The tensors of fixed shape that every path from the images to the NMS goes through, the latest first.
fn find_heads(graph: &Graph, image_inputs: &[&str], nms_inputs: &[&str], dynamic: &HashSet<&str>) -> Vec<String> {
    let mut candidates = Vec::new();
    for node in graph.tail(nms_inputs).into_iter().rev() {
        let may_end_a_head = matches!(&*node.op_type, "Concat" | "Transpose" | "ScatterND" | "Identity" | "Cast");
        if may_end_a_head
            && let Some(output) = node.output.first()
            && !dynamic.contains(output.as_str())
        {
            candidates.push(output);
        }
    }
    candidates.truncate(MAX_EXAMINED);

    let holds_everything = |candidate: &&String| {
        let bypassing = dataflow::dependents_avoiding(graph, image_inputs, candidate);
        !nms_inputs.iter().any(|input| bypassing.contains(input))
    };
    candidates.into_iter().filter(holds_everything).take(MAX_HEADS).cloned().collect()
}

fn is_nms(node: &NodeProto) -> bool {
    node.op_type == "NonMaxSuppression" || node.op_type.contains("NMS")
}

fn has_data_dependent_shape(node: &NodeProto) -> bool {
    matches!(node.op_type.as_str(), "NonZero" | "Compress") || is_nms(node)
}
