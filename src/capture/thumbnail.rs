//! Tells whether two pictures show the same scene, whatever an encoder or a sensor's noise did to single pixels.

use crate::domain::{Image, Size};

/// A thumbnail has at most this many cells each way.
const CELLS: usize = 24;
/// A cell's mean is taken from at least this many pixels each way, if it has them, and from under twice as many.
const SAMPLES: usize = 8;
/// In the sensor's levels. Encoders keep a block's mean far better than this, and noise averages out.
const TOLERANCE: f32 = 16.0;

/// The mean brightness of each cell of a coarse grid over a picture.
pub struct Thumbnail {
    picture_size: Size,
    means: Vec<f32>,
}

impl Thumbnail {
    pub fn of(picture: &Image) -> Self {
        let width = picture.size().width as usize;
        let height = picture.size().height as usize;
        let cell_width = width.div_ceil(CELLS);
        let cell_height = height.div_ceil(CELLS);
        let mut means = Vec::new();
        for top in (0..height).step_by(cell_height) {
            for left in (0..width).step_by(cell_width) {
                let columns = left..width.min(left + cell_width);
                let rows = top..height.min(top + cell_height);
                means.push(mean_level(picture, columns, rows));
            }
        }
        Self { picture_size: picture.size(), means }
    }

    pub fn resembles(&self, other: &Self) -> bool {
        let mut cells = self.means.iter().zip(&other.means);
        self.picture_size == other.picture_size && cells.all(|(own, other)| (own - other).abs() <= TOLERANCE)
    }
}

fn mean_level(picture: &Image, columns: std::ops::Range<usize>, rows: std::ops::Range<usize>) -> f32 {
    let column_step = (columns.len() / SAMPLES).max(1);
    let row_step = (rows.len() / SAMPLES).max(1);
    let mut sum = 0u32;
    let mut count = 0u32;
    for y in rows.step_by(row_step) {
        picture.levels(y, columns.clone(), column_step, |level| {
            sum += u32::from(level);
            count += 1;
        });
    }
    sum as f32 / count as f32
}
