//! Seeded scenes with a known alignment, for tests.

use super::geometry::{self, Coords, MatrixRows, RasterSize, Transform};
use super::raster::Grey;
use super::shared_view::SharedView;
use crate::domain::{Camera, PerCamera};

pub const VISIBLE: RasterSize = [400, 300];

const BLOBS: usize = 250;
/// The side of the square over which the blobs are scattered, in visible pixels at a scale of 1.
const SPREAD: f64 = 600.0;
/// The chance that a blob shows in a given band.
const SHOWN: f32 = 0.85;
const BACKGROUND: f32 = 0.5;
/// From the lowest value to the highest.
const NOISE: f32 = 0.04;

/// Blocks and discs in visible pixels, reaching well beyond the visible image. Their brightness in one band says
/// nothing about the other, and some show in only one.
pub struct SyntheticWorld {
    blobs: Vec<Blob>,
    seed: u64,
}

/// A block or a disc.
struct Blob {
    /// To coordinates in which the blob reaches from −1 to 1.
    to_unit: Transform,
    is_disc: bool,
    /// `None` in a band where it does not show.
    levels: PerCamera<Option<f32>>,
}

impl Blob {
    fn random(random: &mut fastrand::Rng, scale: f64) -> Self {
        let place = geometry::centre(VISIBLE).map(|middle| -middle - scale * SPREAD * (random.f64() - 0.5));
        let half_width = scale * (5.0 + 25.0 * random.f64());
        let half_height = scale * (5.0 + 25.0 * random.f64());
        let degrees = 180.0 * random.f64();
        let is_disc = random.bool();
        let levels = PerCamera::from_fn(|_| if random.f32() < SHOWN { Some(random.f32()) } else { None });
        let shrink = geometry::stretch(half_width.recip(), half_height.recip());
        Self { to_unit: shrink * geometry::turn(degrees) * geometry::shift(place), is_disc, levels }
    }

    fn covers(&self, [x, y]: Coords) -> bool {
        let u = self.to_unit.m11 * x + self.to_unit.m12 * y + self.to_unit.m13;
        let v = self.to_unit.m21 * x + self.to_unit.m22 * y + self.to_unit.m23;
        let is_in_square = u.abs() < 1.0 && v.abs() < 1.0;
        is_in_square && (!self.is_disc || u * u + v * v < 1.0)
    }
}

impl SyntheticWorld {
    /// `scale` sizes the blobs and their spread, to suit the narrower view.
    pub fn new(seed: u64, scale: f64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let blobs = (0..BLOBS).map(|_| Blob::random(&mut random, scale)).collect();
        Self { blobs, seed }
    }

    pub fn visible(&self) -> Grey {
        self.image(Camera::Visible, &Transform::identity(), VISIBLE)
    }

    pub fn infrared(&self, to_visible: &Transform, size: RasterSize) -> Grey {
        self.image(Camera::Infrared, to_visible, size)
    }

    pub fn pair(&self, to_visible: &Transform, infrared_size: RasterSize) -> PerCamera<Grey> {
        PerCamera { visible: self.visible(), infrared: self.infrared(to_visible, infrared_size) }
    }

    fn image(&self, camera: Camera, to_world: &Transform, size: RasterSize) -> Grey {
        let noise_seed = match camera {
            Camera::Visible => 2 * self.seed,
            Camera::Infrared => 2 * self.seed + 1,
        };
        let mut noise = fastrand::Rng::with_seed(noise_seed);
        Grey::from_fn(size, |x, y| {
            let point = geometry::apply(to_world, geometry::pixel_centre(x, y));
            self.level(camera, point) + NOISE * (noise.f32() - 0.5)
        })
    }

    fn level(&self, camera: Camera, point: Coords) -> f32 {
        let mut covering = self.blobs.iter().filter(|blob| blob.covers(point));
        covering.find_map(|blob| blob.levels[camera]).unwrap_or(BACKGROUND)
    }
}

/// An infrared camera whose view is `zoom` times as wide as the visible one, with `pose` applied about its centre.
pub fn true_alignment(infrared: RasterSize, zoom: f64, pose: &Transform) -> Transform {
    let scale = zoom * VISIBLE[0] as f64 / infrared[0] as f64;
    geometry::shift(geometry::centre(VISIBLE))
        * pose
        * geometry::stretch(scale, scale)
        * geometry::shift_to_origin(geometry::centre(infrared))
}

/// The mean error over the shared view, in visible pixels.
pub fn error(found: &MatrixRows, truth: &Transform, infrared: RasterSize) -> f64 {
    let view = SharedView::new(truth, VISIBLE, infrared).unwrap();
    view.disagreement(truth, &geometry::from_rows(found))
}
