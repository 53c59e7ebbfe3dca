//! Joins the stages: loading the model, the inference thread, the cameras, signals, reload, systemd and logging.

mod cameras;
mod control;
mod inbox;
mod inference;
mod loader;
pub mod logging;
mod models;
mod pipeline;
mod plan;
mod playback;
mod service;
mod serving;
mod systemd;
mod watch;

pub use control::ask_status;
pub use loader::{Loaded, Loader};
pub use pipeline::{Pipeline, new_run_id};
pub use plan::Plan;
pub use playback::Playback;
pub use service::run;
pub use watch::Watch;
