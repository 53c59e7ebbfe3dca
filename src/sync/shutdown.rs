//! The signal that asks work to stop.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::lock;

/// A request to stop, shared by its clones. Once made, it is never taken back.
///
/// Work that can be stopped checks [`Self::is_requested`] between steps, and waits with [`Self::sleep`] so that the
/// request cuts the wait short.
#[derive(Clone, Default)]
pub struct Shutdown {
    signal: Arc<Signal>,
}

#[derive(Default)]
struct Signal {
    requested: Mutex<bool>,
    changed: Condvar,
}

impl Shutdown {
    pub fn request(&self) {
        *lock(&self.signal.requested) = true;
        self.signal.changed.notify_all();
    }

    pub fn is_requested(&self) -> bool {
        *lock(&self.signal.requested)
    }

    /// Sleeps for `duration`, or until the request is made.
    pub fn sleep(&self, duration: Duration) {
        let requested = lock(&self.signal.requested);
        let waited = self.signal.changed.wait_timeout_while(requested, duration, |requested| !*requested);
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }
}
