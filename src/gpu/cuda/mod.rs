//! CUDA's driver API over cudarc's raw layer: `checked` turns result codes into errors, and `handles` owns what the
//! driver makes.

pub mod checked;
mod handles;

pub use checked::{check, create};
pub use handles::{DeviceMemory, Event, Graph, Module, Pinned, Stream};
