//! Finds which of a tensor's axes count the cells, the anchors and the columns. Axes of length 1 are ignored.

use crate::domain::{Size, TensorInfo};
use crate::netspec::{AnchorOrder, Layout};

/// The predictions of one stride, or all of a head's where the strides need not be told apart.
#[derive(Clone, Copy)]
pub struct Level {
    /// The cells across and down.
    pub grid: Size,
    pub anchors: usize,
}

impl Level {
    /// Rows that follow no grid.
    pub fn of_rows(rows: usize) -> Self {
        Self { grid: Size::new(rows as u32, 1), anchors: 1 }
    }

    pub fn cells(&self) -> usize {
        self.grid.area()
    }
}

/// How to step through one level's predictions in a tensor. All distances are in elements.
#[derive(Clone, Copy)]
pub struct Steps {
    pub first: usize,
    pub cell: usize,
    /// `None` if a cell's anchors lie side by side in its columns.
    pub anchor: Option<usize>,
    pub column: usize,
    /// How many columns a row has.
    pub columns: usize,
    pub layout: Layout,
}

/// The lengths of the axes that count something.
pub fn long_axes(lengths: &[usize]) -> Vec<usize> {
    lengths.iter().copied().filter(|&length| length != 1).collect()
}

/// Each way in which `tensor` can hold `level` and nothing else.
pub fn of_level(tensor: &TensorInfo, level: Level, order: AnchorOrder) -> Vec<Steps> {
    let actual = long_axes(&tensor.shape);
    let is_shaped = |before: &[usize], after: &[usize]| {
        let in_two_axes = [level.grid.height as usize, level.grid.width as usize];
        let cell_axes: [&[usize]; 2] = [&in_two_axes, &[level.cells()]];
        cell_axes.iter().any(|cells| long_axes(&[before, cells, after].concat()) == actual)
    };
    let cells = level.cells();
    let anchors = level.anchors;
    let mut found = Vec::new();

    let columns = tensor.elements() / (cells * anchors);
    let rows_first = Steps { first: 0, cell: columns, anchor: None, column: 1, columns, layout: Layout::BoxesFirst };
    let rows_last = Steps { cell: 1, column: cells, layout: Layout::BoxesLast, ..rows_first };
    if anchors > 1 {
        if is_shaped(&[anchors], &[columns]) {
            found.push(Steps { anchor: Some(cells * columns), ..rows_first });
        }
        if is_shaped(&[], &[anchors, columns]) {
            found.push(Steps { cell: anchors * columns, anchor: Some(columns), ..rows_first });
        }
        if is_shaped(&[anchors, columns], &[]) {
            found.push(Steps { anchor: Some(cells * columns), ..rows_last });
        }
        for matrix in as_matrix(tensor, cells * anchors) {
            found.push(with_anchor_rows(matrix, level, order));
        }
    }

    let columns = tensor.elements() / cells;
    if is_shaped(&[], &[columns]) {
        found.push(Steps { cell: columns, columns, ..rows_first });
    }
    if is_shaped(&[columns], &[]) {
        found.push(Steps { columns, ..rows_last });
    }
    found
}

/// Each way in which `tensor` can hold all the `levels`, one after the other. A way has steps for each level.
pub fn of_levels(tensor: &TensorInfo, levels: &[Level], order: AnchorOrder) -> Vec<Vec<Steps>> {
    let cells = levels.iter().map(Level::cells).sum();
    let predictions = levels.iter().map(|level| level.cells() * level.anchors).sum();
    let mut found = Vec::new();
    if predictions > cells {
        for mut matrix in as_matrix(tensor, predictions) {
            let mut steps = Vec::new();
            for &level in levels {
                steps.push(with_anchor_rows(matrix, level, order));
                matrix.first += level.cells() * level.anchors * matrix.cell;
            }
            found.push(steps);
        }
    }
    for mut matrix in as_matrix(tensor, cells) {
        let mut steps = Vec::new();
        for level in levels {
            steps.push(matrix);
            matrix.first += level.cells() * matrix.cell;
        }
        found.push(steps);
    }
    found
}

/// The ways to see `tensor` as a matrix with this many rows. `cell` is the step from row to row.
fn as_matrix(tensor: &TensorInfo, rows: usize) -> Vec<Steps> {
    of_level(tensor, Level::of_rows(rows), AnchorOrder::ByAnchor)
}

fn with_anchor_rows(matrix: Steps, level: Level, order: AnchorOrder) -> Steps {
    let row = matrix.cell;
    match order {
        AnchorOrder::ByAnchor => Steps { anchor: Some(level.cells() * row), ..matrix },
        AnchorOrder::ByCell => Steps { cell: level.anchors * row, anchor: Some(row), ..matrix },
    }
}
