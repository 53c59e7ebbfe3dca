//! Threads, locks, and the one way to ask a thread to stop.

mod lock;
mod shutdown;
mod task;

pub use lock::{lock, wait_timeout};
pub use shutdown::Shutdown;
pub use task::{Task, spawn};
