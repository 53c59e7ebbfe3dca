//! The result of recognising a detector's outputs.

use crate::domain::TensorInfo;
use crate::model::description::{Head, Layer};
use crate::model::probe::ProbedOutput;
use crate::netspec::Family;

/// What a detector's outputs were found to hold, and which of them are read.
pub struct RecognisedHead {
    pub family: Family,
    /// The outputs that `head` reads, in the order of its tensor numbers.
    pub outputs: Vec<TensorInfo>,
    pub head: Head,
    /// The number of classes. For a list of finished detections, only the metadata can tell it.
    pub classes: Option<usize>,
    /// A guess that the operator should confirm.
    pub warning: Option<String>,
}

impl RecognisedHead {
    /// A head of class scores that predicts each object many times.
    pub(super) fn with_nms(family: Family, outputs: &[&ProbedOutput], layers: Vec<Layer>) -> Self {
        let classes = class_count(&layers);
        Self::new(family, outputs, Head::Scored { layers, nms: true }, classes)
    }

    /// A head of class scores that predicts each object once.
    pub(super) fn without_nms(family: Family, outputs: &[&ProbedOutput], layers: Vec<Layer>) -> Self {
        let classes = class_count(&layers);
        Self::new(family, outputs, Head::Scored { layers, nms: false }, classes)
    }

    pub(super) fn new(family: Family, outputs: &[&ProbedOutput], head: Head, classes: Option<usize>) -> Self {
        let outputs = outputs.iter().map(|output| output.tensor.clone()).collect();
        Self { family, outputs, head, classes, warning: None }
    }

    pub fn needs_nms(&self) -> bool {
        matches!(self.head, Head::Scored { nms: true, .. })
    }
}

fn class_count(layers: &[Layer]) -> Option<usize> {
    layers.first().map(|layer| layer.table.classes as usize)
}
