//! Starts GStreamer, and builds a camera's pipeline from its description.

use gstreamer::{self as gst, glib, prelude::*};

use super::advice::INSTALL_PLUGINS;
use super::description::{JpegDecoder, SOURCE_NAME, describe_pipeline};
use crate::config::{CameraConfig, Source};
use crate::domain::{Camera, HIDDEN};
use crate::error::{Error, Result, bad_input, failure};

fn init() -> Result<()> {
    gst::init().map_err(|error| failure!("GStreamer does not start: {error}"))
}

pub fn gstreamer_version() -> Result<String> {
    init()?;
    Ok(gst::version_string().into())
}

pub fn has_element(name: &str) -> bool {
    init().is_ok() && gst::ElementFactory::find(name).is_some()
}

/// Checks an operator's pipeline without starting it. A missing element is blamed on the system and not on the rig
/// file, because the device that the file is meant for may have it.
pub fn check_pipeline(camera: Camera, config: &CameraConfig) -> Result<()> {
    build_without_password(camera, config)?;
    Ok(())
}

/// The camera's pipeline, not yet started.
pub fn build_pipeline(camera: Camera, config: &CameraConfig) -> Result<gst::Pipeline> {
    let pipeline = build_without_password(camera, config)?;
    if let Some(password) = config.password()?
        && let Some(source) = pipeline.by_name(SOURCE_NAME)
    {
        source.set_property("user-pw", password);
    }
    Ok(pipeline)
}

fn build_without_password(camera: Camera, config: &CameraConfig) -> Result<gst::Pipeline> {
    init()?;
    let description = describe_pipeline(camera, config, best_jpeg_decoder());
    let parsed = gst::parse::launch_full(&description.text, None, gst::ParseFlags::FATAL_ERRORS);
    let element = parsed.map_err(|error| explain_parse_error(&error, &config.resolved))?;
    let Ok(pipeline) = element.downcast::<gst::Pipeline>() else {
        return Err(bad_input!("the `gstreamer` text is not one pipeline"));
    };
    if let Some(source) = pipeline.by_name(SOURCE_NAME) {
        for property in description.source_properties {
            source.set_property(property.name, property.value);
        }
    }
    Ok(pipeline)
}

fn best_jpeg_decoder() -> JpegDecoder {
    if has_element("nvv4l2decoder") && has_element("nvvidconv") { JpegDecoder::Hardware } else { JpegDecoder::Software }
}

fn explain_parse_error(error: &glib::Error, source: &Source) -> Error {
    let cause = source.without_secrets(error.message());
    let quoting = if cause.contains(HIDDEN) { ". Put a password or an address in double quotes" } else { "" };
    if error.matches(gst::ParseError::NoSuchElement) {
        return failure!("GStreamer has {cause}{quoting}. Check its spelling. {INSTALL_PLUGINS}");
    }
    if !matches!(source, Source::Pipeline(_)) {
        // The operator wrote none of this pipeline.
        return failure!("GStreamer cannot build the pipeline: {cause}. {INSTALL_PLUGINS}");
    }
    bad_input!(
        "GStreamer cannot build the pipeline: {cause}{quoting}. It must end in raw video in ordinary memory; try it \
         with gst-launch-1.0"
    )
}
