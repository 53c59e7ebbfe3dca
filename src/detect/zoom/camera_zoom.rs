//! Spends one camera's looks, frame by frame, and merges what they find.

use super::attention::{Attention, Clue, Target, aim};
use super::held::{Held, Seen};
use super::seams::{Found, Look, stitch};
use super::tiling::Tiling;
use crate::domain::{BoundingBox, Detection, Frame};

/// At least one look in this many goes to the next tile, whatever else is going on.
const SWEEP_EVERY: u32 = 4;
/// An object is small if the whole frame shows it to the network with no side as long as this, in pixels.
const SMALL_SIDE: f32 = 40.0;

/// The looks at one camera's frames of one size.
pub struct CameraZoom {
    pub tiling: Tiling,
    per_frame: u32,
    min_score: f32,
    attention: Attention,
    held: Held,
    /// The last frame's objects that need no look.
    plain: Vec<BoundingBox>,
    /// The middles of its faint, small and cut ones.
    glimpses: Vec<[f32; 2]>,
    next_tile: u32,
    aimed_in_a_row: u32,
}

impl CameraZoom {
    pub fn new(tiling: Tiling, per_frame: u32, min_score: f32) -> Self {
        Self {
            tiling,
            per_frame: per_frame.min(tiling.tile_count()),
            min_score,
            attention: Attention::new(&tiling),
            held: Held::default(),
            plain: Vec::new(),
            glimpses: Vec::new(),
            next_tile: 0,
            aimed_in_a_row: 0,
        }
    }

    /// The looks for each frame that is not a still.
    pub fn per_frame(&self) -> u32 {
        self.per_frame
    }

    /// Every tile is looked at in any run of this many frames.
    pub fn frames_for_a_sweep(&self) -> u32 {
        let tiles = self.tiling.tile_count();
        if self.per_frame == tiles { 1 } else { (SWEEP_EVERY * tiles).div_ceil(self.per_frame) }
    }

    /// Whether it has to choose where to look in this frame.
    pub fn aims_in(&self, frame: &Frame) -> bool {
        !frame.still && self.per_frame < self.tiling.tile_count()
    }

    /// The parts of `frame` to look at. `clues` are in its upright pixels.
    pub fn views(&mut self, frame: &Frame, clues: &[([f32; 2], Clue)]) -> Vec<BoundingBox> {
        if !self.aims_in(frame) {
            return (0..self.tiling.tile_count()).map(|number| self.tiling.tile(number)).collect();
        }
        let mut targets = self.targets(frame, clues);
        let mut views = Vec::new();
        for _ in 0..self.per_frame {
            let view = self.next_view(&targets);
            let interior = self.tiling.interior(&view);
            targets.retain(|target| !interior.contains(&target.bounds));
            self.attention.visit(&interior);
            views.push(view);
        }
        views
    }

    /// The most urgent first.
    fn targets(&mut self, frame: &Frame, clues: &[([f32; 2], Clue)]) -> Vec<Target> {
        self.held.begin_frame(frame.captured);
        let mut targets: Vec<Target> = self.held.targets(frame.captured, self.min_score).collect();

        self.attention.begin_frame();
        let glimpses = self.glimpses.iter().map(|&point| (point, Clue::Glimpse));
        for (point, clue) in glimpses.chain(clues.iter().copied()) {
            self.attention.notice(point, clue);
        }
        for bounds in self.plain.iter().chain(targets.iter().map(|target| &target.bounds)) {
            self.attention.explain(bounds);
        }
        targets.extend(self.attention.targets());
        targets.sort_by(|first, second| second.urgency.total_cmp(&first.urgency));
        targets
    }

    fn next_view(&mut self, targets: &[Target]) -> BoundingBox {
        if self.aimed_in_a_row + 1 < SWEEP_EVERY
            && let Some(view) = aim(&self.tiling, targets)
        {
            self.aimed_in_a_row += 1;
            return view;
        }
        self.aimed_in_a_row = 0;
        let tile = self.tiling.tile(self.next_tile);
        self.next_tile = (self.next_tile + 1) % self.tiling.tile_count();
        tile
    }

    /// The objects in `frame`, best first, from the run on the whole of it and the looks at its [`Self::views`].
    pub fn merge(&mut self, frame: &Frame, whole: &[Detection], looks: &[Look]) -> Vec<Detection> {
        let mut objects = stitch(&self.tiling, whole, looks);
        let small_side = SMALL_SIDE * self.tiling.whole_reduction;
        let min_score = self.min_score;
        let is_plain = |object: &Found| {
            let bounds = object.detection.bounds;
            object.whole_score >= min_score && bounds.width().max(bounds.height()) >= small_side
        };
        self.plain.clear();
        self.glimpses.clear();
        for object in &objects {
            if is_plain(object) {
                self.plain.push(object.detection.bounds);
            } else {
                self.glimpses.push(object.detection.bounds.centre());
            }
        }

        objects.retain(|object| !object.is_cut);
        if !self.aims_in(frame) {
            return objects.iter().map(|object| object.detection).collect();
        }
        let looked_at: Vec<BoundingBox> = looks.iter().map(|look| self.tiling.interior(&look.view)).collect();
        let seen = Seen { tiling: &self.tiling, looked_at: &looked_at, now: frame.captured, is_plain: &is_plain };
        let mut detections = self.held.update(&objects, &seen);
        detections.sort_by(|first, second| second.score.total_cmp(&first.score));
        detections
    }
}

#[cfg(test)]
impl CameraZoom {
    /// Makes the next look a part of the sweep, at this tile.
    pub fn sweep_next(&mut self, tile: u32) {
        self.next_tile = tile;
        self.aimed_in_a_row = SWEEP_EVERY;
    }
}
