//! Where reports go. Each output has a thread and a bounded queue of its own, so none can slow detection.
//!
//! The inference thread gives each `report` to the `dispatcher`, which offers it to every output's `queue`. A `driver`
//! takes it from there to the output, through the one trait in `contract`. `outputs` follows the rig file. An output
//! whose `vitals` show that it does not deliver is a symptom.
//!
//! To add an output, implement `contract::Output` in a new file, give it a field in the rig file, and add it to the
//! list in `outputs`.

mod alarm_log;
mod async_task;
mod backlog;
mod contract;
mod describe;
mod dispatcher;
mod driver;
mod evidence;
mod http;
mod journal;
mod mqtt;
mod outputs;
mod payload;
mod picture;
mod problem;
mod queue;
mod report;
mod rtsp;
mod slot;
mod stdout;
mod tls;
mod vitals;
mod webhook;

pub use alarm_log::log_alarms;
pub use contract::Style;
pub use dispatcher::Dispatcher;
pub use outputs::{Outputs, check_secrets};
pub use report::ReportFrames;
