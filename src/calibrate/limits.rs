//! Bounds on what may be given for calibration. The refusals quote them.

/// Bounds time and memory: the working copy of a pair of images takes up to 5.5 MB.
pub const MAX_PAIRS: usize = 60;
/// The shortest side, in pixels, that leaves enough edges to tell a match from chance.
pub const MIN_SIDE: usize = 48;
/// The longest side of any image that is accepted, in pixels.
pub const MAX_SIDE: usize = 8192;
/// The most that one side may exceed the other, as a factor.
pub const MAX_ELONGATION: usize = 4;

/// The fewest point matches that determine a homography.
pub const MIN_POINTS: usize = 4;
/// Bounds the search for the worst point, which fits once for each.
pub const MAX_POINTS: usize = 1000;
