//! From a model file to a proven TensorRT engine.
//!
//! `preflight` examines a model, and `tailor` fits it to the rig. `request` then finds its engine in the `cache`, or
//! has one built and tested, trying the precisions in the order that `fallback` gives.
//!
//! Reading a model, tailoring, building and testing each run in a worker process. `jobs` says what a worker can be
//! asked to do, `worker` starts and watches it, `serve` is its main function, and `protocol` is how it answers.

mod acceptance;
mod build;
mod build_log;
mod build_meter;
mod cache;
mod comparison;
mod control;
mod ending;
mod failure_record;
mod fallback;
mod jobs;
mod preflight;
mod progress;
mod protocol;
mod record;
mod request;
mod samples;
mod serve;
mod tailor;
mod test_set;
mod worker;

pub use cache::Cache;
pub use control::JobControl;
pub use jobs::{Preflight, TailorJob};
pub use preflight::PreflightReport;
pub use progress::Progress;
pub use record::{EngineRecord, Provisional};
pub use request::{EngineRequest, get_or_build, is_stored, locate};
pub use samples::{load_samples, save_sample};
pub use serve::worker_main;
pub use tailor::Tailoring;
pub use test_set::TestSet;
pub use worker::own_program;
