//! The grids of cells on which a convolutional detector predicts. A grid's stride is a cell's side, in input pixels.

use crate::domain::Size;

/// An anchor-based head has this many predictions for each cell, and an anchor-free head has one.
pub const ANCHORS_PER_CELL: usize = 3;

pub const USUAL_STRIDES: &[u32] = &[8, 16, 32];
const KNOWN_STRIDES: [&[u32]; 5] = [USUAL_STRIDES, &[8, 16, 32, 64], &[4, 8, 16, 32], &[4, 8, 16, 32, 64], &[16, 32]];

/// The number of cells across and down, for an input of `size`.
pub fn grid_size(size: Size, stride: u32) -> Size {
    Size::new(size.width.div_ceil(stride), size.height.div_ceil(stride))
}

/// The number of cells in the grids of all these strides together.
pub fn cell_count(size: Size, strides: &[u32]) -> usize {
    strides.iter().map(|&stride| grid_size(size, stride).area()).sum()
}

/// The grids whose predictions lie together in one output.
#[derive(Clone, Copy)]
pub struct HeadGrids {
    /// The finest first.
    pub strides: &'static [u32],
    /// Whether each cell has [`ANCHORS_PER_CELL`] predictions, and not one.
    pub has_anchors: bool,
}

impl HeadGrids {
    /// The first known set of grids that gives `rows` predictions for an input of `size`.
    pub fn with_rows(size: Size, rows: usize) -> Option<Self> {
        for strides in KNOWN_STRIDES {
            let cells = cell_count(size, strides);
            if rows == cells {
                return Some(Self { strides, has_anchors: false });
            }
            if rows == cells * ANCHORS_PER_CELL {
                return Some(Self { strides, has_anchors: true });
            }
        }
        None
    }
}
