//! Finds the levels of a thermal scene, without what would take the contrast from its people: a dead border, or a
//! fire and its glow. An ordinary picture keeps its plain percentiles.

use super::grid::SampleGrid;
use super::window::Percentiles;
use crate::domain::{Frame, PixelFormat};

/// A region is left out only if that narrows the window to less than this share.
const WORTHWHILE_WIDTH: f32 = 0.9;
/// Black and white in 8-bit video of limited range.
const LIMITED_BLACK: u16 = 16;
const LIMITED_WHITE: u16 = 235;
/// Compression moves the levels of a flat 8-bit region by about this much.
const COMPRESSION_NOISE: u16 = 5;
/// A 16-bit level under this share of the median is black, which allows for noise on a dead border.
const BLACK_SHARE: f32 = 1.0 / 64.0;
/// The share of the picture that must remain beside a black border. A flat region of any other level may be the
/// scene's background, so more must remain beside that.
const LEAST_BESIDE_BLACK: f32 = 0.25;
const LEAST_BESIDE_FLAT: f32 = 0.5;
/// No sensor with more than 8 bits has a smaller scale.
const SMALLEST_SCALE: u32 = 1 << 12;
/// Nothing this hot is a person.
const FIRE_CELSIUS: f32 = 60.0;

/// In unknown units, a region that is not saturated is taken for a fire only if it makes the window this many counts
/// wide, and this many times wider than the rest needs.
const FIRE_COUNTS: f32 = 2048.0;
const FIRE_RATIO: f32 = 5.0;
/// It may still be a person in the cold, so the window keeps this many counts, and this much room over the rest.
const DOUBTFUL_COUNTS: f32 = 512.0;
const DOUBTFUL_RATIO: f32 = 1.2;

/// `plain` holds the percentiles of `samples`, which were taken from `frame`.
pub fn scene_levels(mut samples: SampleGrid, plain: Percentiles, frame: &Frame) -> Percentiles {
    if frame.white_hot != Some(false) || frame.radiometry.is_some() {
        return white_hot_levels(&samples, plain, frame);
    }
    let top = if is_16_bit(frame) { u16::MAX } else { u8::MAX.into() };
    let mirrored = |levels: Percentiles| Percentiles {
        low: f32::from(top) - levels.high,
        median: f32::from(top) - levels.median,
        high: f32::from(top) - levels.low,
    };
    for level in &mut samples.levels {
        *level = top - *level;
    }
    mirrored(white_hot_levels(&samples, mirrored(plain), frame))
}

fn white_hot_levels(samples: &SampleGrid, plain: Percentiles, frame: &Frame) -> Percentiles {
    let mut levels = plain;
    if let Some(living) = without_border(samples, levels, frame) {
        levels = narrower(levels, Percentiles { high: levels.high, ..living });
    }
    if let Some(core) = fire_core(samples, levels, frame) {
        let high = high_beside(samples, core, levels);
        levels = narrower(levels, Percentiles { high, ..levels });
    }
    if frame.radiometry.is_none() && width(levels) > FIRE_COUNTS {
        levels = without_doubtful_fire(samples, levels);
    }
    levels
}

fn is_16_bit(frame: &Frame) -> bool {
    frame.image.format() == PixelFormat::Gray16
}

fn width(levels: Percentiles) -> f32 {
    levels.high - levels.low
}

/// `candidate`, if it is worth the change.
fn narrower(levels: Percentiles, candidate: Percentiles) -> Percentiles {
    let is_worthwhile = width(candidate) > 0.0 && width(candidate) < WORTHWHILE_WIDTH * width(levels);
    if is_worthwhile { candidate } else { levels }
}

/// The percentiles without the flat region at the lowest level, and without its edge, which scaling blurs.
fn without_border(samples: &SampleGrid, levels: Percentiles, frame: &Frame) -> Option<Percentiles> {
    let low = levels.low as u16;
    let black = if is_16_bit(frame) { (levels.median * BLACK_SHARE) as u16 } else { LIMITED_BLACK + COMPRESSION_NOISE };
    let is_black = low <= black;
    let dead_level = if is_16_bit(frame) { low.max(black) } else { low + COMPRESSION_NOISE };
    let dead = samples.cells_where(|level| level <= dead_level);
    // In a living scene's tail, few samples share the level at which the percentile falls.
    let flat_count = dead.iter().filter(|&&cell| samples.levels[cell] == low).count();
    if !is_black && 2 * flat_count < dead.len() {
        return None;
    }
    let mut is_living = vec![true; samples.levels.len()];
    for cell in dead {
        is_living[cell] = false;
        for neighbour in samples.neighbours(cell) {
            is_living[neighbour] = false;
        }
    }
    let living: Vec<u16> =
        (0..is_living.len()).filter(|&cell| is_living[cell]).map(|cell| samples.levels[cell]).collect();
    let least_share = if is_black { LEAST_BESIDE_BLACK } else { LEAST_BESIDE_FLAT };
    if (living.len() as f32) < least_share * is_living.len() as f32 {
        return None;
    }
    // A border lies far below the scene. The scene's own darkest parts have the rest close above them.
    let living = Percentiles::of(living);
    (living.low - levels.low > living.median - living.low).then_some(living)
}

/// The cells that are surely no person: too hot for one, or in a saturated patch.
fn fire_core(samples: &SampleGrid, levels: Percentiles, frame: &Frame) -> Option<Vec<usize>> {
    let core = match frame.radiometry {
        Some(radiometry) => {
            let is_fire = |level| radiometry.celsius(level) > FIRE_CELSIUS;
            if !is_fire(levels.high as u16) || is_fire(levels.median as u16) {
                return None;
            }
            samples.cells_where(is_fire)
        }
        None => {
            let saturated = saturation_level(levels, frame)?;
            let mut cells = samples.cells_where(|level| level >= saturated);
            cells.retain(|&cell| samples.square_reaches(cell, saturated));
            cells
        }
    };
    (!core.is_empty()).then_some(core)
}

/// The level from which a pixel is saturated, if the picture may have such pixels.
fn saturation_level(levels: Percentiles, frame: &Frame) -> Option<u16> {
    let image = &frame.image;
    if !is_16_bit(frame) {
        let is_limited = image.format().is_yuv() && !image.colour.full_range;
        let white = if is_limited { LIMITED_WHITE } else { u8::MAX.into() };
        return Some(white - COMPRESSION_NOISE);
    }
    // The sensor's depth is not known. Its scale ends just below a power of two, even if it was widened from 8 bits.
    let high = levels.high as u32;
    let scale = (high + 1).next_power_of_two().max(SMALLEST_SCALE);
    (high >= scale - scale / 256).then_some(high as u16)
}

/// Narrows the window if one region is far hotter than all the rest.
fn without_doubtful_fire(samples: &SampleGrid, levels: Percentiles) -> Percentiles {
    let halfway = levels.median.midpoint(levels.high);
    let core = samples.cells_where(|level| f32::from(level) > halfway);
    let rest_width = high_beside(samples, core, levels) - levels.low;
    if width(levels) < FIRE_RATIO * rest_width {
        return levels;
    }
    Percentiles { high: levels.low + DOUBTFUL_COUNTS.max(DOUBTFUL_RATIO * rest_width), ..levels }
}

/// The high percentile without a hot `core`, the flames that touch it, and its glow. The glow is whatever can be
/// reached from there by going only to colder cells, so it ends where a person or anything else warm begins.
fn high_beside(samples: &SampleGrid, core: Vec<usize>, levels: Percentiles) -> f32 {
    let median = levels.median as u16;
    let flame = levels.median.midpoint(levels.high) as u16;
    // A cell that has been reached is given the median, so that it is not reached again and the ranks stay the same.
    let mut rest = samples.levels.clone();
    for &cell in &core {
        rest[cell] = median;
    }
    let mut pending = core;
    while let Some(cell) = pending.pop() {
        for neighbour in samples.neighbours(cell) {
            let level = rest[neighbour];
            if level > median && (level < samples.levels[cell] || level > flame) {
                rest[neighbour] = median;
                pending.push(neighbour);
            }
        }
    }
    Percentiles::of(rest).high
}
