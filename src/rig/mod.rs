//! A camera pair's pipeline: capture, pairing, detection, fusion and alarms, joined up.
//!
//! The daemon runs a [`Rig`], with threads of its own. Commands take frames from a [`Playback`] or a [`LiveFeed`], and
//! call the [`Pipeline`] themselves.

mod alarm_stage;
mod alignment;
mod argus;
mod cameras;
mod context;
mod image_check;
mod inbox;
mod inference;
mod live_feed;
mod pipeline;
mod playback;
mod reporter;
mod running;
mod scene_memory;
mod silence;
mod state_file;
mod tamper_memory;
mod validate;

pub use context::RigServices;
pub use image_check::Pace;
pub use inbox::Command;
pub use live_feed::LiveFeed;
pub use pipeline::{Pipeline, new_run_id};
pub use playback::Playback;
pub use running::{FrameSampler, Rig};
pub use validate::validate_sources;
