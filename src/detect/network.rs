//! One model on one back end: from a shot to detections in the frame's pixels.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::cpu::CpuRunner;
use super::runner::Runner;
use super::{LoadedEngine, Shot, decode, nms};
use crate::domain::{Detection, StageTimes, Tensor};
use crate::error::{Result, bad_input};
use crate::gpu::Candidate;
use crate::model::{Description, Graph, Head, Reference};

/// Past these, the lowest scores are dropped and counted.
const MAX_CANDIDATES: usize = 8192;
const MAX_DETECTIONS: usize = 1000;

pub struct Network {
    pub description: Arc<Description>,
    /// One for each run that can be in flight.
    lanes: Vec<Box<dyn Runner>>,
    /// The rig's class for each of the model's, or `None` for one that is filtered out.
    pub(super) classes: Vec<Option<u32>>,
    pub nms_iou: f32,
    candidates: Vec<Candidate>,
}

pub struct Run {
    /// Best first. `None` if the network gave NaN or infinity, which must not pass for "nothing there".
    pub detections: Option<Vec<Detection>>,
    pub times: StageTimes,
    pub over_cap: u64,
}

impl Network {
    /// `graph` is the model file's.
    pub fn on_cpu(graph: &Graph, description: Arc<Description>, lanes: usize, blend: bool) -> Result<Self> {
        Self::on_reference(&Reference::new(graph.as_described(&description))?, description, lanes, blend)
    }

    /// For descriptions that differ only in their preprocessing, and so can share the compiled network.
    pub fn on_reference(
        reference: &Reference,
        description: Arc<Description>,
        lanes: usize,
        blend: bool,
    ) -> Result<Self> {
        let wiring = description.wiring(blend);
        let lane = |_| {
            Ok(Box::new(CpuRunner::new(reference.clone(), description.clone(), wiring.clone())?) as Box<dyn Runner>)
        };
        let lanes = (0..lanes).map(lane).collect::<Result<_>>()?;
        Ok(Self::new(description, lanes))
    }

    pub fn on_gpu(engine: &LoadedEngine, description: Arc<Description>, lanes: usize, blend: bool) -> Result<Self> {
        let wiring = description.wiring(blend);
        let lanes =
            (0..lanes).map(|_| Ok(Box::new(engine.lane(&wiring)?) as Box<dyn Runner>)).collect::<Result<_>>()?;
        Ok(Self::new(description, lanes))
    }

    fn new(description: Arc<Description>, lanes: Vec<Box<dyn Runner>>) -> Self {
        let classes = (0..description.classes.len() as u32).map(Some).collect();
        Self { description, lanes, classes, nms_iou: 0.45, candidates: Vec::new() }
    }

    pub fn lanes(&self) -> usize {
        self.lanes.len()
    }

    pub fn start(&mut self, lane: usize, shot: &Shot, min_score: f32) -> Result<()> {
        self.lanes[lane].start(&shot.sources, min_score)
    }

    pub fn finish(&mut self, lane: usize, shot: &Shot, min_score: f32) -> Result<Run> {
        let (description, candidates) = (&self.description, &mut self.candidates);
        candidates.clear();
        let (mut times, mut not_finite) = self.lanes[lane].finish(candidates)?;
        let started = Instant::now();
        if let Head::List(list) = &description.head {
            not_finite += decode::list(list, &self.lanes[lane].outputs()?, min_score, candidates);
        }
        if not_finite > 0 || candidates.iter().any(|candidate| !candidate.values.iter().all(|value| value.is_finite()))
        {
            return Ok(Run { detections: None, times, over_cap: 0 });
        }
        if let Some(stray) = candidates.iter().find(|candidate| candidate.class as usize >= self.classes.len()) {
            let (class, count) = (stray.class, self.classes.len());
            return Err(bad_input!(
                "the model found class {class}, but has only {count} class names; set `model.labels` to all of them"
            ));
        }
        candidates.retain(|candidate| self.classes[candidate.class as usize].is_some());
        // The GPU appends in any order; the row breaks ties, so that every run gives the same result.
        let best_first =
            |a: &Candidate, b: &Candidate| b.score.total_cmp(&a.score).then((a.table, a.row).cmp(&(b.table, b.row)));
        let mut over_cap = candidates.len().saturating_sub(MAX_CANDIDATES);
        if over_cap > 0 {
            candidates.select_nth_unstable_by(MAX_CANDIDATES, best_first);
            candidates.truncate(MAX_CANDIDATES);
        }
        candidates.sort_unstable_by(best_first);
        let detection = |candidate: &Candidate| {
            let bounds = decode::bounds(&description.head, description.size, candidate);
            let class = self.classes[candidate.class as usize]?;
            (bounds.area() > 0.0).then_some(Detection { class, score: candidate.score.min(1.0), bounds })
        };
        let mut detections: Vec<Detection> = candidates.iter().filter_map(detection).collect();
        if matches!(description.head, Head::Scored { nms: true, .. }) {
            nms::suppress(&mut detections, self.nms_iou);
        }
        detections
            .retain_mut(|detection| shot.place(&detection.bounds).map(|placed| detection.bounds = placed).is_some());
        over_cap += detections.len().saturating_sub(MAX_DETECTIONS);
        detections.truncate(MAX_DETECTIONS);
        times.postprocess += started.elapsed();
        Ok(Run { detections: Some(detections), times, over_cap: over_cap as u64 })
    }

    pub fn run(&mut self, shot: &Shot, min_score: f32) -> Result<Run> {
        self.start(0, shot, min_score)?;
        self.finish(0, shot, min_score)
    }

    /// The whole outputs of the last [`Self::run`].
    pub fn outputs(&mut self) -> Result<Vec<Tensor>> {
        self.lanes[0].outputs()
    }

    pub fn time_bare(&mut self, runs: usize, as_graph: bool) -> Result<Vec<Duration>> {
        self.lanes[0].time_bare(runs, as_graph)
    }
}
