//! Chooses the mode that suits detection best, among those that a device lists and the rig file allows.

use super::modes::{Mode, Pixels, describe_modes};
use crate::capture::thermal::{TC001_FRAME, sensor_of_layout};
use crate::config::{CameraConfig, Format, Sensor};
use crate::domain::{Camera, Size};
use crate::error::{Result, failure};

/// A camera that gives fewer frames than this is slow.
pub const FULL_FPS: f64 = 25.0;
pub const IDEAL_FPS: f64 = 30.0;
const IDEAL_SIZE: Size = Size::new(1280, 720);
/// Rates that differ by no more than this share are the same, since cameras write 29.97 in several ways.
const RATE_TOLERANCE: f64 = 0.005;
/// Between modes that are otherwise equal, the earlier format is taken.
const FORMAT_ORDER: [Format; 6] = [Format::Yuyv, Format::Nv12, Format::Uyvy, Format::I420, Format::Bgrx, Format::Rgb];

/// What a camera's frames are wanted for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Picture,
    /// A thermal sensor's own levels, where it offers them.
    Heat,
}

impl Purpose {
    pub fn of(camera: Camera, config: &CameraConfig) -> Self {
        match config.sensor {
            Some(Sensor::Nir) => Self::Picture,
            None if camera == Camera::Visible => Self::Picture,
            _ => Self::Heat,
        }
    }
}

/// How badly a mode suits detection. The fields are compared in their order, and less is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Penalty {
    needs_conversion: bool,
    /// Heat without the sensor's levels, or a picture without colour.
    loses_information: bool,
    /// Nothing is read from a Boson's telemetry, and its place is a setting of the camera.
    has_unused_rows: bool,
    fps_below_full: u32,
    pixels_from_ideal: usize,
    is_compressed: bool,
    fps_from_ideal: u32,
    format_place: usize,
}

impl Penalty {
    fn of(mode: &Mode, purpose: Purpose) -> Self {
        let format = mode.pixels.format();
        let sensor = format.and_then(|format| sensor_of_layout(format, mode.size));
        let fps = mode.fps.unwrap_or(IDEAL_FPS).round();
        Self {
            needs_conversion: format.is_none(),
            loses_information: match purpose {
                Purpose::Heat => format != Some(Format::Gray16) && sensor.is_none(),
                Purpose::Picture => matches!(format, Some(Format::Gray8 | Format::Gray16)),
            },
            has_unused_rows: sensor == Some(Sensor::Boson),
            fps_below_full: (FULL_FPS - fps).max(0.0) as u32,
            pixels_from_ideal: mode.size.area().abs_diff(IDEAL_SIZE.area()),
            is_compressed: format == Some(Format::Mjpeg),
            fps_from_ideal: (fps - IDEAL_FPS).abs() as u32,
            format_place: FORMAT_ORDER.iter().take_while(|&&other| Some(other) != format).count(),
        }
    }
}

/// `None` if no mode can be read as a picture.
pub fn best_mode(modes: impl IntoIterator<Item = Mode>, purpose: Purpose) -> Option<Mode> {
    let readable = modes.into_iter().filter(|mode| matches!(mode.pixels, Pixels::Named(_) | Pixels::Other(_)));
    readable.min_by_key(|mode| Penalty::of(mode, purpose))
}

/// The best mode that `config` allows. The error lists `modes`.
pub fn choose_mode(modes: &[Mode], purpose: Purpose, config: &CameraConfig) -> Result<Mode> {
    let allowed = modes.iter().copied().filter(|mode| is_allowed(mode, config));
    best_mode(allowed, purpose).ok_or_else(|| {
        let keys = given_keys(config);
        let modes = describe_modes(modes);
        if keys.is_empty() {
            return failure!(
                "the camera has no mode that can be read as it is. Write csi://N for a Jetson's Bayer sensor, or a \
                 `gstreamer` pipeline that decodes one of these: {modes}"
            );
        }
        failure!("the camera has no such mode as {}. Change or remove a key; it has {modes}", keys.join(", "))
    })
}

fn is_allowed(mode: &Mode, config: &CameraConfig) -> bool {
    let sensor_format = match config.sensor {
        Some(Sensor::Boson | Sensor::Lepton) => Some(Format::Gray16),
        Some(Sensor::Tc001) => Some(Format::Yuyv),
        Some(Sensor::Nir) | None => None,
    };
    let sensor_size = (config.sensor == Some(Sensor::Tc001)).then_some(TC001_FRAME);
    let width = config.width.or(sensor_size.map(|size| size.width));
    let height = config.height.or(sensor_size.map(|size| size.height));
    let has_rate = |wanted: f64| mode.fps.is_none_or(|fps| (fps - wanted).abs() <= wanted * RATE_TOLERANCE);
    config.format.or(sensor_format).is_none_or(|format| mode.pixels == Pixels::Named(format))
        && width.is_none_or(|width| width == mode.size.width)
        && height.is_none_or(|height| height == mode.size.height)
        && config.fps.is_none_or(has_rate)
}

/// The keys of the rig file that narrow the choice.
fn given_keys(config: &CameraConfig) -> Vec<String> {
    let keys = [
        config.sensor.filter(|&sensor| sensor != Sensor::Nir).map(|sensor| format!("`sensor: {sensor}`")),
        config.format.map(|format| format!("`format: {format}`")),
        config.width.map(|width| format!("`width: {width}`")),
        config.height.map(|height| format!("`height: {height}`")),
        config.fps.map(|fps| format!("`fps: {fps}`")),
    ];
    keys.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use Format::*;

    fn mode(format: Format, width: u32, height: u32, fps: f64) -> Mode {
        Mode { pixels: Pixels::Named(format), size: Size::new(width, height), fps: Some(fps) }
    }

    fn chosen(modes: &[Mode], purpose: Purpose) -> Mode {
        choose_mode(modes, purpose, &CameraConfig::default()).unwrap()
    }

    #[test]
    fn a_thermal_camera_gives_its_own_levels() {
        let lepton = [mode(Uyvy, 160, 120, 9.0), mode(Gray16, 160, 120, 9.0), mode(Gray16, 160, 122, 9.0)];
        assert_eq!(chosen(&lepton, Purpose::Heat), lepton[2]);
        let boson = [mode(I420, 640, 512, 60.0), mode(Gray16, 320, 258, 60.0), mode(Gray16, 320, 256, 60.0)];
        assert_eq!(chosen(&boson, Purpose::Heat), boson[2]);
        assert_eq!(chosen(&boson, Purpose::Picture), boson[0]);
        let tc001 = [mode(Yuyv, 640, 480, 25.0), mode(Yuyv, 256, 384, 25.0)];
        assert_eq!(chosen(&tc001, Purpose::Heat), tc001[1]);
    }

    #[test]
    fn a_webcam_gives_a_full_rate_within_the_keys() {
        let ntsc = 30_000.0 / 1001.0;
        let webcam = [mode(Yuyv, 1280, 720, 7.5), mode(Yuyv, 640, 480, 30.0), mode(Mjpeg, 1280, 720, ntsc)];
        let with = |config: CameraConfig| choose_mode(&webcam, Purpose::Picture, &config);
        assert_eq!(chosen(&webcam, Purpose::Picture), webcam[2]);
        assert_eq!(with(CameraConfig { format: Some(Yuyv), ..CameraConfig::default() }), Ok(webcam[1]));
        assert_eq!(with(CameraConfig { fps: Some(7.5), ..CameraConfig::default() }), Ok(webcam[0]));
        assert_eq!(with(CameraConfig { width: Some(1280), fps: Some(30.0), ..CameraConfig::default() }), Ok(webcam[2]));
        assert_eq!(
            with(CameraConfig { height: Some(1080), ..CameraConfig::default() }).unwrap_err().message,
            "the camera has no such mode as `height: 1080`. Change or remove a key; it has yuyv 1280x720 at 7.5 fps; \
             yuyv 640x480 at 30 fps; mjpeg 1280x720 at 29.97 fps"
        );
    }
}
