//! Plain UVC cameras through nokhwa. It has no timeout, so a stalled camera blocks its thread until the supervisor
//! gives up on it.

use std::path::Path;
use std::time::Duration;

use nokhwa::utils::{CameraFormat, CameraIndex, FrameFormat, RequestedFormat, RequestedFormatType};
use v4l::FourCC;
use v4l::frameinterval::FrameIntervalEnum;
use v4l::video::Capture;

use super::source::{Picture, Pull, Source};
use crate::config::{CameraConfig, Format};
use crate::domain::{Image, PixelFormat, Size};
use crate::error::{Error, Result, failure};

const FORMATS: [(FrameFormat, Format, &[u8; 4]); 4] = [
    (FrameFormat::YUYV, Format::Yuyv, b"YUYV"),
    (FrameFormat::NV12, Format::Nv12, b"NV12"),
    (FrameFormat::RAWRGB, Format::Rgb, b"RGB3"),
    (FrameFormat::MJPEG, Format::Mjpeg, b"MJPG"),
];

pub struct Webcam(nokhwa::Camera);

fn trouble(error: nokhwa::NokhwaError) -> Error {
    failure!("nokhwa: {error}")
}

fn attach(device: &Path) -> Result<nokhwa::Camera> {
    super::explain_device(device)?;
    // The number is looked up at every opening, because it changes when the camera is plugged in again.
    let node = device.canonicalize().unwrap_or_default();
    let number = node.file_name().and_then(|name| name.to_str()?.strip_prefix("video")?.parse().ok());
    let number = number.ok_or_else(|| failure!("{} is not a /dev/videoN device", device.display()))?;
    let formats = FORMATS.map(|(format, ..)| format);
    nokhwa::Camera::new(CameraIndex::Index(number), RequestedFormat::with_formats(RequestedFormatType::None, &formats))
        .map_err(trouble)
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Mode {
    asked_as: CameraFormat,
    format: Format,
    fps: f64,
}

/// nokhwa gives only the denominator of an interval as the rate, so that 2/25 s reads as 25 fps. The driver is asked
/// for the whole fraction.
fn modes(camera: &mut nokhwa::Camera, device: &Path) -> Result<Vec<Mode>> {
    let driver = v4l::Device::with_path(device).map_err(|error| failure!("{}: {error}", device.display()))?;
    let mode = |asked_as: CameraFormat| {
        let &(_, format, code) = FORMATS.iter().find(|(format, ..)| *format == asked_as.format())?;
        let intervals = driver.enum_frameintervals(FourCC::new(code), asked_as.width(), asked_as.height()).ok()?;
        let numerators = intervals.into_iter().filter_map(|entry| match entry.interval {
            FrameIntervalEnum::Discrete(time) => (time.denominator == asked_as.frame_rate()).then_some(time.numerator),
            FrameIntervalEnum::Stepwise(_) => Some(1),
        });
        Some(Mode { asked_as, format, fps: f64::from(asked_as.frame_rate()) / f64::from(numerators.min()?.max(1)) })
    };
    Ok(camera.compatible_camera_formats().map_err(trouble)?.into_iter().filter_map(mode).collect())
}

/// The mode that suits detection best: at least 25 fps, then the size nearest to 1280x720, then uncompressed.
fn best(modes: impl IntoIterator<Item = Mode>) -> Option<Mode> {
    modes.into_iter().min_by_key(|mode| {
        let (pixels, fps) = (u64::from(mode.asked_as.width()) * u64::from(mode.asked_as.height()), mode.fps as u32);
        (25u32.saturating_sub(fps), pixels.abs_diff(1280 * 720), mode.format == Format::Mjpeg, fps.abs_diff(30))
    })
}

/// The best mode that `config` allows and that nokhwa can ask for.
fn choose(modes: Vec<Mode>, config: &CameraConfig) -> Result<Mode> {
    let allowed = |mode: &Mode| {
        mode.fps == f64::from(mode.asked_as.frame_rate())
            && config.width.is_none_or(|width| width == mode.asked_as.width())
            && config.height.is_none_or(|height| height == mode.asked_as.height())
            && config.format.is_none_or(|format| format == mode.format)
            && config.fps.is_none_or(|fps| fps.round() == mode.fps)
    };
    best(modes.into_iter().filter(allowed)).ok_or_else(|| {
        failure!(
            "the camera has no such mode at a whole frame rate; `v4l2-ctl --list-formats-ext` lists its modes, and \
             `backend: gstreamer` takes any rate"
        )
    })
}

/// The size and format that `init` writes for a colour camera.
pub fn best_mode(device: &Path) -> Option<(Size, Format)> {
    let Mode { asked_as, format, .. } = best(modes(&mut attach(device).ok()?, device).ok()?)?;
    Some((Size::new(asked_as.width(), asked_as.height()), format))
}

impl Webcam {
    pub fn open(device: &Path, config: &CameraConfig) -> Result<Self> {
        let mut camera = attach(device)?;
        let mode = choose(modes(&mut camera, device)?, config)?.asked_as;
        camera
            .set_camera_requset(RequestedFormat::with_formats(RequestedFormatType::Exact(mode), &[mode.format()]))
            .map_err(trouble)?;
        camera.open_stream().map_err(trouble)?;
        Ok(Self(camera))
    }
}

impl Source for Webcam {
    fn pull(&mut self) -> Result<Pull> {
        let buffer = self.0.frame().map_err(trouble)?;
        let size = Size::new(buffer.resolution().width(), buffer.resolution().height());
        let image = match buffer.source_frame_format() {
            FrameFormat::MJPEG => match super::pictures::decode(buffer.buffer()) {
                Ok(image) => image,
                // USB cameras send a damaged frame now and then. Nothing but those ends in the silence timeout.
                Err(_) => return Ok(Pull::Waiting),
            },
            FrameFormat::NV12 => Image::packed(PixelFormat::Nv12, size, buffer.buffer_bytes())?,
            FrameFormat::RAWRGB => Image::packed(PixelFormat::Rgb, size, buffer.buffer_bytes())?,
            _ => Image::packed(PixelFormat::Yuyv, size, buffer.buffer_bytes())?,
        };
        // nokhwa's own stamps follow the wall clock, which jumps.
        let interval = Duration::from_secs(1).checked_div(self.0.frame_rate());
        Ok(Pull::Picture(Picture { image, stamp: None, interval, file: None }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(width: u32, numerator: u32, denominator: u32) -> Mode {
        let asked_as = CameraFormat::new_from(width, width * 9 / 16, FrameFormat::YUYV, denominator);
        Mode { asked_as, format: Format::Yuyv, fps: f64::from(denominator) / f64::from(numerator) }
    }

    #[test]
    fn a_mode_is_ranked_by_its_true_rate_and_nokhwa_gets_only_whole_ones() {
        let [slow, ntsc, small] = [mode(1280, 2, 25), mode(960, 1001, 30_000), mode(640, 1, 30)];
        assert_eq!(best([slow, ntsc, small]), Some(ntsc));
        assert_eq!(choose(vec![slow, ntsc, small], &CameraConfig::default()), Ok(small));
        let wanted = CameraConfig { fps: Some(25.0), ..CameraConfig::default() };
        assert!(choose(vec![slow, ntsc, small], &wanted).unwrap_err().message.contains("backend: gstreamer"));
    }
}
