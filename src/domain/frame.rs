use std::sync::Arc;
use std::time::Duration;

use super::{Homography, Image, PerCamera, PixelFormat, Size, Timestamp, word_enum};

/// The sensor levels that are shown as black and as white.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub low: f32,
    pub high: f32,
}

/// Turns a 16-bit level into a temperature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Radiometry {
    pub kelvin_per_count: f32,
}

impl Radiometry {
    pub fn celsius(self, level: u16) -> f32 {
        f32::from(level) * self.kelvin_per_count - 273.15
    }
}

/// How the sensor's picture is turned upright: clockwise quarter turns, then a left-right mirror.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orientation {
    pub quarter_turns: u8,
    pub mirrored: bool,
}

impl Orientation {
    pub fn upright_size(self, sensor: Size) -> Size {
        if self.quarter_turns % 2 == 1 { Size::new(sensor.height, sensor.width) } else { sensor }
    }

    /// From pixels of the upright picture to pixels of the sensor.
    pub fn to_sensor(self, sensor: Size) -> Homography {
        let (width, height) = (f64::from(sensor.width), f64::from(sensor.height));
        let [x, y] = match self.quarter_turns % 4 {
            0 => [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]],
            1 => [[0.0, 1.0, 0.0], [-1.0, 0.0, height]],
            2 => [[-1.0, 0.0, width], [0.0, -1.0, height]],
            _ => [[0.0, -1.0, width], [1.0, 0.0, 0.0]],
        };
        let turn = Homography::from_rows([x, y, [0.0, 0.0, 1.0]]);
        let mirror = Homography::scale_and_shift([-1.0, 1.0], [f64::from(self.upright_size(sensor).width), 0.0]);
        if self.mirrored { mirror.then(&turn) } else { turn }
    }
}

/// One picture from one camera, with what later stages need to know about it.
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
    pub radiometry: Option<Radiometry>,
}

impl Frame {
    /// An upright still, captured now.
    pub fn new(image: Image) -> Self {
        let now = Timestamp::now();
        Self {
            window: (image.format() == PixelFormat::Gray16).then_some(Window { low: 0.0, high: 65535.0 }),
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
        }
    }

    /// The size of the upright picture, in whose pixels all boxes are given.
    pub fn size(&self) -> Size {
        self.orientation.upright_size(self.image.size())
    }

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

#[derive(Clone, Debug)]
pub struct Slot {
    pub frame: Frame,
    /// The frame was already part of an earlier set.
    pub reused: bool,
}

/// The frames that make one message. At least one is present and not reused.
pub type FrameSet = PerCamera<Option<Slot>>;

impl FrameSet {
    pub fn fresh(visible: Option<Frame>, infrared: Option<Frame>) -> Self {
        let slot = |frame| Slot { frame, reused: false };
        Self { visible: visible.map(slot), infrared: infrared.map(slot) }
    }

    /// The newest frame's capture time.
    pub fn captured(&self) -> Timestamp {
        self.present().map(|(_, slot)| slot.frame.captured).max().unwrap_or_default()
    }

    pub fn skew(&self) -> Option<Duration> {
        self.both().map(|(visible, infrared)| visible.frame.captured.distance(infrared.frame.captured))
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
        let corner = |quarter_turns, mirrored| {
            Orientation { quarter_turns, mirrored }.to_sensor(Size::new(40, 30)).point([0.0, 0.0])
        };
        assert_eq!(corner(1, false), [0.0, 30.0]);
        assert_eq!(corner(2, false), [40.0, 30.0]);
        assert_eq!(corner(3, false), [40.0, 0.0]);
        assert_eq!(corner(0, true), [40.0, 0.0]);
        assert_eq!(corner(1, true), [0.0, 0.0]);
    }
}
