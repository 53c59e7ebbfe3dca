//! What the CPU and TensorRT have in common.

use std::time::Duration;

use crate::domain::{StageTimes, Tensor};
use crate::error::Result;
use crate::netspec::{Candidate, SampledImages};

/// How a run that is timed alone is started on the GPU. On the CPU it makes no difference.
#[derive(Clone, Copy)]
pub enum Launch {
    CudaGraph,
    /// A plain call of TensorRT's `enqueueV3`.
    Enqueue,
}

/// What a run tells beside its candidates.
pub struct Finished {
    pub times: StageTimes,
    /// Predictions whose scores were NaN or infinite.
    pub not_finite: u32,
}

/// Runs one network, one run at a time. A run is started and finished apart, so that two runners can overlap.
pub trait Runner: Send {
    /// Starts a run, and does not wait for it.
    fn start(&mut self, images: &SampledImages, min_score: f32) -> Result<()>;

    /// Waits for the run, and appends the predictions that reached the score, in any order.
    fn finish(&mut self, candidates: &mut Vec<Candidate>) -> Result<Finished>;

    /// The outputs of the last run, whole.
    fn outputs(&mut self) -> Result<Vec<Tensor>>;

    /// Times the network alone, on whatever its input last held.
    fn time_bare(&mut self, runs: usize, launch: Launch) -> Result<Vec<Duration>>;
}
