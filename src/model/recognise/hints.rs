//! What a graph's structure and metadata say about its family.

use tract_onnx::pb::NodeProto;

use crate::domain::Size;
use crate::model::graph::Graph;
use crate::model::labels::{ClassNames, in_metadata};
use crate::netspec::{Family, Overrides};

/// The channels of the mask prototypes that Ultralytics' segmentation models give as an output of their own.
const MASK_PROTOTYPES: usize = 32;

/// Everything but its outputs that helps to recognise a model.
pub struct ModelHints<'a> {
    pub graph: &'a Graph,
    pub overrides: &'a Overrides,
    /// The size of the image input, in pixels.
    pub size: Size,
    /// The number of class names in the metadata.
    pub metadata_classes: Option<usize>,
    /// The number of class names in the rig file, or else in the metadata.
    pub named_classes: Option<usize>,
}

impl<'a> ModelHints<'a> {
    pub fn new(graph: &'a Graph, overrides: &'a Overrides, size: Size, given_names: Option<&ClassNames>) -> Self {
        let metadata_classes = in_metadata(graph).map(|names| names.len());
        let named_classes = given_names.map(|given| given.names.len());
        Self { graph, overrides, size, metadata_classes, named_classes }
    }

    pub fn has_attention(&self) -> bool {
        self.graph.has("Softmax") && self.graph.has("MatMul")
    }

    /// RT-DETR's attention samples the feature maps at points that it predicts.
    pub fn has_deformable_attention(&self) -> bool {
        self.graph.has("GridSample")
    }

    /// Ultralytics' segmentation and pose heads have more columns after the classes.
    pub fn has_extra_columns(&self) -> bool {
        if matches!(self.graph.metadata("task"), Some("segment" | "pose")) {
            return true;
        }
        self.graph.outputs().iter().any(|output| matches!(output.shape[..], [_, Some(MASK_PROTOTYPES), _, _]))
    }

    /// Which of the anchor-based families this is, by its activation and its way of shrinking the image.
    pub fn anchor_family(&self) -> Family {
        let overridden = self.overrides.family;
        if let Some(family @ (Family::Yolov3 | Family::Yolov4 | Family::Yolov5 | Family::Yolov7)) = overridden {
            return family;
        }
        let graph = self.graph;
        let pools = graph.count("MaxPool");
        if graph.nodes().iter().any(|node| is_silu(graph, node)) {
            // YOLOv5 pools only in its spatial pyramid, and YOLOv7 also to shrink the image.
            return if pools > 4 { Family::Yolov7 } else { Family::Yolov5 };
        }
        // Older opsets write Mish with a Softplus.
        if graph.has("Mish") || graph.has("Softplus") {
            return Family::Yolov4;
        }
        if !graph.has("LeakyRelu") {
            return Family::Yolov5;
        }
        // The tiny models have no residual blocks, and differ in their pooling layers.
        let convolutions = graph.count("Conv");
        let is_yolov4_tiny = convolutions < 70 && pools == 3;
        let is_yolov7_tiny = convolutions > 40 && pools == 6;
        if is_yolov4_tiny {
            Family::Yolov4
        } else if is_yolov7_tiny {
            Family::Yolov7
        } else {
            Family::Yolov3
        }
    }
}

/// Whether `node` computes `x * sigmoid(x)`, which is how ONNX writes SiLU.
fn is_silu(graph: &Graph, node: &NodeProto) -> bool {
    if node.op_type != "Mul" {
        return false;
    }
    let is_sigmoid_of_an_operand = |producer: &NodeProto| {
        producer.op_type == "Sigmoid" && producer.input.first().is_some_and(|source| node.input.contains(source))
    };
    node.input.iter().filter_map(|operand| graph.producer(operand)).any(is_sigmoid_of_an_operand)
}
