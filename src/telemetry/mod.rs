//! What the daemon tells about itself: its status, metrics, the log, and the Jetson's sensors.

mod event;
mod exposition;
pub mod jetson;
mod log_writer;
pub mod logging;
mod metrics;
mod monitor;
mod near_misses;
mod period;
mod scrape;
mod status;
mod symptoms;

pub use event::Event;
pub use monitor::Monitor;
pub use status::*;
