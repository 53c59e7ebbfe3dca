use super::BoundingBox;

const END: u32 = u32::MAX;
const BOXES_PER_CELL: usize = 4;

/// Finds the boxes near a box without looking at them all, so that crowds cost in proportion to their size.
pub struct Grid {
    extent: BoundingBox,
    /// The number of cells across and down.
    sides: [usize; 2],
    /// Each cell's newest entry, and for each entry its item and the entry before it.
    heads: Vec<u32>,
    entries: Vec<(u32, u32)>,
}

impl Grid {
    /// An empty grid that suits these boxes. Others may be used too, only less quickly.
    pub fn covering(boxes: impl Iterator<Item = BoundingBox>) -> Self {
        let (mut extent, mut count) = (BoundingBox::new(f32::MAX, f32::MAX, f32::MIN, f32::MIN), 0usize);
        let (mut widths, mut heights) = (0.0, 0.0);
        for bounds in boxes {
            let [x, y] = bounds.centre();
            extent = BoundingBox::new(extent.left.min(x), extent.top.min(y), extent.right.max(x), extent.bottom.max(y));
            (count, widths, heights) = (count + 1, widths + bounds.width(), heights + bounds.height());
        }
        // No cell is smaller than the mean box, or each box would be entered in many, and met in many.
        let most = (count / BOXES_PER_CELL).isqrt().max(1);
        let sides = [extent.width() / widths, extent.height() / heights]
            .map(|share| ((share * count as f32) as usize).clamp(1, most));
        Self { extent, sides, heads: vec![END; sides[0] * sides[1]], entries: Vec::with_capacity(count) }
    }

    fn cells(&self, bounds: &BoundingBox) -> impl Iterator<Item = usize> + use<> {
        let ([across, down], extent) = (self.sides, self.extent);
        let cell =
            |offset: f32, length: f32, side: usize| ((offset / length.max(1.0) * side as f32) as usize).min(side - 1);
        let [left, right] = [bounds.left, bounds.right].map(|x| cell(x - extent.left, extent.width(), across));
        let [top, bottom] = [bounds.top, bounds.bottom].map(|y| cell(y - extent.top, extent.height(), down));
        (top..=bottom).flat_map(move |row| (left..=right).map(move |column| row * across + column))
    }

    pub fn insert(&mut self, item: usize, bounds: &BoundingBox) {
        for cell in self.cells(bounds) {
            self.entries.push((item as u32, self.heads[cell]));
            self.heads[cell] = self.entries.len() as u32 - 1;
        }
    }

    /// Every item that overlaps `bounds`, and some that do not. An item may come more than once.
    pub fn near(&self, bounds: &BoundingBox) -> impl Iterator<Item = usize> {
        let entry = |index: u32| self.entries.get(index as usize);
        let chain =
            move |cell: usize| std::iter::successors(entry(self.heads[cell]), move |&&(_, before)| entry(before));
        self.cells(bounds).flat_map(chain).map(|&(item, _)| item as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that no overlap is missed. Returns how many items were offered in all, and how many overlapped.
    fn offered(count: usize, side: impl Fn(usize) -> f32) -> (usize, usize) {
        let mut random = fastrand::Rng::with_seed(count as u64);
        let boxes: Vec<_> = (0..count)
            .map(|index| BoundingBox::around([1920.0 * random.f32(), 1080.0 * random.f32()], side(index), side(index)))
            .collect();
        let mut grid = Grid::covering(boxes.iter().copied());
        boxes.iter().enumerate().for_each(|(index, bounds)| grid.insert(index, bounds));
        boxes.iter().fold((0, 0), |(offered, overlapping), this| {
            let mut near = vec![0; count];
            grid.near(this).for_each(|index| near[index] += 1);
            let overlaps = || boxes.iter().zip(&near).filter(|(other, _)| this.iou(other) > 0.0);
            assert!(overlaps().all(|(_, &times)| times > 0));
            (offered + near.iter().sum::<usize>(), overlapping + overlaps().count())
        })
    }

    #[test]
    fn the_work_is_in_proportion_to_the_overlaps_whatever_the_boxes_number_and_size() {
        let sides: [fn(usize) -> f32; 4] =
            [|_| 8.0, |_| 100.0, |_| 1500.0, |index| if index % 50 == 0 { 1500.0 } else { 8.0 }];
        for (kind, side) in sides.into_iter().enumerate() {
            for count in [20, 200, 2000] {
                let (offered, overlapping) = offered(count, side);
                assert!(offered <= 16 * overlapping, "kind {kind}, {count} boxes: {offered} for {overlapping}");
            }
        }
    }
}
