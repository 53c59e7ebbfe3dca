//! Improves a rough alignment by climbing to the transform under which the cells match best.
//!
//! The sum over cells needs no outlier rejection: a cell that matches nowhere adds about nothing wherever it goes,
//! and one that holds a straight edge constrains only the direction across it.

use super::geometry::{self, Transform};
use super::raster::Scene;
use super::surfaces::{Cell, Surfaces};

/// How far one pass can move a cell, in grid pixels.
const REACH: usize = 5;

/// Bounds the climb; it normally settles within a few sweeps at each stride.
const MAX_SWEEPS: usize = 12;

/// Which transforms a pass may choose from. The value is the number of parameters.
#[derive(Clone, Copy)]
pub enum Freedom {
    /// For thumbnails, where two more parameters would mostly fit noise.
    Affine = 6,
    Perspective = 8,
}

/// One pass on a grid of the given extent. `None` if the transform has stopped making sense.
pub fn pass(scenes: &[&Scene], to_visible: &Transform, extent: f64, freedom: Freedom) -> Option<Transform> {
    let surfaces = Surfaces::measure(scenes, to_visible, extent, REACH)?;
    Some(climb(&surfaces, &surfaces.cells.iter().collect::<Vec<_>>(), freedom))
}

/// The infrared-to-visible transform that suits the given cells best, by a pattern search with shrinking strides.
pub fn climb(surfaces: &Surfaces, cells: &[&Cell], freedom: Freedom) -> Transform {
    let total = |parameters: &[f64; 8]| -> f64 {
        let correction = correction(surfaces, parameters);
        let value = |cell: &&Cell| {
            let [x, y] = geometry::apply(&correction, cell.centre);
            cell.surface.at([x - cell.centre[0], y - cell.centre[1]])
        };
        cells.iter().map(value).sum()
    };
    let mut parameters = [0.0; 8];
    let mut best = total(&parameters);
    for stride in [1.0, 0.5, 0.2, 0.05] {
        for _ in 0..MAX_SWEEPS {
            let before = best;
            for index in 0..freedom as usize {
                for change in [stride, -stride] {
                    let mut trial = parameters;
                    trial[index] += change;
                    let value = total(&trial);
                    if value > best {
                        (parameters, best) = (trial, value);
                        break;
                    }
                }
            }
            if best <= before {
                break;
            }
        }
    }
    surfaces.corrected(&correction(surfaces, &parameters))
}

/// Each parameter moves the grid's border by about a pixel, in a pattern nearly orthogonal to the others', which is
/// what lets a search along one at a time converge.
fn correction(surfaces: &Surfaces, parameters: &[f64; 8]) -> Transform {
    let [half_x, half_y] = geometry::centre(surfaces.size);
    let radius = half_x.max(half_y);
    let [x, y, xx, yy, xy, yx, tilt_x, tilt_y] = *parameters;
    let (tilt_x, tilt_y) = (tilt_x / (half_x * radius), tilt_y / (half_y * radius));
    // A tilt alone would also move the average point, so that shift is taken back out.
    let (x, y) = (x + tilt_x * half_x * half_x / 3.0, y + tilt_y * half_y * half_y / 3.0);
    let centred =
        Transform::new(1.0 + xx / half_x, xy / half_y, x, yx / half_x, 1.0 + yy / half_y, y, tilt_x, tilt_y, 1.0);
    geometry::about([half_x, half_y], &centred)
}
