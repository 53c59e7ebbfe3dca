//! Why no alignment was given, and what the operator can do about it.

use super::geometry::RasterSize;
use super::limits::{MAX_ELONGATION, MAX_PAIRS, MAX_POINTS, MAX_SIDE, MIN_POINTS, MIN_SIDE};
use crate::domain::{Camera, Size};

const NAME_THE_COLUMNS: &str = "put the infrared x and y first on each line, or name the columns rightly in a header \
                                such as `visible_x,visible_y,infrared_x,infrared_y`";

/// A reason to give no alignment. Pairs and points are numbered from 1.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// No images, or too many.
    #[error("{count} pairs of pictures were given; give from 1 to {MAX_PAIRS}")]
    PairCount { count: usize },

    /// An image that is too small, too large or too long, or whose data does not fill it.
    #[error(
        "the {camera} picture of pair {pair} is {width}x{height} with {values} values; give whole pictures with \
         sides from {MIN_SIDE} to {MAX_SIDE} pixels, at most {MAX_ELONGATION} times as long as wide"
    )]
    ImageSize { camera: Camera, pair: usize, width: usize, height: usize, values: usize },

    /// One camera's images differ in size.
    #[error(
        "the {camera} picture of pair {pair} is {}x{} but the first is {}x{}; record every pair in one camera mode",
        size[0], size[1], first[0], first[1]
    )]
    MixedSizes { camera: Camera, pair: usize, size: RasterSize, first: RasterSize },

    /// A camera saw nothing.
    #[error(
        "the {camera} pictures are blank or only noise; uncover and focus the camera, and point the rig at a lit \
         scene with warm and cool things in it"
    )]
    Blank { camera: Camera },

    /// Nothing fitted better than chance.
    #[error(
        "the two cameras' pictures do not match: the best alignment scores {score:.1} and {needed:.1} is needed; \
         check that the cameras face the same way and that each pair shows one moment, then use more pairs of \
         different, well-lit scenes, or give point pairs"
    )]
    NoMatch { score: f64, needed: f64 },

    /// The images match once the infrared one has been given the `remedy`.
    #[error(
        "the cameras are not the same way round: the pictures match if the infrared one is {remedy}; flip or rotate \
         the camera that is wrong in the rig file, and calibrate again"
    )]
    WrongWayRound { remedy: &'static str },

    /// Two different alignments fit.
    #[error(
        "two alignments {apart_px:.0} px apart fit about equally well, as they do when a scene repeats or is \
         symmetrical; add pairs of other scenes, or have someone walk through the view"
    )]
    Ambiguous { apart_px: f64 },

    /// The images match, but not in a way that fixes the whole view.
    #[error(
        "the pictures match too loosely to fix the alignment: {:.0}% of the shared view confirms it and it is \
         uncertain by {uncertainty_px:.1} px or more; add pairs with distant detail all over the view, or have \
         someone walk through its empty parts",
        agreement * 100.0
    )]
    Uncertain { agreement: f64, uncertainty_px: f64 },

    /// Too few points, or too many.
    #[error(
        "{count} point pairs were given; give from {MIN_POINTS} to {MAX_POINTS}, ideally eight or more spread over \
         the view"
    )]
    PointCount { count: usize },

    /// A coordinate that is not a number, or is far outside any image.
    #[error("point pair {point} is not a position in a picture; give x and y in pixels from the top-left corner")]
    PointRange { point: usize },

    /// A point that its camera cannot have seen.
    #[error(
        "point pair {point} has its {camera} point at ({x}, {y}), outside that camera's {size} frame; give x, then y, \
         in pixels of the upright frame at that size"
    )]
    Outside { point: usize, camera: Camera, x: f64, y: f64, size: Size },

    /// [`Self::Outside`], where every point would lie in the other camera's frame.
    #[error("{0}. The cameras' columns look swapped: {NAME_THE_COLUMNS}")]
    SwappedOrOutside(Box<Refusal>),

    /// The images match under the inverse of what the points give.
    #[error("the cameras' columns look swapped, since the pictures match the other way round; {NAME_THE_COLUMNS}")]
    Swapped,

    /// The points do not span the image.
    #[error(
        "the {camera} points, or all but one of them, lie on or near one line; add points toward the corners of the \
         shared view"
    )]
    Collinear { camera: Camera },

    /// No alignment of two cameras passes near all the points.
    #[error(
        "the point pairs disagree: the worst is pair {point}, {error_px:.1} px from where the others put it, and \
         {allowed_px:.1} px is allowed; correct or remove it, and pick points at similar distances from the rig"
    )]
    Inconsistent { point: usize, error_px: f64, allowed_px: f64 },
}
