//! Measures the misalignment that is left, from objects that both cameras see.

use std::collections::VecDeque;

use super::assignment::assign;
use crate::domain::{BoundingBox, Detection};

const CONFIDENT: f32 = 0.4;
/// As shares of the frame's width: the largest offset that is looked for, the distance between two samples, and the
/// offsets from which the rig is suspect and at which it is trusted again.
const REACH: f32 = 0.12;
const SPACING: f32 = 0.02;
const SUSPECT: f32 = 0.01;
const TRUSTED: f32 = 0.007;
/// Boxes are moved only from this offset on. Below it they still match, and a wrong estimate would do more harm.
const CORRECTED: f32 = 0.02;
const SAMPLES: usize = 15;
const MIN_SAMPLES: usize = 9;
/// Only the most confident boxes of a crowd are looked at.
const MAX_BOXES: usize = 16;

#[derive(Default)]
pub struct Drift {
    /// Where an object was, and how far the visible box lay from the infrared one. There is one sample for each place,
    /// so that two parked cars that are taken for one cannot outvote the rest.
    samples: VecDeque<([f32; 2], [f32; 2])>,
    offset: Option<[f32; 2]>,
    pub suspect: bool,
    correction: [f32; 2],
}

fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

impl Drift {
    /// Both lists are best first, in the same pixels. Boxes that reach outside `view` are cut off, and are not used.
    pub fn observe(&mut self, visible: &[Detection], infrared: &[Detection], view: &BoundingBox, width: f32) {
        let usable =
            |this: &&Detection| this.score >= CONFIDENT && this.bounds.within(&view.grown(-2.0)) == this.bounds;
        let [visible, infrared] =
            [visible, infrared].map(|list| list.iter().filter(usable).take(MAX_BOXES).collect::<Vec<_>>());
        let [a, b] = [&visible, &infrared]
            .map(|list| list.iter().map(|this| this.bounds.grown(REACH * width / 2.0)).collect::<Vec<_>>());
        let pairs = assign(&a, &b, |i, j| {
            let (p, q) = (visible[i].bounds, infrared[j].bounds);
            let likeness = p.iou(&BoundingBox::around(p.centre(), q.width(), q.height()));
            (visible[i].class == infrared[j].class && likeness > 0.65)
                .then(|| 1.0 - distance(p.centre(), q.centre()) / (REACH * width))
        });
        for (i, j) in pairs {
            // Only a shift that opposite edges share is one of the camera; the rest is a difference in the boxes' size.
            let (p, a, b) = (visible[i].bounds.centre(), visible[i].bounds.edges(), infrared[j].bounds.edges());
            let offset = [0, 1].map(|axis| {
                let [first, second] = [axis, axis + 2].map(|edge| a[edge] - b[edge]);
                first.min(second).max(0.0) + first.max(second).min(0.0)
            });
            match self.samples.iter_mut().find(|(place, _)| distance(*place, p) < SPACING * width) {
                Some(sample) => sample.1 = offset,
                None => self.samples.push_back((p, offset)),
            }
        }
        self.samples.drain(..self.samples.len().saturating_sub(SAMPLES));
        if self.samples.len() >= MIN_SAMPLES {
            let median = |value: &dyn Fn([f32; 2]) -> f32| {
                let mut values: Vec<f32> = self.samples.iter().map(|(_, offset)| value(*offset)).collect();
                *values.select_nth_unstable_by(self.samples.len() / 2, f32::total_cmp).1
            };
            let offset = [median(&|offset| offset[0]), median(&|offset| offset[1])];
            // Samples that disagree with each other come from wrong matches, and say nothing.
            if median(&|sample| distance(sample, offset)) < SUSPECT * width {
                self.offset = Some(offset);
                self.correction = if distance(offset, [0.0; 2]) >= CORRECTED * width { offset } else { [0.0; 2] };
                self.suspect = distance(offset, [0.0; 2]) > width * if self.suspect { TRUSTED } else { SUSPECT };
            }
        }
    }

    pub fn pixels(&self) -> Option<f32> {
        self.offset.map(|offset| distance(offset, [0.0; 2]))
    }

    /// What to add to infrared boxes until the rig is calibrated again.
    pub fn correction(&self) -> [f32; 2] {
        self.correction
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watch(drift: &mut Drift, places: impl Iterator<Item = f32>, offset: f32) {
        for x in places {
            let person = |x| [Detection { class: 0, score: 0.8, bounds: BoundingBox::around([x, 200.0], 30.0, 90.0) }];
            drift.observe(&person(x), &person(x - offset), &BoundingBox::new(0.0, 0.0, 640.0, 480.0), 640.0);
        }
    }

    #[test]
    fn a_knock_larger_than_the_boxes_is_measured_and_a_repair_clears_it() {
        let (mut drift, walk) = (Drift::default(), || (100..400).map(|x| x as f32));
        for (offset, suspect) in [(2.0, false), (45.0, true), (1.0, false)] {
            watch(&mut drift, walk(), offset);
            assert_eq!((drift.pixels(), drift.suspect), (Some(offset), suspect));
        }
    }

    #[test]
    fn boxes_that_only_differ_in_size_are_no_misalignment() {
        let mut drift = Drift::default();
        for x in (100..400).map(|x| x as f32) {
            let person =
                |bottom| [Detection { class: 0, score: 0.8, bounds: BoundingBox::new(x, 100.0, x + 60.0, bottom) }];
            drift.observe(&person(300.0), &person(330.0), &BoundingBox::new(0.0, 0.0, 640.0, 480.0), 640.0);
        }
        assert_eq!((drift.pixels(), drift.suspect), (Some(0.0), false));
    }

    #[test]
    fn one_standing_pair_is_no_measurement() {
        let mut drift = Drift::default();
        watch(&mut drift, std::iter::repeat_n(300.0, 1000), 50.0);
        assert_eq!((drift.pixels(), drift.suspect), (None, false));
    }
}
