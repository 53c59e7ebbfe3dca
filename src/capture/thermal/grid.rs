//! A few thousand of an image's pixels, which stand for the whole of it.

use super::window::Percentiles;
use crate::domain::Image;

/// About this many pixels of a still are sampled, whatever its size.
const STILL_SAMPLES: usize = 16_384;
/// Video needs fewer samples, because each frame gives other ones and the window averages them.
const VIDEO_SAMPLES: usize = 4096;

/// Which of an image's pixels are sampled.
#[derive(Clone, Copy)]
pub enum Sampling {
    Still,
    /// `frame` counts the frames of the video, and chooses the first row.
    Video {
        frame: usize,
    },
}

/// The levels of pixels on a grid. A cell is an index into them.
pub struct SampleGrid {
    /// Row by row. There is at least one.
    pub levels: Vec<u16>,
    columns: usize,
}

impl SampleGrid {
    pub fn of(image: &Image, sampling: Sampling) -> Self {
        match sampling {
            Sampling::Still => Self::sample(image, STILL_SAMPLES, 0),
            Sampling::Video { frame } => Self::sample(image, VIDEO_SAMPLES, frame),
        }
    }

    /// Takes about `wanted` pixels. `row_offset` moves the grid down.
    fn sample(image: &Image, wanted: usize, row_offset: usize) -> Self {
        let size = image.size();
        let width = size.width as usize;
        let height = size.height as usize;
        let step = (size.area() / wanted).isqrt().clamp(1, width);
        let columns = width / step;
        let first_row = (row_offset % step).min(height - 1);
        let rows = (first_row..height).step_by(step);
        let mut levels = Vec::with_capacity(rows.len() * columns);
        image.warm(rows.clone());
        for (index, y) in rows.enumerate() {
            // The rows are staggered, so that no column pattern of the sensor dominates.
            image.levels(y, index % step..columns * step, step, |level| levels.push(level));
        }
        Self { levels, columns }
    }

    pub fn percentiles(&self) -> Percentiles {
        Percentiles::of(self.levels.clone())
    }

    /// The cells for whose level `wanted` holds.
    pub fn cells_where(&self, wanted: impl Fn(u16) -> bool) -> Vec<usize> {
        (0..self.levels.len()).filter(|&cell| wanted(self.levels[cell])).collect()
    }

    /// The cells to the left and right, above and below.
    pub fn neighbours(&self, cell: usize) -> impl Iterator<Item = usize> {
        let column = cell % self.columns;
        let left = (column > 0).then(|| cell - 1);
        let right = (column + 1 < self.columns).then_some(cell + 1);
        let above = cell.checked_sub(self.columns);
        let below = Some(cell + self.columns).filter(|&below| below < self.levels.len());
        [left, right, above, below].into_iter().flatten()
    }

    /// Whether the square of four cells that starts at `cell` is wholly at `level` or above.
    pub fn square_reaches(&self, cell: usize, level: u16) -> bool {
        let below = cell + self.columns;
        let reaches = |&corner: &usize| self.levels.get(corner).is_some_and(|&found| found >= level);
        !(cell + 1).is_multiple_of(self.columns) && [cell, cell + 1, below, below + 1].iter().all(reaches)
    }
}
