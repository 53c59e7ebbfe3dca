//! Positions, sizes and projective transforms of the image plane.

use nalgebra::Matrix3;

/// A homography, acting on the column (x, y, 1).
pub type Transform = Matrix3<f64>;
/// A homography from infrared pixels to visible pixels, by rows, acting on the column (x, y, 1).
pub type MatrixRows = [[f64; 3]; 3];
/// The x and y of a position or an offset, in pixels.
pub type Coords = [f64; 2];
/// Width and height in pixels.
pub type RasterSize = [usize; 2];

pub const ORIGIN: Coords = [0.0, 0.0];

/// The homogeneous coordinate of a mapped point, which is zero at the horizon.
pub fn depth(transform: &Transform, [x, y]: Coords) -> f64 {
    transform.m31 * x + transform.m32 * y + transform.m33
}

/// Maps a point. One at or beyond the horizon becomes NaN, which lies inside no image.
pub fn apply(transform: &Transform, [x, y]: Coords) -> Coords {
    let w = depth(transform, [x, y]);
    let scale = if w > 0.0 { w.recip() } else { f64::NAN };
    let u = transform.m11 * x + transform.m12 * y + transform.m13;
    let v = transform.m21 * x + transform.m22 * y + transform.m23;
    [u * scale, v * scale]
}

pub fn shift([x, y]: Coords) -> Transform {
    Transform::new(1.0, 0.0, x, 0.0, 1.0, y, 0.0, 0.0, 1.0)
}

/// The shift that brings a point to the origin.
pub fn shift_to_origin([x, y]: Coords) -> Transform {
    shift([-x, -y])
}

pub fn stretch(x: f64, y: f64) -> Transform {
    Transform::new(x, 0.0, 0.0, 0.0, y, 0.0, 0.0, 0.0, 1.0)
}

pub fn turn(degrees: f64) -> Transform {
    let (sin, cos) = degrees.to_radians().sin_cos();
    Transform::new(cos, -sin, 0.0, sin, cos, 0.0, 0.0, 0.0, 1.0)
}

/// The same linear map, applied about `pivot` instead of the origin.
pub fn about(pivot: Coords, transform: &Transform) -> Transform {
    shift(pivot) * transform * shift_to_origin(pivot)
}

/// The offset that leads from one point to another.
pub fn offset_between(from: Coords, to: Coords) -> Coords {
    [to[0] - from[0], to[1] - from[1]]
}

pub fn distance(a: Coords, b: Coords) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

pub fn centre(size: RasterSize) -> Coords {
    size.map(|side| side as f64 / 2.0)
}

pub fn pixel_centre(column: usize, row: usize) -> Coords {
    [column as f64 + 0.5, row as f64 + 0.5]
}

/// The side of a square of the same area: one figure for images of any shape.
pub fn extent([width, height]: RasterSize) -> f64 {
    (width as f64 * height as f64).sqrt()
}

pub fn contains([width, height]: RasterSize, [x, y]: Coords) -> bool {
    x >= 0.0 && y >= 0.0 && x <= width as f64 && y <= height as f64
}

/// Where unit steps in x and in y lead, near a point.
pub fn axes(transform: &Transform, [x, y]: Coords) -> [Coords; 2] {
    let origin = apply(transform, [x, y]);
    let right = apply(transform, [x + 1.0, y]);
    let down = apply(transform, [x, y + 1.0]);
    [offset_between(origin, right), offset_between(origin, down)]
}

/// Output pixels for each input pixel, near `at`.
pub fn magnification(transform: &Transform, at: Coords) -> f64 {
    let [right, down] = axes(transform, at);
    (right[0] * down[1] - right[1] * down[0]).abs().sqrt()
}

/// Rows scaled so that the last element is 1, as calibration files hold them.
pub fn to_rows(transform: &Transform) -> MatrixRows {
    std::array::from_fn(|row| std::array::from_fn(|column| transform[(row, column)] / transform.m33))
}

pub fn from_rows(rows: &MatrixRows) -> Transform {
    Transform::from_fn(|row, column| rows[row][column])
}
