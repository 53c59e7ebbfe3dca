//! Finds rough alignments with no first guess, by trying every scale, rotation and pixel shape on thumbnails.
//!
//! The narrower view is always drawn at the same small size and the wider one is scaled to suit, so every hypothesis
//! is judged on the same number of pixels and their scores can be compared.
//!
//! The one lock guards the count of finished scales. It is held while progress is reported, so that the figures
//! arrive in order.

use std::sync::Mutex;

use super::correlate::Correlator;
use super::edge_field::EdgeField;
use super::geometry::{self, RasterSize, Transform};
use super::pool;
use super::pyramid::{Pyramid, Scene};
use crate::sync::lock;

/// The extent of the narrower view's thumbnail. The steps below each leave about a pixel of error at its border.
pub const THUMBNAIL: f64 = 64.0;
pub const SCALE_STEP: f64 = 1.06;
/// Reaches 3.4, which is three times the width where a 4:3 image meets a 16:9 one.
const SCALE_STEPS: i32 = 21;
const DEGREES: [f64; 5] = [-9.0, -4.5, 0.0, 4.5, 9.0];
/// Horizontal over vertical scale.
const ASPECTS: [f64; 5] = [0.8, 0.9, 1.0, 1.11, 1.25];
/// Signs of the x and y axes. The wrong ways round are searched too, because a symmetrical scene fits its own mirror
/// image well enough to pass unless the better fit is there to beat it.
const FLIPS: [[f64; 2]; 4] = [[1.0, 1.0], [-1.0, 1.0], [1.0, -1.0], [-1.0, -1.0]];

/// Which four of the eight ways round are searched.
#[derive(Clone, Copy)]
pub enum Mounting {
    /// The cameras' rows run alike, although either axis may be flipped.
    Upright,
    /// One camera is turned by a quarter.
    Sideways,
}

/// A possible alignment, good to a few percent of the view.
pub struct RoughAlignment {
    pub to_visible: Transform,
    /// Higher is better. It has no unit, and serves only to rank the alignments of one search.
    pub score: f32,
}

/// One camera's images, one for each scene.
struct CameraImages<'a> {
    pyramids: Vec<&'a Pyramid>,
    /// Whether to draw them turned by a quarter.
    mounting: Mounting,
}

/// One camera's images, drawn through one transform.
struct Thumbnails {
    size: RasterSize,
    to_source: Transform,
    fields: Vec<EdgeField>,
}

impl Thumbnails {
    fn new(images: &CameraImages, extent: f64, pose: &Transform) -> Self {
        let source = images.pyramids[0].size();
        let step = geometry::extent(source) / extent;
        let mut size = source.map(|side| (side as f64 / step).round() as usize);
        let mut degrees = 0.0;
        if let Mounting::Sideways = images.mounting {
            size.reverse();
            degrees = 90.0;
        }
        let to_source = geometry::shift(geometry::centre(source))
            * geometry::stretch(step, step)
            * geometry::turn(degrees)
            * pose
            * geometry::shift_to_origin(geometry::centre(size));
        let fields = images.pyramids.iter().map(|pyramid| EdgeField::new(&pyramid.render(&to_source, size))).collect();
        Self { size, to_source, fields }
    }
}

/// The best offset for every hypothesis, best first. There must be at least one scene.
pub fn rough_alignments(scenes: &[&Scene], mounting: Mounting, progress: &(dyn Fn(f32) + Sync)) -> Vec<RoughAlignment> {
    let visible =
        CameraImages { pyramids: scenes.iter().map(|scene| &scene.visible).collect(), mounting: Mounting::Upright };
    let infrared = CameraImages { pyramids: scenes.iter().map(|scene| &scene.infrared).collect(), mounting };
    let poses = poses();
    let narrow_visible = pool::map(&poses, |pose| Thumbnails::new(&visible, THUMBNAIL, pose));
    let narrow_infrared = pool::map(&poses, |pose| Thumbnails::new(&infrared, THUMBNAIL, pose));

    // At a negative step, the infrared camera has the wider view.
    let steps: Vec<i32> = (-SCALE_STEPS..=SCALE_STEPS).collect();
    let finished = Mutex::new(0);
    let by_step = pool::map(&steps, |&step| {
        let extent = THUMBNAIL * SCALE_STEP.powi(step.abs());
        let found: Vec<RoughAlignment> = if step >= 0 {
            at_scale(&visible, extent, &narrow_infrared).iter().map(NarrowToWide::with_visible_wide).collect()
        } else {
            at_scale(&infrared, extent, &narrow_visible).iter().filter_map(NarrowToWide::with_infrared_wide).collect()
        };
        let mut finished = lock(&finished);
        *finished += 1;
        progress(*finished as f32 / steps.len() as f32);
        found
    });
    let mut alignments: Vec<RoughAlignment> = by_step.into_iter().flatten().collect();
    alignments.sort_by(|a, b| b.score.total_cmp(&a.score));
    alignments
}

/// Every rotation with every pixel shape.
fn poses() -> Vec<Transform> {
    let mut poses = Vec::new();
    for degrees in DEGREES {
        for aspect in ASPECTS {
            let scale = aspect.sqrt();
            poses.push(geometry::turn(degrees) * geometry::stretch(scale, scale.recip()));
        }
    }
    poses
}

/// A transform from the narrow camera's pixels to the wide one's, with its score.
struct NarrowToWide {
    transform: Transform,
    score: f32,
}

impl NarrowToWide {
    fn with_visible_wide(&self) -> RoughAlignment {
        RoughAlignment { to_visible: self.transform, score: self.score }
    }

    fn with_infrared_wide(&self) -> Option<RoughAlignment> {
        Some(RoughAlignment { to_visible: self.transform.try_inverse()?, score: self.score })
    }
}

/// The best fit of each pose of the narrow camera on each flip of the wide one, drawn at the given extent.
fn at_scale(wide: &CameraImages, extent: f64, narrow_poses: &[Thumbnails]) -> Vec<NarrowToWide> {
    let flips = FLIPS.map(|[x, y]| Thumbnails::new(wide, extent, &geometry::stretch(x, y)));
    let mut correlator = Correlator::new(flips[0].size, narrow_poses[0].size);
    let flips_to_source = flips.each_ref().map(|flip| flip.to_source);
    let flip_spectra = flips.map(|flip| correlator.spectra(&flip.fields));
    let mut found = Vec::new();
    for narrow in narrow_poses {
        let Some(to_thumbnail) = narrow.to_source.try_inverse() else { continue };
        let narrow_spectra = correlator.spectra(&narrow.fields);
        for (to_wide, wide_spectra) in flips_to_source.iter().zip(&flip_spectra) {
            if let Some(best) = correlator.best_offset(wide_spectra, &narrow_spectra) {
                let transform = to_wide * geometry::shift(best.offset) * to_thumbnail;
                found.push(NarrowToWide { transform, score: best.score });
            }
        }
    }
    found
}
