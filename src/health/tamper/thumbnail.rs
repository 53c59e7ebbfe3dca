//! A small grey copy of a frame, and the arithmetic on it.

use crate::domain::Image;

pub const WIDTH: usize = 128;
pub const HEIGHT: usize = 96;

/// Levels in the sensor's own units, row by row, so that the thermal window has no effect on them.
#[derive(Clone)]
pub struct Thumbnail {
    pub width: usize,
    pub height: usize,
    pub levels: Vec<f32>,
}

impl Thumbnail {
    /// Takes single pixels, so the cost does not grow with the frame, and neither noise nor sharpness is averaged away.
    pub fn of(image: &Image) -> Self {
        let size = image.size();
        let centre = |index: usize, count: usize, length: u32| (2 * index + 1) * length as usize / (2 * count);
        let mut levels = Vec::with_capacity(WIDTH * HEIGHT);
        for row in 0..HEIGHT {
            let y = centre(row, HEIGHT, size.height);
            for column in 0..WIDTH {
                let x = centre(column, WIDTH, size.width);
                image.levels(y, x..x + 1, 1, |level| levels.push(f32::from(level)));
            }
        }
        Self { width: WIDTH, height: HEIGHT, levels }
    }

    pub fn at(&self, x: usize, y: usize) -> f32 {
        self.levels[y * self.width + x]
    }

    /// The mean of each square of four, which has a quarter of the noise's variance.
    pub fn halved(&self) -> Self {
        let mut levels = Vec::with_capacity(self.levels.len() / 4);
        for rows in self.levels.chunks_exact(2 * self.width) {
            let (upper, lower) = rows.split_at(self.width);
            let squares = upper.chunks_exact(2).zip(lower.chunks_exact(2));
            levels.extend(squares.map(|(upper, lower)| (upper[0] + upper[1] + lower[0] + lower[1]) / 4.0));
        }
        Self { width: self.width / 2, height: self.height / 2, levels }
    }

    /// The steps in level to the right and downwards. They are 0 at the border.
    pub fn gradient(&self, x: usize, y: usize) -> [f32; 2] {
        let here = self.at(x, y);
        let right = self.at((x + 1).min(self.width - 1), y);
        let below = self.at(x, (y + 1).min(self.height - 1));
        [right - here, below - here]
    }

    /// This thumbnail, moved by `share` of the way to `other`.
    pub fn blended(&self, other: &Self, share: f32) -> Self {
        let levels = self.levels.iter().zip(&other.levels).map(|(from, to)| from + (to - from) * share).collect();
        Self { levels, ..*self }
    }
}

/// 0 of no values.
pub fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len().max(1) as f32
}

/// The value that `share` of the values lie below; 0 of no values.
pub fn quantile(mut values: Vec<f32>, share: f32) -> f32 {
    if values.is_empty() {
        return 0.0;
    }
    let rank = ((values.len() - 1) as f32 * share).round() as usize;
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}
