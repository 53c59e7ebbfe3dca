//! Decides when one track has crossed one line.

use super::polygon::{Point, side};
use crate::config::Line;
use crate::domain::Direction;

/// An object is on one side of a line once it is this share of its height away from it, so that a box that jitters on
/// the line gives no stream of events.
const CLEARANCE: f32 = 0.05;

/// Whether an object of this height, in pixels, is clearly on one side of the line.
pub fn is_clear_of(line: &Line, feet: Point, height: f32) -> bool {
    signed_distance(line, feet).abs() >= CLEARANCE * height
}

/// The direction in which a straight step crosses the line, or `None` if it stays on one side or passes an end.
pub fn crossing(line: &Line, before: Point, after: Point) -> Option<Direction> {
    let distance = signed_distance(line, after);
    let changes_side = side(line.from, line.to, before) * distance < 0.0;
    let passes_between_the_ends = side(before, after, line.from) * side(before, after, line.to) <= 0.0;
    if !changes_side || !passes_between_the_ends {
        return None;
    }
    Some(if distance > 0.0 { Direction::LeftToRight } else { Direction::RightToLeft })
}

/// In pixels, from the line as if it had no ends. It is positive on the right.
fn signed_distance(line: &Line, point: Point) -> f32 {
    let length = (line.to[0] - line.from[0]).hypot(line.to[1] - line.from[1]);
    side(line.from, line.to, point) / length
}
