//! Finds how the infrared camera lines up with the visible one, in space and in time.
//!
//! Everything here is pure and deterministic. Pixel coordinates are continuous: (0, 0) is the top-left corner of the
//! first pixel, whose centre is (0.5, 0.5).
//!
//! [`from_scenes`] compares the directions of edges (`edge_field`), tries every plausible pose on thumbnails
//! (`search`), improves the best few (`refine`) and accepts one only if it stands well clear of chance and of its
//! rivals (`assessment`, `scenes`). [`Recheck`] asks the same of a running rig, around the alignment in use (`nearby`).

mod assessment;
mod correlate;
mod correlation_grid;
mod edge_field;
mod geometry;
mod input;
mod limits;
mod nearby;
mod overlay;
mod points;
mod pool;
mod pyramid;
mod raster;
mod recheck;
mod refine;
mod refusal;
mod registration;
mod scenes;
mod search;
mod shared_view;
#[cfg(test)]
mod synthetic;
mod timing;

pub use overlay::overlay;
pub use points::{PointMatch, from_points};
pub use raster::Grey;
pub use recheck::{Recheck, Register, fits_better};
pub use refusal::Refusal;
pub use registration::Registration;
pub use scenes::from_scenes;
pub use timing::{MotionSample, motion, time_offset};
