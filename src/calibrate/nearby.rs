//! Looks for a rough alignment around the one in use, a few poses at a time.
//!
//! Each pose is tried at every offset at once. `search` tries far more of them, and takes seconds of every core.

use super::correlate::Correlator;
use super::edge_field::EdgeField;
use super::geometry::{self, Coords, ORIGIN, Transform};
use super::pyramid::Scene;
use super::search::{RoughAlignment, SCALE_STEP, THUMBNAIL};
use super::shared_view::SharedView;

const TURN_STEP_DEGREES: f64 = 4.5;
/// Reaches 45 degrees.
const TURN_STEPS: i32 = 10;
/// Reaches 2.5 times.
const ZOOM_STEPS: i32 = 16;
/// A pose is tried if the product of its steps of turn and of zoom is at most this, since a rig is seldom far out in
/// both.
const MAX_COMBINED_STEPS: i32 = 8;
/// The visible image is drawn at no more than this extent, however small a part of it the infrared camera sees.
const MAX_EXTENT: f64 = 2.5 * THUMBNAIL;

/// One guess at how the infrared image has moved, apart from a shift.
#[derive(Clone, Copy)]
pub struct Pose {
    /// Applied about the middle of the shared view.
    change: Transform,
    /// Where the part of the view that is compared starts, in shares of its sides.
    part_start: Coords,
    /// The size of that part, in the same shares.
    part_size: Coords,
}

impl Pose {
    pub fn unchanged() -> Self {
        Self::whole(Transform::identity())
    }

    fn whole(change: Transform) -> Self {
        Self { change, part_start: ORIGIN, part_size: [1.0, 1.0] }
    }

    /// Every other pose, the likeliest first.
    pub fn others() -> Vec<Self> {
        // The whole view is found up to half its size away, and a half of it up to three quarters.
        let half = |part_start, part_size| Self { part_start, part_size, ..Self::unchanged() };
        let mut poses = vec![
            half(ORIGIN, [0.5, 1.0]),
            half([0.5, 0.0], [0.5, 1.0]),
            half(ORIGIN, [1.0, 0.5]),
            half([0.0, 0.5], [1.0, 0.5]),
            Self::whole(geometry::stretch(-1.0, 1.0)),
            Self::whole(geometry::stretch(1.0, -1.0)),
            Self::whole(geometry::turn(180.0)),
        ];
        for steps in 1..=ZOOM_STEPS {
            for turns in -steps.min(TURN_STEPS)..=steps.min(TURN_STEPS) {
                let zooms = steps - turns.abs();
                if zooms * turns.abs() > MAX_COMBINED_STEPS {
                    continue;
                }
                poses.push(Self::stepped(turns, zooms));
                if zooms > 0 {
                    poses.push(Self::stepped(turns, -zooms));
                }
            }
        }
        poses
    }

    fn stepped(turns: i32, zooms: i32) -> Self {
        let zoom = SCALE_STEP.powi(zooms);
        Self::whole(geometry::turn(TURN_STEP_DEGREES * f64::from(turns)) * geometry::stretch(zoom, zoom))
    }

    /// The best offset in this pose. `centre` is that of the view that the cameras share under `in_use`.
    pub fn best_fit(&self, scene: &Scene, in_use: &Transform, centre: Coords) -> Option<RoughAlignment> {
        let posed = geometry::about(centre, &self.change) * in_use;
        let view = SharedView::new(&posed, scene.visible.size(), scene.infrared.size())?;
        let step = (view.extent() / THUMBNAIL).max(geometry::extent(scene.visible.size()) / MAX_EXTENT);
        let enlarge = geometry::stretch(step, step);
        let span = view.span();

        let wide_size = scene.visible.size().map(|side| (side as f64 / step).ceil() as usize);
        let wide = EdgeField::new(&scene.visible.render(&enlarge, wide_size));
        let corner = [0, 1].map(|axis| view.low[axis] + self.part_start[axis] * span[axis]);
        let narrow_size = [0, 1].map(|axis| (self.part_size[axis] * span[axis] / step).ceil() as usize);
        let narrow_to_infrared = posed.try_inverse()? * geometry::shift(corner) * enlarge;
        let narrow = EdgeField::new(&scene.infrared.render(&narrow_to_infrared, narrow_size));

        let mut correlator = Correlator::new(wide_size, narrow_size);
        let wide = correlator.spectra(&[wide]);
        let narrow = correlator.spectra(&[narrow]);
        let best = correlator.best_offset(&wide, &narrow)?;
        let to_visible = enlarge * geometry::shift(best.offset) * narrow_to_infrared.try_inverse()?;
        Some(RoughAlignment { to_visible, score: best.score })
    }
}
