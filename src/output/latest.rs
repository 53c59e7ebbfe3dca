//! The latest frames, for whoever asks. While nobody does, none are held.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::domain::{FrameSet, Message};
use crate::sync::lock;

/// One request keeps the frames coming for this long.
const INTEREST: Duration = Duration::from_secs(2);

/// The frames that a message was made from.
pub struct ReportFrames {
    pub set: FrameSet,
    pub from_infrared: crate::domain::Homography,
}

#[derive(Clone)]
pub struct Preview {
    pub set: FrameSet,
    /// Absent while there is no model.
    pub message: Option<Message>,
    /// From infrared pixels to those of the message's boxes.
    pub from_infrared: crate::domain::Homography,
}

#[derive(Default)]
pub struct LatestFrames(Mutex<(Option<Instant>, Option<Preview>)>);

impl LatestFrames {
    /// The latest frames. The first request after a pause gets none, and starts them coming.
    pub fn latest(&self) -> Option<Preview> {
        let mut state = lock(&self.0);
        let watched = state.0.replace(Instant::now()).is_some_and(|asked| asked.elapsed() < INTEREST);
        state.1.clone().filter(|_| watched)
    }

    pub fn offer(&self, preview: impl FnOnce() -> Preview) {
        let mut state = lock(&self.0);
        state.1 = state.0.is_some_and(|asked| asked.elapsed() < INTEREST).then(preview);
    }

    /// Lets go of the frames, which hold a camera's buffers.
    pub fn clear(&self) {
        lock(&self.0).1 = None;
    }
}
