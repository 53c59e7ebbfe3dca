//! Sources of frames: opening them, making sense of thermal sensors, and keeping live cameras connected.
//!
//! A `VideoSource` gives images, and a [`Conditioner`] turns them into frames. A [`Recording`] does both on demand. A
//! [`SupervisedCamera`] does both on a thread of its own, in real time, and hands the frames to a [`Sink`]. Each
//! reads one [`Stream`], which serves both cameras if they name the same source.

mod argus;
mod clock;
mod conditioner;
mod crop;
mod csi;
mod discovery;
mod epoch;
mod folder;
mod freeze;
mod gst;
mod image_file;
mod open;
mod probe;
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
mod v4l2;
mod view;
mod webcam;

pub use argus::check_argus_listens;
pub use conditioner::{Conditioned, Conditioner};
pub use discovery::{Found, discover};
pub use epoch::Epoch;
pub use folder::has_mixed_sizes;
pub use gst::{check_pipeline, forget_refused_logins, gstreamer_version, has_element, start_gstreamer};
pub use image_file::{MAX_PICTURE_BYTES, still};
pub use probe::probe;
pub use recording::{Recording, UnopenedRecording};
pub use sink::Sink;
pub use stream::Stream;
pub use supervisor::SupervisedCamera;
pub use v4l2::{better_name, explain_device};
