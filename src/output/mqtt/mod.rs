//! Messages to an MQTT broker, at least once and in order.
//!
//! Two threads do the work. The `link` keeps a connection and reports what happens on it. The `publisher`, on the
//! driver's thread, holds every message in the `backlog` until the broker acknowledges it. The backlog moves those
//! that wait too long to the `spool`. The `pace` keeps a replay within what the broker takes.

mod backlog;
mod discovery;
mod explain;
mod link;
mod losses;
mod pace;
mod problems;
mod publisher;
mod retained;
mod selection;
mod session;
mod settings;
mod spool;
mod tls;
mod topic;

pub use publisher::Publisher;
