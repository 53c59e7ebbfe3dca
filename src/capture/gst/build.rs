//! Starts GStreamer, and builds a camera's pipeline from its description.

use std::sync::OnceLock;

use gstreamer::{self as gst, glib, prelude::*};

use super::advice::INSTALL_PLUGINS;
use super::description::{JpegDecoder, SOURCE_NAME, describe_pipeline, source_property};
use crate::capture::argus::{ARGUS_ELEMENT, ArgusRun, note_plugin_loaded, prepare_argus};
use crate::config::{CameraConfig, Source};
use crate::domain::{Camera, HIDDEN};
use crate::error::{Error, Result, bad_input, failure};

/// Does nothing after the first call.
pub fn start_gstreamer() -> Result<()> {
    static STARTED: OnceLock<Result<()>> = OnceLock::new();
    STARTED.get_or_init(start_once).clone()
}

fn start_once() -> Result<()> {
    let argus_run = ArgusRun::latest();
    gst::init().map_err(|error| failure!("GStreamer does not start: {error}"))?;
    // New plugins are scanned in a child process. Where that cannot run, they have now been loaded into this one.
    if gst::Registry::get().find_plugin(ARGUS_ELEMENT).is_some_and(|plugin| plugin.is_loaded()) {
        note_plugin_loaded(argus_run);
    }
    Ok(())
}

pub fn gstreamer_version() -> Result<String> {
    start_gstreamer()?;
    Ok(gst::version_string().into())
}

pub fn has_element(name: &str) -> bool {
    start_gstreamer().is_ok() && gst::ElementFactory::find(name).is_some()
}

pub fn has_hardware_decoder() -> bool {
    has_element("nvv4l2decoder") && has_element("nvvidconv")
}

/// Checks an operator's pipeline without starting it. A missing element is blamed on the system and not on the rig
/// file, because the device that the file is meant for may have it.
pub fn check_pipeline(camera: Camera, config: &CameraConfig) -> Result<()> {
    let jpeg_decoder = if has_hardware_decoder() { JpegDecoder::Hardware } else { JpegDecoder::Software };
    let mut text = describe_pipeline(camera, config, jpeg_decoder);
    if prepare_source(&config.resolved).is_err() {
        text = without_argus(&text);
    }
    parse(&text, &config.resolved)?;
    Ok(())
}

/// The camera's pipeline, not yet started.
pub fn build_pipeline(camera: Camera, config: &CameraConfig, jpeg_decoder: JpegDecoder) -> Result<gst::Pipeline> {
    prepare_source(&config.resolved)?;
    let pipeline = parse(&describe_pipeline(camera, config, jpeg_decoder), &config.resolved)?;
    if let Some(property) = source_property(config)?
        && let Some(source) = pipeline.by_name(SOURCE_NAME)
    {
        source.set_property(property.name, property.value);
    }
    Ok(pipeline)
}

/// Where NVIDIA's element is not installed, parsing says so.
fn prepare_source(source: &Source) -> Result<()> {
    if source.uses_argus() && has_element(ARGUS_ELEMENT) { prepare_argus() } else { Ok(()) }
}

/// Puts a source that fits anything in place of NVIDIA's and its properties, so that the rest can be checked.
fn without_argus(text: &str) -> String {
    let replace = |stage: &str| match stage.split_once(ARGUS_ELEMENT) {
        Some((before, _)) => format!("{before}appsrc "),
        None => stage.to_owned(),
    };
    text.split('!').map(replace).collect::<Vec<_>>().join("!")
}

fn parse(text: &str, source: &Source) -> Result<gst::Pipeline> {
    start_gstreamer()?;
    let parsed = gst::parse::launch_full(text, None, gst::ParseFlags::FATAL_ERRORS);
    let element = parsed.map_err(|error| explain_parse_error(&error, source))?;
    element.downcast().map_err(|_| bad_input!("the `gstreamer` text is not one pipeline"))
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
