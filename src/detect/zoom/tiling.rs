//! The size of a closer look, and the tiles that cover a frame with such looks.

use crate::config::MAX_TILES_ALONG;
use crate::domain::{BoundingBox, Size};

/// Neighbouring tiles share at least this much of their side, so that a small object is whole in one of them.
const OVERLAP: f32 = 0.2;
/// A look must show things this many times as large as the whole frame does, to be worth a run.
const MIN_MAGNIFICATION: f32 = 1.2;
/// An aimed look keeps this share of its side free around what it is aimed at.
const MARGIN: f32 = 1.0 / 16.0;
/// An aimed look moves in steps of this share of its side, because scores change with every shift of the picture.
const STEP: f32 = 1.0 / 20.0;

/// One direction of a tiling, in the frame's pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Axis {
    frame: f32,
    look: f32,
    tiles: u32,
}

impl Axis {
    fn new(frame: u32, look: f32, tiles: Option<u32>) -> Self {
        let frame = frame as f32;
        let look = look.ceil().min(frame);
        let enough = ((frame / look - OVERLAP) / (1.0 - OVERLAP) - 1e-3).ceil() as u32;
        let tiles = if look < frame { tiles.unwrap_or(enough).max(2) } else { 1 };
        Self { frame, look, tiles }
    }

    fn start_of_tile(&self, index: u32) -> f32 {
        let share = index as f32 / (self.tiles - 1).max(1) as f32;
        ((self.frame - self.look) * share).round()
    }

    fn start_around(&self, centre: f32) -> f32 {
        let step = (self.look * STEP).round().max(1.0);
        let start = ((centre - self.look / 2.0) / step).round() * step;
        start.clamp(0.0, self.frame - self.look)
    }

    fn has_room_for(&self, length: f32) -> bool {
        self.tiles == 1 || length <= self.look * (1.0 - 2.0 * MARGIN)
    }
}

/// The side of each of `tiles` overlapping tiles that cover `length`.
fn side_of_tiles(length: u32, tiles: u32) -> f32 {
    length as f32 / (tiles as f32 * (1.0 - OVERLAP) + OVERLAP)
}

/// How frames of one size are looked at by a network of one size. Every look has the same size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tiling {
    across: Axis,
    down: Axis,
    /// The frame's pixels to one of the network's, when it is given the whole frame.
    pub whole_reduction: f32,
}

impl Tiling {
    /// `tiles` are those across and down, if the rig file gives them. `None` if a look would show no more than the
    /// whole frame does.
    pub fn new(frame: Size, input: Size, tiles: Option<[u32; 2]>) -> Option<Self> {
        let reduction_with = |[across, down]: [u32; 2]| {
            let of_width = side_of_tiles(frame.width, across) / input.width as f32;
            let of_height = side_of_tiles(frame.height, down) / input.height as f32;
            of_width.max(of_height)
        };
        let whole_reduction = reduction_with([1, 1]);
        let reduction = tiles.map_or(reduction_with([MAX_TILES_ALONG; 2]).max(1.0), reduction_with);
        let across = Axis::new(frame.width, input.width as f32 * reduction, tiles.map(|[across, _]| across));
        let down = Axis::new(frame.height, input.height as f32 * reduction, tiles.map(|[_, down]| down));
        (whole_reduction >= MIN_MAGNIFICATION * reduction).then_some(Self { across, down, whole_reduction })
    }

    pub fn frame(&self) -> BoundingBox {
        BoundingBox::new(0.0, 0.0, self.across.frame, self.down.frame)
    }

    pub fn look_size(&self) -> Size {
        Size::new(self.across.look as u32, self.down.look as u32)
    }

    pub fn tile_count(&self) -> u32 {
        self.across.tiles * self.down.tiles
    }

    /// The tiles are numbered row by row, and round again.
    pub fn tile(&self, number: u32) -> BoundingBox {
        let column = number % self.across.tiles;
        let row = number / self.across.tiles % self.down.tiles;
        self.look_from(self.across.start_of_tile(column), self.down.start_of_tile(row))
    }

    /// Whether one look can hold this box, with a margin.
    pub fn has_room_for(&self, bounds: &BoundingBox) -> bool {
        self.across.has_room_for(bounds.width()) && self.down.has_room_for(bounds.height())
    }

    /// The look that has this box near its middle.
    pub fn look_around(&self, bounds: &BoundingBox) -> BoundingBox {
        let [x, y] = bounds.centre();
        self.look_from(self.across.start_around(x), self.down.start_around(y))
    }

    fn look_from(&self, left: f32, top: f32) -> BoundingBox {
        BoundingBox::new(left, top, left + self.across.look, top + self.down.look)
    }

    /// The part of a view in which a box is surely whole. A box that reaches beyond it may go on outside the view.
    pub fn interior(&self, view: &BoundingBox) -> BoundingBox {
        /// A detector ends the box of a cut object this near to the cut, as a share of a look's side.
        const FRAY: f32 = 1.0 / 80.0;
        let inner = view.grown(-FRAY * self.across.look.max(self.down.look));
        BoundingBox {
            left: if view.left > 0.0 { inner.left } else { f32::MIN },
            top: if view.top > 0.0 { inner.top } else { f32::MIN },
            right: if view.right < self.across.frame { inner.right } else { f32::MAX },
            bottom: if view.bottom < self.down.frame { inner.bottom } else { f32::MAX },
        }
    }
}

impl std::fmt::Display for Tiling {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} by {} tiles of {}", self.across.tiles, self.down.tiles, self.look_size())
    }
}
