//! CUDA, the kernels and the TensorRT binding. It is the only module with `unsafe`, and all it exports is safe to call.
#![allow(unsafe_code)]

mod bindings;
mod crew;
mod cuda;
mod device;
mod heap;
mod kernels;
mod lane;
mod params;
mod rows;
mod staging;
pub mod tensorrt;
mod tuning;

pub use device::Gpu;
pub use heap::Heap;
pub use kernels::Kernels;
pub use lane::Lane;
pub use params::{Candidate, Columns, Content, Feed, Fill, Source, Sources, Table, View, Wiring};
pub use tuning::{Favour, Memory, Tuning};
