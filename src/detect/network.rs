//! One model on the CPU or the GPU: from a fitted input to detections in the frame's pixels.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Duration;

use super::cpu::CpuRunner;
use super::filter::{borrowed, filter};
use super::runner::{Finished, Launch, Runner};
use super::{LoadedEngine, decode, nms};
use crate::domain::{Detection, StageTimes, Tensor, Timestamp};
use crate::error::{Result, bad_input};
use crate::model::{Description, Head, Reference};
use crate::netspec::{Candidate, IoSpec, NetworkInput};

/// Past these, the lowest scores are dropped and counted.
const MAX_CANDIDATES: usize = 8192;
pub const MAX_DETECTIONS: usize = 1000;

/// How a network is used, beyond what its model says.
#[derive(Clone, Copy)]
pub struct NetworkOptions {
    /// How many runs can be in flight at once.
    pub runners: usize,
    /// Whether the one image input is given a mix of both images.
    pub blend: bool,
    /// Of two boxes of one class that overlap by more than this, the weaker goes. The default is the model's own.
    pub nms_iou: Option<f32>,
}

impl Default for NetworkOptions {
    fn default() -> Self {
        Self { runners: 1, blend: false, nms_iou: None }
    }
}

impl NetworkOptions {
    fn io_spec(&self, description: &Description) -> IoSpec {
        let spec = description.io_spec();
        if self.blend { spec.blended() } else { spec }
    }
}

/// A model that is ready to run, with the decoding and NMS that follow it.
pub struct Network {
    pub description: Arc<Description>,
    runners: Vec<Box<dyn Runner>>,
    /// The rig's class for each of the model's, or `None` for one that is filtered out.
    pub(super) classes: Vec<Option<u32>>,
    /// Whether several of the model's classes are one of the rig's, so that even a list may hold an object twice.
    pub(super) merges_classes: bool,
    nms_iou: f32,
    /// Kept between runs, to save an allocation.
    candidates: Vec<Candidate>,
}

/// The result of one run of a network.
pub struct Run {
    /// Best first. `None` if the network gave NaN or infinity, which must not pass for "nothing there".
    pub detections: Option<Vec<Detection>>,
    pub times: StageTimes,
    /// Candidates and detections with the lowest scores, dropped at their caps.
    pub over_cap: u64,
}

impl Network {
    /// `reference` is the graph as `description` cuts it. Descriptions that differ only in their preprocessing can
    /// share one.
    pub fn on_cpu(reference: &Reference, description: Arc<Description>, options: NetworkOptions) -> Result<Self> {
        let mut runners: Vec<Box<dyn Runner>> = Vec::new();
        for _ in 0..options.runners {
            runners.push(Box::new(CpuRunner::new(reference.clone(), options.io_spec(&description))?));
        }
        Ok(Self::new(description, runners, options))
    }

    pub fn on_gpu(engine: &LoadedEngine, description: Arc<Description>, options: NetworkOptions) -> Result<Self> {
        let mut runners: Vec<Box<dyn Runner>> = Vec::new();
        for _ in 0..options.runners {
            runners.push(Box::new(engine.runner(&options.io_spec(&description))?));
        }
        Ok(Self::new(description, runners, options))
    }

    pub(super) fn new(description: Arc<Description>, runners: Vec<Box<dyn Runner>>, options: NetworkOptions) -> Self {
        let classes = (0..description.classes.len() as u32).map(Some).collect();
        let nms_iou = options.nms_iou.or(description.nms_iou).unwrap_or(nms::USUAL_IOU);
        Self { description, runners, classes, merges_classes: false, nms_iou, candidates: Vec::new() }
    }

    pub(super) fn runners(&self) -> usize {
        self.runners.len()
    }

    pub(super) fn start(&mut self, runner: usize, input: &NetworkInput, min_score: f32) -> Result<()> {
        self.runners[runner].start(&input.images, min_score)
    }

    /// Waits for the run that [`Self::start`] began with the same arguments.
    pub(super) fn finish(&mut self, runner: usize, input: &NetworkInput, min_score: f32) -> Result<Run> {
        self.candidates.clear();
        let Finished { mut times, mut not_finite } = self.runners[runner].finish(&mut self.candidates)?;
        let started = Timestamp::now();
        if let Head::List(_) = &self.description.head {
            let outputs = self.runners[runner].outputs()?;
            let tables = self.description.head.tables();
            not_finite += filter(&tables, &borrowed(&outputs), min_score, &mut self.candidates);
        }
        let boxes_finite = self.candidates.iter().flat_map(|candidate| candidate.values).all(f32::is_finite);
        if not_finite > 0 || !boxes_finite {
            return Ok(Run { detections: None, times, over_cap: 0 });
        }
        self.keep_wanted_classes()?;
        let mut over_cap = self.keep_best_candidates();
        let mut detections = self.decode_candidates();
        if self.description.head.needs_nms() || self.merges_classes {
            nms::suppress(&mut detections, self.nms_iou);
        }
        let place = |detection: Detection| Some(Detection { bounds: input.place(&detection.bounds)?, ..detection });
        let mut detections: Vec<Detection> = detections.into_iter().filter_map(place).collect();
        over_cap += detections.len().saturating_sub(MAX_DETECTIONS);
        detections.truncate(MAX_DETECTIONS);
        times.postprocess += started.elapsed();
        Ok(Run { detections: Some(detections), times, over_cap: over_cap as u64 })
    }

    fn keep_wanted_classes(&mut self) -> Result<()> {
        let count = self.classes.len();
        if let Some(stray) = self.candidates.iter().find(|candidate| candidate.class as usize >= count) {
            let class = stray.class;
            return Err(bad_input!(
                "the model found class {class}, but has only {count} class names; set `model.labels` to all of them"
            ));
        }
        self.candidates.retain(|candidate| self.classes[candidate.class as usize].is_some());
        Ok(())
    }

    /// Sorts the candidates, best first. Returns how many were dropped at the cap.
    fn keep_best_candidates(&mut self) -> usize {
        let over_cap = self.candidates.len().saturating_sub(MAX_CANDIDATES);
        if over_cap > 0 {
            self.candidates.select_nth_unstable_by(MAX_CANDIDATES, best_first);
            self.candidates.truncate(MAX_CANDIDATES);
        }
        self.candidates.sort_unstable_by(best_first);
        over_cap
    }

    /// The candidates' boxes in input pixels, with the rig's class numbers.
    fn decode_candidates(&self) -> Vec<Detection> {
        let mut detections = Vec::with_capacity(self.candidates.len());
        for candidate in &self.candidates {
            let bounds = decode::bounds(&self.description.head, self.description.size, candidate);
            if let Some(class) = self.classes[candidate.class as usize]
                && bounds.area() > 0.0
            {
                detections.push(Detection::new(class, candidate.score.min(1.0), bounds));
            }
        }
        detections
    }

    /// One run, from start to finish.
    pub fn run(&mut self, input: &NetworkInput, min_score: f32) -> Result<Run> {
        self.start(0, input, min_score)?;
        self.finish(0, input, min_score)
    }

    /// The whole outputs of the last [`Self::run`].
    pub fn outputs(&mut self) -> Result<Vec<Tensor>> {
        self.runners[0].outputs()
    }

    /// Times the network alone, with no preprocessing or decoding.
    pub fn time_bare(&mut self, runs: usize, launch: Launch) -> Result<Vec<Duration>> {
        self.runners[0].time_bare(runs, launch)
    }
}

/// The GPU appends candidates in any order. Their place in the output breaks ties, so that every run gives the same
/// result.
fn best_first(a: &Candidate, b: &Candidate) -> Ordering {
    b.score.total_cmp(&a.score).then(a.layout.cmp(&b.layout)).then(a.row.cmp(&b.row)).then(a.class.cmp(&b.class))
}
