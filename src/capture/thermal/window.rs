//! The contrast window: percentiles of one frame, and their smoothing from frame to frame.

use crate::domain::{Image, Timestamp, Window};

/// The shares of pixels below the window and up to its top. People are hot and small, so little is cut there.
const LOW: f32 = 0.005;
const HIGH: f32 = 0.999;
/// About this many pixels of a still are looked at, whatever its size. Video needs fewer, because each frame gives other
/// ones and the window averages them.
const STILL_SAMPLES: usize = 16_384;
const VIDEO_SAMPLES: usize = 4096;
const BINS: usize = 1024;
/// The window's time constant, in seconds.
const SETTLING: f32 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Levels {
    pub low: f32,
    pub median: f32,
    pub high: f32,
}

impl Levels {
    /// `turn` counts the frames of a video.
    pub fn of(image: &Image, turn: Option<usize>) -> Self {
        let (size, wanted) = (image.size(), if turn.is_some() { VIDEO_SAMPLES } else { STILL_SAMPLES });
        let (step, width, height) = ((size.area() / wanted).isqrt().max(1), size.width as usize, size.height as usize);
        let mut samples = Vec::with_capacity(size.area() / (step * step) + width + height);
        let rows = ((turn.unwrap_or(0) % step).min(height - 1)..height).step_by(step);
        image.warm(rows.clone());
        for (row, y) in rows.enumerate() {
            // Staggered, so that no column pattern of the sensor dominates.
            image.levels(y, (row % step).min(width - 1)..width, step, |level| samples.push(level));
        }
        let ranks = [LOW, 0.5, HIGH].map(|share| ((samples.len() - 1) as f32 * share).round() as usize);
        // Two counting passes, of the upper and then the lower bits, give exact values at any spread.
        const FINE: usize = 65_536 / BINS;
        let mut coarse = [0u32; BINS];
        samples.iter().for_each(|&level| coarse[usize::from(level) / FINE] += 1);
        let bins = ranks.map(|rank| locate(&coarse, rank));
        // Each sample is counted in the table of its bin, or in a spare one, which spares the loop a branch.
        let (mut tables, mut fine) = ([3u8; BINS], [[0u32; FINE]; 4]);
        (0..).zip(bins).for_each(|(table, (bin, _))| tables[bin] = table);
        for level in samples.into_iter().map(usize::from) {
            fine[usize::from(tables[level / FINE]) % 4][level % FINE] += 1;
        }
        let [low, median, high] =
            bins.map(|(bin, rank)| (bin * FINE + locate(&fine[usize::from(tables[bin])], rank).0) as f32);
        Self { low, median, high }
    }

    /// At least `min_width` wide, so that the noise of a flat scene is not stretched into texture.
    pub fn window(&self, min_width: f32) -> Window {
        let missing = (min_width - (self.high - self.low)).max(0.0) / 2.0;
        Window { low: self.low - missing, high: self.high + missing }
    }
}

/// The bin that holds the value of this rank, and the rank within that bin.
fn locate(counts: &[u32], mut rank: usize) -> (usize, usize) {
    for (bin, &count) in counts.iter().enumerate() {
        if rank < count as usize {
            return (bin, rank);
        }
        rank -= count as usize;
    }
    (counts.len() - 1, 0)
}

#[derive(Default)]
pub struct Steady(Option<(Window, Timestamp)>);

impl Steady {
    pub fn current(&self) -> Option<Window> {
        self.0.map(|(window, _)| window)
    }

    pub fn follow(&mut self, target: Window, now: Timestamp) -> Window {
        let window = self.0.map_or(target, |(window, then)| {
            let share = 1.0 - (-now.since(then).as_secs_f32() / SETTLING).exp();
            Window {
                low: window.low + (target.low - window.low) * share,
                high: window.high + (target.high - window.high) * share,
            }
        });
        self.0 = Some((window, now));
        window
    }

    /// Moves the window with the sensor's level, which steps after a shutter.
    pub fn shift(&mut self, by: f32, now: Timestamp) {
        self.0 = self.0.map(|(window, _)| (Window { low: window.low + by, high: window.high + by }, now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{PixelFormat, Size};

    #[test]
    fn the_levels_are_the_exact_percentiles_at_any_spread() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (base, spread) = (random.u16(..), 1 << random.u32(..16));
            let mut levels: Vec<u16> = (0..1001).map(|_| base.saturating_add(random.u16(..spread))).collect();
            let bytes: Vec<u8> = levels.iter().flat_map(|level| level.to_le_bytes()).collect();
            let found = Levels::of(&Image::packed(PixelFormat::Gray16, Size::new(91, 11), bytes).unwrap(), None);
            levels.sort_unstable();
            let [low, median, high] = [5, 500, 999].map(|rank| f32::from(levels[rank]));
            assert_eq!(found, Levels { low, median, high }, "seed {seed}");
        }
    }
}
