//! A common start for the recordings of one rig, so that they play in step.
//!
//! Locks: the one mutex is held only inside [`Epoch::join`], which takes no other lock.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::domain::Timestamp;
use crate::sync::lock;

/// How long a recording waits for the others, since one may never give a first frame.
const MAX_WAIT: Duration = Duration::from_secs(5);

/// The instant at which recordings start, together.
pub struct Epoch {
    state: Mutex<EpochState>,
    joined: Condvar,
}

struct EpochState {
    /// The recordings that have no first frame yet.
    missing: usize,
    start: Option<Timestamp>,
}

impl Epoch {
    pub fn for_recordings(count: usize) -> Arc<Self> {
        let state = EpochState { missing: count, start: None };
        Arc::new(Self { state: Mutex::new(state), joined: Condvar::new() })
    }

    /// Waits for the other recordings to join, and gives each the same start.
    pub(super) fn join(&self) -> Timestamp {
        let mut state = lock(&self.state);
        state.missing = state.missing.saturating_sub(1);
        self.joined.notify_all();
        let waited = self.joined.wait_timeout_while(state, MAX_WAIT, |state| state.missing > 0);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        *state.start.get_or_insert_with(Timestamp::now)
    }
}
