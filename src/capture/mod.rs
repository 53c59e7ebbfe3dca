//! Sources of frames: opening them, making sense of thermal sensors, and keeping live cameras connected.
//!
//! A `VideoSource` gives images, and a [`Conditioner`] turns them into frames. A [`Recording`] does both on demand. A
//! [`SupervisedCamera`] does both on a thread of its own, in real time, and hands the frames to a [`Sink`]. Each
//! reads one [`Stream`], which serves both cameras if they name the same source.

mod clock;
mod conditioner;
mod crop;
mod device;
mod discovery;
mod epoch;
mod folder;
mod freeze;
mod gst;
mod image_file;
mod open;
mod reader;
mod recording;
mod repeats;
pub mod simulated;
mod sink;
mod source;
mod stems;
mod stream;
mod supervisor;
mod thermal;
mod thumbnail;
mod tiff_samples;
mod view;
mod webcam;

pub use conditioner::{Conditioned, Conditioner};
pub use device::explain_device;
pub use discovery::{Found, discover};
pub use epoch::Epoch;
pub use gst::{check_pipeline, gstreamer_version, has_element};
pub use image_file::{MAX_PICTURE_BYTES, still};
pub use recording::{Recording, UnopenedRecording};
pub use sink::Sink;
pub use stream::Stream;
pub use supervisor::SupervisedCamera;
