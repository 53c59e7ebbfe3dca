//! A frame with its times and orientation, and the set of frames that makes one message.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Camera, FrameSizes, Homography, Image, PerCamera, PixelFormat, Size, Symptom, Timestamp, word_enum};

const ZERO_CELSIUS_IN_KELVIN: f32 = 273.15;

/// The sensor levels that are shown as black and as white.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub low: f32,
    pub high: f32,
}

/// Turns a 16-bit level into a temperature.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Radiometry {
    pub kelvin_per_count: f32,
}

impl Radiometry {
    pub fn celsius(self, level: u16) -> f32 {
        f32::from(level) * self.kelvin_per_count - ZERO_CELSIUS_IN_KELVIN
    }
}

/// How the sensor's image is turned upright: clockwise quarter turns, then a left-right mirror.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Orientation {
    /// From 0 to 3.
    pub quarter_turns: u8,
    pub mirrored: bool,
}

impl Orientation {
    pub fn upright_size(self, sensor: Size) -> Size {
        if self.quarter_turns % 2 == 1 { Size::new(sensor.height, sensor.width) } else { sensor }
    }

    /// From pixels of the upright image to pixels of the sensor.
    pub fn to_sensor(self, sensor: Size) -> Homography {
        let width = f64::from(sensor.width);
        let height = f64::from(sensor.height);
        let [x_row, y_row] = match self.quarter_turns % 4 {
            0 => [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]],
            1 => [[0.0, 1.0, 0.0], [-1.0, 0.0, height]],
            2 => [[-1.0, 0.0, width], [0.0, -1.0, height]],
            _ => [[0.0, -1.0, width], [1.0, 0.0, 0.0]],
        };
        let turn = Homography::from_rows([x_row, y_row, [0.0, 0.0, 1.0]]);
        if !self.mirrored {
            return turn;
        }
        let upright_width = f64::from(self.upright_size(sensor).width);
        let mirror = Homography::scale_and_shift([-1.0, 1.0], [upright_width, 0.0]);
        mirror.then(&turn)
    }
}

/// One image from one camera, with what later stages need to know about it.
#[derive(Clone, Debug)]
pub struct Frame {
    pub image: Image,
    pub orientation: Orientation,
    /// Counts the camera's frames from 0, dropped ones included.
    pub index: u64,
    /// The file's name, for a frame from a folder.
    pub file: Option<Arc<str>>,
    /// Unrelated to the frames before it, so nothing is carried over.
    pub still: bool,
    /// When the scene looked like this. For a replayed recording, its place on the recording's time line.
    pub captured: Timestamp,
    /// When it was ready for pairing.
    pub arrived: Timestamp,
    /// From capture, or the start of decoding, to `arrived`.
    pub capture_latency: Duration,
    /// The camera's usual time between frames.
    pub interval: Duration,
    /// Set for infrared and 16-bit frames, which are shown in grey through it.
    pub window: Option<Window>,
    /// Whether high levels are hot, low levels are hot (`Some(false)`), or the sensor is not thermal (`None`).
    pub white_hot: Option<bool>,
    /// Set if the levels are temperatures.
    pub radiometry: Option<Radiometry>,
    /// What the capture stage found wrong with the camera or its settings, though the frame can be used.
    pub symptom: Option<Arc<Symptom>>,
}

impl Frame {
    /// An upright still, captured now.
    pub fn new(image: Image) -> Self {
        let now = Timestamp::now();
        let full_range = Window { low: 0.0, high: f32::from(u16::MAX) };
        let window = if image.format() == PixelFormat::Gray16 { Some(full_range) } else { None };
        Self {
            window,
            image,
            orientation: Orientation::default(),
            index: 0,
            file: None,
            still: true,
            captured: now,
            arrived: now,
            capture_latency: Duration::ZERO,
            interval: Duration::from_secs(1),
            white_hot: None,
            radiometry: None,
            symptom: None,
        }
    }

    /// The size of the upright image, in whose pixels all boxes are given.
    pub fn size(&self) -> Size {
        self.orientation.upright_size(self.image.size())
    }

    /// From upright pixels to those of [`Self::image`].
    pub fn to_sensor(&self) -> Homography {
        self.orientation.to_sensor(self.image.size())
    }
}

word_enum! {
    /// Why a captured frame is in no message.
    DropCause {
        /// A newer frame came before the detector was free.
        Busy = "busy",
        /// No frame of the other camera was near enough in time.
        Skew = "skew",
        RateCap = "rate_cap",
        /// No model was ready.
        NoModel = "no_model",
    }
}

/// One camera's frame in a [`FrameSet`].
#[derive(Clone, Debug)]
pub struct Slot {
    pub frame: Frame,
    /// The frame was already part of an earlier set.
    pub reused: bool,
}

/// The frames that make one message. At least one is present and not reused.
pub type FrameSet = PerCamera<Option<Slot>>;

impl FrameSet {
    /// A set in which no frame is reused.
    pub fn fresh(visible: Option<Frame>, infrared: Option<Frame>) -> Self {
        let slot = |frame| Slot { frame, reused: false };
        Self { visible: visible.map(slot), infrared: infrared.map(slot) }
    }

    /// The newest frame's capture time.
    pub fn captured(&self) -> Timestamp {
        self.present().map(|(_, slot)| slot.frame.captured).max().unwrap_or_default()
    }

    /// The time between the two captures, if there are two.
    pub fn skew(&self) -> Option<Duration> {
        let (visible, infrared) = self.both()?;
        Some(visible.frame.captured.distance(infrared.frame.captured))
    }

    /// The upright size of each frame.
    pub fn sizes(&self) -> FrameSizes {
        PerCamera::from_fn(|camera| self[camera].as_ref().map(|slot| slot.frame.size()))
    }

    /// The same frames in memory of their own, which lets go of the cameras' buffers.
    pub fn copied(mut self) -> Self {
        for slot in [&mut self.visible, &mut self.infrared].into_iter().flatten() {
            slot.frame.image = slot.frame.image.copied();
        }
        self
    }

    /// The same set, as if the other camera were lost.
    pub fn only(&self, camera: Camera) -> Self {
        let mut set = self.clone();
        set[camera.other()] = None;
        set
    }

    pub fn is_still(&self) -> bool {
        self.present().all(|(_, slot)| slot.frame.still)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_upright_top_left_corner_comes_from_the_right_sensor_corner() {
        let corner = |orientation: Orientation| orientation.to_sensor(Size::new(40, 30)).point([0.0, 0.0]);
        assert_eq!(corner(Orientation { quarter_turns: 1, mirrored: false }), [0.0, 30.0]);
        assert_eq!(corner(Orientation { quarter_turns: 2, mirrored: false }), [40.0, 30.0]);
        assert_eq!(corner(Orientation { quarter_turns: 3, mirrored: false }), [40.0, 0.0]);
        assert_eq!(corner(Orientation { quarter_turns: 0, mirrored: true }), [40.0, 0.0]);
        assert_eq!(corner(Orientation { quarter_turns: 1, mirrored: true }), [0.0, 0.0]);
    }
}
