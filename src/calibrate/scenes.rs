//! Alignment from ordinary scenes: the order of the steps, and the decision to accept or refuse.

use super::assessment::Assessment;
use super::geometry::{self, Coords, Transform};
use super::pyramid::Scene;
use super::raster::Grey;
use super::refine::{self, RefinementPass, TransformKind};
use super::refusal::Refusal;
use super::registration::Registration;
use super::search::{self, Mounting, RoughAlignment};
use super::shared_view::SharedView;
use super::{input, pool};
use crate::domain::PerCamera;

/// Scenes used to search. The rest join for the final refinement, where they cost far less.
const SEARCH_SCENES: usize = 10;
/// The passes by which a rough alignment is brought from a thumbnail to be assessed.
const COARSE_PASSES: [RefinementPass; 3] = [
    RefinementPass { extent: search::THUMBNAIL, kind: TransformKind::Affine },
    RefinementPass { extent: 96.0, kind: TransformKind::Perspective },
    RefinementPass { extent: ASSESSMENT_EXTENT, kind: TransformKind::Perspective },
];
/// Fine enough to hold many edges, coarse enough that ordinary parallax and lens distortion stay within a pixel or two.
const ASSESSMENT_EXTENT: f64 = 160.0;
/// The further passes for the winner.
const FINE_PASSES: [RefinementPass; 3] = [
    RefinementPass { extent: ASSESSMENT_EXTENT, kind: TransformKind::Perspective },
    RefinementPass { extent: 280.0, kind: TransformKind::Perspective },
    RefinementPass { extent: 280.0, kind: TransformKind::Perspective },
];
/// Transforms that differ by less than this share of the view are one answer.
const SAME_ANSWER: f64 = 0.05;

/// Places on the shortlist for each wrong way round, times the number of scenes. Fewer scenes rank the alignments
/// less surely, and make each cheaper to assess.
const SHORTLIST_BUDGET: usize = 36;
const MIN_PLACES: usize = 4;
const MAX_PLACES: usize = 12;
/// The right way round has this many times the places of a wrong one.
const RIGHT_WAY_FACTOR: usize = 3;

/// The best of millions of poses of unrelated images reaches 4 to about 7.
const MIN_SIGNIFICANCE: f64 = 9.0;
/// Real scenes give 0.4 for a staircase and 0.8 for a street.
const MIN_SHARPNESS: f64 = 0.2;
/// Seven patches of 25.
const MIN_AGREEMENT: f64 = 0.27;
/// As a share of the view.
const MAX_UNCERTAINTY: f64 = 0.007;
/// The most significance that another answer may have, as a share of the winner's.
const MAX_RIVAL: f64 = 0.75;

/// Receives a share that rises from 0 to 1 and the name of the step, from any thread.
type OnProgress<'a> = &'a (dyn Fn(f32, &str) + Sync);

/// Finds the alignment from 1 to 60 pairs of images, with no target and no first guess.
///
/// The pairs may be different scenes or frames from a fixed rig. The fields of view may differ by up to 3× either
/// way, the cameras may be turned by 10° to each other, the horizontal and vertical scales may differ by 30%, and
/// about half of the narrower view must lie within the wider. Sides are from 48 to 8192 pixels; images are reduced
/// to half a megapixel, so larger ones add nothing.
///
/// # Errors
///
/// Refuses images that are malformed, blank, unrelated, or flipped or turned to each other, and scenes that leave
/// the answer in doubt.
pub fn from_scenes(pairs: &[PerCamera<Grey>], progress: OnProgress) -> Result<Registration, Refusal> {
    progress(0.0, "preparing the pictures");
    let scenes = input::prepare(pairs)?;
    let scenes: Vec<&Scene> = scenes.iter().collect();
    let mut result = attempt(&scenes, Mounting::Upright, &|share, step| progress(0.05 + 0.75 * share, step));
    if result.is_err() && !is_wrong_way_round(&result) {
        // Too rare to be worth searching every time, but worth naming when it is the cause.
        let sideways_progress = |share: f32, _: &str| progress(0.8 + 0.2 * share, "trying a quarter turn");
        let sideways = attempt(&scenes, Mounting::Sideways, &sideways_progress);
        if is_wrong_way_round(&sideways) {
            result = sideways;
        }
    }
    progress(1.0, "done");
    result
}

fn is_wrong_way_round(result: &Result<Registration, Refusal>) -> bool {
    matches!(result, Err(Refusal::WrongWayRound { .. }))
}

fn attempt(scenes: &[&Scene], mounting: Mounting, progress: OnProgress) -> Result<Registration, Refusal> {
    let count = scenes.len().min(SEARCH_SCENES);
    let sample: Vec<&Scene> = (0..count).map(|index| scenes[index * scenes.len() / count]).collect();
    let rough = search::rough_alignments(&sample, mounting, &|share| progress(0.6 * share, "searching"));

    progress(0.6, "comparing candidates");
    let shortlist = shortlist(&rough, &sample);
    let assessments = pool::map(&shortlist, |rough| refine_and_assess(&sample, rough, &COARSE_PASSES));
    let mut ranked: Vec<Assessment> = assessments.into_iter().flatten().collect();
    ranked.sort_by(|a, b| b.significance.total_cmp(&a.significance));

    progress(0.85, "refining");
    let winner = ranked.first().and_then(|best| refine_and_assess(scenes, &best.to_visible, &FINE_PASSES));
    let Some(winner) = winner else {
        return Err(Refusal::NoMatch { score: 0.0, needed: MIN_SIGNIFICANCE });
    };
    check(&winner, &ranked)?;
    Ok(Registration {
        matrix: geometry::to_rows(&winner.to_visible),
        quality: winner.agreement as f32,
        residual_px: winner.residual,
        pairs_used: scenes.len(),
    })
}

fn refine_and_assess(scenes: &[&Scene], rough: &Transform, passes: &[RefinementPass]) -> Option<Assessment> {
    let refined = refine::refine(scenes, rough, passes)?;
    Assessment::measure(scenes, &refined, ASSESSMENT_EXTENT)
}

/// The best distinct alignments, with places kept for each way round so that a mirror image is always assessed.
fn shortlist(alignments: &[RoughAlignment], scenes: &[&Scene]) -> Vec<Transform> {
    let wrong_way_places = (SHORTLIST_BUDGET / scenes.len()).clamp(MIN_PLACES, MAX_PLACES);
    let visible = scenes[0].visible.size();
    let infrared = scenes[0].infrared.size();
    let remedy_for = |to_visible: &Transform| remedy(to_visible, geometry::centre(infrared));
    let mut kept: Vec<Transform> = Vec::new();
    for RoughAlignment { to_visible, .. } in alignments {
        let remedy = remedy_for(to_visible);
        let places = if remedy.is_none() { RIGHT_WAY_FACTOR * wrong_way_places } else { wrong_way_places };
        let same_way_round: Vec<&Transform> = kept.iter().filter(|other| remedy_for(other) == remedy).collect();
        if same_way_round.len() >= places {
            continue;
        }
        let Some(view) = SharedView::new(to_visible, visible, infrared) else { continue };
        let least_apart = SAME_ANSWER * view.extent();
        if same_way_round.iter().all(|other| view.disagreement(to_visible, other) > least_apart) {
            kept.push(*to_visible);
        }
    }
    kept
}

/// `ranked` is the whole shortlist, best first; `winner` is the first of them after refinement on all the scenes.
fn check(winner: &Assessment, ranked: &[Assessment]) -> Result<(), Refusal> {
    if winner.significance < MIN_SIGNIFICANCE {
        return Err(Refusal::NoMatch { score: winner.significance.max(0.0), needed: MIN_SIGNIFICANCE });
    }
    let view = &winner.grid.view;
    let rival_significance = MAX_RIVAL * ranked[0].significance;
    let rivals = ranked[1..].iter().take_while(|other| other.significance > rival_significance);
    for rival in rivals {
        let apart_px = view.disagreement(&winner.to_visible, &rival.to_visible);
        if apart_px > SAME_ANSWER * view.extent() {
            return Err(Refusal::Ambiguous { apart_px });
        }
    }
    let uncertainty_px = winner.uncertainty();
    let is_firm = winner.sharpness >= MIN_SHARPNESS
        && winner.agreement >= MIN_AGREEMENT
        && uncertainty_px <= MAX_UNCERTAINTY * view.extent();
    if !is_firm {
        return Err(Refusal::Uncertain { agreement: winner.agreement, uncertainty_px });
    }
    if let Some(remedy) = remedy(&winner.to_visible, view.infrared_point()) {
        return Err(Refusal::WrongWayRound { remedy });
    }
    Ok(())
}

/// What must be done to the infrared image to put it the same way round as the visible one, if anything.
fn remedy(to_visible: &Transform, at: Coords) -> Option<&'static str> {
    let [right, down] = geometry::axes(to_visible, at);
    let rows_stay_level = right[0].abs() >= right[1].abs();
    if rows_stay_level {
        let rows_run_right = right[0] > 0.0;
        let columns_run_down = down[1] > 0.0;
        match (rows_run_right, columns_run_down) {
            (true, true) => None,
            (false, true) => Some("flipped left to right"),
            (true, false) => Some("flipped top to bottom"),
            (false, false) => Some("rotated by 180 degrees"),
        }
    } else {
        let rows_run_down = right[1] > 0.0;
        let columns_run_right = down[0] > 0.0;
        match (rows_run_down, columns_run_right) {
            (true, false) => Some("rotated 90 degrees clockwise"),
            (false, true) => Some("rotated 90 degrees anticlockwise"),
            (true, true) => Some("rotated 90 degrees clockwise and then flipped left to right"),
            (false, false) => Some("rotated 90 degrees clockwise and then flipped top to bottom"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::super::geometry::{RasterSize, shift, stretch, turn};
    use super::super::synthetic::{self, SyntheticWorld, VISIBLE, true_alignment};
    use super::*;

    const LEPTON: RasterSize = [160, 120];

    /// One attempt on one pair, which halves the time that a refusal takes.
    fn attempt_on(pair: PerCamera<Grey>, mounting: Mounting) -> Result<Registration, Refusal> {
        let scenes = input::prepare(&[pair])?;
        attempt(&[&scenes[0]], mounting, &|_, _| {})
    }

    #[test]
    fn recovers_rotation_perspective_and_unequal_scale_past_a_closed_shutter() {
        let tilt = Transform::new(1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 2e-4, -1e-4, 1.0);
        let pose = shift([45.0, -30.0]) * turn(10.0) * stretch(1.08, 0.95) * tilt;
        let truth = true_alignment(LEPTON, 0.8, &pose);
        let first = SyntheticWorld::new(1, 1.0).pair(&truth, LEPTON);
        let second = SyntheticWorld::new(2, 1.0).pair(&truth, LEPTON);
        let shuttered = PerCamera { visible: first.visible.clone(), infrared: Grey::from_fn(LEPTON, |_, _| 0.5) };
        let shares = Mutex::new(Vec::new());

        let found = from_scenes(&[shuttered, first, second], &|share, _| shares.lock().unwrap().push(share)).unwrap();

        assert!(synthetic::error(&found.matrix, &truth, LEPTON) < 0.3, "{found:?}");
        assert!(found.quality > 0.9, "{found:?}");
        assert!(found.residual_px < 1.0, "{found:?}");
        assert_eq!(found.pairs_used, 2);
        let shares = shares.into_inner().unwrap();
        assert!(shares.is_sorted());
        assert_eq!(shares.first(), Some(&0.0));
        assert_eq!(shares.last(), Some(&1.0));
    }

    #[test]
    fn covers_a_threefold_difference_in_view_either_way() {
        let assert_found = |zoom: f64, world: SyntheticWorld, size: RasterSize| {
            let truth = true_alignment(size, zoom, &(shift([-40.0, 25.0]) * turn(-7.0)));
            let found = attempt_on(world.pair(&truth, size), Mounting::Upright).unwrap();
            assert!(synthetic::error(&found.matrix, &truth, size) < 0.5, "zoom {zoom}: {found:?}");
        };
        assert_found(1.0 / 3.0, SyntheticWorld::new(3, 0.45), LEPTON);
        assert_found(3.0, SyntheticWorld::new(4, 1.0), [480, 360]);
    }

    #[test]
    fn names_the_flip_that_would_help() {
        let truth = true_alignment(LEPTON, 0.9, &stretch(-1.0, 1.0));
        let refusal = attempt_on(SyntheticWorld::new(5, 1.0).pair(&truth, LEPTON), Mounting::Upright);
        assert_eq!(refusal, Err(Refusal::WrongWayRound { remedy: "flipped left to right" }));
    }

    #[test]
    fn names_a_quarter_turn() {
        // The infrared image's top row runs down the right side of the visible one.
        let truth = true_alignment(LEPTON, 0.8, &turn(90.0));
        let refusal = attempt_on(SyntheticWorld::new(6, 1.0).pair(&truth, LEPTON), Mounting::Sideways);
        assert_eq!(refusal, Err(Refusal::WrongWayRound { remedy: "rotated 90 degrees clockwise" }));
    }

    #[test]
    fn refuses_unrelated_views() {
        let truth = true_alignment(LEPTON, 1.0, &Transform::identity());
        let visible = SyntheticWorld::new(7, 1.0).visible();
        let infrared = SyntheticWorld::new(8, 1.0).infrared(&truth, LEPTON);
        let refusal = attempt_on(PerCamera { visible, infrared }, Mounting::Upright);
        assert!(matches!(refusal, Err(Refusal::NoMatch { .. })), "{refusal:?}");
    }

    #[test]
    fn repeating_a_pair_adds_no_significance() {
        let truth = true_alignment(LEPTON, 1.0, &Transform::identity());
        let scenes = input::prepare(&[SyntheticWorld::new(9, 1.0).pair(&truth, LEPTON)]).unwrap();
        let once = Assessment::measure(&[&scenes[0]], &truth, ASSESSMENT_EXTENT).unwrap();
        let often = Assessment::measure(&[&scenes[0]; 30], &truth, ASSESSMENT_EXTENT).unwrap();
        assert!((once.significance - often.significance).abs() < 0.01);
    }

    #[test]
    fn refuses_a_pattern_that_fits_in_many_places() {
        let board = |size, square: usize| Grey::from_fn(size, |x, y| ((x / square + y / square) % 2) as f32);
        let pair = PerCamera { visible: board(VISIBLE, 40), infrared: board(LEPTON, 20) };
        let refusal = attempt_on(pair, Mounting::Upright);
        assert!(matches!(refusal, Err(Refusal::Ambiguous { .. })), "{refusal:?}");
    }
}
