//! A second opinion on a pair: the objects in its mirror image, joined with those in the pair itself.

use crate::domain::{FrameSet, Homography, Object, Sighting, Size};
use crate::fusion::assign;

/// The overlap from which two boxes of one class are one object.
const MATCH_IOU: f32 = 0.4;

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

/// What was found in the mirror image of a frame of that size, in the frame itself.
pub fn mirrored_back(sighting: &Sighting, size: Size) -> Sighting {
    let mirror = mirror_of(size);
    let mut detections = sighting.detections.to_vec();
    for detection in &mut detections {
        detection.bounds = mirror.bounds(&detection.bounds);
    }
    Sighting { detections: detections.into(), ..sighting.clone() }
}

/// The objects of either opinion. One that both have gets the better score, and the mean of their boxes.
pub fn join(mut first: Vec<Object>, second: Vec<Object>) -> Vec<Object> {
    let first_boxes: Vec<_> = first.iter().map(|object| object.bounds).collect();
    let second_boxes: Vec<_> = second.iter().map(|object| object.bounds).collect();
    let matches = assign(&first_boxes, &second_boxes, |left, right| {
        let iou = first_boxes[left].iou(&second_boxes[right]);
        (first[left].label == second[right].label && iou >= MATCH_IOU).then_some(iou)
    });
    for (index, other) in second.into_iter().enumerate() {
        match matches.iter().find(|pair| pair.right == index) {
            Some(pair) => take_in(&mut first[pair.left], &other),
            None => first.push(other),
        }
    }
    first
}

fn take_in(object: &mut Object, other: &Object) {
    let share = other.score / (object.score + other.score).max(f32::MIN_POSITIVE);
    let own = object.bounds.edges();
    let others = other.bounds.edges();
    object.bounds = std::array::from_fn(|side| own[side] + (others[side] - own[side]) * share).into();
    object.score = object.score.max(other.score);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::BoundingBox;

    fn object(label: &str, left: f32, score: f32) -> Object {
        Object {
            label: label.into(),
            score,
            bounds: BoundingBox::new(left, 10.0, left + 20.0, 50.0),
            seen_by: Vec::new().into(),
            track: None,
            max_temperature_c: None,
            zones: Vec::new(),
            held: false,
        }
    }

    #[test]
    fn an_object_of_both_opinions_is_one_and_an_object_of_either_is_kept() {
        let second = vec![object("car", 10.0, 0.5), object("person", 14.0, 0.25), object("person", 80.0, 0.5)];
        let expected = [object("person", 11.0, 0.75), object("car", 10.0, 0.5), object("person", 80.0, 0.5)];
        assert_eq!(join(vec![object("person", 10.0, 0.75)], second), expected);
    }
}
