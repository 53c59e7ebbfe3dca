//! Whether an object can ever be seen in a zone or at a line, judged at places that are spread over it.

use std::sync::Arc;

use crate::config::{Calibration, Line, Mask, Zone};
use crate::domain::polygon::{Point, contains, crossings_of_row};
use crate::domain::{BoundingBox, Homography, Size, applies_to, is_same_class};

/// A zone is tried on this many rows, and at this many places in each stretch of a row.
const ZONE_STEPS: u16 = 24;
const LINE_STEPS: u16 = 256;
/// A stretch of a row that is narrower than this, in pixels, is only rounding.
const MIN_WIDTH: f32 = 0.01;
/// No object can be on both sides of a line that runs along the picture's edge, to within this many pixels.
const EDGE_MARGIN: f32 = 0.5;

/// Why a zone or line cannot fire.
#[derive(Debug, PartialEq)]
pub enum Obstacle {
    NoArea,
    Outside,
    Masked,
    /// The detector does not report this class.
    Class(String),
}

/// Where, and what, the rig can see.
pub struct Reach<'a> {
    /// The outline of each camera's picture in the scene. The infrared one may reach beyond the visible one.
    views: Vec<[Point; 4]>,
    masks: &'a [Mask],
    detected: &'a [Arc<str>],
}

impl<'a> Reach<'a> {
    pub fn new(scene: Size, calibration: Option<&Calibration>, masks: &'a [Mask], detected: &'a [Arc<str>]) -> Self {
        let mut views = vec![corners(&scene.bounds().grown(-EDGE_MARGIN))];
        if let Some(calibration) = calibration {
            let to_scene = calibration.infrared_to_visible.then(&Homography::stretch(calibration.visible_size, scene));
            let infrared = calibration.infrared_size.bounds().grown(-EDGE_MARGIN);
            views.push(corners(&infrared).map(|corner| to_scene.point(corner)));
        }
        Self { views, masks, detected }
    }

    pub fn obstacle_to_zone(&self, zone: &Zone) -> Option<Obstacle> {
        if places_in(&zone.polygon, &extent(&zone.polygon)).is_empty() {
            return Some(Obstacle::NoArea);
        }
        self.obstacle(&zone.classes, |area| places_in(&zone.polygon, area))
    }

    pub fn obstacle_to_line(&self, line: &Line) -> Option<Obstacle> {
        self.obstacle(&line.classes, |area| places_on(line, area))
    }

    /// Whether the masks hide every class everywhere.
    pub fn is_wholly_masked(&self) -> bool {
        let everywhere = |area: &BoundingBox| places_in(&corners(area), area);
        !self.masks.is_empty() && self.obstacle(&[], everywhere) == Some(Obstacle::Masked)
    }

    /// `places_within` gives places of the region that lie in a box.
    fn obstacle(&self, classes: &[String], places_within: impl Fn(&BoundingBox) -> Vec<Point>) -> Option<Obstacle> {
        let is_detected = |class: &String| self.detected.iter().any(|label| is_same_class(class, label));
        if let Some(lacking) = classes.iter().find(|class| !is_detected(class)) {
            return Some(Obstacle::Class(lacking.clone()));
        }
        let mut in_view = Vec::new();
        for view in &self.views {
            in_view.extend(places_within(&extent(view)).into_iter().filter(|&place| contains(view, place)));
        }
        if in_view.is_empty() {
            return Some(Obstacle::Outside);
        }
        let labels: Vec<&Arc<str>> = self.detected.iter().filter(|label| applies_to(classes, label)).collect();
        let is_open = in_view.iter().any(|&place| self.shows_any(&labels, place));
        if is_open { None } else { Some(Obstacle::Masked) }
    }

    /// Whether the masks let one of these classes through at a place.
    fn shows_any(&self, labels: &[&Arc<str>], place: Point) -> bool {
        let covering: Vec<&Mask> = self.masks.iter().filter(|mask| contains(&mask.polygon, place)).collect();
        labels.iter().any(|label| !covering.iter().any(|mask| applies_to(&mask.classes, label)))
    }
}

fn corners(bounds: &BoundingBox) -> [Point; 4] {
    let BoundingBox { left, top, right, bottom } = *bounds;
    [[left, top], [right, top], [right, bottom], [left, bottom]]
}

fn extent(points: &[Point]) -> BoundingBox {
    points.iter().fold(BoundingBox::EMPTY, |bounds, &point| bounds.including(point))
}

/// The middles of equal steps from one value to another.
fn spread(from: f32, to: f32, steps: u16) -> impl Iterator<Item = f32> {
    (0..steps).map(move |step| from + (to - from) * (f32::from(step) + 0.5) / f32::from(steps))
}

/// Places in the part of a polygon that lies in `area`.
fn places_in(polygon: &[Point], area: &BoundingBox) -> Vec<Point> {
    let shared = extent(polygon).within(area);
    let mut places = Vec::new();
    if shared.area() <= 0.0 {
        return places;
    }
    for y in spread(shared.top, shared.bottom, ZONE_STEPS) {
        for &[start, end] in crossings_of_row(polygon, y).as_chunks::<2>().0 {
            let left = start.max(shared.left);
            let right = end.min(shared.right);
            if right - left > MIN_WIDTH {
                places.extend(spread(left, right, ZONE_STEPS).map(|x| [x, y]));
            }
        }
    }
    places
}

/// Places on the part of a line that lies in `area`.
fn places_on(line: &Line, area: &BoundingBox) -> Vec<Point> {
    let [x, y] = line.from;
    let across = line.to[0] - x;
    let down = line.to[1] - y;
    // As shares of the way along the line.
    let mut start = 0f32;
    let mut end = 1f32;
    for [origin, travel, low, high] in [[x, across, area.left, area.right], [y, down, area.top, area.bottom]] {
        // Parallel to two of the edges, these are infinite, with signs that tell whether it runs between them.
        let at_low = (low - origin) / travel;
        let at_high = (high - origin) / travel;
        start = start.max(at_low.min(at_high));
        end = end.min(at_low.max(at_high));
    }
    if start >= end {
        return Vec::new();
    }
    spread(start, end, LINE_STEPS).map(|share| [x + share * across, y + share * down]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCENE: Size = Size::new(640, 480);

    fn area(left: f32, top: f32, right: f32, bottom: f32) -> Vec<Point> {
        corners(&BoundingBox::new(left, top, right, bottom)).to_vec()
    }

    fn zone(polygon: Vec<Point>, classes: &[&str]) -> Zone {
        let classes = classes.iter().map(|&class| class.into()).collect();
        Zone { name: "yard".into(), polygon, classes, dwell_s: None }
    }

    #[test]
    fn a_zone_needs_an_area_in_view_that_is_open_to_a_detected_class() {
        let for_people = |polygon| Mask { polygon, classes: vec!["Person".into()] };
        let masks = [for_people(area(0.0, 0.0, 100.0, 200.0)), for_people(area(100.0, 0.0, 200.0, 200.0))];
        let detected = ["person".into(), "car".into()];
        let reach = Reach::new(SCENE, None, &masks, &detected);
        let square = area(50.0, 50.0, 150.0, 150.0);
        for (zone, expected) in [
            (zone(square.clone(), &[]), None),
            (zone(square.clone(), &["person", "car"]), None),
            (zone(square.clone(), &["person"]), Some(Obstacle::Masked)),
            (zone(area(50.0, 50.0, 220.0, 150.0), &["person"]), None),
            (zone(square.clone(), &["car", "boat"]), Some(Obstacle::Class("boat".into()))),
            (zone(square.repeat(2), &[]), Some(Obstacle::NoArea)),
            (zone(area(640.0, 0.0, 900.0, 480.0), &[]), Some(Obstacle::Outside)),
            (zone(vec![[600.0, 600.0], [800.0, 400.0], [800.0, 600.0]], &[]), Some(Obstacle::Outside)),
            (zone(area(637.0, 477.0, 90_000.0, 90_000.0), &[]), None),
        ] {
            assert_eq!(reach.obstacle_to_zone(&zone), expected, "{zone:?}");
        }
    }

    #[test]
    fn a_line_must_pass_through_a_view_and_a_wider_infrared_one_counts() {
        let detected = ["person".into()];
        let line = |from, to| Line { name: "gate".into(), from, to, classes: Vec::new() };
        let beside = line([700.0, 0.0], [700.0, 480.0]);
        let reach = Reach::new(SCENE, None, &[], &detected);
        assert_eq!(reach.obstacle_to_line(&line([-90_000.0, 9.0], [90_000.0, 9.0])), None);
        assert_eq!(reach.obstacle_to_line(&line([0.0, 480.0], [640.0, 480.0])), Some(Obstacle::Outside));
        assert_eq!(reach.obstacle_to_line(&beside), Some(Obstacle::Outside));

        let infrared_to_visible = Homography::scale_and_shift([3.0, 3.0], [-160.0, -120.0]);
        let wider =
            Calibration { version: 1, visible_size: SCENE, infrared_size: Size::new(320, 240), infrared_to_visible };
        assert_eq!(Reach::new(SCENE, Some(&wider), &[], &detected).obstacle_to_line(&beside), None);
    }
}
