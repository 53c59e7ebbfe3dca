//! Plain UVC cameras through nokhwa. It has no timeout, so a stalled camera blocks its thread until the supervisor
//! gives up on it.

use std::path::Path;
use std::time::Duration;

use nokhwa::utils::{CameraFormat, CameraIndex, FrameFormat, RequestedFormat, RequestedFormatType};
use v4l::FourCC;
use v4l::frameinterval::FrameIntervalEnum;
use v4l::video::Capture;

use super::device::explain_device;
use super::image_file::decode_image;
use super::source::{CapturedImage, Pull, VideoSource};
use crate::config::{CameraConfig, Format};
use crate::domain::{Image, PixelFormat, Size};
use crate::error::{Error, Result, failure};

/// What suits detection: see [`ModePenalty`].
const MIN_FPS: u32 = 25;
const IDEAL_FPS: u32 = 30;
const IDEAL_PIXELS: u64 = 1280 * 720;

/// One pixel format, as nokhwa, the rig file and V4L2 each name it.
struct FormatNames {
    nokhwa: FrameFormat,
    config: Format,
    fourcc: &'static [u8; 4],
}

const FORMATS: [FormatNames; 4] = [
    FormatNames { nokhwa: FrameFormat::YUYV, config: Format::Yuyv, fourcc: b"YUYV" },
    FormatNames { nokhwa: FrameFormat::NV12, config: Format::Nv12, fourcc: b"NV12" },
    FormatNames { nokhwa: FrameFormat::RAWRGB, config: Format::Rgb, fourcc: b"RGB3" },
    FormatNames { nokhwa: FrameFormat::MJPEG, config: Format::Mjpeg, fourcc: b"MJPG" },
];

/// A streaming UVC camera.
pub struct Webcam {
    camera: nokhwa::Camera,
}

impl Webcam {
    pub fn open(device: &Path, config: &CameraConfig) -> Result<Self> {
        let mut camera = open_device(device)?;
        let modes = list_modes(&mut camera, device)?;
        let request = choose_mode(modes, config)?.request;
        let formats = [request.format()];
        let exactly = RequestedFormat::with_formats(RequestedFormatType::Exact(request), &formats);
        camera.set_camera_requset(exactly).map_err(nokhwa_failure)?;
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

/// The size and format that `init` writes for a colour camera.
pub fn best_mode(device: &Path) -> Option<(Size, Format)> {
    let mut camera = open_device(device).ok()?;
    let modes = list_modes(&mut camera, device).ok()?;
    let mode = best_of(modes)?;
    Some((Size::new(mode.request.width(), mode.request.height()), mode.format))
}

fn nokhwa_failure(error: nokhwa::NokhwaError) -> Error {
    failure!("nokhwa: {error}")
}

fn open_device(device: &Path) -> Result<nokhwa::Camera> {
    explain_device(device)?;
    // The number is looked up at every opening, because it changes when the camera is plugged in again.
    let Some(number) = device_number(device) else {
        return Err(failure!("{} is not a /dev/videoN device", device.display()));
    };
    let formats = FORMATS.map(|names| names.nokhwa);
    let any_mode = RequestedFormat::with_formats(RequestedFormatType::None, &formats);
    nokhwa::Camera::new(CameraIndex::Index(number), any_mode).map_err(nokhwa_failure)
}

/// The N of the `/dev/videoN` that `device` is or links to.
fn device_number(device: &Path) -> Option<u32> {
    let node = device.canonicalize().ok()?;
    let name = node.file_name()?.to_str()?;
    name.strip_prefix("video")?.parse().ok()
}

/// A size, format and rate that a camera offers.
#[derive(Clone, Copy, Debug, PartialEq)]
struct WebcamMode {
    /// How to ask nokhwa for this mode.
    request: CameraFormat,
    format: Format,
    /// The true rate. nokhwa gives only the denominator of an interval as the rate, so that 2/25 s reads as 25 fps.
    fps: f64,
}

/// How badly a mode suits detection. The fields are compared in their order, and less is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ModePenalty {
    fps_below_minimum: u32,
    pixels_from_ideal: u64,
    is_compressed: bool,
    fps_from_ideal: u32,
}

impl WebcamMode {
    /// Asks the driver for the whole fraction of the interval, of which `request` holds only the denominator.
    fn query(driver: &v4l::Device, request: CameraFormat) -> Option<Self> {
        let names = FORMATS.iter().find(|names| names.nokhwa == request.format())?;
        let intervals =
            driver.enum_frameintervals(FourCC::new(names.fourcc), request.width(), request.height()).ok()?;
        let denominator = request.frame_rate();
        let numerators = intervals.into_iter().filter_map(|entry| match entry.interval {
            FrameIntervalEnum::Discrete(interval) if interval.denominator == denominator => Some(interval.numerator),
            FrameIntervalEnum::Discrete(_) => None,
            FrameIntervalEnum::Stepwise(_) => Some(1),
        });
        let numerator = numerators.min()?.max(1);
        Some(Self { request, format: names.config, fps: f64::from(denominator) / f64::from(numerator) })
    }

    fn penalty(&self) -> ModePenalty {
        let pixels = u64::from(self.request.width()) * u64::from(self.request.height());
        let fps = self.fps as u32;
        ModePenalty {
            fps_below_minimum: MIN_FPS.saturating_sub(fps),
            pixels_from_ideal: pixels.abs_diff(IDEAL_PIXELS),
            is_compressed: self.format == Format::Mjpeg,
            fps_from_ideal: fps.abs_diff(IDEAL_FPS),
        }
    }

    /// nokhwa can ask only for such a mode.
    fn has_whole_rate(&self) -> bool {
        self.fps == f64::from(self.request.frame_rate())
    }

    fn is_allowed_by(&self, config: &CameraConfig) -> bool {
        config.width.is_none_or(|width| width == self.request.width())
            && config.height.is_none_or(|height| height == self.request.height())
            && config.format.is_none_or(|format| format == self.format)
            && config.fps.is_none_or(|fps| fps.round() == self.fps)
    }
}

fn list_modes(camera: &mut nokhwa::Camera, device: &Path) -> Result<Vec<WebcamMode>> {
    let driver = v4l::Device::with_path(device).map_err(|error| failure!("{}: {error}", device.display()))?;
    let requests = camera.compatible_camera_formats().map_err(nokhwa_failure)?;
    Ok(requests.into_iter().filter_map(|request| WebcamMode::query(&driver, request)).collect())
}

fn best_of(modes: impl IntoIterator<Item = WebcamMode>) -> Option<WebcamMode> {
    modes.into_iter().min_by_key(WebcamMode::penalty)
}

/// The best mode that `config` allows and that nokhwa can ask for.
fn choose_mode(modes: Vec<WebcamMode>, config: &CameraConfig) -> Result<WebcamMode> {
    let usable = modes.into_iter().filter(|mode| mode.has_whole_rate() && mode.is_allowed_by(config));
    best_of(usable).ok_or_else(|| {
        failure!(
            "the camera has no such mode at a whole frame rate; `v4l2-ctl --list-formats-ext` lists its modes, and \
             `backend: gstreamer` takes any rate"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A 16:9 mode with `numerator / denominator` seconds between frames.
    fn mode(width: u32, numerator: u32, denominator: u32) -> WebcamMode {
        let request = CameraFormat::new_from(width, width * 9 / 16, FrameFormat::YUYV, denominator);
        WebcamMode { request, format: Format::Yuyv, fps: f64::from(denominator) / f64::from(numerator) }
    }

    #[test]
    fn a_mode_is_ranked_by_its_true_rate_and_nokhwa_gets_only_whole_ones() {
        let slow = mode(1280, 2, 25);
        let ntsc = mode(960, 1001, 30_000);
        let small = mode(640, 1, 30);
        assert_eq!(best_of([slow, ntsc, small]), Some(ntsc));
        assert_eq!(choose_mode(vec![slow, ntsc, small], &CameraConfig::default()), Ok(small));

        let wanted = CameraConfig { fps: Some(25.0), ..CameraConfig::default() };
        let error = choose_mode(vec![slow, ntsc, small], &wanted).unwrap_err();
        assert!(error.message.contains("backend: gstreamer"));
    }
}
