//! Alignment from ordinary scenes: the order of the steps, and the decision to accept or refuse.

use super::evidence::Evidence;
use super::geometry::{self, SharedView, Transform};
use super::raster::{Grey, Scene};
use super::refine::{self, Freedom};
use super::search::{self, Candidate};
use super::{Refusal, Registration, input, parallel};

/// Scenes used to search. The rest join for the final refinement, where they cost far less.
const SEARCH_SCENES: usize = 10;
/// Grid extents, and the freedom at each, by which a candidate is brought from a thumbnail to be judged.
const APPROACH: [(f64, Freedom); 3] =
    [(search::THUMBNAIL, Freedom::Affine), (96.0, Freedom::Perspective), (JUDGING_EXTENT, Freedom::Perspective)];
/// Fine enough to hold many edges, coarse enough that ordinary parallax and lens distortion stay within a pixel or two.
const JUDGING_EXTENT: f64 = 160.0;
/// Grid extents for the winner.
const POLISH: [f64; 3] = [JUDGING_EXTENT, 280.0, 280.0];
/// Transforms that differ by less than this share of the view are one answer.
const SAME_ANSWER: f64 = 0.05;

/// The best of millions of poses of unrelated pictures reaches 4 to about 7.
const MIN_SIGNIFICANCE: f64 = 9.0;
/// Real scenes give 0.4 for a staircase and 0.8 for a street.
const MIN_SHARPNESS: f64 = 0.2;
/// Seven patches of 25.
const MIN_AGREEMENT: f64 = 0.27;
/// As a share of the view.
const MAX_UNCERTAINTY: f64 = 0.007;
/// The most significance that another answer may have, as a share of the winner's.
const MAX_RIVAL: f64 = 0.75;

/// Finds the alignment from 1 to 60 `(visible, infrared)` pairs, with no target and no first guess.
///
/// The pairs may be different scenes or frames from a fixed rig. The fields of view may differ by up to 3× either
/// way, the cameras may be turned by 10° to each other, the horizontal and vertical scales may differ by 30%, and
/// about half of the narrower view must lie within the wider. Sides are from 48 to 8192 pixels; pictures are reduced
/// to half a megapixel, so larger ones add nothing.
///
/// `progress` receives a share that rises from 0 to 1 and the name of the step, from any thread.
///
/// # Errors
///
/// Refuses pictures that are malformed, blank, unrelated, or flipped or turned to each other, and scenes that leave
/// the answer in doubt.
pub fn from_scenes(pairs: &[(Grey, Grey)], progress: &(dyn Fn(f32, &str) + Sync)) -> Result<Registration, Refusal> {
    progress(0.0, "preparing the pictures");
    let scenes = input::prepare(pairs)?;
    let scenes: Vec<&Scene> = scenes.iter().collect();
    let result = attempt(&scenes, false, &|share, step| progress(0.05 + 0.75 * share, step)).map_err(|refusal| {
        if matches!(refusal, Refusal::WrongWayRound { .. }) {
            return refusal;
        }
        // Too rare to be worth searching every time, but worth naming when it is the cause.
        match attempt(&scenes, true, &|share, _| progress(0.8 + 0.2 * share, "trying a quarter turn")) {
            Err(turned @ Refusal::WrongWayRound { .. }) => turned,
            _ => refusal,
        }
    });
    progress(1.0, "done");
    result
}

fn attempt(scenes: &[&Scene], sideways: bool, progress: &(dyn Fn(f32, &str) + Sync)) -> Result<Registration, Refusal> {
    let count = scenes.len().min(SEARCH_SCENES);
    let sample: Vec<&Scene> = (0..count).map(|i| scenes[i * scenes.len() / count]).collect();
    let candidates = search::candidates(&sample, sideways, &|share| progress(0.6 * share, "searching"));

    progress(0.6, "comparing candidates");
    let judge = |rough: &Transform| {
        let closer = |at: Transform, &(extent, freedom): &(f64, Freedom)| refine::pass(&sample, &at, extent, freedom);
        Evidence::gather(&sample, &APPROACH.iter().try_fold(*rough, closer)?, JUDGING_EXTENT)
    };
    let mut judged: Vec<Evidence> =
        parallel::map(&shortlist(&candidates, &sample), judge).into_iter().flatten().collect();
    judged.sort_by(|a, b| b.significance.total_cmp(&a.significance));

    progress(0.85, "refining");
    let polish = |best: &Evidence| {
        let closer = |at: Transform, &extent: &f64| refine::pass(scenes, &at, extent, Freedom::Perspective);
        Evidence::gather(scenes, &POLISH.iter().try_fold(best.to_visible, closer)?, JUDGING_EXTENT)
    };
    let winner = judged.first().and_then(polish).ok_or(Refusal::NoMatch { score: 0.0, needed: MIN_SIGNIFICANCE })?;
    check(&winner, &judged)?;
    Ok(Registration {
        matrix: geometry::to_rows(&winner.to_visible),
        quality: winner.agreement as f32,
        residual_px: winner.residual,
        pairs_used: scenes.len(),
    })
}

/// The best distinct candidates, with places kept for each way round so that a mirror image always gets a hearing.
fn shortlist(candidates: &[Candidate], scenes: &[&Scene]) -> Vec<Transform> {
    // Fewer scenes rank the candidates less surely, and make each cheaper to judge.
    let places = (36 / scenes.len()).clamp(4, 12);
    let (visible, infrared) = (scenes[0].visible.size(), scenes[0].infrared.size());
    let mut kept: Vec<(Option<&str>, Transform)> = Vec::new();
    for Candidate { to_visible, .. } in candidates {
        let way = remedy(to_visible, geometry::centre(infrared));
        let mut alike = kept.iter().filter(|(other, _)| *other == way);
        if alike.clone().count() >= if way.is_none() { 3 * places } else { places } {
            continue;
        }
        let Some(view) = SharedView::new(to_visible, visible, infrared) else { continue };
        if alike.all(|(_, other)| view.disagreement(to_visible, other) > SAME_ANSWER * view.extent()) {
            kept.push((way, *to_visible));
        }
    }
    kept.into_iter().map(|(_, to_visible)| to_visible).collect()
}

/// `judged` is every candidate, best first; `winner` is the first of them after refinement on all the scenes.
fn check(winner: &Evidence, judged: &[Evidence]) -> Result<(), Refusal> {
    if winner.significance < MIN_SIGNIFICANCE {
        return Err(Refusal::NoMatch { score: winner.significance.max(0.0), needed: MIN_SIGNIFICANCE });
    }
    let view = &winner.surfaces.view;
    for rival in judged.iter().skip(1).take_while(|rival| rival.significance > MAX_RIVAL * judged[0].significance) {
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
    remedy(&winner.to_visible, view.infrared_point()).map_or(Ok(()), |remedy| Err(Refusal::WrongWayRound { remedy }))
}

/// What must be done to the infrared picture to put it the same way round as the visible one, if anything.
fn remedy(to_visible: &Transform, at: geometry::Point) -> Option<&'static str> {
    let [right, down] = geometry::axes(to_visible, at);
    if right[0].abs() >= right[1].abs() {
        match (right[0] > 0.0, down[1] > 0.0) {
            (true, true) => None,
            (false, true) => Some("flipped left to right"),
            (true, false) => Some("flipped top to bottom"),
            (false, false) => Some("rotated by 180 degrees"),
        }
    } else {
        Some(match (right[1] > 0.0, down[0] > 0.0) {
            (true, false) => "rotated 90 degrees clockwise",
            (false, true) => "rotated 90 degrees anticlockwise",
            (true, true) => "rotated 90 degrees clockwise and then flipped left to right",
            (false, false) => "rotated 90 degrees clockwise and then flipped top to bottom",
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::super::geometry::{Size, shift, stretch, turn};
    use super::super::synthetic::{self, VISIBLE, World, rig};
    use super::*;

    const LEPTON: Size = [160, 120];

    /// One attempt on one pair, which halves the time that a refusal takes.
    fn attempt_on(visible: Grey, infrared: Grey, sideways: bool) -> Result<Registration, Refusal> {
        attempt(&[&input::prepare(&[(visible, infrared)])?[0]], sideways, &|_, _| {})
    }

    #[test]
    fn recovers_rotation_perspective_and_unequal_scale_past_a_closed_shutter() {
        let tilt = Transform::new(1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 2e-4, -1e-4, 1.0);
        let truth = rig(LEPTON, 0.8, &(shift([45.0, -30.0]) * turn(10.0) * stretch(1.08, 0.95) * tilt));
        let worlds = [1, 2].map(|seed| World::new(seed, 1.0));
        let mut pairs = Vec::from(worlds.map(|world| (world.visible(), world.infrared(&truth, LEPTON))));
        pairs.insert(0, (pairs[0].0.clone(), Grey::from_fn(LEPTON, |_, _| 0.5)));
        let shares = Mutex::new(Vec::new());

        let found = from_scenes(&pairs, &|share, _| shares.lock().unwrap().push(share)).unwrap();

        assert!(synthetic::error(&found.matrix, &truth, LEPTON) < 0.3, "{found:?}");
        assert!(found.quality > 0.9 && found.residual_px < 1.0 && found.pairs_used == 2, "{found:?}");
        let shares = shares.into_inner().unwrap();
        assert!(shares.is_sorted() && shares.first() == Some(&0.0) && shares.last() == Some(&1.0));
    }

    #[test]
    fn covers_a_threefold_difference_in_view_either_way() {
        for (zoom, world, size) in [(1.0 / 3.0, World::new(3, 0.45), LEPTON), (3.0, World::new(4, 1.0), [480, 360])] {
            let truth = rig(size, zoom, &(shift([-40.0, 25.0]) * turn(-7.0)));
            let found = attempt_on(world.visible(), world.infrared(&truth, size), false).unwrap();
            assert!(synthetic::error(&found.matrix, &truth, size) < 0.5, "zoom {zoom}: {found:?}");
        }
    }

    #[test]
    fn names_the_flip_that_would_help() {
        let (world, truth) = (World::new(5, 1.0), rig(LEPTON, 0.9, &stretch(-1.0, 1.0)));
        let refusal = attempt_on(world.visible(), world.infrared(&truth, LEPTON), false);
        assert_eq!(refusal, Err(Refusal::WrongWayRound { remedy: "flipped left to right" }));
    }

    #[test]
    fn names_a_quarter_turn() {
        // The infrared picture's top row runs down the right side of the visible one.
        let (world, truth) = (World::new(6, 1.0), rig(LEPTON, 0.8, &turn(90.0)));
        let refusal = attempt_on(world.visible(), world.infrared(&truth, LEPTON), true);
        assert_eq!(refusal, Err(Refusal::WrongWayRound { remedy: "rotated 90 degrees clockwise" }));
    }

    #[test]
    fn refuses_unrelated_views() {
        let infrared = World::new(8, 1.0).infrared(&rig(LEPTON, 1.0, &Transform::identity()), LEPTON);
        let refusal = attempt_on(World::new(7, 1.0).visible(), infrared, false);
        assert!(matches!(refusal, Err(Refusal::NoMatch { .. })), "{refusal:?}");
    }

    #[test]
    fn repeating_a_pair_adds_no_evidence() {
        let truth = rig(LEPTON, 1.0, &Transform::identity());
        let world = World::new(9, 1.0);
        let scenes = input::prepare(&[(world.visible(), world.infrared(&truth, LEPTON))]).unwrap();
        let [once, often] = [1, 30].map(|n| Evidence::gather(&vec![&scenes[0]; n], &truth, JUDGING_EXTENT).unwrap());
        assert!((once.significance - often.significance).abs() < 0.01);
    }

    #[test]
    fn refuses_a_pattern_that_fits_in_many_places() {
        let board = |size, square: usize| Grey::from_fn(size, |x, y| ((x / square + y / square) % 2) as f32);
        let refusal = attempt_on(board(VISIBLE, 40), board(LEPTON, 20), false);
        assert!(matches!(refusal, Err(Refusal::Ambiguous { .. })), "{refusal:?}");
    }
}
