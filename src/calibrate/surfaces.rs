//! How well each small cell of the shared view matches at each small offset, summed over the scenes.
//!
//! The pictures are read once to fill this table. Refinement and the checks then try thousands of transforms on the
//! table alone, at a cost that does not depend on the number of scenes.

use rustfft::num_complex::Complex32;

use super::field::Field;
use super::geometry::{self, Point, SharedView, Size, Transform};
use super::raster::{Grey, Scene};

/// The side of a cell, in grid pixels: small enough that a correction moves all of it alike.
const CELL: usize = 8;

/// How much finer than the coarser camera's pixels the grid may be. A little helps the finer camera's edges through.
const MAX_ENLARGEMENT: f64 = 1.5;

/// Grids of a greater extent are near the sensors' own pixels, so little noise has averaged out and they are blurred.
const SMOOTH_ABOVE: f64 = 200.0;

/// Correlation at each whole offset within a reach, in x and in y.
#[derive(Clone)]
pub struct Surface {
    reach: usize,
    values: Vec<f32>,
}

impl Surface {
    pub fn zero(reach: usize) -> Self {
        Self { reach, values: vec![0.0; (2 * reach + 1).pow(2)] }
    }

    pub fn add(&mut self, other: &Self) {
        self.values.iter_mut().zip(&other.values).for_each(|(sum, value)| *sum += value);
    }

    /// Every offset with its value.
    pub fn entries(&self) -> impl Iterator<Item = (Point, f64)> {
        let side = 2 * self.reach + 1;
        let offset = move |i: usize| [i % side, i / side].map(|step| step as f64 - self.reach as f64);
        self.values.iter().enumerate().map(move |(i, &value)| (offset(i), f64::from(value)))
    }

    /// A quadratic B-spline through the table: smooth, and free of the pull toward whole offsets that bilinear
    /// interpolation has. Beyond the reach it is zero, which is what chance gives.
    pub fn at(&self, offset: Point) -> f64 {
        let side = 2 * self.reach + 1;
        let [x, y] = offset.map(|value| value + self.reach as f64 + 0.5);
        if !((1.0..(side - 1) as f64).contains(&x) && (1.0..(side - 1) as f64).contains(&y)) {
            return 0.0;
        }
        let weights = |t: f64| [0.5 * (1.0 - t) * (1.0 - t), 0.5 + t * (1.0 - t), 0.5 * t * t];
        let (column, row) = (x as usize, y as usize);
        let (across, down) = (weights(x - column as f64), weights(y - row as f64));
        let along = |row: usize| -> f64 {
            self.values[row * side + column - 1..][..3].iter().zip(across).map(|(&v, w)| f64::from(v) * w).sum()
        };
        along(row - 1) * down[0] + along(row) * down[1] + along(row + 1) * down[2]
    }
}

/// A square of the grid. Its surface peaks at the offset by which the infrared picture should move there.
pub struct Cell {
    pub centre: Point,
    pub surface: Surface,
}

/// The cells of a grid laid over the shared view.
pub struct Surfaces {
    pub view: SharedView,
    pub size: Size,
    /// Visible pixels in a grid pixel.
    pub step: f64,
    pub cells: Vec<Cell>,
    to_visible: Transform,
}

impl Surfaces {
    /// The grid has the given extent, or less where the coarser camera has no detail to fill it.
    pub fn measure(scenes: &[&Scene], to_visible: &Transform, extent: f64, reach: usize) -> Option<Self> {
        let first = scenes.first()?;
        let view = SharedView::new(to_visible, first.visible.size(), first.infrared.size())?;
        let to_infrared = to_visible.try_inverse()?;
        let coarser_pixel = geometry::magnification(&to_infrared, view.centre()).recip().max(1.0);
        let step = (view.extent() / extent).max(coarser_pixel / MAX_ENLARGEMENT);
        let counts = [0, 1].map(|i| ((view.high[i] - view.low[i]) / step / CELL as f64).ceil() as usize);
        if counts.iter().any(|&count| count < 3) {
            return None;
        }
        let size = counts.map(|count| count * CELL);
        let grid = geometry::shift(view.low) * geometry::stretch(step, step);
        let margin = geometry::shift([-(reach as f64); 2]);

        let corners = (0..counts[0] * counts[1]).map(|i| [i % counts[0] * CELL, i / counts[0] * CELL]);
        let mut cells: Vec<Cell> = corners
            .clone()
            .map(|corner| Cell { centre: corner.map(|c| (c + CELL / 2) as f64), surface: Surface::zero(reach) })
            .collect();
        let field = |picture: Grey| Field::new(&if extent > SMOOTH_ABOVE { picture.smoothed() } else { picture });
        for scene in scenes {
            let infrared = field(scene.infrared.render(&(to_infrared * grid), size));
            let visible = field(scene.visible.render(&(grid * margin), size.map(|side| side + 2 * reach)));
            for (cell, corner) in cells.iter_mut().zip(corners.clone()) {
                accumulate(&mut cell.surface, &infrared, &visible, corner);
            }
        }
        cells.retain(|cell| cell.surface.values.iter().any(|&value| value != 0.0));
        Some(Self { view, size, step, cells, to_visible: *to_visible })
    }

    /// The infrared-to-visible transform after a correction made in grid pixels.
    pub fn corrected(&self, correction: &Transform) -> Transform {
        let into_grid =
            geometry::stretch(self.step.recip(), self.step.recip()) * geometry::shift(self.view.low.map(|v| -v));
        geometry::shift(self.view.low)
            * geometry::stretch(self.step, self.step)
            * correction
            * into_grid
            * self.to_visible
    }

    /// Which patch a cell is in, when the grid is cut into `count` by `count`.
    pub fn patch_of(&self, cell: &Cell, count: usize) -> usize {
        let [x, y] = [0, 1].map(|i| cell.centre[i] as usize * count / self.size[i]);
        y * count + x
    }
}

/// Adds one scene to the surface of the cell at `[left, top]`. The visible field has a margin of the reach.
fn accumulate(surface: &mut Surface, infrared: &Field, visible: &Field, [left, top]: [usize; 2]) {
    let side = 2 * surface.reach + 1;
    let rows: [&[Complex32]; CELL] =
        std::array::from_fn(|y| &infrared.data[(top + y) * infrared.size[0] + left..][..CELL]);
    for (dy, values) in surface.values.chunks_exact_mut(side).enumerate() {
        for (dx, value) in values.iter_mut().enumerate() {
            // A sum for each lane, which the compiler may vectorise; a single sum it may not reorder.
            let mut lanes = [Complex32::ZERO; CELL];
            for (y, a) in rows.iter().enumerate() {
                let b = &visible.data[(top + y + dy) * visible.size[0] + left + dx..][..CELL];
                for ((lane, a), b) in lanes.iter_mut().zip(*a).zip(b) {
                    *lane += Complex32::new(a.re * b.re, a.im * b.im);
                }
            }
            let sum: Complex32 = lanes.iter().sum();
            *value += sum.re + sum.im;
        }
    }
}
