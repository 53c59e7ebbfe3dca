//! The judgement in the acceptance test: how closely an engine's results must agree with the FP32 reference's.

use crate::domain::{Check, Detection, Verdict};

/// Detections from this score up must be found by both sides.
const CONFIDENT_SCORE: f32 = 0.3;
/// The other side's detection of the same object may score as low as this.
pub const MIN_COUNTERPART_SCORE: f32 = 0.1;
/// Loose, because NMS may keep a neighbouring box when two scores are nearly equal. `MIN_MEAN_IOU` is the tight limit.
const MATCH_IOU: f32 = 0.5;
const MIN_MEAN_IOU: f32 = 0.85;
const MAX_SCORE_ERROR: f32 = 0.15;
/// The scores of the `TOP_PREDICTIONS` may differ by this factor in the median. It finds an engine that gives zeros,
/// even on images where the reference's own scores are all low.
const MAX_SCORE_RATIO: f32 = 1.5;
const TOP_PREDICTIONS: usize = 20;
/// Below this, the GPU's fast sigmoid is not exact enough for a ratio to mean anything.
const SCORE_NOISE: f32 = 2e-3;
/// With fewer matches than this, no detection may go unmatched.
const MIN_MATCHES_TO_ALLOW_MISSES: usize = 4;
/// One object whose two best classes swap places is two misses, and no fault.
const ALLOWED_MISSES: usize = 2;
/// One more miss is allowed for each this many detections.
const DETECTIONS_PER_EXTRA_MISS: usize = 20;

/// What one network made of one input.
pub struct RunResult {
    /// `None` if the outputs held NaN or infinity.
    pub detections: Option<Vec<Detection>>,
    /// The score of every prediction, before NMS.
    pub scores: Vec<f32>,
}

/// How well the engine has agreed with the reference on the inputs so far.
#[derive(Default)]
pub struct Comparison {
    inputs: usize,
    /// Confident detections of the reference.
    objects: usize,
    /// Confident detections of either side.
    compared: usize,
    /// For each compared detection that has a counterpart, the overlap of the two.
    matched_ious: Vec<f32>,
    max_score_error: f32,
    max_score_ratio: f32,
    /// Inputs for which the engine gave NaN or infinity.
    not_finite: usize,
}

impl Comparison {
    /// Adds both sides' results for one input. An input on which the reference itself is not finite is left out.
    pub fn add(&mut self, reference: &RunResult, engine: &RunResult) {
        let Some(expected) = &reference.detections else { return };
        self.inputs += 1;
        let found = match &engine.detections {
            Some(found) if engine.scores.len() == reference.scores.len() => found,
            _ => {
                self.not_finite += 1;
                return;
            }
        };
        self.objects += confident(expected).count();
        self.find_counterparts(expected, found);
        self.find_counterparts(found, expected);
        self.compare_scores(&reference.scores, &engine.scores);
    }

    /// Adds the engine's result for a model that has no reference.
    pub fn add_without_reference(&mut self, engine: &RunResult) {
        if engine.detections.is_none() {
            self.not_finite += 1;
        }
    }

    /// Looks among `candidates` for each confident one of `detections`.
    fn find_counterparts(&mut self, detections: &[Detection], candidates: &[Detection]) {
        for detection in confident(detections) {
            self.compared += 1;
            let same_class = candidates.iter().filter(|candidate| candidate.class == detection.class);
            let best_iou = same_class.map(|candidate| candidate.bounds.iou(&detection.bounds)).reduce(f32::max);
            if let Some(iou) = best_iou
                && iou >= MATCH_IOU
            {
                self.matched_ious.push(iou);
            }
        }
    }

    fn compare_scores(&mut self, reference: &[f32], engine: &[f32]) {
        let mut pairs = Vec::with_capacity(reference.len());
        for (&reference, &engine) in reference.iter().zip(engine) {
            self.max_score_error = self.max_score_error.max((reference - engine).abs());
            pairs.push(ScorePair { higher: reference.max(engine), lower: reference.min(engine) });
        }
        pairs.sort_by(|first, second| second.higher.total_cmp(&first.higher));
        let mut ratios: Vec<f32> = pairs.iter().take(TOP_PREDICTIONS).map(ScorePair::ratio).collect();
        ratios.sort_by(f32::total_cmp);
        let median = ratios.get(ratios.len() / 2).copied().unwrap_or(1.0);
        self.max_score_ratio = self.max_score_ratio.max(median);
    }

    pub fn verdict(&self) -> Verdict {
        let mut verdict = Verdict {
            check: Check::Passed,
            pictures: self.inputs,
            objects: self.objects,
            compared: self.compared,
            matched: self.matched_ious.len(),
            mean_iou: self.mean_iou(),
            max_score_error: self.max_score_error,
            reason: None,
            overflowing: Vec::new(),
        };
        if let Some(reason) = self.reason_to_fail() {
            verdict.check = Check::Failed;
            verdict.reason = Some(reason);
        } else if self.objects == 0 {
            verdict.check = Check::Inconclusive;
            verdict.reason = Some("the scores agree, but the reference found no object to compare".into());
        }
        verdict
    }

    /// The first limit that the engine breaks.
    fn reason_to_fail(&self) -> Option<String> {
        let matched = self.matched_ious.len();
        if self.not_finite > 0 {
            return Some(format!("the engine gives NaN or infinity for {} pictures", self.not_finite));
        }
        if self.compared - matched > self.allowed_misses() {
            return Some("the engine and the reference find different objects".into());
        }
        if matched > 0 && self.mean_iou() < MIN_MEAN_IOU {
            return Some("the engine's boxes differ from the reference's".into());
        }
        if self.max_score_error > MAX_SCORE_ERROR {
            return Some("the engine's scores differ from the reference's".into());
        }
        if self.max_score_ratio > MAX_SCORE_RATIO {
            return Some(format!("the engine's scores are off by a factor of {:.1}", self.max_score_ratio));
        }
        None
    }

    fn allowed_misses(&self) -> usize {
        if self.matched_ious.len() < MIN_MATCHES_TO_ALLOW_MISSES {
            return 0;
        }
        ALLOWED_MISSES + self.compared / DETECTIONS_PER_EXTRA_MISS
    }

    fn mean_iou(&self) -> f32 {
        let sum: f32 = self.matched_ious.iter().sum();
        sum / self.matched_ious.len().max(1) as f32
    }
}

fn confident(detections: &[Detection]) -> impl Iterator<Item = &Detection> {
    detections.iter().filter(|detection| detection.score >= CONFIDENT_SCORE)
}

/// The two sides' scores for one prediction.
struct ScorePair {
    higher: f32,
    lower: f32,
}

impl ScorePair {
    fn ratio(&self) -> f32 {
        (self.higher + SCORE_NOISE) / (self.lower.max(0.0) + SCORE_NOISE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::BoundingBox;

    const PREDICTIONS: usize = 100;

    fn object(centre_x: f32, score: f32) -> Detection {
        Detection::new(0, score, BoundingBox::around([centre_x, 50.0], 40.0, 80.0))
    }

    /// A result in which every prediction but the `objects` has `background_score`.
    fn result(objects: &[Detection], background_score: f32) -> RunResult {
        let mut scores: Vec<f32> = objects.iter().map(|object| object.score).collect();
        scores.resize(PREDICTIONS, background_score);
        RunResult { detections: Some(objects.to_vec()), scores }
    }

    fn check(reference: &RunResult, engine: &RunResult) -> Check {
        let mut comparison = Comparison::default();
        comparison.add(reference, engine);
        comparison.verdict().check
    }

    #[test]
    fn rounding_passes_even_across_the_confidence_line() {
        let reference = result(&[object(50.0, 0.9), object(200.0, 0.305)], 0.01);
        let engine = result(&[object(50.3, 0.89), object(200.0, 0.295)], 0.011);
        assert_eq!(check(&reference, &engine), Check::Passed);
    }

    #[test]
    fn lost_invented_and_shifted_objects_fail() {
        let one = result(&[object(50.0, 0.9)], 0.01);
        let empty = result(&[], 0.01);
        let shifted = result(&[object(57.0, 0.9)], 0.01);
        let weaker = result(&[object(50.0, 0.6)], 0.01);
        let not_finite = RunResult { detections: None, scores: Vec::new() };
        assert_eq!(check(&one, &empty), Check::Failed);
        assert_eq!(check(&empty, &one), Check::Failed);
        assert_eq!(check(&one, &shifted), Check::Failed);
        assert_eq!(check(&one, &weaker), Check::Failed);
        assert_eq!(check(&one, &not_finite), Check::Failed);
    }

    #[test]
    fn an_empty_image_is_never_a_pass_and_still_exposes_zeros() {
        let empty = result(&[], 0.02);
        let zeros = result(&[], 0.0);
        assert_eq!(check(&empty, &empty), Check::Inconclusive);
        assert_eq!(check(&empty, &zeros), Check::Failed);
    }
}
