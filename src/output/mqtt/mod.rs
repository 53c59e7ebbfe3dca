//! Messages to an MQTT broker, at least once and in order.
//!
//! Two threads do the work. The `link` keeps a connection and reports what happens on it. The `publisher`, on the
//! driver's thread, holds every message in a backlog until the broker acknowledges it, with alarms in one of the
//! `lanes` and the rest in the other. The `pace` keeps a replay within what the broker takes.

mod discovery;
mod explain;
mod lanes;
mod link;
mod pace;
mod problems;
mod publisher;
mod retained;
mod selection;
mod session;
mod settings;

pub use publisher::Publisher;
