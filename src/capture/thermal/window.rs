//! The contrast window: percentiles of one frame, and their smoothing from frame to frame.

use crate::domain::{Image, Timestamp, Window};

/// The shares of pixels below the window and up to its top. People are hot and small, so little is cut at the top.
const LOW_SHARE: f32 = 0.005;
const HIGH_SHARE: f32 = 0.999;
/// About this many pixels of a still are sampled, whatever its size.
const STILL_SAMPLES: usize = 16_384;
/// Video needs fewer samples, because each frame gives other ones and the window averages them.
const VIDEO_SAMPLES: usize = 4096;
/// The window's time constant, in seconds.
const TIME_CONSTANT: f32 = 1.0;

/// Which of an image's pixels are sampled.
#[derive(Clone, Copy)]
pub enum Sampling {
    Still,
    /// `frame` counts the frames of the video, and chooses the first row.
    Video {
        frame: usize,
    },
}

/// Percentiles of an image's brightness, in the sensor's own levels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Percentiles {
    /// At [`LOW_SHARE`].
    pub low: f32,
    pub median: f32,
    /// At [`HIGH_SHARE`].
    pub high: f32,
}

impl Percentiles {
    pub fn of(image: &Image, sampling: Sampling) -> Self {
        let mut samples = match sampling {
            Sampling::Still => sample_levels(image, STILL_SAMPLES, 0),
            Sampling::Video { frame } => sample_levels(image, VIDEO_SAMPLES, frame),
        };
        let last_rank = (samples.len() - 1) as f32;
        let rank = |share: f32| (last_rank * share).round() as usize;
        // A selection leaves all smaller samples before its rank, so the next one need look no further.
        let high = select(&mut samples, rank(HIGH_SHARE));
        let median = select(&mut samples[..=rank(HIGH_SHARE)], rank(0.5));
        let low = select(&mut samples[..=rank(0.5)], rank(LOW_SHARE));
        Self { low, median, high }
    }

    /// At least `min_width` wide, so that the noise of a flat scene is not stretched into texture.
    pub fn window(&self, min_width: f32) -> Window {
        let margin = (min_width - (self.high - self.low)).max(0.0) / 2.0;
        Window { low: self.low - margin, high: self.high + margin }
    }
}

/// The levels of about `wanted` pixels on a grid, and of at least one. `row_offset` moves the grid down.
fn sample_levels(image: &Image, wanted: usize, row_offset: usize) -> Vec<u16> {
    let size = image.size();
    let width = size.width as usize;
    let height = size.height as usize;
    let step = (size.area() / wanted).isqrt().max(1);
    let first_row = (row_offset % step).min(height - 1);
    let rows = (first_row..height).step_by(step);
    let mut samples = Vec::with_capacity(size.area() / (step * step) + width + height);
    image.warm(rows.clone());
    for (index, y) in rows.enumerate() {
        // The rows are staggered, so that no column pattern of the sensor dominates.
        let first_column = (index % step).min(width - 1);
        image.levels(y, first_column..width, step, |level| samples.push(level));
    }
    samples
}

/// The level that would be at `rank` if the samples were sorted.
fn select(samples: &mut [u16], rank: usize) -> f32 {
    let (_, level, _) = samples.select_nth_unstable(rank);
    f32::from(*level)
}

/// A window that follows its target exponentially, so that the contrast does not flicker.
#[derive(Default)]
pub struct SmoothedWindow {
    /// `None` before the first frame.
    window: Option<Window>,
    updated: Timestamp,
}

impl SmoothedWindow {
    pub fn current(&self) -> Option<Window> {
        self.window
    }

    /// Moves towards `target` by as much as the time since the last update allows. The first target is taken whole.
    pub fn follow(&mut self, target: Window, now: Timestamp) -> Window {
        let mut window = target;
        if let Some(last) = self.window {
            let share = 1.0 - (-now.since(self.updated).as_secs_f32() / TIME_CONSTANT).exp();
            window.low = last.low + (target.low - last.low) * share;
            window.high = last.high + (target.high - last.high) * share;
        }
        self.window = Some(window);
        self.updated = now;
        window
    }

    /// Moves the window with the sensor's level, which steps after a shutter.
    pub fn shift(&mut self, levels: f32, now: Timestamp) {
        if let Some(window) = &mut self.window {
            window.low += levels;
            window.high += levels;
            self.updated = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{PixelFormat, Size};

    #[test]
    fn the_percentiles_are_exact_at_any_spread() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let base = random.u16(..);
            let spread = 1 << random.u32(..16);
            let mut levels: Vec<u16> = (0..1001).map(|_| base.saturating_add(random.u16(..spread))).collect();
            let bytes: Vec<u8> = levels.iter().flat_map(|level| level.to_le_bytes()).collect();
            let image = Image::packed(PixelFormat::Gray16, Size::new(91, 11), bytes).unwrap();
            levels.sort_unstable();
            let expected = Percentiles { low: levels[5].into(), median: levels[500].into(), high: levels[999].into() };
            assert_eq!(Percentiles::of(&image, Sampling::Still), expected, "seed {seed}");
        }
    }
}
