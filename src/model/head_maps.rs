//! Finds a detector's head maps: the last feature maps, which the rest of its graph only decodes.

use std::collections::HashSet;

use tract_onnx::pb::NodeProto;

use super::graph::Graph;
use super::onnx::tensors_read;

/// The maps that `outputs` are decoded from, in running order.
pub fn head_maps(graph: &Graph, outputs: &[&str]) -> Vec<String> {
    let mut visited = HashSet::new();
    let mut last_convolutions = HashSet::new();
    let mut pending = outputs.to_vec();
    while let Some(tensor) = pending.pop() {
        let Some(node) = graph.producer(tensor) else { continue };
        if !visited.insert(&node.name) || node.op_type == "Shape" {
            continue;
        }
        if node.op_type == "Conv" && !averages_bins(graph, node) {
            last_convolutions.insert(&node.name);
        } else {
            pending.extend(tensors_read(node));
        }
    }
    let in_order = graph.nodes().iter().filter(|node| last_convolutions.contains(&node.name));
    in_order.filter_map(|node| node.output.first()).map(|map| after_scaling(graph, map).to_owned()).collect()
}

/// YOLOv8 takes the mean of each side's bins with a convolution, which follows their softmax.
fn averages_bins(graph: &Graph, convolution: &NodeProto) -> bool {
    let before = |node: &&NodeProto| graph.producer(node.input.first()?);
    std::iter::successors(before(&convolution), before).take(2).any(|node| node.op_type == "Softmax")
}

/// YOLOv7's implicit layers scale and shift each channel of a map, and belong to the convolution before them.
fn after_scaling<'a>(graph: &'a Graph, mut map: &'a str) -> &'a str {
    let is_per_channel =
        |name: &String| graph.stored(name).is_some_and(|tensor| matches!(tensor.dims[..], [.., _, 1, 1]));
    loop {
        let readers: Vec<&NodeProto> = graph.consumers(map).filter(|node| node.op_type != "Shape").collect();
        match readers[..] {
            [node] if matches!(&*node.op_type, "Mul" | "Add") && node.input.iter().any(is_per_channel) => {
                let Some(scaled) = node.output.first() else { return map };
                map = scaled;
            }
            _ => return map,
        }
    }
}
