//! From frames to detections: preprocessing, the two back ends, decoding and NMS.

mod cpu;
mod decode;
mod detector;
mod filter;
mod network;
mod nms;
mod preprocess;
mod render;
mod runner;
mod shot;
mod tensorrt;

#[cfg(test)]
mod kernel_tests;

pub use decode::row_scores;
pub use detector::{Detector, Settings};
pub use network::{Network, Run};
pub use preprocess::input_tensors;
pub use render::{render, render_at, render_grey};
pub use shot::Shot;
pub use tensorrt::LoadedEngine;
