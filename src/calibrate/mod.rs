//! Finds how the infrared camera lines up with the visible one, in space and in time.
//!
//! Everything here is pure and deterministic. Pixel coordinates are continuous: (0, 0) is the top-left corner of the
//! first pixel, whose centre is (0.5, 0.5).
//!
//! [`from_scenes`] compares the directions of edges (`field`), tries every plausible pose on thumbnails (`search`),
//! improves the best few (`refine`) and accepts one only if it stands well clear of chance and of its rivals
//! (`evidence`, `scenes`).

mod correlate;
mod evidence;
mod field;
mod geometry;
mod input;
mod overlay;
mod parallel;
mod points;
mod raster;
mod refine;
mod refusal;
mod scenes;
mod search;
mod surfaces;
#[cfg(test)]
mod synthetic;
mod timing;

pub use overlay::overlay;
pub use points::from_points;
pub use raster::Grey;
pub use refusal::Refusal;
pub use scenes::from_scenes;
pub use timing::{motion, time_offset};

/// A homography from infrared pixels to visible pixels, by rows, acting on the column (x, y, 1).
pub type Matrix = [[f64; 3]; 3];

/// An alignment that passed its checks.
#[derive(Clone, Debug, PartialEq)]
pub struct Registration {
    /// In the pixels of the pictures or points as they were given. Its last element is 1.
    pub matrix: Matrix,
    /// From 0 to 1; above 0.6 is good.
    ///
    /// From scenes, it is the share of the common view that confirms the alignment: the view is cut into 25 patches,
    /// each is aligned alone, and those that land within about 1.3% of the view's size are counted. Sky, smoke,
    /// darkness and parallax lower it. Chance gives about 0.1, and less than 0.28 is refused.
    ///
    /// From points, it falls from 1 to 0 as the residual rises to the most that is tolerated, and is scaled down for
    /// fewer than eight points: by half for four, which fit exactly whether or not they are right.
    pub quality: f32,
    /// Root mean square, in visible pixels, of what the matrix leaves unexplained at the confirming patches or at the
    /// points. Parallax and lens distortion show here.
    pub residual_px: f64,
    /// The pairs of pictures that were not blank, or the pairs of points.
    pub pairs_used: usize,
}
