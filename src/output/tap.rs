//! The latest frames, for whoever asks. While nobody does, none are held.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::domain::{Frame, FrameSet, Message};
use crate::error::lock;

/// One request keeps the frames coming for this long.
const INTEREST: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Glimpse {
    pub set: FrameSet,
    /// Absent while there is no model.
    pub message: Option<Message>,
    /// From infrared pixels to those of the message's boxes.
    pub from_infrared: crate::domain::Homography,
    /// Draws a frame upright, with no side longer than the given one.
    pub render: fn(&Frame, u32) -> image::RgbImage,
}

#[derive(Default)]
pub struct Tap(Mutex<(Option<Instant>, Option<Glimpse>)>);

impl Tap {
    /// The latest frames. The first request after a pause gets none, and starts them coming.
    pub fn latest(&self) -> Option<Glimpse> {
        let mut state = lock(&self.0);
        let watched = state.0.replace(Instant::now()).is_some_and(|asked| asked.elapsed() < INTEREST);
        state.1.clone().filter(|_| watched)
    }

    pub fn offer(&self, glimpse: impl FnOnce() -> Glimpse) {
        let mut state = lock(&self.0);
        state.1 = state.0.is_some_and(|asked| asked.elapsed() < INTEREST).then(glimpse);
    }

    pub fn clear_if_unwatched(&self) {
        let mut state = lock(&self.0);
        if state.0.is_none_or(|asked| asked.elapsed() >= INTEREST) {
            state.1 = None;
        }
    }

    /// Lets go of the frames, which hold a camera's buffers.
    pub fn clear(&self) {
        lock(&self.0).1 = None;
    }
}
