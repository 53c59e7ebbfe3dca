//! From a model file to a proven engine: worker processes, the cache, the acceptance test and repair.

mod acceptance;
mod cache;
mod expectations;
mod fallback;
mod jobs;
mod pictures;
mod preflight;
mod progress;
mod rendered;
mod request;
mod worker;

pub use cache::Cache;
pub use jobs::serve as worker_main;
pub use pictures::{TestSet, load_samples, save_sample};
pub use preflight::{Preflight, Report};
pub use progress::Progress;
pub use request::{EngineRecord, EngineRequest, get_or_build, locate};
pub use worker::JobControl;
