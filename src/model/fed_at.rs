//! Turns tensors inside a graph into inputs, so that what follows them can be run on any values.

use super::graph::{Graph, declare};
use crate::domain::TensorInfo;
use crate::error::Result;

impl Graph {
    /// The graph without the nodes that compute `tensors`, which are its last inputs instead.
    pub fn fed_at(mut self, tensors: &[TensorInfo]) -> Result<Self> {
        let is_fed = |name: &String| tensors.iter().any(|tensor| tensor.name == *name);
        self.proto.node.retain(|node| !node.output.iter().any(is_fed));
        self.proto.input.extend(tensors.iter().map(declare));
        Self::new(self.into_model())
    }
}
