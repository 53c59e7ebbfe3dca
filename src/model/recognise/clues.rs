//! What a graph's structure and metadata say about its family.

use crate::domain::Size;
use crate::model::labels::{Known, in_metadata};
use crate::model::{Family, Graph, Overrides};

pub struct Clues<'a> {
    pub graph: &'a Graph,
    pub overrides: &'a Overrides,
    pub size: Size,
    /// The class count that the metadata states.
    pub stated_classes: Option<usize>,
    /// The number of class names, from the rig file or else the metadata.
    pub named_classes: Option<usize>,
}

impl<'a> Clues<'a> {
    pub fn new(graph: &'a Graph, overrides: &'a Overrides, size: Size, known: Option<&Known>) -> Self {
        let stated_classes = in_metadata(graph).map(|names| names.len());
        Self { graph, overrides, size, stated_classes, named_classes: known.map(|known| known.names.len()) }
    }

    /// Whether `operator` lies between the last convolutions and `output`.
    pub fn tail_has(&self, output: &str, operator: &str) -> bool {
        self.graph.upstream(&[output], |node| node.op_type == "Conv").iter().any(|node| node.op_type == operator)
    }

    pub fn has_attention(&self) -> bool {
        self.graph.count("Softmax") > 0 && self.graph.count("MatMul") > 0
    }

    /// Ultralytics' segmentation and pose heads have more columns after the classes.
    pub fn has_extra_columns(&self) -> bool {
        matches!(self.graph.metadata("task"), Some("segment" | "pose"))
            || self.graph.outputs().iter().any(|output| matches!(output.shape[..], [_, Some(32), _, _]))
    }

    /// Which of the anchor-based families this is, by its activation and its way of shrinking the picture.
    pub fn anchor_family(&self) -> Family {
        let graph = self.graph;
        let silu = graph.nodes().iter().filter(|node| node.op_type == "Mul").any(|node| {
            let gates = node.input.iter().filter_map(|input| graph.producer(input));
            gates
                .filter(|gate| gate.op_type == "Sigmoid")
                .any(|gate| gate.input.first().is_some_and(|x| node.input.contains(x)))
        });
        let (pools, leaky) = (graph.count("MaxPool"), graph.count("LeakyRelu") > 0);
        match self.overrides.family {
            Some(family @ (Family::Yolov3 | Family::Yolov4 | Family::Yolov5 | Family::Yolov7)) => family,
            _ if silu => {
                if pools > 4 {
                    Family::Yolov7
                } else {
                    Family::Yolov5
                }
            }
            _ if graph.count("Mish") + graph.count("Softplus") > 0 => Family::Yolov4,
            // The tiny models have no residual blocks, and differ in their pooling layers.
            _ if leaky && graph.count("Conv") < 70 && pools == 3 => Family::Yolov4,
            _ if leaky && graph.count("Conv") > 40 && pools == 6 => Family::Yolov7,
            _ if leaky => Family::Yolov3,
            _ => Family::Yolov5,
        }
    }
}
