//! The latest frames, for the clients that ask. While none does, no frames are held.
//!
//! Locks: one mutex, and no other lock is taken while it is held.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::domain::{Message, Timestamp};
use crate::output::queue::Waker;
use crate::output::report::ReportFrames;
use crate::sync::lock;

/// One request keeps the frames coming for this long.
const REQUEST_LASTS: Duration = Duration::from_secs(2);

/// Frames, and what was found in them.
#[derive(Clone)]
pub struct Preview {
    pub frames: Arc<ReportFrames>,
    /// Absent while no model serves.
    pub message: Option<Arc<Message>>,
}

/// The newest preview, and whether anyone wants one.
pub struct LatestFrames {
    state: Mutex<State>,
    /// Makes the driver ask again whether frames are wanted.
    waker: Waker,
}

#[derive(Default)]
struct State {
    last_request: Option<Timestamp>,
    preview: Option<Preview>,
}

impl State {
    fn is_wanted(&self, now: Timestamp) -> bool {
        self.last_request.is_some_and(|asked| now.since(asked) < REQUEST_LASTS)
    }
}

impl LatestFrames {
    pub fn new(waker: Waker) -> Self {
        Self { state: Mutex::default(), waker }
    }

    /// The latest frames. The first request after a pause gets none, and starts them coming.
    pub fn request(&self, now: Timestamp) -> Option<Preview> {
        let mut state = lock(&self.state);
        let was_wanted = state.is_wanted(now);
        state.last_request = Some(now);
        if was_wanted {
            return state.preview.clone();
        }
        state.preview = None;
        drop(state);
        self.waker.wake();
        None
    }

    pub fn is_wanted(&self, now: Timestamp) -> bool {
        lock(&self.state).is_wanted(now)
    }

    pub fn set(&self, preview: Preview) {
        lock(&self.state).preview = Some(preview);
    }

    /// Lets go of the frames, which hold the cameras' buffers.
    pub fn clear(&self) {
        lock(&self.state).preview = None;
    }
}
