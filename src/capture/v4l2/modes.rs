//! The formats, sizes and rates that a device lists. Listing changes nothing, and works while another program streams.

use std::path::Path;

use v4l::frameinterval::FrameIntervalEnum;
use v4l::framesize::FrameSizeEnum;
use v4l::video::Capture;
use v4l::{Device, FourCC, Fraction};

use crate::config::{CameraConfig, Format};
use crate::domain::Size;

/// An error names at most this many formats and sizes.
const MAX_DESCRIBED: usize = 40;
/// The size and the rate that are tried within a range, besides its ends and those of the rig file.
const USUAL_SIZE: Size = Size::new(1280, 720);
const USUAL_FPS: f64 = 30.0;

/// V4L2's codes for the formats that a rig file can name.
const NAMED_CODES: [(&[u8; 4], Format); 11] = [
    (b"NV12", Format::Nv12),
    (b"YUYV", Format::Yuyv),
    (b"UYVY", Format::Uyvy),
    (b"YU12", Format::I420),
    (b"XR24", Format::Bgrx),
    (b"BGR4", Format::Bgrx),
    (b"RGB3", Format::Rgb),
    (b"GREY", Format::Gray8),
    (b"Y16 ", Format::Gray16),
    (b"MJPG", Format::Mjpeg),
    (b"JPEG", Format::Mjpeg),
];
const BAYER_8_BIT_CODES: [&[u8; 4]; 4] = [b"BA81", b"GBRG", b"GRBG", b"RGGB"];
/// The code of a deeper Bayer format is one of these and its depth, as in `RG10`.
const DEEP_BAYER_PREFIXES: [&[u8; 2]; 5] = [b"BG", b"GB", b"BA", b"GR", b"RG"];

/// What a mode's frames hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pixels {
    Named(Format),
    /// Another uncompressed format, which GStreamer may be able to convert.
    Other(FourCC),
    Bayer,
    /// Such as H.264, which takes a `gstreamer` pipeline.
    Compressed(FourCC),
}

impl Pixels {
    fn of(format: &v4l::format::Description) -> Self {
        let code = format.fourcc.repr;
        if let Some((_, format)) = NAMED_CODES.iter().find(|(named, _)| **named == code) {
            return Self::Named(*format);
        }
        let has_depth = code[2] == b'1' && code[3].is_ascii_digit();
        let is_deep_bayer = has_depth && DEEP_BAYER_PREFIXES.iter().any(|prefix| code.starts_with(*prefix));
        if is_deep_bayer || BAYER_8_BIT_CODES.contains(&&code) || format.description.contains("Bayer") {
            return Self::Bayer;
        }
        let is_compressed = format.flags.contains(v4l::format::description::Flags::COMPRESSED);
        if is_compressed { Self::Compressed(format.fourcc) } else { Self::Other(format.fourcc) }
    }

    pub fn format(self) -> Option<Format> {
        match self {
            Self::Named(format) => Some(format),
            _ => None,
        }
    }

    fn name(self) -> String {
        match self {
            Self::Named(format) => format.to_string(),
            Self::Bayer => "Bayer".into(),
            Self::Other(code) | Self::Compressed(code) => code.repr.trim_ascii().escape_ascii().to_string(),
        }
    }
}

/// One format, size and rate that a device offers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    pub pixels: Pixels,
    pub size: Size,
    /// `None` if the driver lists no rates.
    pub fps: Option<f64>,
}

/// In the driver's order, and empty if it lists none. Of a range, only the values that are worth choosing are listed,
/// among them those that `wanted` gives.
pub fn list_modes(device: &Path, wanted: &CameraConfig) -> Vec<Mode> {
    let Ok(device) = Device::with_path(device) else { return Vec::new() };
    let mut modes = Vec::new();
    for format in device.enum_formats().unwrap_or_default() {
        let pixels = Pixels::of(&format);
        for entry in device.enum_framesizes(format.fourcc).unwrap_or_default() {
            for size in sizes(entry.size, wanted) {
                let rates = list_rates(&device, format.fourcc, size, wanted);
                if rates.is_empty() {
                    modes.push(Mode { pixels, size, fps: None });
                }
                modes.extend(rates.into_iter().map(|fps| Mode { pixels, size, fps: Some(fps) }));
            }
        }
    }
    modes
}

fn sizes(entry: FrameSizeEnum, wanted: &CameraConfig) -> Vec<Size> {
    let mut sizes = match entry {
        FrameSizeEnum::Discrete(size) => vec![Size::new(size.width, size.height)],
        FrameSizeEnum::Stepwise(range) => {
            let width = wanted.width.unwrap_or(USUAL_SIZE.width).min(range.max_width);
            let height = wanted.height.unwrap_or(USUAL_SIZE.height).min(range.max_height);
            let width = on_step(width, range.min_width, range.step_width);
            let height = on_step(height, range.min_height, range.step_height);
            vec![Size::new(width, height), Size::new(range.max_width, range.max_height)]
        }
    };
    sizes.dedup();
    sizes.retain(|size| size.is_valid());
    sizes
}

fn on_step(value: u32, least: u32, step: u32) -> u32 {
    let above = value.saturating_sub(least);
    least + above - above % step.max(1)
}

fn list_rates(device: &Device, code: FourCC, size: Size, wanted: &CameraConfig) -> Vec<f64> {
    let rate = |interval: Fraction| f64::from(interval.denominator) / f64::from(interval.numerator);
    let mut rates = Vec::new();
    for entry in device.enum_frameintervals(code, size.width, size.height).unwrap_or_default() {
        match entry.interval {
            FrameIntervalEnum::Discrete(interval) => rates.push(rate(interval)),
            FrameIntervalEnum::Stepwise(range) => {
                rates.push(wanted.fps.unwrap_or(USUAL_FPS).min(rate(range.min)).max(rate(range.max)));
            }
        }
    }
    rates.retain(|fps| fps.is_normal());
    rates
}

/// As in `yuyv 640x480 at 30, 15 fps; mjpeg 1280x720 at 30 fps`. The formats that a rig file can name come first.
pub fn describe_modes(modes: &[Mode]) -> String {
    let mut groups: Vec<&[Mode]> = modes.chunk_by(|a, b| a.pixels == b.pixels && a.size == b.size).collect();
    groups.sort_by_key(|group| group[0].pixels.format().is_none());
    let mut texts: Vec<String> = groups.iter().take(MAX_DESCRIBED).map(|group| describe_group(group)).collect();
    if groups.len() > MAX_DESCRIBED {
        texts.push(format!("and {} more, which `v4l2-ctl --list-formats-ext` lists", groups.len() - MAX_DESCRIBED));
    }
    texts.join("; ")
}

/// `group` is of one format and size.
fn describe_group(group: &[Mode]) -> String {
    let text = format!("{} {}", group[0].pixels.name(), group[0].size);
    let to_hundredths = |fps: f64| ((fps * 100.0).round() / 100.0).to_string();
    let rates: Vec<String> = group.iter().filter_map(|mode| mode.fps).map(to_hundredths).collect();
    if rates.is_empty() { text } else { format!("{text} at {} fps", rates.join(", ")) }
}
