//! Late fusion: boxes of the two cameras that show one object become one.

use super::assignment::assign;
use crate::domain::{BoundingBox, Detection, PerCamera};

/// The overlap from which two boxes of one class are one object. Faint boxes are many, and meet by chance more often.
const MATCH_IOU: f32 = 0.4;
const CONFIDENT_MATCH_IOU: f32 = 0.3;
const CONFIDENT: f32 = 0.5;
/// Both boxes grow by this share of the frame's width before they are compared, which allows for parallax.
const PARALLAX: f32 = 0.004;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merged {
    pub detection: Detection,
    pub seen_by: PerCamera<bool>,
}

/// Both lists are in the same pixels. `shared` is the part of a box that both cameras can see: an object at the edge of
/// one view is matched by that part, and takes its box from the camera that sees more of it.
pub fn merge(
    visible: &[Detection],
    infrared: &[Detection],
    frame_width: f32,
    shared: impl Fn(&BoundingBox) -> BoundingBox,
) -> Vec<Merged> {
    let [a, b] = [visible, infrared]
        .map(|list| list.iter().map(|this| shared(&this.bounds).grown(PARALLAX * frame_width)).collect::<Vec<_>>());
    let pairs = assign(&a, &b, |i, j| {
        let iou = if visible[i].class == infrared[j].class { a[i].iou(&b[j]) } else { 0.0 };
        let least = if visible[i].score.min(infrared[j].score) >= CONFIDENT { CONFIDENT_MATCH_IOU } else { MATCH_IOU };
        // Squared, so that one confident pair outweighs the two pairs that faint duplicates could make of it.
        (iou >= least).then(|| (iou * visible[i].score * infrared[j].score).powi(2))
    });
    let alone = |list: &[Detection], visible: bool| {
        list.iter()
            .map(|&detection| Some(Merged { detection, seen_by: PerCamera { visible, infrared: !visible } }))
            .collect::<Vec<_>>()
    };
    let (mut merged, mut rest) = (alone(visible, true), alone(infrared, false));
    for (i, j) in pairs {
        let (p, q) = (visible[i], infrared[j]);
        let outside = |this: &Detection| this.bounds.area() - shared(&this.bounds).area();
        let weight = match outside(&q) - outside(&p) {
            more if more > 0.15 * q.bounds.area() => 1.0,
            less if -less > 0.15 * p.bounds.area() => 0.0,
            _ => q.score.sqrt() / (p.score.sqrt() + q.score.sqrt()),
        };
        let (from, to) = (p.bounds.edges(), q.bounds.edges());
        let bounds = [0, 1, 2, 3].map(|edge| from[edge] + (to[edge] - from[edge]) * weight).into();
        // The chance that at least one of two independent witnesses is right.
        let score = 1.0 - (1.0 - p.score) * (1.0 - q.score);
        merged[i] = Some(Merged {
            detection: Detection { class: p.class, score, bounds },
            seen_by: PerCamera { visible: true, infrared: true },
        });
        rest[j] = None;
    }
    merged.into_iter().chain(rest).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn person(x: f32, score: f32) -> Detection {
        Detection { class: 0, score, bounds: BoundingBox::around([x, 100.0], 40.0, 100.0) }
    }

    #[test]
    fn a_match_is_merged_and_a_lone_box_keeps_its_score() {
        let car = Detection { class: 1, ..person(300.0, 0.4) };
        let merged =
            merge(&[person(100.0, 0.5), person(300.0, 0.3)], &[person(110.0, 0.5), car], 640.0, |bounds| *bounds);
        let summary: Vec<_> = merged
            .iter()
            .map(|m| (m.detection.bounds.centre()[0], m.detection.score, m.seen_by.visible, m.seen_by.infrared))
            .collect();
        assert_eq!(summary, [(105.0, 0.75, true, true), (300.0, 0.3, true, false), (300.0, 0.4, false, true)]);
    }

    #[test]
    fn an_object_cut_by_the_infrared_views_edge_keeps_its_whole_box() {
        let view = BoundingBox::new(110.0, 0.0, 500.0, 480.0);
        let whole = person(100.0, 0.5);
        let merged = merge(&[whole], &[Detection { bounds: whole.bounds.within(&view), ..whole }], 640.0, |bounds| {
            bounds.within(&view)
        });
        assert_eq!((merged.len(), merged[0].detection.bounds), (1, whole.bounds));
    }
}
