//! A spatial index for boxes.

use super::BoundingBox;

/// Ends a cell's list. It is past the end of any real list of entries.
const NO_ENTRY: u32 = u32::MAX;
/// A grid has at most one cell for this many boxes.
const BOXES_PER_CELL: usize = 4;

/// Finds the boxes near a box without looking at them all, so that crowds cost in proportion to their size.
///
/// Each cell has a linked list of the items that touch it. The lists share one vector, to save allocations.
pub struct Grid {
    /// The area that is divided into cells. Anything outside it belongs to the nearest cell.
    extent: BoundingBox,
    columns: usize,
    rows: usize,
    /// For each cell, row by row, the index of its newest entry.
    newest: Vec<u32>,
    entries: Vec<Entry>,
}

/// One item in one cell.
struct Entry {
    item: u32,
    /// The index of the cell's entry before this one.
    previous: u32,
}

impl Grid {
    /// An empty grid that suits these boxes. Others may be used too, only less quickly.
    pub fn covering(boxes: impl Iterator<Item = BoundingBox>) -> Self {
        let mut extent = BoundingBox::EMPTY;
        let mut count = 0usize;
        let mut total_width = 0.0;
        let mut total_height = 0.0;
        for bounds in boxes {
            extent = extent.including(bounds.centre());
            count += 1;
            total_width += bounds.width();
            total_height += bounds.height();
        }
        // No cell is smaller than the mean box, or each box would be entered in many, and met in many.
        let max_cells_along = (count / BOXES_PER_CELL).isqrt().max(1);
        let cells_along = |length: f32, total_of_boxes: f32| {
            let mean_boxes_that_fit = length / total_of_boxes * count as f32;
            (mean_boxes_that_fit as usize).clamp(1, max_cells_along)
        };
        let columns = cells_along(extent.width(), total_width);
        let rows = cells_along(extent.height(), total_height);
        Self { extent, columns, rows, newest: vec![NO_ENTRY; columns * rows], entries: Vec::with_capacity(count) }
    }

    /// `item` is the number by which [`Self::near`] will name this box.
    pub fn insert(&mut self, item: usize, bounds: &BoundingBox) {
        for cell in self.cells(bounds) {
            let index = self.entries.len() as u32;
            self.entries.push(Entry { item: item as u32, previous: self.newest[cell] });
            self.newest[cell] = index;
        }
    }

    /// Every item that overlaps `bounds`, and some that do not. An item may come more than once.
    pub fn near(&self, bounds: &BoundingBox) -> impl Iterator<Item = usize> {
        self.cells(bounds).flat_map(|cell| self.items_in(cell))
    }

    /// Newest first.
    fn items_in(&self, cell: usize) -> impl Iterator<Item = usize> {
        let newest = self.entries.get(self.newest[cell] as usize);
        let entries = std::iter::successors(newest, |entry| self.entries.get(entry.previous as usize));
        entries.map(|entry| entry.item as usize)
    }

    /// The cells that a box touches.
    fn cells(&self, bounds: &BoundingBox) -> impl Iterator<Item = usize> + use<> {
        let Self { extent, columns, rows, .. } = *self;
        let left = cell_along(bounds.left - extent.left, extent.width(), columns);
        let right = cell_along(bounds.right - extent.left, extent.width(), columns);
        let top = cell_along(bounds.top - extent.top, extent.height(), rows);
        let bottom = cell_along(bounds.bottom - extent.top, extent.height(), rows);
        (top..=bottom).flat_map(move |row| (left..=right).map(move |column| row * columns + column))
    }
}

/// Which of `count` equal parts of `length` is nearest to `offset`.
fn cell_along(offset: f32, length: f32, count: usize) -> usize {
    // The cast turns a negative number into 0.
    let cell = (offset / length.max(1.0) * count as f32) as usize;
    cell.min(count - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Totals from looking up every box of a grid.
    #[derive(Debug, Default)]
    struct Lookups {
        offered: usize,
        overlapping: usize,
    }

    /// Scatters `count` squares, looks each one up, and checks that no overlap is missed.
    fn look_up_all(count: usize, side_of: impl Fn(usize) -> f32) -> Lookups {
        let mut random = fastrand::Rng::with_seed(count as u64);
        let mut boxes = Vec::new();
        for index in 0..count {
            let centre = [1920.0 * random.f32(), 1080.0 * random.f32()];
            boxes.push(BoundingBox::around(centre, side_of(index), side_of(index)));
        }
        let mut grid = Grid::covering(boxes.iter().copied());
        for (index, bounds) in boxes.iter().enumerate() {
            grid.insert(index, bounds);
        }

        let mut lookups = Lookups::default();
        for bounds in &boxes {
            let mut was_offered = vec![false; count];
            for index in grid.near(bounds) {
                was_offered[index] = true;
                lookups.offered += 1;
            }
            for (index, other) in boxes.iter().enumerate() {
                if bounds.iou(other) > 0.0 {
                    assert!(was_offered[index]);
                    lookups.overlapping += 1;
                }
            }
        }
        lookups
    }

    #[test]
    fn the_work_is_in_proportion_to_the_overlaps_whatever_the_boxes_number_and_size() {
        let a_few_large = |index: usize| if index.is_multiple_of(50) { 1500.0 } else { 8.0 };
        let kinds: [fn(usize) -> f32; 4] = [|_| 8.0, |_| 100.0, |_| 1500.0, a_few_large];
        for (kind, side_of) in kinds.into_iter().enumerate() {
            for count in [20, 200, 2000] {
                let lookups = look_up_all(count, side_of);
                assert!(lookups.offered <= 16 * lookups.overlapping, "kind {kind}, {count} boxes: {lookups:?}");
            }
        }
    }
}
