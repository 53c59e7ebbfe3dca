//! Alarms to a web server, at least once and in order.
//!
//! The `output`, on the driver's thread, holds each alarm in the backlog until the server has taken it. The `courier`
//! makes one request at a time on a thread of its own, so that a server that hangs cannot keep an alarm off the disk.

mod courier;
mod output;
mod settings;

pub use output::Webhook;
