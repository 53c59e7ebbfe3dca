//! `cameras.visible` and `cameras.infrared`.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::secret::{Password, SecretFile};
use super::source::Source;
use super::switch::Switch;
use super::tamper::TamperConfig;
use super::validation::{Checked, InvalidValue, in_range};
use super::zoom::ZoomConfig;
use crate::domain::{Camera, Orientation, Size, word_enum};
use crate::error::Error;

word_enum! {
    /// The pixel format to ask the camera for.
    Format {
        Nv12 = "nv12",
        Yuyv = "yuyv" | "yuy2",
        Uyvy = "uyvy",
        I420 = "i420" | "yu12",
        Bgrx = "bgrx",
        Rgb = "rgb",
        Gray8 = "gray8" | "grey8" | "grey" | "gray",
        Gray16 = "gray16" | "grey16" | "y16" | "gray16_le",
        Mjpeg = "mjpeg" | "mjpg" | "jpeg",
    }
}

word_enum! {
    /// The kind of infrared camera.
    Sensor {
        Boson = "boson",
        Lepton = "lepton" | "purethermal",
        Tc001 = "tc001" | "p2pro",
        /// Near infrared, which looks like a grey photograph and is never inverted.
        Nir = "nir" | "near_infrared",
    }
}

word_enum! {
    /// Where a thermal frame's telemetry rows are.
    Telemetry {
        Top = "top",
        Bottom = "bottom",
        None = "none",
    }
}

word_enum! {
    /// What the thermal camera sends.
    #[schemars(rename = "Hot")]
    SensorPolarity {
        White = "white_hot",
        Black = "black_hot",
    }
}

word_enum! {
    /// How the frames are mirrored.
    Flip {
        Horizontal = "horizontal",
        Vertical = "vertical",
    }
}

word_enum! {
    /// The library that reads the camera.
    CaptureBackend {
        Gstreamer = "gstreamer",
        Nokhwa = "nokhwa",
    }
}

/// One camera: where its frames come from, and how they are read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CameraConfig {
    /// `csi://N`, a V4L2 device, `rtsp://...`, a video file, a folder of images, or `simulated://`.
    pub source: Option<String>,
    /// The password of the user that an `rtsp://` source names.
    pub password_file: Option<SecretFile>,
    /// In place of `source`: any pipeline, to which the daemon adds its sink.
    pub gstreamer: Option<String>,
    /// `false` makes a `gstreamer` pipeline a recording.
    pub live: Option<bool>,
    pub backend: CaptureBackend,
    /// The width to ask for, in pixels.
    pub width: Option<u32>,
    /// The height to ask for, in pixels.
    pub height: Option<u32>,
    pub format: Option<Format>,
    /// The rate to ask for. It makes a folder a sequence.
    pub fps: Option<f64>,
    /// For a CSI camera: the sensor's mode, by Argus's number for it.
    pub sensor_mode: Option<u8>,
    /// A recording starts again at its end.
    #[serde(rename = "loop")]
    pub repeat: bool,
    pub sensor: Option<Sensor>,
    pub telemetry: Option<Telemetry>,
    /// For a radiometric 16-bit sensor: the temperature step of one count.
    pub kelvin_per_count: Option<f32>,
    pub polarity: SensorPolarity,
    /// Fixes the contrast window: the sensor levels that are shown as black and as white.
    pub window: Option<[f32; 2]>,
    /// The same in degrees Celsius, for a radiometric sensor.
    pub window_c: Option<[f32; 2]>,
    /// The part of the source to use: left, top, right and bottom, before `rotate` and `flip`.
    pub crop: Option<[u32; 4]>,
    /// Degrees clockwise: 0, 90, 180 or 270.
    pub rotate: u32,
    /// Applied after `rotate`.
    pub flip: Option<Flip>,
    /// Added to the camera's capture times.
    pub time_offset_ms: f64,
    /// A camera that sends nothing for this long is reopened.
    pub timeout_s: f64,
    /// A camera that repeats one frame for this long is reopened; 0 never.
    pub frozen_s: f64,
    /// Notices a covered, blurred or turned camera. It is on by default for live cameras.
    pub tamper: Option<Switch<TamperConfig>>,
    /// Extra runs of the model on parts of the frame, which find smaller objects.
    pub zoom: Option<Switch<ZoomConfig>>,
    /// What `source` or `gstreamer` names.
    #[serde(skip)]
    pub resolved: Source,
    /// What `password_file` held when the rig file was read. An error is kept for the commands that need the camera.
    #[serde(skip)]
    pub password: Option<Result<Password, Error>>,
}

impl Default for CameraConfig {
    fn default() -> Self {
        Self {
            source: None,
            password_file: None,
            gstreamer: None,
            live: None,
            backend: CaptureBackend::Gstreamer,
            width: None,
            height: None,
            format: None,
            fps: None,
            sensor_mode: None,
            repeat: false,
            sensor: None,
            telemetry: None,
            kelvin_per_count: None,
            polarity: SensorPolarity::White,
            window: None,
            window_c: None,
            crop: None,
            rotate: 0,
            flip: None,
            time_offset_ms: 0.0,
            timeout_s: 3.0,
            frozen_s: 10.0,
            tamper: None,
            zoom: None,
            resolved: Source::default(),
            password: None,
        }
    }
}

impl CameraConfig {
    pub(super) fn complete(&mut self, camera: Camera, folder: &Path) -> Checked {
        self.resolved = self.resolve_source(folder)?;
        self.read_password(camera, folder)?;
        self.check_ranges()?;
        self.check_window()?;
        self.check_crop()?;
        self.zoom().as_ref().map_or(Ok(()), ZoomConfig::check)?;
        if self.live.is_some() && self.gstreamer.is_none() {
            return Err(InvalidValue::at("live", "this is only for a `gstreamer` pipeline; remove it"));
        }
        if self.sensor_mode.is_some() && !matches!(self.resolved, Source::Csi(_)) {
            return Err(InvalidValue::at("sensor_mode", "this is only for a csi:// source; remove it"));
        }
        if self.backend == CaptureBackend::Nokhwa {
            self.check_nokhwa_can_read()?;
        }
        let has_infrared_keys = self.sensor.is_some() || self.telemetry.is_some() || self.kelvin_per_count.is_some();
        if camera == Camera::Visible && has_infrared_keys {
            let message = "`sensor`, `telemetry` and `kelvin_per_count` belong to the infrared camera; move them";
            return Err(InvalidValue::at("sensor", message));
        }
        Ok(())
    }

    fn resolve_source(&self, folder: &Path) -> Result<Source, InvalidValue> {
        match (&self.source, &self.gstreamer) {
            (Some(source), None) => {
                Source::parse(source, folder).map_err(|error| InvalidValue::from_error("source", error))
            }
            (None, Some(pipeline)) => {
                Source::parse_pipeline(pipeline).map_err(|why| InvalidValue::at("gstreamer", why))
            }
            (None, None) => Err(InvalidValue::in_section("the camera has no `source`; add one, such as csi://0")),
            (Some(_), Some(_)) => {
                Err(InvalidValue::at("gstreamer", "a camera has a `source` or a `gstreamer` pipeline; remove one"))
            }
        }
    }

    fn read_password(&mut self, camera: Camera, folder: &Path) -> Checked {
        let Some(file) = &mut self.password_file else { return Ok(()) };
        self.resolved.check_takes_password().map_err(|fix| InvalidValue::at("password_file", fix))?;
        file.complete(folder);
        let line = file.line().map_err(|error| error.about(format_args!("`cameras.{camera}.password_file`")));
        self.password = Some(line.map(Password));
        Ok(())
    }

    /// The password from `password_file`, if there is that key.
    pub fn password(&self) -> Result<Option<&str>, Error> {
        match &self.password {
            Some(Ok(password)) => Ok(Some(&password.0)),
            Some(Err(error)) => Err(error.clone()),
            None => Ok(None),
        }
    }

    /// Whether the password is one that only systemd provides, and this process was given none.
    pub fn awaits_credential(&self) -> bool {
        self.password_file.as_ref().is_some_and(SecretFile::awaits_credential)
    }

    fn check_ranges(&self) -> Checked {
        in_range("width", self.width, 1..=Size::MAX_SIDE)?;
        in_range("height", self.height, 1..=Size::MAX_SIDE)?;
        in_range("fps", self.fps, 0.01..=1000.0)?;
        in_range("kelvin_per_count", self.kelvin_per_count, 0.001..=1.0)?;
        in_range("time_offset_ms", self.time_offset_ms, -5000.0..=5000.0)?;
        in_range("timeout_s", self.timeout_s, 0.1..=3600.0)?;
        in_range("frozen_s", self.frozen_s, 0.0..=86_400.0)?;
        in_range("tamper.for_s", self.tamper().map(|tamper| tamper.for_s), 1.0..=3600.0)?;
        if !matches!(self.rotate, 0 | 90 | 180 | 270) {
            return Err(InvalidValue::at(
                "rotate",
                "write 0, 90, 180 or 270; `pitviper calibrate` handles small angles",
            ));
        }
        Ok(())
    }

    fn check_window(&self) -> Checked {
        if self.window.is_some() && self.window_c.is_some() {
            return Err(InvalidValue::at("window_c", "a camera has a `window` or a `window_c`; remove one"));
        }
        for (key, window, range) in
            [("window", self.window, 0.0..=65_535.0), ("window_c", self.window_c, -273.15..=3000.0)]
        {
            let Some([low, high]) = window else { continue };
            in_range(key, low, range.clone())?;
            in_range(key, high, range)?;
            if low >= high {
                return Err(InvalidValue::at(key, "write the lower end first, and a higher one after it"));
            }
        }
        Ok(())
    }

    fn check_crop(&self) -> Checked {
        let Some([left, top, right, bottom]) = self.crop else { return Ok(()) };
        in_range("crop", right, 1..=self.width.unwrap_or(Size::MAX_SIDE))?;
        in_range("crop", bottom, 1..=self.height.unwrap_or(Size::MAX_SIDE))?;
        if left >= right || top >= bottom {
            return Err(InvalidValue::at(
                "crop",
                "write the left, top, right and bottom edges, not a width and a height",
            ));
        }
        Ok(())
    }

    fn check_nokhwa_can_read(&self) -> Checked {
        if !matches!(self.resolved, Source::V4l2(_)) {
            return Err(InvalidValue::at("backend", "nokhwa reads only V4L2 devices; remove this"));
        }
        let sensor_is_16_bit = matches!(self.sensor, Some(Sensor::Boson | Sensor::Lepton));
        let format_is_readable =
            matches!(self.format, None | Some(Format::Yuyv | Format::Nv12 | Format::Mjpeg | Format::Rgb));
        if sensor_is_16_bit || !format_is_readable {
            let message = "nokhwa reads only yuyv, nv12, rgb and mjpeg; remove this to use GStreamer";
            return Err(InvalidValue::at("backend", message));
        }
        Ok(())
    }

    /// Whether the source has an end, and can be read at any speed.
    pub fn is_recording(&self) -> bool {
        matches!(self.resolved, Source::Video(_) | Source::Pictures(_) | Source::Simulated) || self.live == Some(false)
    }

    /// Whether the frames are unrelated images.
    pub fn is_stills(&self) -> bool {
        matches!(self.resolved, Source::Pictures(_)) && self.fps.is_none()
    }

    /// The settings of the tamper watch, if it is on.
    pub fn tamper(&self) -> Option<TamperConfig> {
        self.tamper.clone().unwrap_or(Switch::Plain(!self.is_recording())).settings()
    }

    /// The settings of the closer looks, if they are on.
    pub fn zoom(&self) -> Option<ZoomConfig> {
        self.zoom.clone()?.settings()
    }

    /// `rotate` and `flip` together.
    pub fn orientation(&self) -> Orientation {
        let mut quarter_turns = self.rotate / 90;
        if self.flip == Some(Flip::Vertical) {
            // A vertical flip is a half turn and a mirror.
            quarter_turns += 2;
        }
        Orientation { quarter_turns: (quarter_turns % 4) as u8, mirrored: self.flip.is_some() }
    }

    /// The size of the frames after `rotate`, if the rig file gives a `crop`, or both `width` and `height`.
    pub fn upright_size(&self) -> Option<Size> {
        let captured = match self.crop {
            Some([left, top, right, bottom]) => Size::new(right - left, bottom - top),
            None => Size::new(self.width?, self.height?),
        };
        Some(self.orientation().upright_size(captured))
    }
}
