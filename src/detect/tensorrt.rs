//! The TensorRT back end.

use std::sync::Arc;
use std::time::Duration;

use super::runner::Runner;
use crate::domain::{StageTimes, Tensor};
use crate::error::Result;
use crate::gpu::tensorrt::{Engine, Library};
use crate::gpu::{Candidate, Gpu, Kernels, Lane, Sources, Tuning, Wiring};

pub struct LoadedEngine {
    engine: Arc<Engine>,
    kernels: Arc<Kernels>,
    tuning: Arc<Tuning>,
}

impl LoadedEngine {
    pub fn new(plan: &[u8], tuning: Tuning) -> Result<Self> {
        let gpu = Gpu::get()?;
        let engine = Engine::load(Library::get()?, gpu, plan)?;
        Ok(Self { engine, kernels: Arc::new(Kernels::load(gpu)?), tuning: Arc::new(tuning) })
    }

    pub(super) fn lane(&self, wiring: &Wiring) -> Result<Lane> {
        Lane::new(&self.engine, &self.kernels, wiring, &self.tuning)
    }
}

impl Runner for Lane {
    fn start(&mut self, sources: &Sources, min_score: f32) -> Result<()> {
        self.launch(sources, min_score)
    }

    fn finish(&mut self, candidates: &mut Vec<Candidate>) -> Result<(StageTimes, u32)> {
        let times = self.wait()?;
        let (found, not_finite) = self.candidates()?;
        candidates.extend_from_slice(found);
        Ok((times, not_finite))
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>> {
        Lane::outputs(self)
    }

    fn time_bare(&mut self, runs: usize, as_graph: bool) -> Result<Vec<Duration>> {
        self.time_bare_engine(runs, as_graph)
    }
}
