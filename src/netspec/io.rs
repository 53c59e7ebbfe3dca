//! A network's inputs and outputs together.

use super::{Content, InputKind, OutputLayout};
use crate::domain::TensorInfo;

/// Everything that a back end needs to know to run a network.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IoSpec {
    pub inputs: Vec<(TensorInfo, InputKind)>,
    pub outputs: Vec<TensorInfo>,
    /// Where the predictions lie in the outputs. With none, the outputs come back whole.
    pub layouts: Vec<OutputLayout>,
}

impl IoSpec {
    /// The same network, with its one image input given a mix of both images.
    pub fn blended(mut self) -> Self {
        for (_, kind) in &mut self.inputs {
            if let InputKind::Image(layout) = kind {
                layout.content = Content::Blend;
            }
        }
        self
    }
}
