//! Improves a rough alignment by climbing to the transform under which the cells match best.
//!
//! The sum over cells needs no outlier rejection: a cell that matches nowhere adds about nothing wherever it goes,
//! and one that holds a straight edge constrains only the direction across it.

use super::correlation_grid::{CorrelationGrid, GridCell};
use super::geometry::{self, Transform};
use super::pyramid::Scene;

/// How far one pass can move a cell, in grid pixels.
const REACH: usize = 5;

/// The changes tried in each parameter, in turn.
const STRIDES: [f64; 4] = [1.0, 0.5, 0.2, 0.05];

/// Bounds the climb; it normally converges within a few sweeps at each stride.
const MAX_SWEEPS: usize = 12;

/// Two shifts, two stretches, two shears and two tilts, which [`correction`] turns into a transform.
type CorrectionParameters = [f64; 8];

/// Which transforms a pass may choose from.
#[derive(Clone, Copy)]
pub enum TransformKind {
    /// For thumbnails, where two more parameters would mostly fit noise.
    Affine,
    Perspective,
}

impl TransformKind {
    fn parameter_count(self) -> usize {
        match self {
            Self::Affine => 6,
            Self::Perspective => 8,
        }
    }
}

/// One pass of refinement.
pub struct RefinementPass {
    /// The extent of the grid, in its own pixels.
    pub extent: f64,
    pub kind: TransformKind,
}

/// Makes each pass in turn. `None` if the transform stops making sense.
pub fn refine(scenes: &[&Scene], rough: &Transform, passes: &[RefinementPass]) -> Option<Transform> {
    let mut to_visible = *rough;
    for pass in passes {
        let grid = CorrelationGrid::measure(scenes, &to_visible, pass.extent, REACH)?;
        let cells: Vec<&GridCell> = grid.cells.iter().collect();
        to_visible = climb(&grid, &cells, pass.kind);
    }
    Some(to_visible)
}

/// The infrared-to-visible transform that suits the given cells best, by a pattern search with shrinking strides.
pub fn climb(grid: &CorrelationGrid, cells: &[&GridCell], kind: TransformKind) -> Transform {
    let mut parameters: CorrectionParameters = [0.0; 8];
    let mut best = total_correlation(cells, &correction(grid, &parameters));
    for stride in STRIDES {
        for _ in 0..MAX_SWEEPS {
            let before_sweep = best;
            for index in 0..kind.parameter_count() {
                for change in [stride, -stride] {
                    let mut trial = parameters;
                    trial[index] += change;
                    let total = total_correlation(cells, &correction(grid, &trial));
                    if total > best {
                        parameters = trial;
                        best = total;
                        break;
                    }
                }
            }
            if best <= before_sweep {
                break;
            }
        }
    }
    grid.corrected(&correction(grid, &parameters))
}

/// How well the cells match when each is moved as the correction moves its centre.
fn total_correlation(cells: &[&GridCell], correction: &Transform) -> f64 {
    let correlation = |cell: &&GridCell| {
        let moved = geometry::apply(correction, cell.centre);
        cell.correlation.at(geometry::offset_between(cell.centre, moved))
    };
    cells.iter().map(correlation).sum()
}

/// Each parameter moves the grid's border by about a pixel, in a pattern nearly orthogonal to the others', which is
/// what lets a search along one at a time converge.
fn correction(grid: &CorrelationGrid, parameters: &CorrectionParameters) -> Transform {
    let [half_x, half_y] = geometry::centre(grid.size);
    let radius = half_x.max(half_y);
    let [shift_x, shift_y, stretch_x, stretch_y, shear_x, shear_y, tilt_x, tilt_y] = *parameters;
    let stretch_x = 1.0 + stretch_x / half_x;
    let stretch_y = 1.0 + stretch_y / half_y;
    let shear_x = shear_x / half_y;
    let shear_y = shear_y / half_x;
    let tilt_x = tilt_x / (half_x * radius);
    let tilt_y = tilt_y / (half_y * radius);
    // A tilt alone would also move the average point, so that shift is taken back out.
    let shift_x = shift_x + tilt_x * half_x * half_x / 3.0;
    let shift_y = shift_y + tilt_y * half_y * half_y / 3.0;
    let centred = Transform::new(stretch_x, shear_x, shift_x, shear_y, stretch_y, shift_y, tilt_x, tilt_y, 1.0);
    geometry::about([half_x, half_y], &centred)
}
