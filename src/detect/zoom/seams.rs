//! Makes one list of the boxes from a whole frame and from closer looks at it, with each object once and whole.
//!
//! Two boxes from different runs are one object if they agree in the part of the frame that both runs saw.

use super::tiling::Tiling;
use crate::domain::{BoundingBox, Detection, Grid};

/// The overlap from which two runs' boxes are one object.
const SAME_IOU: f32 = 0.4;
/// The whole frame's box is a blurred copy of better, closer ones if this share of either lies in the other.
const BLURRED_SHARE: f32 = 0.6;
/// The whole frame's box is trusted over the looks' if it has this score, and a side this share of a look's.
const TRUSTED_SCORE: f32 = 0.5;
const TRUSTED_SIDE: f32 = 0.25;
/// A look's box is a limb of a trusted one if this share of it lies in that one.
const LIMB_SHARE: f32 = 0.9;

/// What one run found in one part of the frame.
pub struct Look {
    pub view: BoundingBox,
    pub detections: Vec<Detection>,
}

/// One object, from all the runs that found it.
#[derive(Clone, Copy, Debug)]
pub struct Found {
    /// With the best of the runs' scores.
    pub detection: Detection,
    /// Its score in the whole frame, or 0.
    pub whole_score: f32,
    /// Whether it may go on where no run that found it could see. Such a box is not to be published.
    pub is_cut: bool,
    /// The part of the frame that its box comes from.
    view: BoundingBox,
    /// A bit for each run that found it. The lowest is the whole frame's.
    runs: u128,
}

impl Found {
    pub fn is_from_a_look(&self) -> bool {
        self.runs > 1
    }

    /// Whether the whole frame shows it so large and so surely that a closer look can only lose parts of it.
    fn is_trusted(&self, tiling: &Tiling) -> bool {
        let bounds = &self.detection.bounds;
        let look = tiling.look_size();
        let is_large = bounds.width().max(bounds.height()) >= TRUSTED_SIDE * look.width.max(look.height) as f32;
        self.whole_score >= TRUSTED_SCORE && is_large
    }

    /// How well the boxes agree, or 0 if they cannot be one object.
    fn agreement(&self, other: &Self) -> f32 {
        if self.detection.class != other.detection.class || self.runs & other.runs != 0 {
            return 0.0;
        }
        self.detection.bounds.within(&other.view).iou(&other.detection.bounds.within(&self.view))
    }

    /// Takes in a box of the same object with a lower score.
    fn absorb(&mut self, other: &Self, tiling: &Tiling) {
        let is_part = |this: &Self, that: &Self| this.is_cut || !this.view.contains(&that.detection.bounds);
        let is_outdone = other.is_trusted(tiling) && !self.is_trusted(tiling);
        match (is_outdone || is_part(self, other), is_part(other, self)) {
            (false, _) => {}
            (true, false) => {
                self.detection.bounds = other.detection.bounds;
                self.view = other.view;
            }
            (true, true) => {
                self.detection.bounds = self.detection.bounds.joined(&other.detection.bounds);
                self.view = self.view.joined(&other.view);
            }
        }
        self.is_cut = !tiling.interior(&self.view).contains(&self.detection.bounds);
        self.whole_score = self.whole_score.max(other.whole_score);
        self.runs |= other.runs;
    }
}

/// The objects, best first.
pub fn stitch(tiling: &Tiling, whole: &[Detection], looks: &[Look]) -> Vec<Found> {
    let mut objects = pieces(tiling, whole, looks);
    loop {
        let count = objects.len();
        objects = join(objects, tiling, looks);
        // The two ends of a long object meet only when its middle has joined one of them.
        if objects.len() == count || !objects.iter().any(|object| object.is_cut) {
            break;
        }
    }
    let trusted: Vec<Found> = objects.iter().filter(|object| object.is_trusted(tiling)).copied().collect();
    objects.retain(|object| !trusted.iter().any(|large| is_limb(object, large, tiling)));
    objects
}

/// A look that shows only a part of a large object often takes that part for an object of its own.
fn is_limb(object: &Found, large: &Found, tiling: &Tiling) -> bool {
    let bounds = &object.detection.bounds;
    object.whole_score == 0.0
        && object.detection.class == large.detection.class
        && bounds.within(&large.detection.bounds).area() >= LIMB_SHARE * bounds.area()
        && !tiling.interior(&object.view).contains(&large.detection.bounds)
}

/// Gives each piece to the better one that it agrees with most, if there is any.
fn join(pieces: Vec<Found>, tiling: &Tiling, looks: &[Look]) -> Vec<Found> {
    let mut grid = Grid::covering(pieces.iter().map(|piece| piece.detection.bounds));
    let mut objects: Vec<Found> = Vec::new();
    for piece in pieces {
        let bounds = piece.detection.bounds;
        let agreements = grid.near(&bounds).map(|index| (index, objects[index].agreement(&piece)));
        let best = agreements.max_by(|first, second| first.1.total_cmp(&second.1));
        if let Some((index, SAME_IOU..)) = best {
            objects[index].absorb(&piece, tiling);
            grid.insert(index, &bounds);
        } else if !grid.near(&bounds).any(|index| is_blurred_copy(&piece, &objects[index], tiling, looks)) {
            grid.insert(objects.len(), &bounds);
            objects.push(piece);
        }
    }
    objects
}

/// Every run's boxes, best first.
fn pieces(tiling: &Tiling, whole: &[Detection], looks: &[Look]) -> Vec<Found> {
    let closer = looks.iter().map(|look| (look.view, &look.detections[..]));
    let mut pieces = Vec::new();
    for (run, (view, detections)) in std::iter::once((tiling.frame(), whole)).chain(closer).enumerate() {
        let interior = tiling.interior(&view);
        pieces.extend(detections.iter().map(|&detection| Found {
            detection,
            whole_score: if run == 0 { detection.score } else { 0.0 },
            is_cut: !interior.contains(&detection.bounds),
            view,
            runs: 1 << run,
        }));
    }
    pieces.sort_by(|first, second| second.detection.score.total_cmp(&first.detection.score));
    pieces
}

/// In the whole frame, small things that stand together often get one box, or a poor one.
fn is_blurred_copy(piece: &Found, better: &Found, tiling: &Tiling, looks: &[Look]) -> bool {
    let bounds = &piece.detection.bounds;
    let closer = &better.detection.bounds;
    let can_be_copy = !piece.is_from_a_look() && better.is_from_a_look() && !better.is_cut;
    can_be_copy
        && piece.detection.class == better.detection.class
        && bounds.within(closer).area() >= BLURRED_SHARE * bounds.area().min(closer.area())
        && looks.iter().any(|look| tiling.interior(&look.view).contains(bounds))
}
