//! TensorRT 8.5, 8.6, 10 and 11, loaded at run time.
//!
//! TensorRT has no C API beyond a few factory functions. Every other call goes through a C++ virtual table, with the
//! slot numbers in [`slots`].
//!
//! In the SAFETY comments, "the header" is NVIDIA's declaration of the method in `NvInferImpl.h` or `NvOnnxParser.h`.

mod builder;
mod formats;
mod library;
mod logger;
mod object;
mod packages;
mod precision;
mod runtime;
mod slots;

pub use builder::{BuildOptions, Builder};
pub use formats::PlanarInput;
pub use library::{Library, Version};
pub use runtime::{Context, Engine};
