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
const MAX_HEADS: usize = 24;

/// The tensors that could be read in place of the output of a graph's NMS.
pub struct CutPoints {
    /// The name of the first NMS node.
    pub nms_node: String,
    /// Tensors that each hold everything that the NMS sees, the latest first.
    pub heads: Vec<String>,
    /// The NMS's own box and score inputs, in that order, if they can be read as they are.
    pub boxes_and_scores: Option<[String; 2]>,
}

/// Where the graph could be cut, or `None` if it has no NMS.
pub fn find(graph: &Graph, image_inputs: &[&str]) -> Option<CutPoints> {
    let nms_nodes: Vec<&NodeProto> = graph.nodes().iter().filter(|node| is_nms(node)).collect();
    let first_nms = nms_nodes.first()?;
    let [boxes, scores, ..] = &first_nms.input[..] else { return None };

    // The first two inputs of an NMS are its boxes and its scores.
    let mut nms_inputs: Vec<&str> = Vec::new();
    for node in &nms_nodes {
        nms_inputs.extend(node.input.iter().take(2).map(String::as_str));
    }
    let dynamic = dataflow::dependents_of_nodes(graph, has_data_dependent_shape);

    let has_one_nms = nms_inputs.len() == 2;
    // Boxes that went through an ArgMax carry an offset for their class.
    let has_class_offset = graph.tail_has(boxes, "ArgMax");
    let has_fixed_shapes = !nms_inputs.iter().any(|input| dynamic.contains(input));
    let inputs_are_readable = has_one_nms && !has_class_offset && has_fixed_shapes;
    Some(CutPoints {
        nms_node: first_nms.name.clone(),
        heads: find_heads(graph, image_inputs, &nms_inputs, &dynamic),
        boxes_and_scores: inputs_are_readable.then(|| [boxes.clone(), scores.clone()]),
    })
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
