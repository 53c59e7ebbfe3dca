//! From each camera's detections to the objects of a message: alignment, merging, tracks, zones and temperatures.
//! Pure: the time comes with the frames.

mod assignment;
mod drift;
mod fuser;
mod geometry;
mod merge;
mod motion;
mod regions;
mod temperature;
mod tracker;

pub use fuser::{Fuser, Settings};
pub use geometry::Geometry;
