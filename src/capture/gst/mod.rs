//! Capture through GStreamer: a pipeline's text, building it, reading from it, and explaining its errors.

mod advice;
mod build;
mod description;
mod jpeg;
mod login;
mod orientation;
mod source;

pub use build::{check_pipeline, gstreamer_version, has_element, start_gstreamer};
pub use jpeg::JpegTrial;
pub use login::forget_refused_logins;
pub use source::GstSource;
