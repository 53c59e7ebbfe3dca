//! Class-aware non-maximum suppression.

use crate::domain::{Detection, Grid};

/// The overlap at which most detectors' own code suppresses a box.
pub const USUAL_IOU: f32 = 0.45;

/// Keeps each detection that no better one of its class overlaps by more than `iou`. They must be sorted best first.
pub fn suppress(detections: &mut Vec<Detection>, iou: f32) {
    let mut kept = Grid::covering(detections.iter().map(|detection| detection.bounds));
    let mut count = 0;
    for index in 0..detections.len() {
        let this = detections[index];
        let beaten =
            |other: usize| detections[other].class == this.class && detections[other].bounds.iou(&this.bounds) > iou;
        if !kept.near(&this.bounds).any(beaten) {
            kept.insert(count, &this.bounds);
            detections[count] = this;
            count += 1;
        }
    }
    detections.truncate(count);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::BoundingBox;

    #[test]
    fn agrees_with_the_plain_algorithm_on_seeded_crowds() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut detections: Vec<Detection> = (0..random.usize(0..400))
                .map(|rank| {
                    let [x, y, width, height] = [600.0, 400.0, 150.0, 150.0].map(|most| most * random.f32());
                    Detection::new(
                        random.u32(0..3),
                        1.0 / (1 + rank) as f32,
                        BoundingBox::around([x, y], width, height),
                    )
                })
                .collect();
            let mut expected: Vec<Detection> = Vec::new();
            for this in &detections {
                if !expected.iter().any(|other| other.class == this.class && other.bounds.iou(&this.bounds) > 0.45) {
                    expected.push(*this);
                }
            }
            suppress(&mut detections, 0.45);
            assert_eq!(detections, expected);
        }
    }
}
