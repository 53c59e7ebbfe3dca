//! Decides when a track is clearly on one side of a line.

use crate::config::Line;
use crate::domain::polygon::{Point, side};

/// An object is on one side of a line once it is this share of its height away from it, so that a box that jitters on
/// the line gives no stream of events.
const CLEARANCE: f32 = 0.05;

/// Whether an object of this height, in pixels, is clearly on one side of the line.
pub fn is_clear_of(line: &Line, feet: Point, height: f32) -> bool {
    signed_distance(line, feet).abs() >= CLEARANCE * height
}

/// In pixels, from the line as if it had no ends. It is positive on the right.
fn signed_distance(line: &Line, point: Point) -> f32 {
    let length = (line.to[0] - line.from[0]).hypot(line.to[1] - line.from[1]);
    side(line.from, line.to, point) / length
}
