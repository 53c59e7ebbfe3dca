//! Keeps a model serving: from the rig file's `model` to a detector, and on through reloads, failures and retests.
//!
//! `lifecycle` decides what happens next, and is pure. `manager` carries that out, with each `job` on a thread of its
//! own, while the model before goes on serving. Commands that need a detector once use the `loader` directly.

mod examined;
mod frame_sizes;
mod job;
mod last_good;
mod lifecycle;
mod loader;
mod manager;
mod shortage;
mod spec;

pub use examined::{Examined, ExaminedModel};
pub use job::{FrameSource, JobNews, JobServices};
pub use loader::{CacheUse, Loaded, Loader};
pub use manager::{DetectorChange, ModelManager};
pub use spec::{DetectorSpec, Device};
