//! The region that both cameras see under one alignment.

use super::geometry::{self, Coords, RasterSize, Transform};

/// Points along each side of the lattice that stands in for a region.
const LATTICE: usize = 24;
/// At least this many of the lattice's points, a third, must lie within the infrared image.
const MIN_POINTS_SEEN: usize = LATTICE * LATTICE / 3;
/// The shortest side of the region's bounding box, in visible pixels.
const MIN_SPAN: f64 = 8.0;
/// The most that one side of that box may exceed the other, as a factor.
const MAX_SPAN_RATIO: f64 = 8.0;

/// The part of the visible image that the infrared camera also sees.
pub struct SharedView {
    /// Top-left corner of its bounding box, in visible pixels.
    pub low: Coords,
    /// Bottom-right corner of the same box.
    pub high: Coords,
    /// Infrared points spread evenly over it; never empty.
    points: Vec<Coords>,
}

impl SharedView {
    /// `None` when the views barely meet, or when the transform is nothing that two cameras side by side produce.
    pub fn new(to_visible: &Transform, visible: RasterSize, infrared: RasterSize) -> Option<Self> {
        let to_infrared = to_visible.try_inverse()?;
        let [width, height] = infrared.map(|side| side as f64);
        let corners = [[0.0, 0.0], [width, 0.0], [0.0, height], [width, height]];
        let corners = corners.map(|corner| geometry::apply(to_visible, corner));
        if corners.iter().flatten().any(|value| !value.is_finite()) {
            return None;
        }

        let least = |axis: usize| corners.iter().map(|corner| corner[axis]).fold(f64::MAX, f64::min);
        let most = |axis: usize| corners.iter().map(|corner| corner[axis]).fold(f64::MIN, f64::max);
        let low = [0, 1].map(|axis| least(axis).max(0.0));
        let high = [0, 1].map(|axis| most(axis).min(visible[axis] as f64));
        let span = geometry::offset_between(low, high);
        let shorter = span[0].min(span[1]);
        let longer = span[0].max(span[1]);
        if shorter < (longer / MAX_SPAN_RATIO).max(MIN_SPAN) {
            return None;
        }

        let along = |axis: usize, step: usize| low[axis] + span[axis] * (step as f64 + 0.5) / LATTICE as f64;
        let mut points = Vec::new();
        for row in 0..LATTICE {
            for column in 0..LATTICE {
                let point = geometry::apply(&to_infrared, [along(0, column), along(1, row)]);
                if geometry::contains(infrared, point) {
                    points.push(point);
                }
            }
        }
        if points.len() < MIN_POINTS_SEEN {
            return None;
        }
        Some(Self { low, high, points })
    }

    pub fn centre(&self) -> Coords {
        [0, 1].map(|axis| (self.low[axis] + self.high[axis]) / 2.0)
    }

    /// The width and height of the bounding box, in visible pixels.
    pub fn span(&self) -> Coords {
        geometry::offset_between(self.low, self.high)
    }

    /// Some point within it, in infrared pixels.
    pub fn infrared_point(&self) -> Coords {
        self.points[self.points.len() / 2]
    }

    /// The side of a square of the bounding box's area, in visible pixels.
    pub fn extent(&self) -> f64 {
        let [width, height] = self.span();
        (width * height).sqrt()
    }

    /// The mean distance between where two transforms put this region, in visible pixels.
    pub fn disagreement(&self, first: &Transform, second: &Transform) -> f64 {
        let apart = |&point: &Coords| geometry::distance(geometry::apply(first, point), geometry::apply(second, point));
        self.points.iter().map(apart).sum::<f64>() / self.points.len() as f64
    }
}
