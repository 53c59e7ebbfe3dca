//! Reads a TIFF of measurements, whose samples are floating-point, signed or 32-bit, as 16-bit grey.
//!
//! Such a file does not state its units, so they are told from its median. Degrees Celsius and kelvin both become
//! hundredths of a kelvin, and counts stay as they are.

use std::io::{self, Cursor};

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer};
use tiff::decoder::{Decoder, DecodingResult};
use tiff::tags::Tag;
use tiff::{ColorType, TiffResult};

use crate::domain::Size;

const UNSIGNED_SAMPLES: u16 = 1;
const FLOAT_SAMPLES: u16 = 3;
const PLANAR: u16 = 2;

const LEVELS_PER_KELVIN: f32 = 100.0;
const ZERO_CELSIUS_LEVEL: f32 = 27_315.0;
/// A floating-point median from here on is in kelvin, and from the next on in counts.
const LEAST_KELVIN: f32 = 150.0;
const LEAST_FLOAT_COUNTS: f32 = 655.0;
/// Fractions from 0 to 1 get the scale of a 14-bit sensor.
const FRACTION_SCALE: f32 = 16_383.0;
/// A signed median in this range is in hundredths of a degree Celsius. A lower one is of counts less 32,768.
const SIGNED_CELSIUS: std::ops::Range<f32> = -10_000.0..5000.0;
/// Mapping tools mark a hole in floating-point data with a number below this, such as -9999.
const LEAST_FLOAT: f32 = -273.15;

/// The upright picture, or `None` for an ordinary picture, which the `image` crate reads.
pub fn decode_measurements(bytes: &[u8]) -> TiffResult<Option<DynamicImage>> {
    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    let formats = decoder.find_tag_unsigned_vec::<u16>(Tag::SampleFormat)?.unwrap_or_default();
    let format = formats.first().copied().unwrap_or(UNSIGNED_SAMPLES);
    let colour = decoder.colortype()?;
    let is_multiband = matches!(colour, ColorType::Multiband { bit_depth: 16.., .. });
    if format == UNSIGNED_SAMPLES && colour.bit_depth() <= 16 && !is_multiband {
        return Ok(None);
    }
    let (width, height) = decoder.dimensions()?;
    let size = Size::new(width, height);
    if !size.is_valid() {
        return Err(io::Error::other(format!("{size} is outside the limit of {} a side", Size::MAX_SIDE)).into());
    }
    // Of a planar file, this reads the first plane. The decoder refuses more than 256 MiB.
    let samples = to_floats(decoder.read_image()?);
    let channels = (samples.len() / size.area()).max(1);
    let is_planar = decoder.find_tag_unsigned(Tag::PlanarConfiguration)? == Some(PLANAR);
    let is_rgb = matches!(colour, ColorType::RGB(32) | ColorType::RGBA(32));
    if is_rgb && format == FLOAT_SAMPLES && !is_planar && has_colour(&samples, channels) {
        return Ok(None);
    }
    let values = samples.into_iter().step_by(channels).collect();
    let levels = to_levels(values, format).ok_or_else(|| io::Error::other("none of its samples is a number"))?;
    let grey = ImageBuffer::from_raw(width, height, levels).ok_or_else(|| io::Error::other("it is cut short"))?;
    let mut decoded = DynamicImage::ImageLuma16(grey);
    let orientation = decoder.find_tag_unsigned(Tag::Orientation)?.and_then(Orientation::from_exif);
    decoded.apply_orientation(orientation.unwrap_or(Orientation::NoTransforms));
    Ok(Some(decoded))
}

fn to_floats(samples: DecodingResult) -> Vec<f32> {
    match samples {
        DecodingResult::F16(samples) => samples.into_iter().map(f32::from).collect(),
        DecodingResult::F32(samples) => samples,
        DecodingResult::F64(samples) => samples.into_iter().map(|sample| sample as f32).collect(),
        DecodingResult::I8(samples) => samples.into_iter().map(f32::from).collect(),
        DecodingResult::I16(samples) => samples.into_iter().map(f32::from).collect(),
        DecodingResult::I32(samples) => samples.into_iter().map(|sample| sample as f32).collect(),
        DecodingResult::I64(samples) => samples.into_iter().map(|sample| sample as f32).collect(),
        DecodingResult::U8(samples) => samples.into_iter().map(f32::from).collect(),
        DecodingResult::U16(samples) => samples.into_iter().map(f32::from).collect(),
        DecodingResult::U32(samples) => samples.into_iter().map(|sample| sample as f32).collect(),
        DecodingResult::U64(samples) => samples.into_iter().map(|sample| sample as f32).collect(),
    }
}

fn has_colour(samples: &[f32], channels: usize) -> bool {
    let differs = |pixel: &[f32]| pixel.iter().take(3).any(|&sample| (sample - pixel[0]).abs() > 0.0);
    samples.chunks_exact(channels).any(differs)
}

/// `None` if there is nothing but holes.
fn to_levels(values: Vec<f32>, format: u16) -> Option<Vec<u16>> {
    let is_hole = |value: f32| !value.is_finite() || (format == FLOAT_SAMPLES && value < LEAST_FLOAT);
    let mut measured: Vec<f32> = values.iter().copied().filter(|&value| !is_hole(value)).collect();
    if measured.is_empty() {
        return None;
    }
    let middle = measured.len() / 2;
    let (_, &mut median, _) = measured.select_nth_unstable_by(middle, f32::total_cmp);
    let units = Units::of(&measured, median, format);
    // A single hole takes its neighbour's value. A larger one takes the median, which draws no attention.
    let mut filling = median;
    let mut levels = Vec::with_capacity(values.len());
    for value in values {
        levels.push(units.level(if is_hole(value) { filling } else { value }));
        filling = if is_hole(value) { median } else { value };
    }
    Some(levels)
}

/// How a file's values become levels.
struct Units {
    gain: f32,
    offset: f32,
}

impl Units {
    fn of(values: &[f32], median: f32, format: u16) -> Self {
        let is_float = format == FLOAT_SAMPLES;
        let is_signed = !is_float && format != UNSIGNED_SAMPLES;
        if is_float && values.iter().all(|value| (0.0..=1.0).contains(value)) {
            Self { gain: FRACTION_SCALE, offset: 0.0 }
        } else if is_float && median < LEAST_KELVIN {
            Self { gain: LEVELS_PER_KELVIN, offset: ZERO_CELSIUS_LEVEL }
        } else if is_float && median < LEAST_FLOAT_COUNTS {
            Self { gain: LEVELS_PER_KELVIN, offset: 0.0 }
        } else if is_signed && median < SIGNED_CELSIUS.start {
            Self { gain: 1.0, offset: -f32::from(i16::MIN) }
        } else if is_signed && SIGNED_CELSIUS.contains(&median) {
            Self { gain: 1.0, offset: ZERO_CELSIUS_LEVEL }
        } else if median > f32::from(u16::MAX) {
            // Too large for counts, as thousandths of a kelvin are. Tenfold steps keep a series of files on one scale.
            let digits_over = (median / f32::from(u16::MAX)).log10().ceil();
            Self { gain: 0.1_f32.powf(digits_over), offset: 0.0 }
        } else {
            Self { gain: 1.0, offset: 0.0 }
        }
    }

    /// A value beyond the scale saturates.
    fn level(&self, value: f32) -> u16 {
        (value * self.gain + self.offset).round() as u16
    }
}
