//! What a worker process can be asked to do. It reads one job, as JSON, from its standard input.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::fallback::Recipe;
use super::test_set::TestSet;
use crate::domain::Camera;
use crate::model::Description;
use crate::netspec::Overrides;
use crate::tailoring::Wish;

/// The one job of a worker process.
#[derive(Serialize, Deserialize)]
pub enum WorkerJob {
    Preflight(Preflight),
    Tailor(TailorJob),
    Build(BuildJob),
    Test(TestJob),
}

impl WorkerJob {
    /// A worker that takes longer than this is killed.
    pub fn time_limit(&self) -> Duration {
        match self {
            Self::Preflight(_) | Self::Tailor(_) => Duration::from_secs(30 * 60),
            Self::Build(_) => Duration::from_secs(6 * 3600),
            Self::Test(_) => Duration::from_secs(3600),
        }
    }
}

/// Examine a model without building an engine. The answer is a `PreflightReport`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Preflight {
    /// The ONNX file.
    pub path: PathBuf,
    pub overrides: Overrides,
    pub pictures: TestSet,
    /// The cameras whose frames the model runs on.
    pub cameras: Vec<Camera>,
    /// The TensorRT release, as major and minor, to find blockers for.
    pub release: Option<(i32, i32)>,
    /// Also let the installed TensorRT parse the model.
    pub parse: bool,
    /// Where the findings are remembered and the model is copied, so that a later change to the file cannot disturb a
    /// build, and so that this model can serve again if its successor fails.
    pub cache: Option<Cache>,
}

/// Fit a model to a rig's frames. The answer is a `Tailored`.
#[derive(Clone, Serialize, Deserialize)]
pub struct TailorJob {
    /// The ONNX file.
    pub model: PathBuf,
    /// As exported.
    pub description: Description,
    pub wish: Wish,
}

/// Build an engine. The answer is the number of layers that were held in FP32.
#[derive(Serialize, Deserialize)]
pub struct BuildJob {
    /// The ONNX file.
    pub model: PathBuf,
    pub description: Description,
    pub recipe: Recipe,
    pub workspace_mb: u32,
    /// This machine's timing cache, which the build reads and updates.
    pub timing_cache: PathBuf,
    /// Whether the update is left out. Kernels that were chosen for want of memory must not be chosen again.
    pub forget_timings: bool,
    /// A timing cache from elsewhere to start from.
    pub timing_seed: Option<PathBuf>,
    /// Where the engine is written.
    pub engine: PathBuf,
}

/// Run the acceptance test on an engine. The answer is a `Verdict`.
#[derive(Serialize, Deserialize)]
pub struct TestJob {
    /// The ONNX file, which gives the reference.
    pub model: PathBuf,
    pub description: Description,
    pub engine: PathBuf,
    pub test_set: TestSet,
}
