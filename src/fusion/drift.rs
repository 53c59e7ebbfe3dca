//! Measures the misalignment that is left after calibration, from objects that both cameras see.

use std::collections::VecDeque;

use super::assignment::assign;
use crate::domain::{BoundingBox, Camera, Detection, PerCamera};

/// Detections with a lower score are not used.
const MIN_SCORE: f32 = 0.4;
/// Only this many of each camera's most confident boxes are looked at.
const MAX_BOXES: usize = 16;
/// A box that comes closer than this to the edge of the shared view may be cut off by it, and is not used.
const EDGE_MARGIN_PX: f32 = 2.0;
/// Two boxes can be one object if their IoU is above this once they are given the same centre.
const SAME_SHAPE_IOU: f32 = 0.65;
const MAX_SAMPLES: usize = 15;
/// With fewer samples than this there is no estimate.
const MIN_SAMPLES: usize = 9;
/// Only detections with this score can show that the cameras never agree.
const CONFIDENT_SCORE: f32 = 0.5;
/// The cameras are apart once both have seen objects at this many places, and at none of them together.
const PLACES_APART: usize = 12;
/// They are together again once they have agreed at this many places in a row.
const PLACES_TOGETHER: usize = 5;

// These distances are shares of the frame's width.

/// The largest offset that is measured.
const MAX_OFFSET: f32 = 0.12;
/// The least distance between the places of two samples.
const SAMPLE_SPACING: f32 = 0.02;
/// Above this offset the rig becomes suspect.
const SUSPECT_OFFSET: f32 = 0.01;
/// At this offset or below, a suspect rig is trusted again.
const TRUSTED_OFFSET: f32 = 0.007;
/// Boxes are moved only from this offset on. Below it they still match, and a wrong estimate would do more harm.
const CORRECTED_OFFSET: f32 = 0.02;

/// One object that both cameras saw, in pixels.
struct Sample {
    /// The centre of the visible box.
    place: [f32; 2],
    /// From the infrared box to the visible one.
    offset: [f32; 2],
}

/// Whether the cameras see their objects in different places, however far apart and in whatever direction.
#[derive(Default)]
struct Separation {
    is_apart: bool,
    /// Where each camera's best box was in the latest frames, all of which spoke against `is_apart`. A place counts
    /// once, so that something that stands still and shows in one camera only is no evidence.
    contrary: Vec<PerCamera<[f32; 2]>>,
}

impl Separation {
    /// Both lists are best first.
    fn observe(&mut self, visible: &[Detection], infrared: &[Detection], view: &BoundingBox, frame_width: f32) {
        let Some(place) = confident_pair(&usable(visible, view), &usable(infrared, view)) else { return };
        let meets = |one: &Detection| {
            infrared.iter().any(|other| one.class == other.class && one.bounds.iou(&other.bounds) > 0.0)
        };
        let is_apart = !visible.iter().any(meets);
        if is_apart == self.is_apart {
            self.contrary.clear();
            return;
        }
        let spacing = SAMPLE_SPACING * frame_width;
        let is_known = |camera| self.contrary.iter().any(|earlier| distance(earlier[camera], place[camera]) < spacing);
        if !Camera::BOTH.into_iter().any(is_known) {
            self.contrary.push(place);
        }
        let needed = if is_apart { PLACES_APART } else { PLACES_TOGETHER };
        if self.contrary.len() >= needed {
            self.is_apart = is_apart;
            self.contrary.clear();
        }
    }
}

/// The centres of the best confident boxes of one class, one from each camera.
fn confident_pair(visible: &[&Detection], infrared: &[&Detection]) -> Option<PerCamera<[f32; 2]>> {
    let is_confident = |detection: &&&Detection| detection.score >= CONFIDENT_SCORE;
    visible.iter().filter(is_confident).find_map(|one| {
        let other = infrared.iter().filter(is_confident).find(|other| other.class == one.class)?;
        Some(PerCamera { visible: one.bounds.centre(), infrared: other.bounds.centre() })
    })
}

/// An estimate of how far the infrared boxes lie from the visible ones, as after a knock to the rig.
#[derive(Default)]
pub struct Drift {
    /// Oldest first. There is one sample for each place, so that two parked cars that are taken for one cannot outvote
    /// the rest.
    samples: VecDeque<Sample>,
    /// In pixels, from infrared boxes to visible ones. `None` until enough samples agree.
    offset: Option<[f32; 2]>,
    suspect: bool,
    /// `offset` if it is large enough to act on, and otherwise zero.
    correction: [f32; 2],
    separation: Separation,
}

impl Drift {
    /// Both lists are best first, in the same pixels. `view` is the part of the frame that both cameras see.
    pub fn observe(&mut self, visible: &[Detection], infrared: &[Detection], view: &BoundingBox, frame_width: f32) {
        let was_apart = self.separation.is_apart;
        self.separation.observe(visible, infrared, view, frame_width);
        if self.separation.is_apart && !was_apart && !self.suspect {
            // What was measured before the cameras parted no longer holds.
            self.samples.clear();
            self.offset = None;
        }
        let visible = usable(visible, view);
        let infrared = usable(infrared, view);
        let max_offset = MAX_OFFSET * frame_width;
        let visible_areas = search_areas(&visible, max_offset);
        let infrared_areas = search_areas(&infrared, max_offset);
        let matches =
            assign(&visible_areas, &infrared_areas, |left, right| affinity(visible[left], infrared[right], max_offset));

        for pair in matches {
            let visible_box = &visible[pair.left].bounds;
            let infrared_box = &infrared[pair.right].bounds;
            let sample = Sample { place: visible_box.centre(), offset: offset_between(visible_box, infrared_box) };
            self.record(sample, frame_width);
        }
        while self.samples.len() > MAX_SAMPLES {
            self.samples.pop_front();
        }
        self.estimate(frame_width);
    }

    /// The size of the misalignment, once it has been measured.
    pub fn pixels(&self) -> Option<f32> {
        self.offset.map(length)
    }

    /// Whether the misalignment is so large that the rig should be calibrated again.
    pub fn is_suspect(&self) -> bool {
        self.suspect || self.separation.is_apart
    }

    /// What to add to infrared boxes until the rig is calibrated again.
    pub fn correction(&self) -> [f32; 2] {
        self.correction
    }

    /// What to add to a corrected box, to put it back where the infrared camera saw it.
    pub fn inverse_correction(&self) -> [f32; 2] {
        [-self.correction[0], -self.correction[1]]
    }

    /// Adds a sample, or updates the one that was taken at the same place.
    fn record(&mut self, sample: Sample, frame_width: f32) {
        let spacing = SAMPLE_SPACING * frame_width;
        match self.samples.iter_mut().find(|earlier| distance(earlier.place, sample.place) < spacing) {
            Some(earlier) => earlier.offset = sample.offset,
            None => self.samples.push_back(sample),
        }
    }

    fn estimate(&mut self, frame_width: f32) {
        if self.samples.len() < MIN_SAMPLES {
            return;
        }
        let offset = [self.median(|sample| sample.offset[0]), self.median(|sample| sample.offset[1])];
        let spread = self.median(|sample| distance(sample.offset, offset));
        // Samples that disagree with each other come from wrong matches, and say nothing.
        if spread < SUSPECT_OFFSET * frame_width {
            let pixels = length(offset);
            let limit = if self.suspect { TRUSTED_OFFSET } else { SUSPECT_OFFSET };
            self.offset = Some(offset);
            self.correction = if pixels >= CORRECTED_OFFSET * frame_width { offset } else { [0.0; 2] };
            self.suspect = pixels > frame_width * limit;
        }
    }

    /// There must be at least one sample.
    fn median(&self, value_of: impl Fn(&Sample) -> f32) -> f32 {
        let mut values: Vec<f32> = self.samples.iter().map(value_of).collect();
        let middle = values.len() / 2;
        let (_, median, _) = values.select_nth_unstable_by(middle, f32::total_cmp);
        *median
    }
}

/// The best detections that are confident, and lie wholly inside `view`.
fn usable<'a>(detections: &'a [Detection], view: &BoundingBox) -> Vec<&'a Detection> {
    let inner = view.grown(-EDGE_MARGIN_PX);
    detections
        .iter()
        .filter(|detection| detection.score >= MIN_SCORE)
        .filter(|detection| detection.bounds.within(&inner) == detection.bounds)
        .take(MAX_BOXES)
        .collect()
}

/// The boxes, grown so that two that are `max_offset` pixels apart overlap.
fn search_areas(detections: &[&Detection], max_offset: f32) -> Vec<BoundingBox> {
    detections.iter().map(|detection| detection.bounds.grown(max_offset / 2.0)).collect()
}

/// For boxes of one class and shape, this falls from 1 where their centres meet to 0 at `max_offset` pixels.
fn affinity(visible: &Detection, infrared: &Detection, max_offset: f32) -> Option<f32> {
    let centre = visible.bounds.centre();
    let recentred = BoundingBox::around(centre, infrared.bounds.width(), infrared.bounds.height());
    let alike = visible.class == infrared.class && visible.bounds.iou(&recentred) > SAME_SHAPE_IOU;
    if !alike {
        return None;
    }
    Some(1.0 - distance(centre, infrared.bounds.centre()) / max_offset)
}

/// Only a shift that opposite edges share is one of the camera. The rest is a difference in the boxes' size.
fn offset_between(visible: &BoundingBox, infrared: &BoundingBox) -> [f32; 2] {
    let x = shared_shift(visible.left - infrared.left, visible.right - infrared.right);
    let y = shared_shift(visible.top - infrared.top, visible.bottom - infrared.bottom);
    [x, y]
}

/// The smaller of two shifts in the same direction, or zero for shifts in opposite directions.
fn shared_shift(first: f32, second: f32) -> f32 {
    let forwards = first.min(second).max(0.0);
    let backwards = first.max(second).min(0.0);
    forwards + backwards
}

fn distance(from: [f32; 2], to: [f32; 2]) -> f32 {
    length([from[0] - to[0], from[1] - to[1]])
}

fn length([x, y]: [f32; 2]) -> f32 {
    x.hypot(y)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRAME: BoundingBox = BoundingBox::new(0.0, 0.0, 640.0, 480.0);

    fn observe(drift: &mut Drift, visible: BoundingBox, infrared: BoundingBox) {
        let person = |bounds| Detection::new(0, 0.8, bounds);
        drift.observe(&[person(visible)], &[person(infrared)], &FRAME, FRAME.width());
    }

    /// Shows a person at `x`, whom the infrared camera places `offset` pixels to the left.
    fn observe_shifted(drift: &mut Drift, x: f32, offset: f32) {
        let visible = BoundingBox::around([x, 200.0], 30.0, 90.0);
        observe(drift, visible, visible.moved([-offset, 0.0]));
    }

    #[test]
    fn a_knock_larger_than_the_boxes_is_measured_and_a_repair_clears_it() {
        let mut drift = Drift::default();
        for (offset, suspect) in [(2.0, false), (45.0, true), (1.0, false)] {
            for x in 100..400 {
                observe_shifted(&mut drift, x as f32, offset);
            }
            assert_eq!(drift.pixels(), Some(offset));
            assert_eq!(drift.is_suspect(), suspect);
        }
    }

    #[test]
    fn a_knock_too_large_to_measure_is_suspect_until_it_is_repaired() {
        let mut drift = Drift::default();
        for (offset, suspect) in [(2.0, false), (90.0, true), (1.0, false), (250.0, true), (1.0, false)] {
            for x in 300..600 {
                observe_shifted(&mut drift, x as f32, offset);
            }
            assert_eq!(drift.is_suspect(), suspect, "{offset}");
            assert_eq!(drift.pixels().is_none(), suspect, "{offset}");
        }
    }

    #[test]
    fn a_walker_in_one_camera_and_a_statue_in_the_other_are_no_misalignment() {
        let mut drift = Drift::default();
        for x in 200..600 {
            let person = |x: f32| BoundingBox::around([x, 200.0], 30.0, 90.0);
            observe(&mut drift, person(50.0), person(x as f32));
        }
        assert!(!drift.is_suspect());
    }

    #[test]
    fn boxes_that_only_differ_in_size_are_no_misalignment() {
        let mut drift = Drift::default();
        for x in 100..400 {
            let visible = BoundingBox::new(x as f32, 100.0, x as f32 + 60.0, 300.0);
            observe(&mut drift, visible, BoundingBox { bottom: 330.0, ..visible });
        }
        assert_eq!(drift.pixels(), Some(0.0));
        assert!(!drift.is_suspect());
    }

    #[test]
    fn one_standing_pair_is_no_measurement() {
        let mut drift = Drift::default();
        for _ in 0..1000 {
            observe_shifted(&mut drift, 300.0, 50.0);
        }
        assert_eq!(drift.pixels(), None);
        assert!(!drift.is_suspect());
    }
}
