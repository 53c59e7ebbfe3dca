//! The HTTP output: metrics, health, status, the message stream, snapshots, stored alarms and the live page.
//!
//! The `output` takes reports on the driver's thread, and leaves them in the `state`. The `server` runs the `listener`
//! on a thread of its own, where each request passes the `guard` and is answered by the `routes` from that state.

mod guard;
mod history;
mod images;
mod jpeg_cache;
mod latest;
mod listener;
mod output;
mod routes;
mod server;
mod settings;
mod state;

pub use output::Http;
