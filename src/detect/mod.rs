//! From frames to detections.
//!
//! The pure `planner` turns a set of frames into a list of inputs, with `zoom` choosing the closer looks. The
//! `backend` runs any such list on its networks, and knows nothing of cameras. The `detector` joins the two.

mod backend;
mod cpu;
mod decode;
mod detector;
mod filter;
mod network;
mod nms;
mod planner;
mod runner;
mod tensorrt;
mod zoom;

#[cfg(test)]
mod kernel_tests;

pub use backend::NetworkId;
pub use decode::{bounds, candidates, detections, prediction_scores};
pub use detector::{Detector, DetectorSettings};
pub use filter::sigmoid;
pub use network::{Network, NetworkOptions};
pub use runner::Launch;
pub use tensorrt::LoadedEngine;
pub use zoom::{Zoom, ZoomSettings};
