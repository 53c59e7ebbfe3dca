//! Locking that outlives a panic: every value guarded in this program is valid between any two statements.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Locks a mutex, even if a thread panicked while holding it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Releases `guard` until `changed` is notified or `timeout` has passed. It may also wake for no reason.
pub fn wait_timeout<'a, T>(changed: &Condvar, guard: MutexGuard<'a, T>, timeout: Duration) -> MutexGuard<'a, T> {
    let (guard, _) = changed.wait_timeout(guard, timeout).unwrap_or_else(PoisonError::into_inner);
    guard
}
