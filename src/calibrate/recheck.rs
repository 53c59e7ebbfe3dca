//! Checks a running rig's alignment against its images, one pair of thumbnails at a time.
//!
//! Only a clear match counts, whether it is where the alignment in use puts it or somewhere else. A pair that matches
//! nowhere, as in darkness or smoke, changes nothing.

use super::assessment::Assessment;
use super::geometry::{self, MatrixRows, Transform};
use super::input;
use super::nearby::Pose;
use super::pyramid::Scene;
use super::raster::Grey;
use super::refine::{self, RefinementPass, TransformKind};
use super::search::THUMBNAIL;
use super::shared_view::SharedView;
use crate::domain::PerCamera;

/// One pair has too few edges to fix a perspective.
const PASSES: [RefinementPass; 2] = [
    RefinementPass { extent: THUMBNAIL, kind: TransformKind::Affine },
    RefinementPass { extent: 96.0, kind: TransformKind::Affine },
];
const ASSESSMENT_EXTENT: f64 = 128.0;
/// Bounds the time that one pair takes.
const POSES_FOR_EACH_PAIR: usize = 20;
/// A verdict changes when this many matches in a row speak against it.
const REPEATS: u32 = 3;

/// In standard deviations of chance.
const MIN_SIGNIFICANCE: f64 = 8.0;
/// Parallel lines and repeating patterns match in many places.
const MIN_SHARPNESS: f64 = 0.2;
/// Seven patches of 25, so that one near object with its parallax is not taken for the scene.
const MIN_AGREEMENT: f64 = 0.27;
/// A match elsewhere counts if the alignment in use has at most this share of its significance.
const MAX_RIVAL: f64 = 0.6;

// These distances are means over the shared view, as shares of the visible image's width.

/// A match further than this from the alignment in use is out of register.
const SUSPECT_OFFSET: f64 = 0.018;
/// A match nearer than this is in register. One in between says nothing.
const TRUSTED_OFFSET: f64 = 0.014;
/// Two alignments nearer than this are one.
const SAME_ANSWER: f64 = 0.02;

/// What several pairs in a row have shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Register {
    In,
    /// The offset is a share of the visible image's width.
    Out {
        offset: f64,
    },
}

/// The last clear match.
struct Match {
    to_visible: Transform,
    register: Register,
    /// How many matches in a row agreed with it, itself included.
    repeats: u32,
}

/// The evidence for and against one alignment.
pub struct Recheck {
    in_use: Transform,
    poses: Vec<Pose>,
    /// How many poses have been tried since the last clear match. They are tried in a circle.
    tried: usize,
    last: Option<Match>,
    is_unsettled: bool,
}

impl Recheck {
    /// `in_use` leads from the infrared thumbnails' pixels to the visible ones'.
    pub fn new(in_use: &MatrixRows) -> Self {
        Self { in_use: geometry::from_rows(in_use), poses: Pose::others(), tried: 0, last: None, is_unsettled: false }
    }

    /// Whether a match waits to be repeated, or one was lost and some poses are still untried. The next pair is then
    /// worth having sooner.
    pub fn is_unsettled(&self) -> bool {
        self.is_unsettled
    }

    /// `None` unless this pair matches clearly, and as the ones before it did. Every pair must have the same sizes.
    pub fn look(&mut self, pair: &PerCamera<Grey>) -> Option<Register> {
        self.is_unsettled = false;
        let scene = input::prepare_one(pair)?;
        let view = SharedView::new(&self.in_use, scene.visible.size(), scene.infrared.size())?;
        let Some(best) = self.clear_match(&scene, &view) else {
            self.is_unsettled = self.tried < self.poses.len();
            return None;
        };
        self.tried = 0;
        let register = self.judge(&scene, &view, &best)?;
        let agrees = |last: &&Match| match (last.register, register) {
            (Register::In, Register::In) => true,
            (Register::Out { .. }, Register::Out { .. }) => is_same(&scene, &view, &last.to_visible, &best.to_visible),
            _ => false,
        };
        let repeats = self.last.as_ref().filter(agrees).map_or(1, |last| last.repeats.saturating_add(1));
        self.last = Some(Match { to_visible: best.to_visible, register, repeats });
        self.is_unsettled = repeats < REPEATS;
        (repeats >= REPEATS).then_some(register)
    }

    /// The best of the alignment in use, the last match and a plain shift; failing those, of the next few poses.
    fn clear_match(&mut self, scene: &Scene, view: &SharedView) -> Option<Assessment> {
        let last = self.last.as_ref().map(|last| last.to_visible);
        let shifted = Pose::unchanged().best_fit(scene, &self.in_use, view.centre()).map(|fit| fit.to_visible);
        let mut starts = vec![self.in_use];
        for start in [last, shifted].into_iter().flatten() {
            if !starts.iter().any(|other| is_same(scene, view, other, &start)) {
                starts.push(start);
            }
        }
        let matches = starts.iter().filter_map(|start| confirm(scene, start));
        let best = matches.max_by(|a, b| a.significance.total_cmp(&b.significance));
        best.or_else(|| self.try_next_poses(scene, view))
    }

    fn try_next_poses(&mut self, scene: &Scene, view: &SharedView) -> Option<Assessment> {
        let poses = self.poses.iter().cycle().skip(self.tried % self.poses.len()).take(POSES_FOR_EACH_PAIR);
        let fits = poses.filter_map(|pose| pose.best_fit(scene, &self.in_use, view.centre()));
        let best = fits.max_by(|a, b| a.score.total_cmp(&b.score));
        self.tried += POSES_FOR_EACH_PAIR;
        confirm(scene, &best?.to_visible)
    }

    fn judge(&self, scene: &Scene, view: &SharedView, best: &Assessment) -> Option<Register> {
        let offset = offset_between(scene, view, &self.in_use, &best.to_visible);
        if offset <= TRUSTED_OFFSET {
            return Some(Register::In);
        }
        // A fit to edges in one part of the view may be far out in the rest, and yet be no better than the one in use.
        let in_use = Assessment::measure(&[scene], &self.in_use, ASSESSMENT_EXTENT)?;
        let is_out = offset > SUSPECT_OFFSET && in_use.significance <= MAX_RIVAL * best.significance;
        is_out.then_some(Register::Out { offset })
    }
}

/// Whether a pair matches clearly near the alignment `rival`, and well away from `given`.
pub fn fits_better(pair: &PerCamera<Grey>, rival: &MatrixRows, given: &MatrixRows) -> bool {
    let Some(scene) = input::prepare_one(pair) else { return false };
    let rival = geometry::from_rows(rival);
    let Some(found) = confirm(&scene, &rival) else { return false };
    let is_near = |other: &Transform| is_same(&scene, &found.grid.view, &found.to_visible, other);
    is_near(&rival) && !is_near(&geometry::from_rows(given))
}

/// The alignment near `start` that fits best, if it stands clear of chance.
fn confirm(scene: &Scene, start: &Transform) -> Option<Assessment> {
    let refined = refine::refine(&[scene], start, &PASSES)?;
    let found = Assessment::measure(&[scene], &refined, ASSESSMENT_EXTENT)?;
    let is_clear =
        found.significance >= MIN_SIGNIFICANCE && found.sharpness >= MIN_SHARPNESS && found.agreement >= MIN_AGREEMENT;
    is_clear.then_some(found)
}

fn offset_between(scene: &Scene, view: &SharedView, first: &Transform, second: &Transform) -> f64 {
    let [width, _] = scene.visible.size();
    view.disagreement(first, second) / width as f64
}

fn is_same(scene: &Scene, view: &SharedView, first: &Transform, second: &Transform) -> bool {
    offset_between(scene, view, first, second) <= SAME_ANSWER
}

#[cfg(test)]
mod tests {
    use super::super::geometry::{RasterSize, shift, stretch, turn};
    use super::super::synthetic::{SyntheticWorld, true_alignment};
    use super::*;

    const INFRARED: RasterSize = [160, 120];

    fn alignment(pose: &Transform) -> Transform {
        true_alignment(INFRARED, 1.0, pose)
    }

    fn recheck() -> Recheck {
        Recheck::new(&geometry::to_rows(&alignment(&Transform::identity())))
    }

    fn verdict(recheck: &mut Recheck, pair: &PerCamera<Grey>) -> Option<Register> {
        (0..12).find_map(|_| recheck.look(pair))
    }

    #[test]
    fn a_shift_a_turn_a_zoom_or_a_mirror_is_out_of_register_until_it_is_undone() {
        let world = SyntheticWorld::new(1, 1.0);
        let in_register = world.pair(&alignment(&shift([2.5, 0.0])), INFRARED);
        let mut recheck = recheck();
        let shifts = [shift([12.0, 0.0]), shift([-40.0, 40.0]), shift([250.0, 0.0])];
        let others = [turn(5.0), turn(-30.0), stretch(1.15, 1.15), stretch(0.6, 0.6), stretch(-1.0, 1.0)];
        for pose in shifts.iter().chain(&others) {
            let found = verdict(&mut recheck, &world.pair(&alignment(pose), INFRARED));
            assert!(matches!(found, Some(Register::Out { .. })), "{found:?} for {pose}");
            assert_eq!(verdict(&mut recheck, &in_register), Some(Register::In), "after {pose}");
        }
    }

    #[test]
    fn blank_unrelated_or_ever_changing_views_say_nothing() {
        let world = SyntheticWorld::new(1, 1.0);
        let infrared = world.infrared(&alignment(&Transform::identity()), INFRARED);
        let dark = Grey::from_fn(world.visible().size(), |_, _| 0.0);
        for visible in [dark, SyntheticWorld::new(2, 1.0).visible()] {
            assert_eq!(verdict(&mut recheck(), &PerCamera { visible, infrared: infrared.clone() }), None);
        }
        let mut recheck = recheck();
        for x in [30.0, -30.0, 60.0, 30.0] {
            assert_eq!(recheck.look(&world.pair(&alignment(&shift([x, 0.0])), INFRARED)), None);
        }
    }
}
