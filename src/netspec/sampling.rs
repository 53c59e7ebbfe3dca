//! How one image is read into a tensor: from where, and with what change of colour.

use crate::domain::{Colour, Frame, Homography, Image, PixelFormat, Polarity, Size, Window};

/// The levels of black and white in video's limited range, and in the full range.
const LIMITED_RANGE: Window = Window { low: 16.0, high: 235.0 };
const FULL_RANGE: Window = Window { low: 0.0, high: 255.0 };

/// The levels of black and white in an 8-bit image.
pub fn stored_range(image: &Image) -> Window {
    if image.format().is_yuv() && !image.colour.full_range { LIMITED_RANGE } else { FULL_RANGE }
}

/// How the levels of a thermal image become greys.
#[derive(Clone, Copy)]
pub struct Shading {
    /// Whether 8-bit frames are stretched too, as 16-bit ones always are.
    pub stretched: bool,
    pub hot_dark: bool,
}

impl From<Polarity> for Shading {
    fn from(polarity: Polarity) -> Self {
        let hot_dark = polarity == Polarity::HotDark;
        Self { stretched: hot_dark, hot_dark }
    }
}

/// How a stored pixel becomes red, green and blue, each from 0 to 255.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    /// They are stored as such.
    None,
    /// Only the pixel's level is used: `grey = level * gain + bias`.
    Grey { gain: f32, bias: f32 },
    /// The terms of the YUV matrix.
    Yuv { luma_floor: f32, luma_gain: f32, red_v: f32, green_u: f32, green_v: f32, blue_u: f32 },
}

impl Conversion {
    fn of(frame: &Frame, shading: Shading) -> Self {
        let format = frame.image.format();
        let range = stored_range(&frame.image);
        let window = match (format, frame.window) {
            (PixelFormat::Gray16, window) => window,
            (_, Some(_)) if !shading.stretched => Some(range),
            (PixelFormat::Gray8, None) => Some(range),
            (_, window) => window,
        };
        match window {
            Some(Window { low, high }) => {
                let gain = 255.0 / (high - low).max(f32::EPSILON);
                let inverted = frame.white_hot == Some(shading.hot_dark);
                if inverted {
                    Self::Grey { gain: -gain, bias: high * gain }
                } else {
                    Self::Grey { gain, bias: -low * gain }
                }
            }
            None if format.is_yuv() => Self::from_yuv(frame.image.colour),
            None => Self::None,
        }
    }

    fn from_yuv(colour: Colour) -> Self {
        let Colour { kr, kb, full_range } = colour;
        let range = if full_range { FULL_RANGE } else { LIMITED_RANGE };
        let chroma_gain = if full_range { 1.0 } else { 255.0 / 224.0 };
        let red_v = 2.0 * (1.0 - kr) * chroma_gain;
        let blue_u = 2.0 * (1.0 - kb) * chroma_gain;
        let kg = 1.0 - kr - kb;
        Self::Yuv {
            luma_floor: range.low,
            luma_gain: 255.0 / (range.high - range.low),
            red_v,
            green_u: -blue_u * kb / kg,
            green_v: -red_v * kr / kg,
            blue_u,
        }
    }

    pub fn is_grey(&self) -> bool {
        matches!(self, Self::Grey { .. })
    }
}

/// An image, and how it is read into a tensor.
#[derive(Clone)]
pub struct SampledImage {
    pub image: Image,
    /// The homography from tensor pixels to the sensor's pixels, by rows.
    pub to_sensor: [[f32; 3]; 3],
    pub conversion: Conversion,
}

/// The first and the second image of a run. Either may be missing.
pub type SampledImages = [Option<SampledImage>; 2];

impl SampledImage {
    /// `to_frame` maps tensor pixels to the upright frame's pixels.
    pub fn new(frame: &Frame, to_frame: &Homography, shading: Shading) -> Self {
        let to_sensor = to_frame.then(&frame.to_sensor());
        Self {
            image: frame.image.clone(),
            to_sensor: to_sensor.rows.map(|row| row.map(|value| value as f32)),
            conversion: Conversion::of(frame, shading),
        }
    }

    /// Without the pixels that a tensor of this size does not show, which then need not be copied for the GPU. The
    /// map must be one without perspective.
    pub(super) fn trimmed(self, tensor: Size) -> Self {
        /// Interpolation and chroma reach this far.
        const REACH: f32 = 2.0;
        let to_sensor = Homography::from_rows(self.to_sensor.map(|row| row.map(f64::from)));
        let shown = to_sensor.bounds(&tensor.bounds()).grown(REACH).within(&self.image.size().bounds());
        // Even edges keep each chroma sample with its pixels.
        let left = shown.left as u32 & !1;
        let top = shown.top as u32 & !1;
        let Ok(image) = self.image.cropped([left, top, shown.right.ceil() as u32, shown.bottom.ceil() as u32]) else {
            return self;
        };
        let shift = Homography::scale_and_shift([1.0; 2], [-f64::from(left), -f64::from(top)]);
        let to_sensor = to_sensor.then(&shift).rows.map(|row| row.map(|value| value as f32));
        Self { image, to_sensor, ..self }
    }
}
