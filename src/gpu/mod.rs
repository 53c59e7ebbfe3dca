//! CUDA, the kernels and the TensorRT binding. All `unsafe` is here, apart from a few calls to the C library.
//!
//! What it exports is safe to call, with one condition that no type can hold: an engine's bytes must have come from
//! TensorRT. The cache's checksum sees to that.
#![allow(unsafe_code)]

mod bindings;
mod cuda;
mod device;
mod format;
mod kernels;
mod params;
mod runner;
mod staging;
pub mod tensorrt;

pub use device::Gpu;
#[cfg(test)]
pub use format::Format;
pub use kernels::Kernels;
pub use runner::GpuRunner;
