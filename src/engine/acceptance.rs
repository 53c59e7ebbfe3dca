//! The acceptance test: an engine against the FP32 reference, on the same pictures through the production path.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::jobs::tell;
use super::pictures::Picture;
use super::{Progress, TestSet};
use crate::detect::{self, LoadedEngine, Network, NetworkOptions};
use crate::domain::{Check, Detection, GpuMemory, Verdict};
use crate::error::Result;
use crate::model::{Description, Graph, Reference};
use crate::netspec::NetworkInput;

/// Detections from this score up must be found by both sides; the counterpart may score down to `FLOOR`.
const CONFIDENT: f32 = 0.3;
const FLOOR: f32 = 0.1;
/// Loose, because NMS may keep a neighbouring box when two scores are nearly equal. `MIN_MEAN_IOU` is the tight limit.
const MATCH_IOU: f32 = 0.5;
const MIN_MEAN_IOU: f32 = 0.85;
const MAX_SCORE_ERROR: f32 = 0.15;
/// The highest rows' scores may differ by this factor in the median. It finds an engine that gives zeros, even on
/// pictures where the reference's own scores are all low.
const MAX_SCORE_RATIO: f32 = 1.5;
const HIGHEST_ROWS: usize = 20;
/// Below this, the GPU's fast sigmoid is not exact enough for a ratio to mean anything.
const SCORE_NOISE: f32 = 2e-3;
/// Half of FP16's largest number: other pictures will give larger values than these few did.
const FP16_SAFE: f32 = 32_768.0;

/// What one side made of one picture. No detections at all means NaN or infinity.
struct Answer {
    detections: Option<Vec<Detection>>,
    scores: Vec<f32>,
}

impl Answer {
    fn of(network: &mut Network, shot: &NetworkInput) -> Result<Self> {
        let detections = network.run(shot, FLOOR)?.detections;
        let outputs = network.outputs()?;
        Ok(Self { detections, scores: detect::prediction_scores(&network.description, &outputs) })
    }
}

#[derive(Default)]
struct Tally {
    pictures: usize,
    objects: usize,
    compared: usize,
    ious: Vec<f32>,
    max_error: f32,
    max_ratio: f32,
    not_finite: usize,
}

impl Tally {
    fn add(&mut self, reference: &Answer, engine: &Answer) {
        let Some(expected) = &reference.detections else { return };
        self.pictures += 1;
        let Some(found) = engine.detections.as_ref().filter(|_| engine.scores.len() == reference.scores.len()) else {
            self.not_finite += 1;
            return;
        };
        self.objects += expected.iter().filter(|detection| detection.score >= CONFIDENT).count();
        for (these, those) in [(expected, found), (found, expected)] {
            for this in these.iter().filter(|detection| detection.score >= CONFIDENT) {
                let alike = those.iter().filter(|other| other.class == this.class);
                self.compared += 1;
                self.ious.extend(
                    alike.map(|other| other.bounds.iou(&this.bounds)).reduce(f32::max).filter(|&iou| iou >= MATCH_IOU),
                );
            }
        }
        let mut rows: Vec<(f32, f32)> = reference.scores.iter().copied().zip(engine.scores.iter().copied()).collect();
        self.max_error = rows.iter().map(|(a, b)| (a - b).abs()).fold(self.max_error, f32::max);
        rows.sort_by(|a, b| b.0.max(b.1).total_cmp(&a.0.max(a.1)));
        let ratio = |&(a, b): &(f32, f32)| (a.max(b) + SCORE_NOISE) / (a.min(b).max(0.0) + SCORE_NOISE);
        let mut ratios: Vec<f32> = rows.iter().take(HIGHEST_ROWS).map(ratio).collect();
        ratios.sort_by(f32::total_cmp);
        self.max_ratio = self.max_ratio.max(ratios.get(ratios.len() / 2).copied().unwrap_or(1.0));
    }

    fn verdict(&self) -> Verdict {
        let (compared, matched) = (self.compared, self.ious.len());
        let mean_iou = self.ious.iter().sum::<f32>() / matched.max(1) as f32;
        // One object whose two best classes swap places is two misses, and no fault.
        let allowed = if matched >= 4 { 2 + compared / 20 } else { 0 };
        let (check, reason) = match () {
            () if self.not_finite > 0 => {
                (Check::Failed, format!("the engine gives NaN or infinity for {} pictures", self.not_finite))
            }
            () if compared - matched > allowed => {
                (Check::Failed, "the engine and the reference find different objects".into())
            }
            () if matched > 0 && mean_iou < MIN_MEAN_IOU => {
                (Check::Failed, "the engine's boxes differ from the reference's".into())
            }
            () if self.max_error > MAX_SCORE_ERROR => {
                (Check::Failed, "the engine's scores differ from the reference's".into())
            }
            () if self.max_ratio > MAX_SCORE_RATIO => {
                (Check::Failed, format!("the engine's scores are off by a factor of {:.1}", self.max_ratio))
            }
            () if self.objects == 0 => {
                (Check::Inconclusive, "the scores agree, but the reference found no object to compare".into())
            }
            () => (Check::Passed, String::new()),
        };
        let (pictures, objects, max_score_error) = (self.pictures, self.objects, self.max_error);
        let reason = Some(reason).filter(|reason| !reason.is_empty());
        Verdict {
            check,
            pictures,
            objects,
            compared,
            matched,
            mean_iou,
            max_score_error,
            reason,
            overflowing: Vec::new(),
        }
    }
}

pub fn test(graph: &Graph, description: Arc<Description>, plan: &[u8], set: &TestSet) -> Result<Verdict> {
    let options = NetworkOptions::default();
    let mut engine = Network::on_gpu(&LoadedEngine::new(plan, GpuMemory::Auto)?, description.clone(), options)?;
    let mut reference = None;
    if description.cpu_problem.is_none() {
        let compiled = Reference::new(graph.as_described(&description))?;
        reference = Some(Network::on_cpu(&compiled, description.clone(), options)?);
    }
    let (pictures, mut tally) = (set.all()?, Tally::default());
    let shots: Vec<NetworkInput> = pictures.iter().flat_map(|picture| picture.shots(&description)).collect();
    for (done, shot) in shots.iter().enumerate() {
        tell(Progress::Step {
            doing: "comparing the engine with the FP32 reference".into(),
            fraction: Some(done as f32 / shots.len() as f32),
        });
        let found = Answer::of(&mut engine, shot)?;
        match &mut reference {
            Some(reference) => tally.add(&Answer::of(reference, shot)?, &found),
            None => tally.not_finite += usize::from(found.detections.is_none()),
        }
    }
    drop((engine, reference));
    let mut verdict = tally.verdict();
    match (&description.cpu_problem, verdict.check) {
        (None, Check::Failed) => {
            tell(Progress::step("looking for layers that overflow in FP16"));
            // Without the list the repair is a whole FP32 engine.
            verdict.overflowing = overflowing(graph, &description, &pictures).unwrap_or_default();
        }
        (Some(problem), Check::Inconclusive) => verdict = Verdict::unverified(problem.clone()),
        _ => {}
    }
    Ok(verdict)
}

fn overflowing(graph: &Graph, description: &Description, pictures: &[Picture]) -> Result<Vec<String>> {
    let (reference, wiring) = (Reference::unoptimised(graph.as_described(description))?, description.io_spec());
    let mut found = BTreeSet::new();
    for shot in pictures.iter().flat_map(|picture| picture.shots(description)) {
        let inputs = crate::imaging::input_tensors(&wiring, &shot.images);
        reference.find_large(&inputs, FP16_SAFE, &mut found)?;
    }
    Ok(graph.with_whole_nodes(&found))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::BoundingBox;

    fn answer(boxes: &[(f32, f32)], background: f32) -> Answer {
        let detection = |&(x, score): &(f32, f32)| Detection {
            class: 0,
            score,
            bounds: BoundingBox::around([x, 50.0], 40.0, 80.0),
        };
        let scores = boxes.iter().map(|&(_, score)| score).chain(std::iter::repeat(background)).take(100).collect();
        Answer { detections: Some(boxes.iter().map(detection).collect()), scores }
    }

    fn check(reference: Answer, engine: Answer) -> Check {
        let mut tally = Tally::default();
        tally.add(&reference, &engine);
        tally.verdict().check
    }

    #[test]
    fn rounding_passes_even_across_the_confidence_line() {
        assert_eq!(
            check(answer(&[(50.0, 0.9), (200.0, 0.305)], 0.01), answer(&[(50.3, 0.89), (200.0, 0.295)], 0.011)),
            Check::Passed
        );
    }

    #[test]
    fn lost_invented_and_shifted_objects_fail() {
        let one = || answer(&[(50.0, 0.9)], 0.01);
        assert_eq!(check(one(), answer(&[], 0.01)), Check::Failed);
        assert_eq!(check(answer(&[], 0.01), one()), Check::Failed);
        assert_eq!(check(one(), answer(&[(57.0, 0.9)], 0.01)), Check::Failed);
        assert_eq!(check(one(), answer(&[(50.0, 0.6)], 0.01)), Check::Failed);
        assert_eq!(check(one(), Answer { detections: None, scores: Vec::new() }), Check::Failed);
    }

    #[test]
    fn an_empty_picture_is_never_a_pass_and_still_exposes_zeros() {
        assert_eq!(check(answer(&[], 0.02), answer(&[], 0.02)), Check::Inconclusive);
        assert_eq!(check(answer(&[], 0.02), answer(&[], 0.0)), Check::Failed);
    }
}
