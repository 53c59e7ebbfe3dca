//! Explains the error of a running pipeline to the operator.
//!
//! GStreamer translates its messages and changes their wording, so an error is recognised by its domain and code, and
//! by the kind of element that posted it.

use gstreamer::{self as gst, CoreError, ResourceError, StreamError, prelude::*};

use crate::config::Source;
use crate::error::{Blame, Error};

pub const INSTALL_PLUGINS: &str = "Install gstreamer1.0-plugins-good, gstreamer1.0-plugins-bad and gstreamer1.0-libav, \
    and on a Jetson nvidia-l4t-gstreamer";
const USB_BANDWIDTH: &str = "That means the USB bus has too little bandwidth. Use `format: mjpeg` or a smaller size, \
    or move one camera to another USB controller";
const MODE_OR_USB_BANDWIDTH: &str = "Check that `v4l2-ctl --list-formats-ext` lists this mode. If it does, the USB bus \
    may have too little bandwidth. Use `format: mjpeg` or a smaller size, or move one camera to another USB controller";
const DEVICE_BUSY: &str = "Another program has the camera open; `sudo fuser -v /dev/video*` names it";
const NO_SUCH_MODE: &str = "The camera has no such mode; `v4l2-ctl --list-formats-ext` lists those it has";
const CHECK_PASSWORD: &str = "Check the user and the password. A camera may lock a user out for 30 minutes after a few \
    wrong passwords, so the daemon waits minutes between its attempts, unless it is reloaded";
const NO_VIDEO_TRACK: &str = "The stream has no video that can be set up; check its path in the camera's manual";
const NOT_A_VIDEO: &str = "The file is not a video";
const DAMAGED_VIDEO: &str = "The file is damaged: copy or record it again";
pub const RESTART_ARGUS: &str = "Check the ribbon cable, then `sudo systemctl restart nvargus-daemon`";
const CHECK_ADDRESS: &str = "Check the address, the cable and the camera's power";

/// GStreamer's message, its last line of detail, and what to do about it.
pub fn explain_error(message: &gst::message::Error, source: &Source) -> Error {
    let error = message.error();
    let debug = message.debug();
    // The first line is only the place in GStreamer's source code.
    let detail = debug.as_deref().unwrap_or_default().lines().skip(1).last();
    let is_damaged = matches!(source, Source::Video(_)) && is_about_content(message);
    let mut sentences = Vec::new();
    for part in [Some(error.message()), detail] {
        let sentence = part.unwrap_or_default().trim().trim_end_matches('.');
        if !sentence.is_empty() {
            sentences.push(source.without_secrets(sentence));
        }
    }
    sentences.extend(advice(message).or(is_damaged.then_some(DAMAGED_VIDEO)).map(String::from));
    let message = sentences.join(". ");
    if is_damaged { Error::from_library(message) } else { Error { blame: Blame::System, message } }
}

/// Whether an element refused the data itself. A hardware decoder also says so when it is short of memory.
fn is_about_content(message: &gst::message::Error) -> bool {
    let error = message.error();
    let codes = [
        StreamError::TypeNotFound,
        StreamError::WrongType,
        StreamError::Demux,
        StreamError::Decode,
        StreamError::Format,
    ];
    let is_from_hardware = factory_name(message).is_some_and(|name| name.starts_with("nv") || name.starts_with("v4l2"));
    codes.into_iter().any(|code| error.matches(code)) && !is_from_hardware
}

pub fn is_refused_login(message: &gst::message::Error) -> bool {
    message.error().matches(ResourceError::NotAuthorized) && factory_name(message).as_deref() != Some("v4l2src")
}

/// Whether a V4L2 camera failed by itself, and not because an element after it refused its frames.
pub fn is_camera_fault(message: &gst::message::Error) -> bool {
    message.error().is::<ResourceError>() && factory_name(message).as_deref() == Some("v4l2src")
}

/// The kind of element that posted the error.
fn factory_name(message: &gst::message::Error) -> Option<String> {
    let element = message.src()?.downcast_ref::<gst::Element>()?;
    Some(element.factory()?.name().into())
}

fn advice(message: &gst::message::Error) -> Option<&'static str> {
    let error = message.error();
    if error.matches(ResourceError::NoSpaceLeft) {
        return Some(USB_BANDWIDTH);
    }
    if error.matches(ResourceError::Busy) {
        return Some(DEVICE_BUSY);
    }
    if is_not_negotiated(message) {
        return Some(NO_SUCH_MODE);
    }
    if is_refused_login(message) {
        return Some(CHECK_PASSWORD);
    }
    if error.matches(CoreError::MissingPlugin) || error.matches(StreamError::CodecNotFound) {
        // The RTSP source decodes nothing itself, and says this when it has set up no track.
        let is_from_rtsp = factory_name(message).as_deref() == Some("rtspsrc");
        return Some(if is_from_rtsp { NO_VIDEO_TRACK } else { INSTALL_PLUGINS });
    }
    if error.matches(StreamError::TypeNotFound) {
        return Some(NOT_A_VIDEO);
    }
    match factory_name(message)?.as_str() {
        "nvarguscamerasrc" => Some(RESTART_ARGUS),
        // One code stands both for a mode that the driver refuses and for a stream that it cannot start.
        "v4l2src" if error.matches(ResourceError::Settings) => Some(MODE_OR_USB_BANDWIDTH),
        "rtspsrc" if error.matches(ResourceError::OpenReadWrite) => Some(CHECK_ADDRESS),
        "tcpclientsrc" if error.matches(ResourceError::OpenRead) => Some(CHECK_ADDRESS),
        _ => None,
    }
}

/// Whether the stream stopped because its elements found no caps in common. The error's own code is only "failed",
/// and the reason is in its details.
fn is_not_negotiated(message: &gst::message::Error) -> bool {
    let Some(details) = message.details() else { return false };
    details.get::<i32>("flow-return").is_ok_and(|flow| flow == gst::FlowReturn::NotNegotiated as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The explanation of an error with this code from this kind of element. The element is never started.
    fn explained(factory: &str, code: impl gst::message::MessageErrorDomain) -> String {
        gst::init().unwrap();
        let element = gst::ElementFactory::make(factory).build().unwrap();
        let message = gst::message::Error::builder(code, "Fehler.").debug("file.c(1):\nUrsache").src(&element).build();
        let gst::MessageView::Error(error) = message.view() else { panic!("not an error") };
        explain_error(error, &Source::Csi(0)).message
    }

    #[test]
    fn advice_follows_the_code_in_any_language() {
        let with = |advice| format!("Fehler. Ursache. {advice}");
        assert_eq!(explained("v4l2src", ResourceError::NoSpaceLeft), with(USB_BANDWIDTH));
        assert_eq!(explained("v4l2src", ResourceError::Settings), with(MODE_OR_USB_BANDWIDTH));
        assert_eq!(explained("v4l2src", ResourceError::Busy), with(DEVICE_BUSY));
        assert_eq!(explained("rtspsrc", ResourceError::NotAuthorized), with(CHECK_PASSWORD));
        assert_eq!(explained("rtspsrc", ResourceError::OpenReadWrite), with(CHECK_ADDRESS));
        assert_eq!(explained("decodebin", CoreError::MissingPlugin), with(INSTALL_PLUGINS));
    }

    #[test]
    fn advice_about_the_network_is_not_given_for_a_device() {
        assert_eq!(explained("v4l2src", ResourceError::OpenReadWrite), "Fehler. Ursache");
    }
}
