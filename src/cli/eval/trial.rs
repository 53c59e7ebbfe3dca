//! One way of using the rig, judged against the labels: both cameras, or one alone.

use std::collections::BTreeMap;

use super::precision::{AveragePrecision, ClassResults, ScoredBox, Tally};
use crate::config::Config;
use crate::dataset::LabelledImage;
use crate::domain::{Camera, FrameSet, Message, Size, Symptom, folded};
use crate::error::Result;
use crate::models::Loaded;
use crate::rig::{Pace, Pipeline, new_run_id};

/// A pipeline of its own, and what it has found so far.
pub struct Trial<'a> {
    /// The one camera that is used, if it is not both.
    only: Option<Camera>,
    pipeline: Pipeline,
    classes: &'a [String],
    /// One for each of `classes`.
    results: Vec<ClassResults>,
    misfit: Option<Symptom>,
}

/// A trial's accuracy.
pub struct TrialScores {
    pub name: &'static str,
    /// The mean of the classes' average precisions, and the sum of their tallies.
    pub all: Scores,
    /// For each class that has a labelled object.
    pub classes: BTreeMap<String, Scores>,
    /// Of the first frames for which the calibration did not hold.
    pub misfit: Option<Symptom>,
}

/// The accuracy for one class, or for all.
#[derive(Clone, Copy)]
pub struct Scores {
    pub average: AveragePrecision,
    pub tally: Tally,
}

impl TrialScores {
    /// Takes the average precisions from the same trial at another `min_score`, and keeps the tallies.
    pub fn take_averages_of(&mut self, other: &Self) {
        self.all.average = other.all.average;
        for (scores, other) in self.classes.values_mut().zip(other.classes.values()) {
            scores.average = other.average;
        }
    }
}

impl<'a> Trial<'a> {
    /// The fusion if the rig has two cameras, and then each camera alone.
    pub fn all_of(config: &Config, classes: &'a [String]) -> Vec<Self> {
        let trial = |only| Self {
            only,
            pipeline: Pipeline::new(config, new_run_id(), Pace::Replay),
            classes,
            results: vec![ClassResults::default(); classes.len()],
            misfit: None,
        };
        let mut trials = Vec::new();
        if config.cameras().count() == 2 {
            trials.push(trial(None));
        }
        trials.extend(config.cameras().map(|(camera, _)| trial(Some(camera))));
        trials
    }

    pub fn process(&mut self, loaded: &mut Loaded, set: &FrameSet, truth: Option<&LabelledImage>) -> Result<()> {
        // The boxes stay in the visible camera's pixels even when it is left out.
        self.pipeline.fuser.observe(set);
        if self.misfit.is_none() {
            self.misfit = self.pipeline.fuser.geometry.misfit();
        }
        let shown = self.only.map_or_else(|| set.clone(), |camera| set.only(camera));
        let message = self.pipeline.process(&mut loaded.detector, &loaded.status.state(), &shown)?;
        if let Some(truth) = truth {
            self.judge(&message, truth);
        }
        Ok(())
    }

    fn judge(&mut self, message: &Message, truth: &LabelledImage) {
        let size = Size::new(message.width, message.height);
        let mut found: BTreeMap<String, Vec<ScoredBox>> = BTreeMap::new();
        for object in &message.detections {
            // Nothing is labelled outside the image.
            if object.bounds.within(&size.bounds()) == object.bounds {
                let scored = ScoredBox { score: object.score, bounds: object.bounds };
                found.entry(folded(&object.label)).or_default().push(scored);
            }
        }
        for (class, name) in self.classes.iter().enumerate() {
            let found = found.get(&folded(name)).map_or(&[][..], Vec::as_slice);
            self.results[class].add(truth.order, found, &truth.boxes_of(class, size));
        }
    }

    pub fn scores(&self) -> TrialScores {
        let mut classes = BTreeMap::new();
        for (name, results) in self.classes.iter().zip(&self.results) {
            if let Some(average) = results.average_precision() {
                classes.insert(name.clone(), Scores { average, tally: results.tally() });
            }
        }
        let count = classes.len().max(1) as f64;
        let ap50 = classes.values().map(|scores| scores.average.ap50).sum::<f64>() / count;
        let ap = classes.values().map(|scores| scores.average.ap).sum::<f64>() / count;
        let tally = classes.values().map(|scores| scores.tally).fold(Tally::default(), Tally::plus);
        let all = Scores { average: AveragePrecision { ap50, ap }, tally };
        TrialScores { name: self.only.map_or("fused", Camera::name), all, classes, misfit: self.misfit.clone() }
    }
}
