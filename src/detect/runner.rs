//! What a back end does: one network run at a time, started and finished apart so that two can overlap.

use std::time::Duration;

use crate::domain::{StageTimes, Tensor};
use crate::error::Result;
use crate::gpu::{Candidate, Sources};

pub trait Runner: Send {
    fn start(&mut self, sources: &Sources, min_score: f32) -> Result<()>;

    /// Waits for the run and appends its candidates. Also returns the number of rows that were not finite.
    fn finish(&mut self, candidates: &mut Vec<Candidate>) -> Result<(StageTimes, u32)>;

    /// The outputs of the last run, whole.
    fn outputs(&mut self) -> Result<Vec<Tensor>>;

    /// Times the network alone, on whatever its input last held. `as_graph` matters only on the GPU.
    fn time_bare(&mut self, runs: usize, as_graph: bool) -> Result<Vec<Duration>>;
}
