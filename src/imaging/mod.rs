//! Scaling and converting images on the CPU: for the CPU back end, for people, and for calibration.

mod preprocess;
mod render;
mod sample;

#[cfg(test)]
pub mod tests;

pub use preprocess::{fill_tensor, input_tensors};
pub use render::{render, render_at, render_grey};
