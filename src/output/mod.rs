//! Where messages go. Each output has a bounded queue of its own, so none can slow detection.

mod dispatcher;
mod http;
mod journal;
mod latest;
mod mqtt;
mod queue;
mod stdout;

pub use dispatcher::{Dispatcher, Outputs, check_secrets};
pub use journal::describe_objects;
pub use latest::{LatestFrames, Preview, ReportFrames};
pub use stdout::Style;
