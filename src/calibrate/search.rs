//! Finds rough alignments with no first guess, by trying every scale, rotation and pixel shape on thumbnails.
//!
//! The narrower view is always drawn at the same small size and the wider one is scaled to suit, so every hypothesis
//! is judged on the same number of pixels and their scores can be compared.

use std::sync::Mutex;

use super::correlate::Correlator;
use super::field::Field;
use super::geometry::{self, Size, Transform};
use super::parallel;
use super::raster::{Pyramid, Scene};

/// The extent of the narrower view's thumbnail. The steps below each leave about a pixel of error at its border.
pub const THUMBNAIL: f64 = 64.0;
const SCALE_STEP: f64 = 1.06;
/// Reaches 3.4, which is three times the width where a 4:3 picture meets a 16:9 one.
const SCALE_STEPS: i32 = 21;
const DEGREES: [f64; 5] = [-9.0, -4.5, 0.0, 4.5, 9.0];
/// Horizontal over vertical scale.
const ASPECTS: [f64; 5] = [0.8, 0.9, 1.0, 1.11, 1.25];
/// Signs of the x and y axes. The wrong ways round are searched too, because a symmetrical scene fits its own mirror
/// image well enough to pass unless the better fit is there to beat it.
const FLIPS: [[f64; 2]; 4] = [[1.0, 1.0], [-1.0, 1.0], [1.0, -1.0], [-1.0, -1.0]];

/// A possible alignment, good to a few percent of the view.
pub struct Candidate {
    pub to_visible: Transform,
    pub score: f32,
}

/// One camera's scenes.
struct View<'a> {
    pictures: Vec<&'a Pyramid>,
    /// Whether to draw them turned by a quarter.
    sideways: bool,
}

/// One camera's scenes, drawn through one transform.
struct Thumbnails {
    size: Size,
    to_source: Transform,
    fields: Vec<Field>,
}

impl Thumbnails {
    fn new(View { pictures, sideways }: &View, extent: f64, pose: &Transform) -> Self {
        let source = pictures[0].size();
        let step = geometry::extent(source) / extent;
        let [width, height] = source.map(|side| (side as f64 / step).round() as usize);
        let (size, degrees) = if *sideways { ([height, width], 90.0) } else { ([width, height], 0.0) };
        let to_source = geometry::shift(geometry::centre(source))
            * geometry::stretch(step, step)
            * geometry::turn(degrees)
            * pose
            * geometry::shift(geometry::centre(size).map(|half| -half));
        let fields = pictures.iter().map(|picture| Field::new(&picture.render(&to_source, size))).collect();
        Self { size, to_source, fields }
    }
}

/// The best offset for every hypothesis, best first. There must be at least one scene.
///
/// `sideways` searches the four ways round in which one camera is turned by a quarter, instead of the other four.
pub fn candidates(scenes: &[&Scene], sideways: bool, progress: &(dyn Fn(f32) + Sync)) -> Vec<Candidate> {
    let visible = View { pictures: scenes.iter().map(|scene| &scene.visible).collect(), sideways: false };
    let infrared = View { pictures: scenes.iter().map(|scene| &scene.infrared).collect(), sideways };
    let poses: Vec<Transform> = DEGREES
        .iter()
        .flat_map(|&degrees| ASPECTS.map(|a| geometry::turn(degrees) * geometry::stretch(a.sqrt(), a.sqrt().recip())))
        .collect();
    let posed = |view: &View| parallel::map(&poses, |pose| Thumbnails::new(view, THUMBNAIL, pose));
    let (narrow_visible, narrow_infrared) = (posed(&visible), posed(&infrared));

    let steps: Vec<i32> = (-SCALE_STEPS..=SCALE_STEPS).collect();
    let done = Mutex::new(0);
    let at_step = |&step: &i32| {
        let extent = THUMBNAIL * SCALE_STEP.powi(step.abs());
        let found = if step >= 0 {
            at_scale(&visible, extent, &narrow_infrared)
        } else {
            let reverse = |(to_infrared, score): (Transform, f32)| Some((to_infrared.try_inverse()?, score));
            at_scale(&infrared, extent, &narrow_visible).into_iter().filter_map(reverse).collect()
        };
        // Reported under the lock, so that the figures arrive in order.
        if let Ok(mut done) = done.lock() {
            *done += 1;
            progress(*done as f32 / steps.len() as f32);
        }
        found
    };
    let mut all: Vec<Candidate> = parallel::map(&steps, at_step)
        .into_iter()
        .flatten()
        .map(|(to_visible, score)| Candidate { to_visible, score })
        .collect();
    all.sort_by(|a, b| b.score.total_cmp(&a.score));
    all
}

/// Transforms from the narrow camera's pixels to the wide one's, with their scores.
fn at_scale(wide: &View, extent: f64, poses: &[Thumbnails]) -> Vec<(Transform, f32)> {
    let flipped = FLIPS.map(|[x, y]| Thumbnails::new(wide, extent, &geometry::stretch(x, y)));
    let mut correlator = Correlator::new(flipped[0].size, poses[0].size);
    let flipped = flipped.map(|wide| (wide.to_source, correlator.spectra(&wide.fields)));
    let mut found = Vec::new();
    for narrow in poses {
        let Some(to_thumbnail) = narrow.to_source.try_inverse() else { continue };
        let spectra = correlator.spectra(&narrow.fields);
        for (to_wide, wide) in &flipped {
            if let Some((offset, score)) = correlator.best_offset(wide, &spectra) {
                found.push((to_wide * geometry::shift(offset) * to_thumbnail, score));
            }
        }
    }
    found
}
