//! One way of using the rig, judged against the labels: both cameras, or one alone.

use std::collections::BTreeMap;

use super::labels::LabelledImage;
use super::precision::{AveragePrecision, ClassResults, ScoredBox};
use crate::config::Config;
use crate::domain::{Camera, FrameSet, Message, Size, folded};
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
}

/// A trial's accuracy.
pub struct TrialScores<'a> {
    pub name: &'static str,
    pub mean: AveragePrecision,
    /// For each class that has a labelled object.
    pub classes: BTreeMap<&'a str, AveragePrecision>,
}

impl<'a> Trial<'a> {
    /// The fusion if the rig has two cameras, and then each camera alone.
    pub fn all_of(config: &Config, classes: &'a [String]) -> Vec<Self> {
        let trial = |only| Self {
            only,
            pipeline: Pipeline::new(config, new_run_id(), Pace::Replay),
            classes,
            results: vec![ClassResults::default(); classes.len()],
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
        let mut shown = set.clone();
        if let Some(camera) = self.only {
            shown[camera.other()] = None;
        }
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

    pub fn scores(&self) -> TrialScores<'a> {
        let mut classes = BTreeMap::new();
        for (name, results) in self.classes.iter().zip(&self.results) {
            if let Some(scores) = results.average_precision() {
                classes.insert(name.as_str(), scores);
            }
        }
        let count = classes.len().max(1) as f64;
        let ap50 = classes.values().map(|scores| scores.ap50).sum::<f64>() / count;
        let ap = classes.values().map(|scores| scores.ap).sum::<f64>() / count;
        TrialScores { name: self.only.map_or("fused", Camera::name), mean: AveragePrecision { ap50, ap }, classes }
    }
}
