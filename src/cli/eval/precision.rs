//! Average precision for one class, by COCO's rules.

use crate::domain::BoundingBox;

/// IoU from 0.5 to 0.95.
const THRESHOLDS: usize = 10;
const MAX_DETECTIONS: usize = 100;

#[derive(Clone, Copy)]
pub struct Truth {
    pub bounds: BoundingBox,
    /// A region in which detections count neither for nor against.
    pub ignored: bool,
}

/// In percent.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Scores {
    pub ap50: f64,
    pub ap: f64,
}

#[derive(Clone, Default)]
pub struct Tally {
    objects: usize,
    /// Each detection's score, its picture's place in the order, and at each threshold whether it is right, if it counts.
    detections: Vec<(f32, i64, [Option<bool>; THRESHOLDS])>,
}

impl Tally {
    /// `found` is best first.
    pub fn add(&mut self, order: i64, found: &[(f32, BoundingBox)], truth: &[Truth]) {
        self.objects += truth.iter().filter(|truth| !truth.ignored).count();
        let mut taken = vec![[false; THRESHOLDS]; truth.len()];
        for (score, bounds) in found.iter().take(MAX_DETECTIONS) {
            let verdict = |step: usize| {
                let threshold = 0.5 + 0.05 * step as f32;
                let free = truth.iter().enumerate().filter(|(index, truth)| !truth.ignored && !taken[*index][step]);
                let best = free
                    .map(|(index, truth)| (index, truth.bounds.iou(bounds)))
                    .filter(|(_, iou)| *iou >= threshold)
                    .max_by(|a, b| a.1.total_cmp(&b.1));
                let excused = truth
                    .iter()
                    .any(|truth| truth.ignored && bounds.within(&truth.bounds).area() >= threshold * bounds.area());
                best.inspect(|(index, _)| taken[*index][step] = true).map(|_| true).or((!excused).then_some(false))
            };
            self.detections.push((*score, order, std::array::from_fn(verdict)));
        }
    }

    /// `None` for a class with no labelled object.
    pub fn scores(&self) -> Option<Scores> {
        let mut ranked = self.detections.clone();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let at = |step: usize| {
            let (mut right, mut curve) = (0, Vec::new());
            for (count, hit) in (1..).zip(ranked.iter().filter_map(|detection| detection.2[step])) {
                right += u32::from(hit);
                curve.push((f64::from(right) / self.objects as f64, f64::from(right) / f64::from(count)));
            }
            (1..curve.len()).rev().for_each(|index| curve[index - 1].1 = curve[index - 1].1.max(curve[index].1));
            let precision = |percent: u32| {
                curve
                    .get(curve.partition_point(|point| point.0 < f64::from(percent) * 0.01))
                    .map_or(0.0, |point| point.1)
            };
            (0..=100).map(precision).sum::<f64>() / 1.01
        };
        (self.objects > 0).then(|| Scores { ap50: at(0), ap: (0..THRESHOLDS).map(at).sum::<f64>() / THRESHOLDS as f64 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duplicate_is_wrong_and_a_box_in_an_ignored_region_is_neither() {
        let at = |x| BoundingBox::around([x, 50.0], 20.0, 40.0);
        let crowd = Truth { bounds: BoundingBox::new(400.0, 0.0, 600.0, 100.0), ignored: true };
        let mut tally = Tally::default();
        let found = [(0.9, at(500.0)), (0.8, at(50.0)), (0.7, at(51.0)), (0.6, at(150.0))];
        tally.add(
            0,
            &found,
            &[Truth { bounds: at(50.0), ignored: false }, Truth { bounds: at(150.0), ignored: false }, crowd],
        );
        assert!((tally.scores().unwrap().ap50 - (51.0 + 50.0 * 2.0 / 3.0) / 1.01).abs() < 1e-9);
    }
}
