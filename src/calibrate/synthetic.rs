//! Seeded scenes with a known alignment, for tests.

use super::geometry::{self, Point, SharedView, Size, Transform};
use super::{Grey, Matrix};

pub const VISIBLE: Size = [400, 300];

/// Blocks and discs in visible pixels, reaching well beyond the visible picture. Their brightness in one band says
/// nothing about the other, and some show in only one.
pub struct World {
    shapes: Vec<Shape>,
    seed: u64,
}

struct Shape {
    to_unit: Transform,
    is_disc: bool,
    levels: [Option<f32>; 2],
}

impl World {
    /// `size` scales the shapes and their spread, to suit the narrower view.
    pub fn new(seed: u64, size: f64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut shape = || {
            let place = geometry::centre(VISIBLE).map(|middle| -middle - size * 600.0 * (random.f64() - 0.5));
            let [x, y] = [(); 2].map(|()| (size * (5.0 + 25.0 * random.f64())).recip());
            Shape {
                to_unit: geometry::stretch(x, y) * geometry::turn(180.0 * random.f64()) * geometry::shift(place),
                is_disc: random.bool(),
                levels: [(); 2].map(|()| (random.f32() < 0.85).then(|| random.f32())),
            }
        };
        Self { shapes: (0..250).map(|_| shape()).collect(), seed }
    }

    pub fn visible(&self) -> Grey {
        self.picture(0, &Transform::identity(), VISIBLE)
    }

    pub fn infrared(&self, to_visible: &Transform, size: Size) -> Grey {
        self.picture(1, to_visible, size)
    }

    fn picture(&self, band: usize, to_world: &Transform, size: Size) -> Grey {
        let mut noise = fastrand::Rng::with_seed(2 * self.seed + band as u64);
        let level = |[x, y]: Point| {
            let covers = |shape: &&Shape| {
                let t = &shape.to_unit;
                let (u, v) = (t.m11 * x + t.m12 * y + t.m13, t.m21 * x + t.m22 * y + t.m23);
                u.abs() < 1.0 && v.abs() < 1.0 && (!shape.is_disc || u * u + v * v < 1.0)
            };
            self.shapes.iter().filter(covers).find_map(|shape| shape.levels[band]).unwrap_or(0.5)
        };
        Grey::from_fn(size, |x, y| {
            level(geometry::apply(to_world, [x as f64 + 0.5, y as f64 + 0.5])) + 0.04 * (noise.f32() - 0.5)
        })
    }
}

/// An infrared camera whose view is `zoom` times as wide as the visible one, with `pose` applied about its centre.
pub fn rig(infrared: Size, zoom: f64, pose: &Transform) -> Transform {
    let scale = zoom * VISIBLE[0] as f64 / infrared[0] as f64;
    geometry::shift(geometry::centre(VISIBLE))
        * pose
        * geometry::stretch(scale, scale)
        * geometry::shift(geometry::centre(infrared).map(|half| -half))
}

/// The mean error over the shared view, in visible pixels.
pub fn error(found: &Matrix, truth: &Transform, infrared: Size) -> f64 {
    SharedView::new(truth, VISIBLE, infrared).unwrap().disagreement(truth, &geometry::from_rows(found))
}
