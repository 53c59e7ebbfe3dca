//! Plain UVC cameras through nokhwa. It has no timeout, so a stalled camera blocks its thread until the supervisor
//! gives up on it.

use std::path::Path;
use std::time::Duration;

use nokhwa::utils::{CameraFormat, CameraIndex, FrameFormat, RequestedFormat, RequestedFormatType};

use super::image_file::decode_image;
use super::source::{CapturedImage, Pull, VideoSource};
use super::v4l2::{Mode, Purpose, VideoNode, choose_mode, explain_device, list_modes};
use crate::config::{CameraConfig, Format};
use crate::domain::{Image, PixelFormat, Size};
use crate::error::{Error, Result, failure};

/// A streaming UVC camera.
pub struct Webcam {
    camera: nokhwa::Camera,
}

impl Webcam {
    pub fn open(device: &Path, purpose: Purpose, config: &CameraConfig) -> Result<Self> {
        explain_device(device)?;
        // The number is looked up at every opening, because it changes when the camera is plugged in again.
        let Some(node) = VideoNode::of(device) else {
            return Err(failure!("{} is not a /dev/videoN device", device.display()));
        };
        let request = choose_request(list_modes(device, config), purpose, config)?;
        let formats = [request.format()];
        let exactly = RequestedFormat::with_formats(RequestedFormatType::Exact(request), &formats);
        let mut camera = nokhwa::Camera::new(CameraIndex::Index(node.number), exactly).map_err(nokhwa_failure)?;
        camera.open_stream().map_err(nokhwa_failure)?;
        Ok(Self { camera })
    }
}

impl VideoSource for Webcam {
    fn pull(&mut self) -> Result<Pull> {
        let buffer = self.camera.frame().map_err(nokhwa_failure)?;
        let size = Size::new(buffer.resolution().width(), buffer.resolution().height());
        let image = match buffer.source_frame_format() {
            FrameFormat::MJPEG => match decode_image(buffer.buffer()) {
                Ok(image) => image,
                // USB cameras send a damaged frame now and then. One that sends nothing else counts as silent.
                Err(_) => return Ok(Pull::Waiting),
            },
            FrameFormat::NV12 => Image::packed(PixelFormat::Nv12, size, buffer.buffer_bytes())?,
            FrameFormat::RAWRGB => Image::packed(PixelFormat::Rgb, size, buffer.buffer_bytes())?,
            _ => Image::packed(PixelFormat::Yuyv, size, buffer.buffer_bytes())?,
        };
        let interval = Duration::from_secs(1).checked_div(self.camera.frame_rate());
        // nokhwa's own stamps are left out, because they follow the wall clock, which jumps.
        Ok(Pull::Image(CapturedImage { image, stamp: None, interval, file: None }))
    }
}

fn nokhwa_failure(error: nokhwa::NokhwaError) -> Error {
    failure!("nokhwa: {error}")
}

/// How to ask nokhwa for a mode. It knows only four formats, and whole rates.
fn request_for(mode: &Mode) -> Option<CameraFormat> {
    let format = match mode.pixels.format()? {
        Format::Yuyv => FrameFormat::YUYV,
        Format::Nv12 => FrameFormat::NV12,
        Format::Rgb => FrameFormat::RAWRGB,
        Format::Mjpeg => FrameFormat::MJPEG,
        _ => return None,
    };
    let fps = mode.fps.filter(|fps| fps.fract() == 0.0)?;
    Some(CameraFormat::new_from(mode.size.width, mode.size.height, format, fps as u32))
}

/// The best mode that `config` allows and that nokhwa can ask for.
fn choose_request(mut modes: Vec<Mode>, purpose: Purpose, config: &CameraConfig) -> Result<CameraFormat> {
    let limits = "nokhwa reads only yuyv, nv12, rgb and mjpeg at whole frame rates; `backend: gstreamer` reads more";
    modes.retain(|mode| request_for(mode).is_some());
    if modes.is_empty() {
        return Err(failure!("{limits}"));
    }
    let mode = choose_mode(&modes, purpose, config).map_err(|error| failure!("{error}. {limits}"))?;
    request_for(&mode).ok_or_else(|| failure!("{limits}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::v4l2::Pixels;

    fn mode(width: u32, fps: f64) -> Mode {
        Mode { pixels: Pixels::Named(Format::Yuyv), size: Size::new(width, width * 9 / 16), fps: Some(fps) }
    }

    #[test]
    fn nokhwa_gets_only_whole_rates() {
        let modes = vec![mode(1280, 12.5), mode(960, 29.97), mode(640, 30.0)];
        let request = choose_request(modes.clone(), Purpose::Picture, &CameraConfig::default());
        assert_eq!(request, Ok(CameraFormat::new_from(640, 360, FrameFormat::YUYV, 30)));

        let wanted = CameraConfig { fps: Some(12.5), ..CameraConfig::default() };
        let error = choose_request(modes, Purpose::Picture, &wanted).unwrap_err();
        assert!(error.message.contains("backend: gstreamer"));
    }
}
