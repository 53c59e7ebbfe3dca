//! What a head's values on the test picture say about their meaning. Without values, each question has no answer.

use super::Sample;
use crate::domain::Size;
use crate::error::{Result, bad_input};
use crate::model::Coding;
use crate::netspec::{Columns, OutputLayout};

pub struct Values<'a> {
    table: OutputLayout,
    samples: &'a [&'a Sample],
}

impl<'a> Values<'a> {
    pub fn of(table: &OutputLayout, samples: &'a [&'a Sample]) -> Option<Self> {
        samples.iter().all(|sample| sample.values.is_some()).then_some(Self { table: *table, samples })
    }

    pub fn column(&self, columns: &Columns, column: u32) -> Vec<f32> {
        let values = self.samples[columns.tensor as usize].values.as_deref().unwrap_or_default();
        (0..self.table.rows).filter_map(|row| values.get(self.table.at(columns, row, column)).copied()).collect()
    }

    fn boxes(&self) -> [Vec<f32>; 4] {
        [0, 1, 2, 3].map(|column| self.column(&self.table.boxes, column))
    }

    /// Whether no score lies outside 0 to 1, as logits do.
    pub fn are_probabilities(&self) -> bool {
        let mut scores = (0..self.table.score_columns()).flat_map(|column| self.column(&self.table.scores, column));
        !scores.any(|score| score.is_finite() && !(-1e-3..=1.001).contains(&score))
    }

    /// Whether the boxes are as large as pixel coordinates, rather than fractions or raw offsets.
    pub fn are_pixels(&self, size: Size) -> bool {
        let boxes = self.boxes();
        let far = boxes[0].iter().filter(|&&x| x > 0.4 * size.width as f32).count();
        boxes[..2].iter().flatten().any(|&value| value > 24.0) || far * 4 > boxes[0].len()
    }

    /// Whether the boxes' places go from the top of the picture to its bottom in fractions, as the rows of a decoded
    /// grid do. Raw offsets stay around their cell's middle everywhere.
    pub fn sweep_the_unit_square(&self) -> bool {
        let boxes = self.boxes();
        let window = (boxes[0].len() / 100).max(boxes[0].len().isqrt()).max(1);
        boxes[..2].iter().any(|column| {
            let means = column.chunks_exact(window).map(|run| run.iter().sum::<f32>() / window as f32);
            let (low, high) = means.fold((f32::MAX, f32::MIN), |(low, high), mean| (low.min(mean), high.max(mean)));
            low < 0.2 && high > 0.7 && high < 1.2 && column.iter().all(|value| (-1.0..2.0).contains(value))
        })
    }

    /// For a list, whose best boxes on the test picture may all lie in one corner: only fractions are this small.
    pub fn are_tiny(&self) -> bool {
        self.boxes().iter().flatten().all(|value| value.abs() <= 2.0)
    }

    pub fn boxes_are_fractions(&self) -> bool {
        self.boxes().iter().flatten().all(|value| (0.0..=1.0).contains(value))
    }

    /// How decoded boxes are written. `grid` says that the rows follow a grid, along which x changes faster than y.
    pub fn coding(&self, size: Size, grid: bool) -> Result<Coding> {
        let [a, b, c, d] = self.boxes();
        let normalised = !self.are_pixels(size);
        let ordered = (0..a.len()).filter(|&row| c[row] > a[row] && d[row] > b[row]).count();
        if ordered * 100 < a.len() * 95 {
            return Ok(Coding::Centre { normalised });
        }
        if a.iter().any(|&start| start > 3.0 * size.width.max(size.height) as f32) {
            return Err(bad_input!("its boxes lie far outside the picture, as when an offset for each class is added"));
        }
        let travel = |low: &[f32], high: &[f32]| {
            (1..low.len()).map(|row| (low[row] + high[row] - low[row - 1] - high[row - 1]).abs()).sum::<f32>()
        };
        Ok(Coding::Corners { normalised, y_first: grid && travel(&b, &d) > 1.5 * travel(&a, &c) })
    }
}
