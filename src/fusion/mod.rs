//! From each camera's detections to the objects of a message: alignment, merging, tracks, zones and temperatures.
//!
//! [`Fuser::fuse`] runs the steps in order. Nothing here reads the clock: the time comes with the frames.

mod assignment;
mod drift;
mod fuser;
mod geometry;
mod hotspots;
mod merge;
mod regions;
mod scene;
mod settings;
mod temperature;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod tracker;

pub use assignment::assign;
pub use fuser::{Fuser, Vacated};
pub use geometry::Geometry;
pub use settings::Settings;
