//! Runs a network with TensorRT.

use std::sync::Arc;
use std::time::Duration;

use super::runner::{Finished, Launch, Runner};
use crate::domain::{GpuMemory, Tensor};
use crate::error::Result;
use crate::gpu::tensorrt::{Engine, Library};
use crate::gpu::{Gpu, GpuRunner, Kernels};
use crate::netspec::{Candidate, IoSpec, SampledImages};

/// An engine on the GPU, with the kernels that go before and after it. Its runners share both.
pub struct LoadedEngine {
    engine: Arc<Engine>,
    kernels: Arc<Kernels>,
    memory: GpuMemory,
}

impl LoadedEngine {
    /// `serialised` must be an engine as TensorRT wrote it.
    pub fn new(serialised: &[u8], memory: GpuMemory) -> Result<Self> {
        let gpu = Gpu::get()?;
        let engine = Engine::load(Library::get()?, gpu, serialised)?;
        let kernels = Arc::new(Kernels::load(gpu)?);
        Ok(Self { engine, kernels, memory })
    }

    pub(super) fn runner(&self, spec: &IoSpec) -> Result<GpuRunner> {
        GpuRunner::new(&self.engine, &self.kernels, spec, self.memory)
    }
}

impl Runner for GpuRunner {
    fn start(&mut self, images: &SampledImages, min_score: f32) -> Result<()> {
        self.launch(images, min_score)
    }

    fn finish(&mut self, candidates: &mut Vec<Candidate>) -> Result<Finished> {
        let times = self.wait()?;
        let not_finite = self.append_candidates(candidates)?;
        Ok(Finished { times, not_finite })
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>> {
        GpuRunner::outputs(self)
    }

    fn time_bare(&mut self, runs: usize, launch: Launch) -> Result<Vec<Duration>> {
        match launch {
            Launch::CudaGraph => self.time_engine_as_graph(runs),
            Launch::Enqueue => self.time_engine_enqueued(runs),
        }
    }
}
