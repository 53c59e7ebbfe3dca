//! Plane transforms, and the region that two views share under one.

use nalgebra::Matrix3;

use super::Matrix;

pub type Transform = Matrix3<f64>;
pub type Point = [f64; 2];
/// Width and height in pixels.
pub type Size = [usize; 2];

/// Points along each side of the lattice that stands in for a region.
const LATTICE: usize = 24;

/// Maps a point. One at or beyond the horizon becomes NaN, which lies inside no picture.
pub fn apply(t: &Transform, [x, y]: Point) -> Point {
    let w = t.m31 * x + t.m32 * y + t.m33;
    let scale = if w > 0.0 { w.recip() } else { f64::NAN };
    [(t.m11 * x + t.m12 * y + t.m13) * scale, (t.m21 * x + t.m22 * y + t.m23) * scale]
}

pub fn shift([x, y]: Point) -> Transform {
    Transform::new(1.0, 0.0, x, 0.0, 1.0, y, 0.0, 0.0, 1.0)
}

pub fn stretch(x: f64, y: f64) -> Transform {
    Transform::new(x, 0.0, 0.0, 0.0, y, 0.0, 0.0, 0.0, 1.0)
}

pub fn turn(degrees: f64) -> Transform {
    let (sin, cos) = degrees.to_radians().sin_cos();
    Transform::new(cos, -sin, 0.0, sin, cos, 0.0, 0.0, 0.0, 1.0)
}

/// The same linear map, applied about `pivot` instead of the origin.
pub fn about([x, y]: Point, t: &Transform) -> Transform {
    shift([x, y]) * t * shift([-x, -y])
}

pub fn distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

pub fn centre(size: Size) -> Point {
    size.map(|side| side as f64 / 2.0)
}

/// The side of a square of the same area: one figure for pictures of any shape.
pub fn extent(size: Size) -> f64 {
    (size[0] as f64 * size[1] as f64).sqrt()
}

pub fn contains(size: Size, [x, y]: Point) -> bool {
    x >= 0.0 && y >= 0.0 && x <= size[0] as f64 && y <= size[1] as f64
}

/// Where unit steps in x and in y lead, near `at`.
pub fn axes(t: &Transform, at: Point) -> [Point; 2] {
    let origin = apply(t, at);
    [[at[0] + 1.0, at[1]], [at[0], at[1] + 1.0]].map(|p| apply(t, p)).map(|p| [p[0] - origin[0], p[1] - origin[1]])
}

/// Output pixels for each input pixel, near `at`.
pub fn magnification(t: &Transform, at: Point) -> f64 {
    let [x, y] = axes(t, at);
    (x[0] * y[1] - x[1] * y[0]).abs().sqrt()
}

/// Rows scaled so that the last element is 1, as calibration files hold them.
pub fn to_rows(t: &Transform) -> Matrix {
    std::array::from_fn(|row| std::array::from_fn(|column| t[(row, column)] / t.m33))
}

pub fn from_rows(rows: &Matrix) -> Transform {
    Transform::from_fn(|row, column| rows[row][column])
}

/// The part of the visible picture that the infrared camera also sees.
pub struct SharedView {
    /// Top-left corner of its bounding box, in visible pixels.
    pub low: Point,
    /// Bottom-right corner of the same box.
    pub high: Point,
    /// Infrared points spread evenly over it; never empty.
    points: Vec<Point>,
}

impl SharedView {
    /// `None` when the views barely meet, or when the transform is nothing that two cameras side by side produce.
    pub fn new(to_visible: &Transform, visible: Size, infrared: Size) -> Option<Self> {
        let to_infrared = to_visible.try_inverse()?;
        let [width, height] = infrared.map(|side| side as f64);
        let corners = [[0.0, 0.0], [width, 0.0], [0.0, height], [width, height]].map(|p| apply(to_visible, p));
        if corners.iter().flatten().any(|value| !value.is_finite()) {
            return None;
        }
        let low = [0, 1].map(|i| corners.iter().map(|p| p[i]).fold(f64::MAX, f64::min).max(0.0));
        let high = [0, 1].map(|i| corners.iter().map(|p| p[i]).fold(f64::MIN, f64::max).min(visible[i] as f64));
        let span = [high[0] - low[0], high[1] - low[1]];
        if span[0].min(span[1]) < (span[0].max(span[1]) / 8.0).max(8.0) {
            return None;
        }
        let along = |i: usize, step: usize| low[i] + span[i] * (step as f64 + 0.5) / LATTICE as f64;
        let points: Vec<Point> = (0..LATTICE * LATTICE)
            .map(|n| apply(&to_infrared, [along(0, n % LATTICE), along(1, n / LATTICE)]))
            .filter(|&p| contains(infrared, p))
            .collect();
        (points.len() * 3 >= LATTICE * LATTICE).then_some(Self { low, high, points })
    }

    pub fn centre(&self) -> Point {
        [0, 1].map(|i| (self.low[i] + self.high[i]) / 2.0)
    }

    /// Some point within it, in infrared pixels.
    pub fn infrared_point(&self) -> Point {
        self.points[self.points.len() / 2]
    }

    /// The side of a square of the bounding box's area, in visible pixels.
    pub fn extent(&self) -> f64 {
        ((self.high[0] - self.low[0]) * (self.high[1] - self.low[1])).sqrt()
    }

    /// The mean distance between where two transforms put this region, in visible pixels.
    pub fn disagreement(&self, a: &Transform, b: &Transform) -> f64 {
        self.points.iter().map(|&p| distance(apply(a, p), apply(b, p))).sum::<f64>() / self.points.len() as f64
    }
}
