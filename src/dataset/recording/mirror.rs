//! A second opinion on a pair: the model's boxes in its mirror image, averaged with those in the pair itself.

use crate::domain::{Detection, FrameSet, Homography, Size};
use crate::fusion::assign;

/// The overlap from which two boxes of one class are one object.
const MATCH_IOU: f32 = 0.5;

/// Swaps left and right in a picture of that size. It is its own inverse.
pub fn mirror_of(size: Size) -> Homography {
    Homography::scale_and_shift([-1.0, 1.0], [size.width.into(), 0.0])
}

/// No pixel is moved: the frames are only read from right to left.
pub fn mirrored(set: &FrameSet) -> FrameSet {
    let mut set = set.clone();
    for slot in [&mut set.visible, &mut set.infrared].into_iter().flatten() {
        slot.frame.orientation.mirrored ^= true;
    }
    set
}

/// The mean of both opinions on a frame of that size, best first. A box that only one of them has keeps half its score.
pub fn average(plain: &[Detection], mirrored: &[Detection], size: Size) -> Vec<Detection> {
    let mirror = mirror_of(size);
    let plain_boxes: Vec<_> = plain.iter().map(|found| found.bounds).collect();
    let second_boxes: Vec<_> = mirrored.iter().map(|found| mirror.bounds(&found.bounds)).collect();
    let matches = assign(&plain_boxes, &second_boxes, |left, right| {
        let iou = plain_boxes[left].iou(&second_boxes[right]);
        let is_same = plain[left].class == mirrored[right].class && iou >= MATCH_IOU;
        is_same.then_some(iou * plain[left].score * mirrored[right].score)
    });

    let halved = |(found, &bounds): (&Detection, _)| Detection::new(found.class, found.score / 2.0, bounds);
    let mut all: Vec<Detection> = plain.iter().zip(&plain_boxes).map(halved).collect();
    let mut second: Vec<Option<Detection>> = mirrored.iter().zip(&second_boxes).map(halved).map(Some).collect();
    for pair in matches {
        if let Some(other) = second[pair.right].take() {
            all[pair.left] = joined(&all[pair.left], &other);
        }
    }
    all.extend(second.into_iter().flatten());
    all.sort_by(|one, other| other.score.total_cmp(&one.score));
    all
}

/// The sum of the scores, and the edges weighted by them.
fn joined(one: &Detection, other: &Detection) -> Detection {
    let score = one.score + other.score;
    let edge = |side: usize| (one.bounds.edges()[side] * one.score + other.bounds.edges()[side] * other.score) / score;
    Detection::new(one.class, score, [0, 1, 2, 3].map(edge).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::BoundingBox;

    #[test]
    fn a_box_in_both_opinions_is_their_mean_and_one_in_only_one_is_halved() {
        let person = |left: f32, score| Detection::new(0, score, BoundingBox::new(left, 10.0, left + 20.0, 50.0));
        let all = average(&[person(10.0, 0.75)], &[person(66.0, 0.25), person(0.0, 0.5)], Size::new(100, 60));
        assert_eq!(all, [person(11.0, 0.5), person(80.0, 0.25)]);
    }
}
