//! Reads ONNX: what a model is, how it is fed and read, and what would stop it building.

mod blockers;
mod cut;
mod describe;
mod description;
mod file;
mod graph;
mod inputs;
mod labels;
mod operators;
mod recognise;
mod reference;
mod widen;

use crate::netspec::{ChannelOrder, Family, Fit, Layout, Overrides};
pub use blockers::{Blocker, blockers};
pub use describe::describe;
pub use description::{AnchorRule, Anchored, Coding, Description, Head, Layer, List, Preprocess, Role};
pub use file::ModelFile;
pub use graph::Graph;
pub use labels::is_coco;
pub use reference::Reference;
