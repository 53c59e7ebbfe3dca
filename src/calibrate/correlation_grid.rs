//! How well each small cell of the shared view matches at each small offset, summed over the scenes.
//!
//! The images are read once to fill this table. Refinement and the checks then try thousands of transforms on the
//! table alone, at a cost that does not depend on the number of scenes.

use rustfft::num_complex::Complex32;

use super::edge_field::EdgeField;
use super::geometry::{self, Coords, RasterSize, Transform};
use super::pyramid::Scene;
use super::raster::Grey;
use super::shared_view::SharedView;

/// The side of a cell, in grid pixels: small enough that a correction moves all of it alike.
const CELL: usize = 8;

/// The fewest cells along either side of a grid.
const MIN_CELLS: usize = 3;

/// How much finer than the coarser camera's pixels the grid may be. A little helps the finer camera's edges through.
const MAX_ENLARGEMENT: f64 = 1.5;

/// Grids of a greater extent are near the sensors' own pixels, so little noise has averaged out and they are blurred.
const SMOOTH_ABOVE: f64 = 200.0;

/// Correlation at each whole offset within a reach, in x and in y.
#[derive(Clone)]
pub struct CorrelationMap {
    /// The largest offset either way, in grid pixels.
    reach: usize,
    /// Row by row, from the most negative offset.
    values: Vec<f32>,
}

/// One value of a [`CorrelationMap`].
pub struct OffsetCorrelation {
    /// In grid pixels.
    pub offset: Coords,
    pub value: f64,
}

impl CorrelationMap {
    pub fn zero(reach: usize) -> Self {
        Self { reach, values: vec![0.0; (2 * reach + 1).pow(2)] }
    }

    fn side(&self) -> usize {
        2 * self.reach + 1
    }

    fn is_zero(&self) -> bool {
        self.values.iter().all(|&value| value == 0.0)
    }

    pub fn add(&mut self, other: &Self) {
        for (sum, value) in self.values.iter_mut().zip(&other.values) {
            *sum += value;
        }
    }

    /// Every offset with its value.
    pub fn entries(&self) -> impl Iterator<Item = OffsetCorrelation> {
        self.values.iter().enumerate().map(|(index, &value)| {
            let x = (index % self.side()) as f64 - self.reach as f64;
            let y = (index / self.side()) as f64 - self.reach as f64;
            OffsetCorrelation { offset: [x, y], value: f64::from(value) }
        })
    }

    /// A quadratic B-spline through the table: smooth, and free of the pull toward whole offsets that bilinear
    /// interpolation has. Beyond the reach it is zero, which is what chance gives.
    pub fn at(&self, offset: Coords) -> f64 {
        let side = self.side();
        let [x, y] = offset.map(|value| value + self.reach as f64 + 0.5);
        let interior = 1.0..(side - 1) as f64;
        if !interior.contains(&x) || !interior.contains(&y) {
            return 0.0;
        }
        let column = x as usize;
        let row = y as usize;
        let across = spline_weights(x - column as f64);
        let down = spline_weights(y - row as f64);
        let along = |row: usize| -> f64 {
            let values = &self.values[row * side + column - 1..][..3];
            values.iter().zip(across).map(|(&value, weight)| f64::from(value) * weight).sum()
        };
        along(row - 1) * down[0] + along(row) * down[1] + along(row + 1) * down[2]
    }
}

/// The weights of the previous, the nearest and the next value, at `t` from 0 to 1 across the nearest.
fn spline_weights(t: f64) -> [f64; 3] {
    [0.5 * (1.0 - t) * (1.0 - t), 0.5 + t * (1.0 - t), 0.5 * t * t]
}

/// A square of the grid. Its correlation peaks at the offset by which the infrared image should move there.
pub struct GridCell {
    /// In grid pixels.
    pub centre: Coords,
    pub correlation: CorrelationMap,
    /// The first column, in grid pixels.
    left: usize,
    /// The first row.
    top: usize,
}

impl GridCell {
    fn new(left: usize, top: usize, reach: usize) -> Self {
        let centre = [(left + CELL / 2) as f64, (top + CELL / 2) as f64];
        Self { centre, correlation: CorrelationMap::zero(reach), left, top }
    }

    /// Adds one scene to the correlation. The visible field has a margin of the reach.
    fn accumulate(&mut self, infrared: &EdgeField, visible: &EdgeField) {
        let side = self.correlation.side();
        let infrared_rows: [&[Complex32]; CELL] = std::array::from_fn(|y| cell_row(infrared, self.left, self.top + y));
        for (dy, values) in self.correlation.values.chunks_exact_mut(side).enumerate() {
            for (dx, value) in values.iter_mut().enumerate() {
                // A sum for each SIMD lane, which the compiler may vectorise; a single sum it may not reorder.
                let mut lanes = [Complex32::ZERO; CELL];
                for (y, &infrared_row) in infrared_rows.iter().enumerate() {
                    let visible_row = cell_row(visible, self.left + dx, self.top + y + dy);
                    for ((lane, a), b) in lanes.iter_mut().zip(infrared_row).zip(visible_row) {
                        *lane += Complex32::new(a.re * b.re, a.im * b.im);
                    }
                }
                let sum: Complex32 = lanes.iter().sum();
                *value += sum.re + sum.im;
            }
        }
    }
}

/// A cell's width of one row of a field.
fn cell_row(field: &EdgeField, left: usize, y: usize) -> &[Complex32] {
    &field.data[y * field.size[0] + left..][..CELL]
}

/// The cells of a grid laid over the shared view.
pub struct CorrelationGrid {
    pub view: SharedView,
    /// In grid pixels.
    pub size: RasterSize,
    /// Visible pixels in a grid pixel.
    pub step: f64,
    /// Cells without edges are left out.
    pub cells: Vec<GridCell>,
    to_visible: Transform,
}

impl CorrelationGrid {
    /// The grid has the given extent, or less where the coarser camera has no detail to fill it.
    pub fn measure(scenes: &[&Scene], to_visible: &Transform, extent: f64, reach: usize) -> Option<Self> {
        let first = scenes.first()?;
        let view = SharedView::new(to_visible, first.visible.size(), first.infrared.size())?;
        let to_infrared = to_visible.try_inverse()?;
        let coarser_pixel = geometry::magnification(&to_infrared, view.centre()).recip().max(1.0);
        let step = (view.extent() / extent).max(coarser_pixel / MAX_ENLARGEMENT);
        let [columns, rows] = view.span().map(|span| (span / step / CELL as f64).ceil() as usize);
        if columns.min(rows) < MIN_CELLS {
            return None;
        }
        let mut cells = Vec::with_capacity(columns * rows);
        for row in 0..rows {
            for column in 0..columns {
                cells.push(GridCell::new(column * CELL, row * CELL, reach));
            }
        }

        let size = [columns * CELL, rows * CELL];
        let size_with_margin = size.map(|side| side + 2 * reach);
        let grid_to_visible = geometry::shift(view.low) * geometry::stretch(step, step);
        let grid_to_infrared = to_infrared * grid_to_visible;
        let margin_to_visible = grid_to_visible * geometry::shift_to_origin([reach as f64; 2]);
        for scene in scenes {
            let infrared = edges_at_extent(&scene.infrared.render(&grid_to_infrared, size), extent);
            let visible = edges_at_extent(&scene.visible.render(&margin_to_visible, size_with_margin), extent);
            for cell in &mut cells {
                cell.accumulate(&infrared, &visible);
            }
        }
        cells.retain(|cell| !cell.correlation.is_zero());
        Some(Self { view, size, step, cells, to_visible: *to_visible })
    }

    /// The infrared-to-visible transform after a correction made in grid pixels.
    pub fn corrected(&self, correction: &Transform) -> Transform {
        let scale = self.step.recip();
        let into_grid = geometry::stretch(scale, scale) * geometry::shift_to_origin(self.view.low);
        let out_of_grid = geometry::shift(self.view.low) * geometry::stretch(self.step, self.step);
        out_of_grid * correction * into_grid * self.to_visible
    }

    /// Which patch a cell is in, when the grid is cut into `count` by `count`.
    pub fn patch_of(&self, cell: &GridCell, count: usize) -> usize {
        let column = cell.centre[0] as usize * count / self.size[0];
        let row = cell.centre[1] as usize * count / self.size[1];
        row * count + column
    }
}

fn edges_at_extent(image: &Grey, extent: f64) -> EdgeField {
    if extent > SMOOTH_ABOVE { EdgeField::new(&image.smoothed()) } else { EdgeField::new(image) }
}
