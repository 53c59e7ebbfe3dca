//! Sizes, boxes and maps between images. Coordinates are continuous: the first pixel's centre is (0.5, 0.5).

use nalgebra::Matrix3;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Written as `[width, height]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "[u32; 2]", into = "[u32; 2]")]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    /// The longest side of any image.
    pub const MAX_SIDE: u32 = 8192;

    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    pub fn area(self) -> usize {
        self.width as usize * self.height as usize
    }

    pub fn is_valid(self) -> bool {
        let allowed = 1..=Self::MAX_SIDE;
        allowed.contains(&self.width) && allowed.contains(&self.height)
    }

    pub fn bounds(self) -> BoundingBox {
        BoundingBox::new(0.0, 0.0, self.width as f32, self.height as f32)
    }
}

impl From<[u32; 2]> for Size {
    fn from([width, height]: [u32; 2]) -> Self {
        Self { width, height }
    }
}

impl From<Size> for [u32; 2] {
    fn from(size: Size) -> Self {
        [size.width, size.height]
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// The size of each camera's upright frames, where it is known.
pub type FrameSizes = super::PerCamera<Option<Size>>;

/// Written as `[left, top, right, bottom]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "[f32; 4]", into = "[f32; 4]")]
pub struct BoundingBox {
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

impl BoundingBox {
    /// Encloses nothing. It is the box to start from with [`Self::including`].
    pub const EMPTY: Self = Self::new(f32::MAX, f32::MAX, f32::MIN, f32::MIN);

    pub const fn new(left: f32, top: f32, right: f32, bottom: f32) -> Self {
        Self { left, top, right, bottom }
    }

    /// The box with this centre and size.
    pub fn around([x, y]: [f32; 2], width: f32, height: f32) -> Self {
        Self::new(x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0)
    }

    pub fn width(&self) -> f32 {
        (self.right - self.left).max(0.0)
    }

    pub fn height(&self) -> f32 {
        (self.bottom - self.top).max(0.0)
    }

    pub fn area(&self) -> f32 {
        self.width() * self.height()
    }

    pub fn centre(&self) -> [f32; 2] {
        [(self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0]
    }

    pub fn edges(&self) -> [f32; 4] {
        [self.left, self.top, self.right, self.bottom]
    }

    /// With each edge moved outwards, or inwards if `by` is negative.
    pub fn grown(&self, by: f32) -> Self {
        Self::new(self.left - by, self.top - by, self.right + by, self.bottom + by)
    }

    pub fn moved(&self, [x, y]: [f32; 2]) -> Self {
        Self::new(self.left + x, self.top + y, self.right + x, self.bottom + y)
    }

    /// The smallest box that holds this one and a point.
    pub fn including(&self, [x, y]: [f32; 2]) -> Self {
        Self::new(self.left.min(x), self.top.min(y), self.right.max(x), self.bottom.max(y))
    }

    /// The smallest box that holds this one and `other`.
    pub fn joined(&self, other: &Self) -> Self {
        self.including([other.left, other.top]).including([other.right, other.bottom])
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.left <= other.left && self.top <= other.top && self.right >= other.right && self.bottom >= other.bottom
    }

    /// The part inside `other`; its area is zero if there is none.
    pub fn within(&self, other: &Self) -> Self {
        Self::new(
            self.left.max(other.left),
            self.top.max(other.top),
            self.right.min(other.right),
            self.bottom.min(other.bottom),
        )
    }

    /// Intersection over union, from 0 to 1.
    pub fn iou(&self, other: &Self) -> f32 {
        let shared = self.within(other).area();
        if shared > 0.0 { shared / (self.area() + other.area() - shared) } else { 0.0 }
    }
}

impl From<[f32; 4]> for BoundingBox {
    fn from([left, top, right, bottom]: [f32; 4]) -> Self {
        Self { left, top, right, bottom }
    }
}

impl From<BoundingBox> for [f32; 4] {
    fn from(bounds: BoundingBox) -> Self {
        bounds.edges()
    }
}

/// A projective map from one image's pixels to another's, as three rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Homography {
    pub rows: [[f64; 3]; 3],
}

impl Homography {
    pub const IDENTITY: Self = Self::scale_and_shift([1.0, 1.0], [0.0, 0.0]);

    pub const fn from_rows(rows: [[f64; 3]; 3]) -> Self {
        Self { rows }
    }

    pub const fn scale_and_shift([sx, sy]: [f64; 2], [dx, dy]: [f64; 2]) -> Self {
        Self::from_rows([[sx, 0.0, dx], [0.0, sy, dy], [0.0, 0.0, 1.0]])
    }

    /// Lays an image of size `from` exactly over one of size `to`.
    pub fn stretch(from: Size, to: Size) -> Self {
        let scale_x = f64::from(to.width) / f64::from(from.width);
        let scale_y = f64::from(to.height) / f64::from(from.height);
        Self::scale_and_shift([scale_x, scale_y], [0.0, 0.0])
    }

    /// This map followed by `next`.
    pub fn then(&self, next: &Self) -> Self {
        // nalgebra reads the rows as columns, so the product of the transposes is taken in this order.
        Self::from_rows((Matrix3::from(self.rows) * Matrix3::from(next.rows)).into())
    }

    pub fn inverse(&self) -> Option<Self> {
        let inverse = Matrix3::from(self.rows).try_inverse()?;
        let is_finite = inverse.iter().all(|value| value.is_finite());
        is_finite.then(|| Self::from_rows(inverse.into()))
    }

    pub fn point(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let [u, v, w] = self.rows.map(|row| row[0] * f64::from(x) + row[1] * f64::from(y) + row[2]);
        [(u / w) as f32, (v / w) as f32]
    }

    /// Maps the middles of the edges. Mapping the corners would inflate every box under a rotation.
    pub fn bounds(&self, bounds: &BoundingBox) -> BoundingBox {
        let [x, y] = bounds.centre();
        let middles = [[bounds.left, y], [bounds.right, y], [x, bounds.top], [x, bounds.bottom]];
        let mut mapped = BoundingBox::EMPTY;
        for middle in middles {
            mapped = mapped.including(self.point(middle));
        }
        mapped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_compose_in_the_order_written() {
        let double = Homography::scale_and_shift([2.0, 2.0], [0.0, 0.0]);
        let shift = Homography::scale_and_shift([1.0, 1.0], [10.0, 20.0]);
        assert_eq!(double.then(&shift).point([1.0, 1.0]), [12.0, 22.0]);
        assert_eq!(double.then(&shift).inverse().unwrap().point([12.0, 22.0]), [1.0, 1.0]);
    }

    #[test]
    fn a_small_rotation_does_not_inflate_a_box() {
        let (sin, cos) = 10f64.to_radians().sin_cos();
        let rotation = Homography::from_rows([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]]);
        let turned = rotation.bounds(&BoundingBox::around([0.0, 0.0], 20.0, 80.0));
        assert!((turned.width() - 20.0).abs() < 0.5, "{turned:?}");
        assert!((turned.height() - 80.0).abs() < 1.5, "{turned:?}");
    }

    #[test]
    fn iou_of_overlapping_disjoint_and_empty_boxes() {
        let square = BoundingBox::new(0.0, 0.0, 10.0, 10.0);
        assert_eq!(square.iou(&BoundingBox::new(0.0, 0.0, 10.0, 5.0)), 0.5);
        assert_eq!(square.iou(&BoundingBox::new(20.0, 20.0, 30.0, 30.0)), 0.0);
        assert_eq!(BoundingBox::default().iou(&BoundingBox::default()), 0.0);
    }
}
