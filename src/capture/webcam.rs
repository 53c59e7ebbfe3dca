//! Plain UVC cameras through nokhwa. It has no timeout, so a stalled camera blocks its thread until the supervisor
//! gives up on it.

use std::path::Path;
use std::time::Duration;

use nokhwa::utils::{CameraFormat, CameraIndex, FrameFormat, RequestedFormat, RequestedFormatType};

use super::source::{Picture, Pull, Source};
use crate::config::{CameraConfig, Format};
use crate::domain::{Image, PixelFormat, Size};
use crate::error::{Error, Result, failure};

const FORMATS: [(FrameFormat, Format); 4] = [
    (FrameFormat::YUYV, Format::Yuyv),
    (FrameFormat::NV12, Format::Nv12),
    (FrameFormat::RAWRGB, Format::Rgb),
    (FrameFormat::MJPEG, Format::Mjpeg),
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
    let formats = FORMATS.map(|(format, _)| format);
    nokhwa::Camera::new(CameraIndex::Index(number), RequestedFormat::with_formats(RequestedFormatType::None, &formats))
        .map_err(trouble)
}

/// The mode that suits detection best among those that `config` allows: at least 25 fps, then the size nearest to
/// 1280x720, then uncompressed.
fn choose(camera: &mut nokhwa::Camera, config: &CameraConfig) -> Result<(CameraFormat, Format)> {
    let known = |mode: CameraFormat| Some((mode, FORMATS.iter().find(|(format, _)| *format == mode.format())?.1));
    let allowed = |(mode, format): &(CameraFormat, Format)| {
        config.width.is_none_or(|width| width == mode.width())
            && config.height.is_none_or(|height| height == mode.height())
            && config.format.is_none_or(|wanted| wanted == *format)
            && config.fps.is_none_or(|fps| fps.round() as u32 == mode.frame_rate())
    };
    let cost = |(mode, format): &(CameraFormat, Format)| {
        let pixels = u64::from(mode.width()) * u64::from(mode.height());
        (
            25u32.saturating_sub(mode.frame_rate()),
            pixels.abs_diff(1280 * 720),
            *format == Format::Mjpeg,
            mode.frame_rate().abs_diff(30),
        )
    };
    let best = camera
        .compatible_camera_formats()
        .map_err(trouble)?
        .into_iter()
        .filter_map(known)
        .filter(allowed)
        .min_by_key(cost);
    best.ok_or_else(|| failure!("the camera has no such mode; `v4l2-ctl --list-formats-ext` lists those it has"))
}

/// The size and format that `init` writes for a colour camera. It leaves the rate to the camera, because nokhwa reads
/// an interval such as 2/25 s as 25 fps.
pub fn best_mode(device: &Path) -> Option<(Size, Format)> {
    let (mode, format) = choose(&mut attach(device).ok()?, &CameraConfig::default()).ok()?;
    Some((Size::new(mode.width(), mode.height()), format))
}

impl Webcam {
    pub fn open(device: &Path, config: &CameraConfig) -> Result<Self> {
        let mut camera = attach(device)?;
        let (mode, _) = choose(&mut camera, config)?;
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
