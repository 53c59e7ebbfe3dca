use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Source;
use super::yaml::{Checked, Problem, in_range};
use crate::domain::word_enum;
use crate::domain::{Camera, Orientation, Size};

word_enum! {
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
    Flip {
        Horizontal = "horizontal",
        Vertical = "vertical",
    }
}

word_enum! {
    CaptureBackend {
        Gstreamer = "gstreamer",
        Nokhwa = "nokhwa",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CameraConfig {
    /// `csi://N`, a V4L2 device, `rtsp://...`, a video file, a folder of pictures, or `simulated://`.
    pub source: Option<String>,
    /// In place of `source`: any pipeline, to which the daemon adds its sink.
    pub gstreamer: Option<String>,
    /// `false` makes a `gstreamer` pipeline a recording.
    pub live: Option<bool>,
    pub backend: CaptureBackend,
    pub width: Option<u32>,
    pub height: Option<u32>,
    pub format: Option<Format>,
    /// The rate to ask for. It makes a folder a sequence.
    pub fps: Option<f64>,
    /// A recording starts again at its end.
    #[serde(rename = "loop")]
    pub repeat: bool,
    pub sensor: Option<Sensor>,
    pub telemetry: Option<Telemetry>,
    /// For a radiometric 16-bit sensor: the temperature step of one count.
    pub kelvin_per_count: Option<f32>,
    pub polarity: SensorPolarity,
    /// Degrees clockwise: 0, 90, 180 or 270.
    pub rotate: u32,
    /// Applied after `rotate`.
    pub flip: Option<Flip>,
    /// Added to the camera's capture times.
    pub time_offset_ms: f64,
    /// A camera that sends nothing for this long is reopened.
    pub timeout_s: f64,
    /// A camera that repeats one picture for this long is reopened; 0 never.
    pub frozen_s: f64,
    #[serde(skip)]
    pub resolved: Source,
}

impl Default for CameraConfig {
    fn default() -> Self {
        Self {
            source: None,
            gstreamer: None,
            live: None,
            backend: CaptureBackend::Gstreamer,
            width: None,
            height: None,
            format: None,
            fps: None,
            repeat: false,
            sensor: None,
            telemetry: None,
            kelvin_per_count: None,
            polarity: SensorPolarity::White,
            rotate: 0,
            flip: None,
            time_offset_ms: 0.0,
            timeout_s: 3.0,
            frozen_s: 10.0,
            resolved: Source::default(),
        }
    }
}

impl CameraConfig {
    pub(super) fn complete(&mut self, camera: Camera, folder: &Path) -> Checked {
        self.resolved = match (&self.source, self.gstreamer.as_deref().map(str::trim)) {
            (Some(source), None) => Source::parse(source, folder).map_err(|why| Problem::at("source", why))?,
            (None, Some(pipeline))
                if pipeline.is_empty()
                    || pipeline.rsplit('!').next().is_some_and(|last| {
                        last.split_whitespace().next().is_none_or(|element| element.ends_with("sink"))
                    }) =>
            {
                return Err(Problem::at(
                    "gstreamer",
                    "end the pipeline with the element that gives the frames; pitviper adds the sink",
                ));
            }
            (None, Some(pipeline)) => Source::Pipeline(pipeline.into()),
            (None, None) => return Err(Problem::at("", "the camera has no `source`; add one, such as csi://0")),
            (Some(_), Some(_)) => {
                return Err(Problem::at("gstreamer", "a camera has a `source` or a `gstreamer` pipeline; remove one"));
            }
        };
        in_range("width", self.width, 1..=Size::MAX_SIDE)?;
        in_range("height", self.height, 1..=Size::MAX_SIDE)?;
        in_range("fps", self.fps, 0.01..=1000.0)?;
        in_range("kelvin_per_count", self.kelvin_per_count, 0.001..=1.0)?;
        in_range("time_offset_ms", self.time_offset_ms, -5000.0..=5000.0)?;
        in_range("timeout_s", self.timeout_s, 0.1..=3600.0)?;
        in_range("frozen_s", self.frozen_s, 0.0..=86_400.0)?;
        let thermal = self.sensor.is_some() || self.telemetry.is_some() || self.kelvin_per_count.is_some();
        let mistakes = [
            (
                "rotate",
                !matches!(self.rotate, 0 | 90 | 180 | 270),
                "write 0, 90, 180 or 270; `pitviper calibrate` handles small angles",
            ),
            (
                "live",
                self.live.is_some() && self.gstreamer.is_none(),
                "this is only for a `gstreamer` pipeline; remove it",
            ),
            (
                "backend",
                self.backend == CaptureBackend::Nokhwa && !matches!(self.resolved, Source::V4l2(_)),
                "nokhwa reads only V4L2 devices; remove this",
            ),
            (
                "backend",
                self.backend == CaptureBackend::Nokhwa
                    && (matches!(self.sensor, Some(Sensor::Boson | Sensor::Lepton))
                        || !matches!(
                            self.format,
                            None | Some(Format::Yuyv | Format::Nv12 | Format::Mjpeg | Format::Rgb)
                        )),
                "nokhwa reads only yuyv, nv12, rgb and mjpeg; remove this to use GStreamer",
            ),
            (
                "sensor",
                thermal && camera == Camera::Visible,
                "`sensor`, `telemetry` and `kelvin_per_count` belong to the infrared camera; move them",
            ),
        ];
        mistakes.into_iter().find(|(_, wrong, _)| *wrong).map_or(Ok(()), |(key, _, why)| Err(Problem::at(key, why)))
    }

    /// Whether the source has an end, and can be read at any speed.
    pub fn is_recording(&self) -> bool {
        matches!(self.resolved, Source::Video(_) | Source::Pictures(_) | Source::Simulated) || self.live == Some(false)
    }

    /// Whether the frames are unrelated pictures.
    pub fn is_stills(&self) -> bool {
        matches!(self.resolved, Source::Pictures(_)) && self.fps.is_none()
    }

    pub fn orientation(&self) -> Orientation {
        // A vertical flip is a half turn and a mirror.
        let extra = if self.flip == Some(Flip::Vertical) { 2 } else { 0 };
        Orientation { quarter_turns: ((self.rotate / 90 + extra) % 4) as u8, mirrored: self.flip.is_some() }
    }

    pub fn upright_size(&self) -> Option<Size> {
        Some(self.orientation().upright_size(Size::new(self.width?, self.height?)))
    }
}
