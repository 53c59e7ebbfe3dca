//! What the daemon knows about itself: its status, latency histograms, counters, log events and the Jetson's sensors.

mod event;
pub mod jetson;
pub mod logging;
mod metrics;
mod monitor;
mod status;

pub use event::Event;
pub use monitor::Monitor;
pub use status::*;
