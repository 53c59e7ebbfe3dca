//! Precision and recall for one class, by COCO's rules.

use crate::dataset::Truth;
use crate::domain::BoundingBox;

/// The IoU thresholds run from 0.5 to 0.95 in this many steps.
const THRESHOLDS: usize = 10;
/// Only an image's best detections are judged.
const MAX_DETECTIONS: usize = 100;

/// A detection of the class.
#[derive(Clone, Copy)]
pub struct ScoredBox {
    pub score: f32,
    pub bounds: BoundingBox,
}

/// Average precision in percent: at IoU 0.5, and over all the thresholds.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct AveragePrecision {
    pub ap50: f64,
    pub ap: f64,
}

/// How the detections and the labelled objects compare, at IoU 0.5.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    right: usize,
    wrong: usize,
    pub objects: usize,
}

impl Tally {
    pub fn plus(self, other: Self) -> Self {
        Self { right: self.right + other.right, wrong: self.wrong + other.wrong, objects: self.objects + other.objects }
    }

    /// The percentage of the detections that are right. `None` without any.
    pub fn precision(self) -> Option<f64> {
        percentage(self.right, self.right + self.wrong)
    }

    /// The percentage of the objects that are found. `None` without any.
    pub fn recall(self) -> Option<f64> {
        percentage(self.right, self.objects)
    }
}

fn percentage(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| 100.0 * part as f64 / whole as f64)
}

#[derive(Clone, Copy, PartialEq)]
enum Match {
    TruePositive,
    FalsePositive,
    Ignored,
}

#[derive(Clone)]
struct Judged {
    score: f32,
    /// The place of its image in the labels' order, which breaks ties between scores.
    image_order: i64,
    at_threshold: [Match; THRESHOLDS],
}

/// One class's detections so far, each matched against the labels.
#[derive(Clone, Default)]
pub struct ClassResults {
    objects: usize,
    detections: Vec<Judged>,
}

impl ClassResults {
    /// Adds one image. `found` is best first.
    pub fn add(&mut self, image_order: i64, found: &[ScoredBox], truth: &[Truth]) {
        self.objects += truth.iter().filter(|truth| !truth.ignored).count();
        let mut taken = vec![vec![false; truth.len()]; THRESHOLDS];
        for detection in found.iter().take(MAX_DETECTIONS) {
            let at_threshold = std::array::from_fn(|step| {
                let threshold = 0.5 + 0.05 * step as f32;
                match_box(&detection.bounds, truth, &mut taken[step], threshold)
            });
            self.detections.push(Judged { score: detection.score, image_order, at_threshold });
        }
    }

    pub fn tally(&self) -> Tally {
        let count = |wanted: Match| self.detections.iter().filter(|judged| judged.at_threshold[0] == wanted).count();
        Tally { right: count(Match::TruePositive), wrong: count(Match::FalsePositive), objects: self.objects }
    }

    /// `None` for a class with no labelled object.
    pub fn average_precision(&self) -> Option<AveragePrecision> {
        if self.objects == 0 {
            return None;
        }
        let mut ranked = self.detections.clone();
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.image_order.cmp(&b.image_order)));
        let at = |step: usize| self.area_under_curve(ranked.iter().map(|detection| detection.at_threshold[step]));
        Some(AveragePrecision { ap50: at(0), ap: (0..THRESHOLDS).map(at).sum::<f64>() / THRESHOLDS as f64 })
    }

    /// The mean, in percent, of the best precision at each of 101 levels of recall.
    fn area_under_curve(&self, ranked: impl Iterator<Item = Match>) -> f64 {
        let mut recalls = Vec::new();
        let mut precisions = Vec::new();
        let mut right = 0;
        for (count, found) in (1..).zip(ranked.filter(|found| *found != Match::Ignored)) {
            if found == Match::TruePositive {
                right += 1;
            }
            recalls.push(f64::from(right) / self.objects as f64);
            precisions.push(f64::from(right) / f64::from(count));
        }
        for index in (1..precisions.len()).rev() {
            precisions[index - 1] = precisions[index - 1].max(precisions[index]);
        }
        let precision_at = |percent: u32| {
            let index = recalls.partition_point(|&recall| recall < f64::from(percent) * 0.01);
            precisions.get(index).copied().unwrap_or(0.0)
        };
        (0..=100).map(precision_at).sum::<f64>() / 1.01
    }
}

/// Takes the free labelled box that overlaps `bounds` most, if it does so enough.
fn match_box(bounds: &BoundingBox, truth: &[Truth], taken: &mut [bool], threshold: f32) -> Match {
    let iou = |index: usize| truth[index].bounds.iou(bounds);
    let free = (0..truth.len()).filter(|&index| !truth[index].ignored && !taken[index]);
    let best = free.filter(|&index| iou(index) >= threshold).max_by(|&a, &b| iou(a).total_cmp(&iou(b)));
    if let Some(index) = best {
        taken[index] = true;
        return Match::TruePositive;
    }
    let covers = |region: &Truth| bounds.within(&region.bounds).area() >= threshold * bounds.area();
    if truth.iter().any(|region| region.ignored && covers(region)) { Match::Ignored } else { Match::FalsePositive }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duplicate_is_wrong_and_a_box_in_an_ignored_region_is_neither() {
        let at = |x| BoundingBox::around([x, 50.0], 20.0, 40.0);
        let found = |score, x| ScoredBox { score, bounds: at(x) };
        let object = |x| Truth { bounds: at(x), ignored: false };
        let crowd = Truth { bounds: BoundingBox::new(400.0, 0.0, 600.0, 100.0), ignored: true };
        let mut results = ClassResults::default();
        let detections = [found(0.9, 500.0), found(0.8, 50.0), found(0.7, 51.0), found(0.6, 150.0)];
        results.add(0, &detections, &[object(50.0), object(150.0), crowd]);
        let ap50 = results.average_precision().unwrap().ap50;
        assert!((ap50 - (51.0 + 50.0 * 2.0 / 3.0) / 1.01).abs() < 1e-9);
        assert_eq!(results.tally(), Tally { right: 2, wrong: 1, objects: 2 });
    }
}
