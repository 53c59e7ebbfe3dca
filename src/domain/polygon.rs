//! Which side of a line a point is on, whether a step crosses it, and whether a point is in a polygon.

use super::Direction;

/// `[x, y]` in pixels; y points down.
pub type Point = [f32; 2];

/// Positive where `point` is to the right of someone who looks from `from` to `to`, and negative to the left. Its size
/// is the point's distance from the line, times the distance between `from` and `to`.
pub fn side(from: Point, to: Point, point: Point) -> f32 {
    (to[0] - from[0]) * (point[1] - from[1]) - (to[1] - from[1]) * (point[0] - from[0])
}

/// The direction in which a straight step crosses a line, or `None` if it stays on one side or passes an end.
pub fn crossing([from, to]: [Point; 2], before: Point, after: Point) -> Option<Direction> {
    let side_after = side(from, to, after);
    let changes_side = side(from, to, before) * side_after < 0.0;
    let passes_between_the_ends = side(before, after, from) * side(before, after, to) <= 0.0;
    if !changes_side || !passes_between_the_ends {
        return None;
    }
    Some(if side_after > 0.0 { Direction::LeftToRight } else { Direction::RightToLeft })
}

/// By the even-odd rule: a point is inside if a ray from it to the right crosses an odd number of edges.
pub fn contains(polygon: &[Point], point: Point) -> bool {
    let mut inside = false;
    let next_corners = polygon.iter().cycle().skip(1);
    for (&from, &to) in polygon.iter().zip(next_corners) {
        if ray_crosses(from, to, point) {
            inside = !inside;
        }
    }
    inside
}

/// Where the outline crosses the row `y`, from left to right. The inside lies between the first two, the next two, and
/// so on.
pub fn crossings_of_row(polygon: &[Point], y: f32) -> Vec<f32> {
    let mut crossings = Vec::new();
    let next_corners = polygon.iter().cycle().skip(1);
    for (from, to) in polygon.iter().zip(next_corners) {
        if (from[1] > y) != (to[1] > y) {
            let share = (y - from[1]) / (to[1] - from[1]);
            crossings.push(from[0] + share * (to[0] - from[0]));
        }
    }
    crossings.sort_by(f32::total_cmp);
    crossings
}

/// Whether a ray from `point` to the right crosses the edge between `from` and `to`.
fn ray_crosses(from: Point, to: Point, point: Point) -> bool {
    let starts_below = from[1] > point[1];
    let ends_below = to[1] > point[1];
    if starts_below == ends_below {
        return false;
    }
    // Someone who looks down the image has the image's left on their right.
    let runs_down = to[1] > from[1];
    let point_is_on_its_right = side(from, to, point) > 0.0;
    point_is_on_its_right == runs_down
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use proptest::array::uniform2;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::fusion::testing::repeatable;

    #[test]
    fn a_concave_polygon_excludes_its_notch() {
        let polygon = [[0.0, 0.0], [10.0, 0.0], [10.0, 10.0], [5.0, 3.0], [0.0, 10.0]];
        assert!(contains(&polygon, [5.0, 1.0]));
        assert!(contains(&polygon, [1.0, 5.0]));
        assert!(!contains(&polygon, [5.0, 8.0]));
        assert!(!contains(&polygon, [11.0, 1.0]));
    }

    /// How many times the outline goes round `point`, from the sum of its edges' angles. `None` on the outline.
    fn winding_number(polygon: &[Point], point: Point) -> Option<i32> {
        let from_point = |corner: Point| [f64::from(corner[0] - point[0]), f64::from(corner[1] - point[1])];
        let mut angle = 0.0;
        for index in 0..polygon.len() {
            let [x0, y0] = from_point(polygon[index]);
            let [x1, y1] = from_point(polygon[(index + 1) % polygon.len()]);
            let cross = x0 * y1 - y0 * x1;
            let dot = x0 * x1 + y0 * y1;
            if cross == 0.0 && dot <= 0.0 {
                return None;
            }
            angle += cross.atan2(dot);
        }
        Some((angle / TAU).round() as i32)
    }

    /// Small whole numbers keep the arithmetic exact, and often send the ray through a corner or along an edge.
    fn corner() -> impl Strategy<Value = Point> {
        uniform2((0..12u8).prop_map(f32::from))
    }

    proptest! {
        #![proptest_config(repeatable(128))]

        #[test]
        fn a_point_is_inside_any_polygon_that_winds_round_it_an_odd_number_of_times(polygon in vec(corner(), 3..10)) {
            for x in -1..13 {
                for y in -1..13 {
                    let point = [x as f32, y as f32];
                    if let Some(turns) = winding_number(&polygon, point) {
                        prop_assert_eq!(contains(&polygon, point), turns % 2 != 0, "at {:?}", point);
                    }
                }
            }
        }
    }
}
