//! Where messages go. Each output has a bounded queue of its own, so none can slow detection.

mod http;
mod hub;
mod journal;
mod mqtt;
mod queue;
mod stdout;
mod tap;

pub use hub::{Hub, Outputs, check_secrets};
pub use journal::describe_objects;
pub use stdout::Style;
pub use tap::{Glimpse, Tap};
