//! What every kind of video source provides.

use std::sync::Arc;
use std::time::Duration;

use crate::domain::{Image, Orientation, Timestamp};
use crate::error::Result;

/// An image as its source gave it, before it is conditioned into a frame.
pub struct CapturedImage {
    pub image: Image,
    /// For a recording, the time from its start. For a camera, the capture time that it claims on the monotonic clock.
    pub stamp: Option<Timestamp>,
    /// The time between frames that the source announces.
    pub interval: Option<Duration>,
    /// The file's name, for an image from a folder.
    pub file: Option<Arc<str>>,
}

/// The result of asking a source for its next image.
pub enum Pull {
    Image(CapturedImage),
    /// Nothing has come for a moment. The caller decides how long to keep asking.
    Waiting,
    End,
}

/// An open camera, stream or recording. Dropping it closes it.
///
/// Opening, pulling and dropping may each hang in a driver; the supervisor allows for that.
pub trait VideoSource {
    fn pull(&mut self) -> Result<Pull>;

    /// How the video's header says that the last image is turned upright.
    fn orientation(&self) -> Orientation {
        Orientation::default()
    }
}
