//! Judges whether a graph computes the same thing at a smaller size.
//!
//! The smaller input shows a part of the same picture, so its maps should be a part of the larger one's. They cannot be
//! equal, because each cell also sees far around itself, and so sees the new border.

use crate::domain::{Size, Tensor, TensorInfo, centred, correlation};
use crate::model::Description;

/// A graph that is merely smaller gives 0.75 or more at the usual sizes, and one whose cells are mixed up about 0.
const MIN_CORRELATION: f64 = 0.5;

/// Each description comes with the values of its maps.
pub fn are_alike(large: &Description, large_values: &[Tensor], small: &Description, small_values: &[Tensor]) -> bool {
    let mut from_large = Vec::new();
    let mut from_small = Vec::new();
    for (index, (large_map, small_map)) in large.outputs.iter().zip(&small.outputs).enumerate() {
        let (Some(large_grid), Some(small_grid)) = (grid_of(large_map), grid_of(small_map)) else { return false };
        let stride = large.size.width / large_grid.width;
        let has_shrunk_rightly = small.size == Size::new(small_grid.width * stride, small_grid.height * stride);
        if !has_shrunk_rightly || large_map.shape[1] != small_map.shape[1] {
            return false;
        }
        from_large.extend(corner(&large_values[index], large_grid, small_grid));
        from_small.extend(corner(&small_values[index], small_grid, small_grid));
    }
    correlation(&from_large, &from_small) >= MIN_CORRELATION
}

/// The cells of a map, if it has the form of one.
pub fn grid_of(map: &TensorInfo) -> Option<Size> {
    match map.shape[..] {
        [1, _, height, width] if map.elements() > 0 => Some(Size::new(width as u32, height as u32)),
        _ => None,
    }
}

/// The top left `part` of each channel, less its mean, which would be alike whatever the cells held.
fn corner(map: &[f32], grid: Size, part: Size) -> impl Iterator<Item = f64> {
    map.chunks(grid.area()).flat_map(move |channel| {
        let rows = channel.chunks(grid.width as usize).take(part.height as usize);
        centred(rows.flat_map(|row| &row[..part.width as usize]).map(|&value| value.into()).collect())
    })
}
