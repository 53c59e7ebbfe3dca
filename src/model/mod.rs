//! Reads ONNX: what a model is, how it is fed and read, and what would stop it building.
//!
//! [`ModelFile`] reads a file into a [`Graph`], and [`describe()`] works out its [`Description`]. [`blockers()`] lists
//! what a TensorRT release would refuse, and [`Reference`] runs the graph on the CPU.

mod blockers;
mod constant_input;
mod cut;
mod dataflow;
mod describe;
mod description;
mod external_weights;
mod file;
mod graph;
mod image_input;
mod input_size;
mod inputs;
mod labels;
mod onnx;
mod operators;
mod preprocess;
mod probe;
mod recognise;
mod reference;
mod tensor_types;
mod widen;
mod wrong_format;

pub use blockers::{Blocker, blockers};
pub use describe::describe;
pub use description::{AnchorRule, Anchored, Coding, Description, Head, List, Preprocess, Role};
pub use file::ModelFile;
pub use graph::Graph;
pub use labels::is_coco;
pub use reference::Reference;
