//! Reads ONNX: a model's graph, inputs and class names, and what would stop it building.
//!
//! [`ModelFile`] reads a file into a [`Graph`], and a [`Description`] says how it is fed and read. [`blockers()`] lists
//! what a TensorRT release would refuse, and [`Reference`] runs the graph on the CPU.

mod blockers;
mod constant_input;
mod cut;
mod dataflow;
mod description;
mod external_weights;
mod fed_at;
mod file;
mod graph;
mod head_maps;
mod image_input;
mod input_size;
mod inputs;
mod labels;
mod onnx;
mod operators;
mod probe;
mod reference;
mod resize;
mod stated;
mod tensor_types;
mod unroll;
mod widen;
mod wrong_format;

pub use blockers::{Blocker, blockers};
pub use cut::{CutPoints, find_cut};
pub use description::{
    AnchorRule, Anchored, Coding, Description, Guess, Head, Layer, List, ModelInput, Preprocess, Role,
};
pub use file::ModelFile;
pub use graph::Graph;
pub use head_maps::head_maps;
pub use input_size::{fit_to_frame, size_choices};
pub use inputs::InputRoles;
pub use labels::{COCO_CLASS_COUNTS, ClassNames, MAX_CLASSES, NameSource, in_metadata, is_coco};
pub use probe::{Probe, declared_outputs};
pub use reference::Reference;
pub use stated::Stated;
pub use unroll::Unrolled;
