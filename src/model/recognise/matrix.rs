//! Sees an output as a matrix with one row for each prediction.

use crate::model::probe::ProbedOutput;
use crate::netspec::{Columns, Layout, OutputLayout};

/// A box takes this many columns, however it is coded.
pub const BOX_COLUMNS: usize = 4;
/// An output with more rows than this is a grid of the wrong size, and not a head that gives each object once.
const MAX_QUERIES: usize = 1000;

/// An output with two axes, one of which is taken to count the predictions.
#[derive(Clone, Copy)]
pub struct PredictionMatrix {
    /// The number of predictions.
    pub rows: usize,
    /// The number of values in each prediction.
    pub columns: usize,
    /// Which of the output's axes the rows are.
    pub layout: Layout,
}

impl PredictionMatrix {
    /// Takes the first axis as the rows. Axes of length 1 are ignored, so an output of one column has only one axis.
    pub fn boxes_first(output: &ProbedOutput) -> Option<Self> {
        let lengths: Vec<usize> = output.tensor.shape.iter().copied().filter(|&length| length != 1).collect();
        match lengths[..] {
            [rows, columns] => Some(Self { rows, columns, layout: Layout::BoxesFirst }),
            [rows] => Some(Self { rows, columns: 1, layout: Layout::BoxesFirst }),
            _ => None,
        }
    }

    /// As [`Self::boxes_first`], if the rows are few enough for a head that gives each object once.
    pub fn of_queries(output: &ProbedOutput) -> Option<Self> {
        Self::boxes_first(output).filter(|matrix| matrix.rows <= MAX_QUERIES)
    }

    /// Both ways to see `output`, with boxes first and then with boxes last. Empty if it is not a matrix.
    pub fn both_layouts(output: &ProbedOutput) -> Vec<Self> {
        let Some(boxes_first) = Self::boxes_first(output) else { return Vec::new() };
        let boxes_last = Self { rows: boxes_first.columns, columns: boxes_first.rows, layout: Layout::BoxesLast };
        vec![boxes_first, boxes_last]
    }

    /// The columns from `start` on, if this matrix is the head's output number `tensor`.
    pub fn columns_from(self, tensor: usize, start: usize) -> Columns {
        let tensor = tensor as u32;
        match self.layout {
            Layout::BoxesFirst => {
                Columns { tensor, first: start as u32, outer: 0, inner: self.columns as u32, column: 1 }
            }
            Layout::BoxesLast => {
                Columns { tensor, first: (start * self.rows) as u32, outer: 0, inner: 1, column: self.rows as u32 }
            }
        }
    }

    /// A table of this matrix's rows, in one block.
    pub fn table(self, classes: usize, scores: Columns, boxes: Columns) -> OutputLayout {
        let rows = self.rows as u32;
        OutputLayout { rows, inner_rows: rows, classes: classes as u32, scores, boxes, ..OutputLayout::default() }
    }

    /// The table of a head whose only output is this matrix, with the scores after the box.
    pub fn combined_table(self, classes: usize) -> OutputLayout {
        let boxes = self.columns_from(0, 0);
        let scores = self.columns_from(0, BOX_COLUMNS);
        self.table(classes, scores, boxes)
    }

    /// The table of a head whose first output is `boxes`, and whose second is `scores`.
    pub fn split_table(boxes: Self, scores: Self) -> OutputLayout {
        boxes.table(scores.columns, scores.columns_from(1, 0), boxes.columns_from(0, 0))
    }
}
