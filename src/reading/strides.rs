//! The grids of cells on which a convolutional detector predicts. A grid's stride is a cell's side, in input pixels.

use crate::domain::Size;

pub const USUAL_STRIDES: &[u32] = &[8, 16, 32];
/// The sets that are tried where a head does not name its own.
pub const KNOWN_STRIDES: [&[u32]; 7] =
    [USUAL_STRIDES, &[8, 16, 32, 64], &[4, 8, 16, 32], &[4, 8, 16, 32, 64], &[16, 32], &[8, 16, 32, 64, 128], &[8, 16]];
pub const EVERY_STRIDE: [u32; 6] = [4, 8, 16, 32, 64, 128];
/// Most anchor-based heads have this many predictions for each cell.
pub const USUAL_ANCHORS_PER_CELL: u32 = 3;

/// The number of cells across and down, for an input of `size`.
pub fn grid_size(size: Size, stride: u32) -> Size {
    Size::new(size.width.div_ceil(stride), size.height.div_ceil(stride))
}

/// The number of cells in the grids of all these strides together.
pub fn cell_count(size: Size, strides: &[u32]) -> usize {
    strides.iter().map(|&stride| grid_size(size, stride).area()).sum()
}
