//! The process: signals, systemd, the control socket and reload.

mod arming;
mod control;
mod heap;
mod lending;
mod reload;
mod restart;
mod service;
mod systemd;
mod verdict;

pub use control::{ask_near_misses, ask_status};
pub use lending::{Loan, borrow_frames};
pub use service::run;
