//! Finds a known view elsewhere in the picture. Long edges stay in their tiles when a camera pans along them, so the
//! tiles alone can miss a turn.

use super::thumbnail::Thumbnail;
use super::view::View;

/// In pixels of the quarter-size thumbnail, of which there are 32 across.
const REACH_ACROSS: isize = 12;
const REACH_DOWN: isize = 8;
/// A smaller shift is a mast that sways.
const LEAST_SHIFT: isize = 2;
const LEAST_CORRELATION: f32 = 0.4;
/// By how much the shifted view must fit better than the one in place.
const LEAST_ADVANTAGE: f32 = 0.15;

/// Gradients without their sign, which other light can reverse, and of limited strength, so that a few bright people
/// do not outweigh the scene.
struct EdgeMap {
    width: isize,
    height: isize,
    /// Across and down for each pixel. Whole numbers let the compiler multiply many at once.
    edges: Vec<i16>,
    energy: f32,
}

impl EdgeMap {
    fn of(view: &View) -> Self {
        let Thumbnail { width, height, .. } = view.quarter;
        let pixels = 0..width * height;
        let gradients: Vec<f32> = pixels.flat_map(|at| view.quarter.gradient(at % width, at / width)).collect();
        let usual = gradients.iter().map(|gradient| gradient.abs()).sum::<f32>() / gradients.len() as f32;
        let limit = |gradient: &f32| 100.0 * gradient.abs() / (gradient.abs() + usual + f32::EPSILON);
        let strengths: Vec<f32> = gradients.iter().map(limit).collect();
        let means = [0, 1].map(|axis| strengths.iter().skip(axis).step_by(2).sum::<f32>() / (width * height) as f32);
        let centred = strengths.iter().zip(means.iter().cycle());
        let edges: Vec<i16> = centred.map(|(strength, mean)| (strength - mean) as i16).collect();
        Self { width: width as isize, height: height as isize, energy: product(&edges, &edges) as f32, edges }
    }

    fn row_from(&self, x: isize, y: isize, length: isize) -> &[i16] {
        &self.edges[2 * (y * self.width + x) as usize..][..2 * length as usize]
    }

    fn correlation(&self, other: &Self, across: isize, down: isize) -> f32 {
        let width = self.width - across.abs();
        let height = self.height - down.abs();
        let mut sum = 0;
        for y in 0..height {
            let own = self.row_from(across.max(0), y + down.max(0), width);
            let others = other.row_from((-across).max(0), y + (-down).max(0), width);
            sum += product(own, others);
        }
        // A small overlap fits by chance more easily, so it is only partly made up for.
        let overlap = (width * height) as f32 / (self.width * self.height) as f32;
        sum as f32 / (overlap * self.energy * other.energy).sqrt().max(1.0)
    }
}

fn product(first: &[i16], second: &[i16]) -> i32 {
    first.iter().zip(second).map(|(&first, &second)| i32::from(first) * i32::from(second)).sum()
}

/// Whether `view` shows `known` clearly out of its place.
pub fn is_shifted(view: &View, known: &View) -> bool {
    let view = EdgeMap::of(view);
    let known = EdgeMap::of(known);
    let mut in_place = 0.0f32;
    let mut shifted = 0.0f32;
    for down in -REACH_DOWN..=REACH_DOWN {
        for across in -REACH_ACROSS..=REACH_ACROSS {
            let best = if across.abs().max(down.abs()) < LEAST_SHIFT { &mut in_place } else { &mut shifted };
            *best = best.max(view.correlation(&known, across, down));
        }
    }
    shifted > LEAST_CORRELATION && shifted > in_place + LEAST_ADVANTAGE
}
