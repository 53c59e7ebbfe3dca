//! What a head's values on the test image say about their meaning.

use std::ops::{Range, RangeInclusive};

use crate::domain::Size;
use crate::error::{Result, bad_input};
use crate::model::description::Coding;
use crate::model::probe::ProbedOutput;
use crate::netspec::{Columns, OutputLayout};

/// The range of a probability, with room for rounding.
const PROBABILITY: RangeInclusive<f32> = -1e-3..=1.001;
/// No fraction or raw offset is larger than this, so a coordinate beyond it is in pixels.
const MAX_RAW_OFFSET: f32 = 24.0;
/// A small input has no such coordinates. Its boxes are in pixels if over a quarter lie beyond this share of its width.
const FAR_SHARE_OF_WIDTH: f32 = 0.4;
/// The range of a normalised coordinate. A box may reach beyond the image.
const NORMALISED: Range<f32> = -1.0..2.0;
/// Boxes are corners if at least this many in a hundred end after they start.
const MIN_ORDERED_PERCENT: usize = 95;
/// A box that starts further out than this many input sizes has had an offset added.
const MAX_START_IN_INPUT_SIZES: f32 = 3.0;
/// The second coordinate is x if it moves this many times as far as the first, from row to row of a grid.
const X_TRAVEL_RATIO: f32 = 1.5;

/// The order of a table's rows.
#[derive(Clone, Copy, PartialEq)]
pub enum RowOrder {
    /// They follow the cells of a grid, along which x changes faster than y.
    Grid,
    /// Their order says nothing of their place.
    Arbitrary,
}

/// The values that a table of predictions held for the test image.
pub struct TableValues<'a> {
    table: OutputLayout,
    /// The values of each output, in the order of the table's tensor numbers.
    tensors: Vec<&'a [f32]>,
}

impl<'a> TableValues<'a> {
    /// `None` if the CPU back end could not compute the outputs.
    pub fn new(table: &OutputLayout, outputs: &[&'a ProbedOutput]) -> Option<Self> {
        let mut tensors = Vec::new();
        for output in outputs {
            tensors.push(output.values.as_deref()?);
        }
        Some(Self { table: *table, tensors })
    }

    /// Every row's value in one of `columns`.
    pub fn column(&self, columns: &Columns, column: u32) -> Vec<f32> {
        let values = self.tensors[columns.tensor as usize];
        let indices = (0..self.table.rows).map(|row| self.table.at(columns, row, column));
        indices.filter_map(|index| values.get(index).copied()).collect()
    }

    fn box_columns(&self) -> [Vec<f32>; 4] {
        [0, 1, 2, 3].map(|column| self.column(&self.table.boxes, column))
    }

    /// Whether no score lies outside 0 to 1, as logits do.
    pub fn scores_are_probabilities(&self) -> bool {
        for column in 0..self.table.score_columns() {
            let scores = self.column(&self.table.scores, column);
            if scores.iter().any(|score| score.is_finite() && !PROBABILITY.contains(score)) {
                return false;
            }
        }
        true
    }

    /// Whether a grid's boxes are coordinates, in pixels or in fractions, and not raw offsets.
    pub fn boxes_are_decoded(&self, size: Size) -> bool {
        let [x, y, ..] = self.box_columns();
        self.boxes_are_pixels(size) || sweeps_from_0_to_1(&x) || sweeps_from_0_to_1(&y)
    }

    /// Whether the boxes are as large as pixel coordinates, rather than fractions or raw offsets.
    fn boxes_are_pixels(&self, size: Size) -> bool {
        let [x, y, ..] = self.box_columns();
        if x.iter().chain(&y).any(|&value| value > MAX_RAW_OFFSET) {
            return true;
        }
        let far_boxes = x.iter().filter(|&&value| value > FAR_SHARE_OF_WIDTH * size.width as f32).count();
        far_boxes * 4 > x.len()
    }

    /// Whether the boxes are so small that they must be fractions.
    ///
    /// This is the test for a list, whose best boxes on the test image may all lie in one corner.
    pub fn boxes_are_tiny(&self) -> bool {
        self.box_columns().iter().flatten().all(|value| value.abs() <= NORMALISED.end)
    }

    /// Whether every width or right edge is 0, as in a list that found nothing. Such boxes do not show their unit.
    pub fn boxes_are_blank(&self) -> bool {
        let [_, _, widths, _] = self.box_columns();
        widths.iter().all(|&width| width == 0.0)
    }

    /// Whether every box value lies from 0 to 1.
    pub fn boxes_are_fractions(&self) -> bool {
        self.box_columns().iter().flatten().all(|value| (0.0..=1.0).contains(value))
    }

    /// How decoded boxes are written, for an input of `size`.
    pub fn coding(&self, size: Size, order: RowOrder) -> Result<Coding> {
        let normalised = !self.boxes_are_pixels(size);
        // The columns are named for corners with x first, which is the guess that is tested here.
        let [left, top, right, bottom] = self.box_columns();
        let rows = left.len();
        let ordered = (0..rows).filter(|&row| right[row] > left[row] && bottom[row] > top[row]).count();
        if ordered * 100 < rows * MIN_ORDERED_PERCENT {
            return Ok(Coding::Centre { normalised });
        }
        let max_start = MAX_START_IN_INPUT_SIZES * size.width.max(size.height) as f32;
        if left.iter().any(|&start| start > max_start) {
            return Err(bad_input!("its boxes lie far outside the picture, as when an offset for each class is added"));
        }
        let y_first = order == RowOrder::Grid && travel(&top, &bottom) > X_TRAVEL_RATIO * travel(&left, &right);
        Ok(Coding::Corners { normalised, y_first })
    }
}

/// Whether a coordinate goes from one edge of the image to the other in fractions, as the rows of a decoded grid do.
///
/// Raw offsets stay around their cell's middle everywhere, once they are averaged over a run of rows.
fn sweeps_from_0_to_1(coordinates: &[f32]) -> bool {
    let rows = coordinates.len();
    let run_length = (rows / 100).max(rows.isqrt()).max(1);
    let mut lowest_mean = f32::MAX;
    let mut highest_mean = f32::MIN;
    for run in coordinates.chunks_exact(run_length) {
        let mean = run.iter().sum::<f32>() / run_length as f32;
        lowest_mean = lowest_mean.min(mean);
        highest_mean = highest_mean.max(mean);
    }
    let starts_near_0 = lowest_mean < 0.2;
    let ends_near_1 = highest_mean > 0.7 && highest_mean < 1.2;
    starts_near_0 && ends_near_1 && coordinates.iter().all(|value| NORMALISED.contains(value))
}

/// Twice the distance that the boxes' centres move along one axis, summed from each row to the next.
fn travel(starts: &[f32], ends: &[f32]) -> f32 {
    let step = |row: usize| (starts[row] + ends[row] - starts[row - 1] - ends[row - 1]).abs();
    (1..starts.len()).map(step).sum()
}
