//! Sources of frames: opening them, making sense of thermal sensors, and keeping live cameras alive.

mod clock;
mod conditioner;
mod connection;
mod discovery;
mod gst;
mod pictures;
mod pipelines;
mod recording;
mod repeats;
pub mod simulated;
mod source;
mod supervisor;
mod thermal;
mod webcam;

pub use conditioner::{Conditioned, Conditioner};
pub use connection::Epoch;
pub use discovery::{Found, discover, explain_device};
pub use gst::{check_pipeline, gstreamer_version, has_element};
pub use pictures::{MAX_PICTURE_BYTES, list_pictures, still};
pub use recording::Recording;
pub use supervisor::{Sink, SupervisedCamera};
