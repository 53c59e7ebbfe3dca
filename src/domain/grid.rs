use super::BoundingBox;

const END: u32 = u32::MAX;

/// Finds the boxes near a box without looking at them all, so that crowds cost in proportion to their size.
pub struct Grid {
    extent: BoundingBox,
    side: usize,
    /// Each cell's newest entry, and for each entry its item and the entry before it.
    heads: Vec<u32>,
    entries: Vec<(u32, u32)>,
}

impl Grid {
    /// An empty grid that suits these boxes. Others may be used too, only less quickly.
    pub fn covering(boxes: impl Iterator<Item = BoundingBox>) -> Self {
        let (mut extent, mut count) = (BoundingBox::new(f32::MAX, f32::MAX, f32::MIN, f32::MIN), 0usize);
        for [x, y] in boxes.map(|bounds| bounds.centre()) {
            extent = BoundingBox::new(extent.left.min(x), extent.top.min(y), extent.right.max(x), extent.bottom.max(y));
            count += 1;
        }
        let side = (count / 8).isqrt().clamp(1, 16);
        Self { extent, side, heads: vec![END; side * side], entries: Vec::with_capacity(count) }
    }

    fn cells(&self, bounds: &BoundingBox) -> impl Iterator<Item = usize> + use<> {
        let (side, extent) = (self.side, self.extent);
        let cell = |offset: f32, length: f32| ((offset / length.max(1.0) * side as f32) as usize).min(side - 1);
        let [left, right] = [bounds.left, bounds.right].map(|x| cell(x - extent.left, extent.width()));
        let [top, bottom] = [bounds.top, bounds.bottom].map(|y| cell(y - extent.top, extent.height()));
        (top..=bottom).flat_map(move |row| (left..=right).map(move |column| row * side + column))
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
