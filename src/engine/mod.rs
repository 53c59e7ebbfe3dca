//! From a model file to a proven engine: worker processes, the cache, the acceptance test and repair.

mod acceptance;
mod cache;
mod expectations;
mod jobs;
mod ladder;
mod pictures;
mod preflight;
mod progress;
mod provide;
mod rendered;
mod worker;

pub use acceptance::Verdict;
pub use cache::Cache;
pub use jobs::serve as worker_main;
pub use pictures::{Expected, TestSet, load_samples, save_sample};
pub use preflight::{Preflight, Report};
pub use progress::Progress;
pub use provide::{Order, Record, locate, provide};
pub use worker::Supervisor;
