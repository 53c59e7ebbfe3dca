//! The contrast window: percentiles of one frame, and their smoothing from frame to frame.

use crate::domain::{Timestamp, Window};

/// The shares of pixels below the window and up to its top. People are hot and small, so little is cut at the top.
const LOW_SHARE: f32 = 0.005;
const HIGH_SHARE: f32 = 0.999;
/// The window's time constant, in seconds.
const TIME_CONSTANT: f32 = 1.0;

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
    /// There must be at least one sample.
    pub fn of(mut samples: Vec<u16>) -> Self {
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

    #[test]
    fn the_percentiles_are_exact_at_any_spread() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let base = random.u16(..);
            let spread = 1 << random.u32(..16);
            let mut levels: Vec<u16> = (0..1001).map(|_| base.saturating_add(random.u16(..spread))).collect();
            let percentiles = Percentiles::of(levels.clone());
            levels.sort_unstable();
            let expected = Percentiles { low: levels[5].into(), median: levels[500].into(), high: levels[999].into() };
            assert_eq!(percentiles, expected, "seed {seed}");
        }
    }
}
