//! Late fusion: boxes of the two cameras that show one object become one.

use super::assignment::assign;
use crate::domain::{BoundingBox, Camera, Detection, PerCamera};

/// From this score on, a detection is confident.
const CONFIDENT_SCORE: f32 = 0.5;
/// The overlap from which two confident boxes of one class are one object.
const CONFIDENT_MATCH_IOU: f32 = 0.3;
/// The same where either box is faint. Faint boxes are many, and meet by chance more often.
const FAINT_MATCH_IOU: f32 = 0.4;
/// Both boxes grow by this share of the frame's width before they are compared, which allows for parallax.
const PARALLAX: f32 = 0.004;
/// One camera sees more of an object than the other if its box has this much more area outside the shared view, as a
/// share of that box.
const SEES_MORE: f32 = 0.15;

/// One object, as either camera or both detected it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merged {
    pub detection: Detection,
    pub seen_by: PerCamera<bool>,
}

impl Merged {
    fn seen_only_by(camera: Camera, detection: Detection) -> Self {
        Self { detection, seen_by: PerCamera::from_fn(|each| each == camera) }
    }
}

/// The visible detections, each merged with its infrared match if it has one, and then the other infrared detections.
///
/// Both lists are in the same pixels. `shared_view` is what both cameras can see: an object at its edge is matched by
/// the part that is inside, and takes its box from the camera that sees more of it.
pub fn merge(
    visible: &[Detection],
    infrared: &[Detection],
    shared_view: &BoundingBox,
    frame_width: f32,
) -> Vec<Merged> {
    let comparable = |detection: &Detection| detection.bounds.within(shared_view).grown(PARALLAX * frame_width);
    let visible_boxes: Vec<BoundingBox> = visible.iter().map(comparable).collect();
    let infrared_boxes: Vec<BoundingBox> = infrared.iter().map(comparable).collect();
    let matches = assign(&visible_boxes, &infrared_boxes, |left, right| {
        if visible[left].class != infrared[right].class {
            return None;
        }
        let iou = visible_boxes[left].iou(&infrared_boxes[right]);
        affinity(iou, visible[left].score, infrared[right].score)
    });

    let mut merged = Vec::with_capacity(visible.len() + infrared.len());
    for &detection in visible {
        merged.push(Merged::seen_only_by(Camera::Visible, detection));
    }
    let mut infrared_matched = vec![false; infrared.len()];
    for pair in matches {
        let detection = merge_pair(&visible[pair.left], &infrared[pair.right], shared_view);
        merged[pair.left] = Merged { detection, seen_by: PerCamera { visible: true, infrared: true } };
        infrared_matched[pair.right] = true;
    }
    for (&detection, matched) in infrared.iter().zip(infrared_matched) {
        if !matched {
            merged.push(Merged::seen_only_by(Camera::Infrared, detection));
        }
    }
    merged
}

/// How good a match two boxes of one class are, or `None` if they overlap too little.
fn affinity(iou: f32, visible_score: f32, infrared_score: f32) -> Option<f32> {
    let both_confident = visible_score.min(infrared_score) >= CONFIDENT_SCORE;
    let min_iou = if both_confident { CONFIDENT_MATCH_IOU } else { FAINT_MATCH_IOU };
    // Squared, so that one confident pair outweighs the two pairs that faint duplicates could make of it.
    if iou >= min_iou { Some((iou * visible_score * infrared_score).powi(2)) } else { None }
}

fn merge_pair(visible: &Detection, infrared: &Detection, shared_view: &BoundingBox) -> Detection {
    let weight = infrared_weight(visible, infrared, shared_view);
    let between = |from: f32, to: f32| from + (to - from) * weight;
    let bounds = BoundingBox {
        left: between(visible.bounds.left, infrared.bounds.left),
        top: between(visible.bounds.top, infrared.bounds.top),
        right: between(visible.bounds.right, infrared.bounds.right),
        bottom: between(visible.bounds.bottom, infrared.bounds.bottom),
    };
    // The chance that at least one of two independent detections is right.
    let score = 1.0 - (1.0 - visible.score) * (1.0 - infrared.score);
    Detection { class: visible.class, score, bounds, held: visible.held && infrared.held }
}

/// Where the merged box lies, from 0 at the visible box to 1 at the infrared one.
fn infrared_weight(visible: &Detection, infrared: &Detection, shared_view: &BoundingBox) -> f32 {
    let area_outside = |bounds: &BoundingBox| bounds.area() - bounds.within(shared_view).area();
    let infrared_excess = area_outside(&infrared.bounds) - area_outside(&visible.bounds);
    let visible_excess = -infrared_excess;
    if visible.held != infrared.held {
        // A box that was found is better than one that is predicted.
        if visible.held { 1.0 } else { 0.0 }
    } else if infrared_excess > SEES_MORE * infrared.bounds.area() {
        1.0
    } else if visible_excess > SEES_MORE * visible.bounds.area() {
        0.0
    } else {
        infrared.score.sqrt() / (visible.score.sqrt() + infrared.score.sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRAME: BoundingBox = BoundingBox::new(0.0, 0.0, 640.0, 480.0);

    fn person(x: f32, score: f32) -> Detection {
        Detection::new(0, score, BoundingBox::around([x, 100.0], 40.0, 100.0))
    }

    #[test]
    fn a_match_is_merged_and_a_lone_box_keeps_its_score() {
        let car = Detection { class: 1, ..person(300.0, 0.4) };
        let visible = [person(100.0, 0.5), person(300.0, 0.3)];
        let infrared = [person(110.0, 0.5), car];
        let expected = [
            Merged { detection: person(105.0, 0.75), seen_by: PerCamera { visible: true, infrared: true } },
            Merged { detection: person(300.0, 0.3), seen_by: PerCamera { visible: true, infrared: false } },
            Merged { detection: car, seen_by: PerCamera { visible: false, infrared: true } },
        ];
        assert_eq!(merge(&visible, &infrared, &FRAME, FRAME.width()), expected);
    }

    #[test]
    fn a_found_box_outweighs_a_held_one() {
        let held = Detection { held: true, ..person(100.0, 0.5) };
        let merged = |infrared| merge(&[held], &[infrared], &FRAME, FRAME.width())[0].detection;
        assert_eq!(merged(person(110.0, 0.5)), person(110.0, 0.75));
        assert!(merged(held).held);
    }

    #[test]
    fn an_object_cut_by_the_infrared_views_edge_keeps_its_whole_box() {
        let shared_view = BoundingBox::new(110.0, 0.0, 500.0, 480.0);
        let whole = person(100.0, 0.5);
        let cut = Detection { bounds: whole.bounds.within(&shared_view), ..whole };
        let merged = merge(&[whole], &[cut], &shared_view, FRAME.width());
        assert_eq!(merged.len(), 1);
        assert_eq!(merged[0].detection.bounds, whole.bounds);
    }
}
