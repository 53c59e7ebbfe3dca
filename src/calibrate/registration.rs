//! The result of a calibration.

use super::geometry::MatrixRows;

/// An alignment that passed its checks.
#[derive(Clone, Debug, PartialEq)]
pub struct Registration {
    /// In the pixels of the images or points as they were given. Its last element is 1.
    pub matrix: MatrixRows,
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
    /// The pairs of images that were not blank, or the pairs of points.
    pub pairs_used: usize,
}
