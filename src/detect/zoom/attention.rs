//! Remembers where the looks have been, and aims the next at what has waited longest for how much it matters.

use super::tiling::Tiling;
use crate::domain::BoundingBox;

/// A look is about this many cells across.
const CELLS_IN_A_LOOK: u32 = 10;
/// After this many looks that explained nothing, a cell's clues count for no less. Waves and leaves end here.
const MAX_FRUITLESS: u8 = 7;

/// Something that is worth a look.
#[derive(Clone, Copy)]
pub struct Target {
    pub bounds: BoundingBox,
    /// Its weight, times the frames since it was last looked at.
    pub urgency: f32,
}

/// A reason to look at a place where nothing is known to be. The number is its weight.
#[derive(Clone, Copy)]
pub enum Clue {
    Warmth = 1,
    Motion = 2,
    /// A faint, small or cut box.
    Glimpse = 3,
    /// A box from the other camera.
    Witness = 4,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The weight of its strongest clue in this frame.
    weight: u8,
    frames_unseen: u16,
    fruitless: u8,
}

/// A coarse map of the frame, with the clues in each cell.
pub struct Attention {
    frame: BoundingBox,
    /// Of a cell, in the frame's pixels.
    side: f32,
    columns: usize,
    cells: Vec<Cell>,
}

impl Attention {
    pub fn new(tiling: &Tiling) -> Self {
        let frame = tiling.frame();
        let look = tiling.look_size();
        let side = look.width.max(look.height).div_ceil(CELLS_IN_A_LOOK) as f32;
        let columns = (frame.width() / side).ceil() as usize;
        let rows = (frame.height() / side).ceil() as usize;
        Self { frame, side, columns, cells: vec![Cell::default(); columns * rows] }
    }

    /// Forgets the last frame's clues.
    pub fn begin_frame(&mut self) {
        for cell in &mut self.cells {
            cell.weight = 0;
            cell.frames_unseen = cell.frames_unseen.saturating_add(1);
        }
    }

    pub fn notice(&mut self, point: [f32; 2], clue: Clue) {
        let [x, y] = point;
        if (0.0..self.frame.right).contains(&x) && (0.0..self.frame.bottom).contains(&y) {
            let index = (y / self.side) as usize * self.columns + (x / self.side) as usize;
            if let Some(cell) = self.cells.get_mut(index) {
                cell.weight = cell.weight.max(clue as u8);
            }
        }
    }

    /// Drops the clues that a known object accounts for.
    pub fn explain(&mut self, bounds: &BoundingBox) {
        for index in self.cells_touching(bounds) {
            self.cells[index].weight = 0;
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = Target> {
        let with_clues = self.cells.iter().enumerate().filter(|(_, cell)| cell.weight > 0);
        with_clues.map(|(index, cell)| Target {
            bounds: self.bounds_of(index),
            urgency: f32::from(cell.weight) * f32::from(cell.frames_unseen) / f32::from(1 + cell.fruitless),
        })
    }

    /// Takes note of a look. If it finds what caused a clue, the clue is explained from the next frame on.
    pub fn visit(&mut self, interior: &BoundingBox) {
        for index in self.cells_touching(interior) {
            let is_seen = interior.contains(&self.bounds_of(index));
            let cell = &mut self.cells[index];
            if !is_seen || cell.frames_unseen == 0 {
                continue;
            }
            cell.frames_unseen = 0;
            cell.fruitless = match cell.weight {
                0 => cell.fruitless.saturating_sub(1),
                _ => MAX_FRUITLESS.min(cell.fruitless + 1),
            };
        }
    }

    fn bounds_of(&self, index: usize) -> BoundingBox {
        let left = (index % self.columns) as f32 * self.side;
        let top = (index / self.columns) as f32 * self.side;
        BoundingBox::new(left, top, left + self.side, top + self.side).within(&self.frame)
    }

    fn cells_touching(&self, bounds: &BoundingBox) -> impl Iterator<Item = usize> + use<> {
        let Self { side, columns, .. } = *self;
        let inside = bounds.within(&self.frame);
        let span = move |from: f32, to: f32| (from / side) as usize..(to / side).ceil() as usize;
        let in_row = move |row: usize| span(inside.left, inside.right).map(move |column| row * columns + column);
        span(inside.top, inside.bottom).flat_map(in_row)
    }
}

/// The look at the first of the targets, placed to take in as many of the next as it can.
pub fn aim(tiling: &Tiling, most_urgent_first: &[Target]) -> Option<BoundingBox> {
    let (first, others) = most_urgent_first.split_first()?;
    let mut group = first.bounds;
    for target in others {
        let larger = group.joined(&target.bounds);
        if tiling.has_room_for(&larger) {
            group = larger;
        }
    }
    Some(tiling.look_around(&group))
}
