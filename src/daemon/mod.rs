//! The process: signals, systemd, the control socket and reload.

mod control;
mod heap;
mod service;
mod systemd;

pub use control::ask_status;
pub use service::run;
