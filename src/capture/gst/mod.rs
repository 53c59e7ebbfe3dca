//! Capture through GStreamer: a pipeline's text, building it, reading from it, and explaining its errors.

mod advice;
mod build;
mod description;
mod orientation;
mod source;

pub use build::{check_pipeline, gstreamer_version, has_element};
pub use source::GstSource;
