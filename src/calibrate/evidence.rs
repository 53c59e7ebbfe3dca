//! Measures how far an alignment can be trusted.
//!
//! Chance is estimated from the same pictures, slid a little out of place. Thirty copies of one pair therefore count
//! as one pair, and thirty different scenes as thirty, without anyone having to say which they are.

use super::geometry::{self, Point, Transform};
use super::parallel;
use super::raster::Scene;
use super::refine::{self, Freedom};
use super::surfaces::{Cell, Surface, Surfaces};

/// How far the pictures are slid, in grid pixels.
const REACH: usize = 10;
/// Offsets within this distance are still on the slope of a true peak, so they say nothing about chance.
const PEAK_RADIUS: f64 = 3.5;
/// The shared view is cut into this many patches each way.
const PATCHES: usize = 5;
/// A patch agrees when its own best offset is this near. One in 30 would by chance.
const AGREEMENT_RADIUS: f64 = 2.1;
/// Refits behind the uncertainty.
const RESAMPLES: u64 = 16;

/// What the pictures say about one alignment.
pub struct Evidence {
    pub to_visible: Transform,
    /// The match, in standard deviations of chance, taking the patches as independent of each other.
    pub significance: f64,
    /// The share of the match that is lost at the best offset clear of the peak. It is near 0 for parallel lines and
    /// for repeating patterns, however high their `significance`.
    pub sharpness: f64,
    /// The share of patches that, searched alone, arrive at this alignment.
    pub agreement: f64,
    /// Root mean square of what those patches would still move, in visible pixels.
    pub residual: f64,
    pub surfaces: Surfaces,
}

impl Evidence {
    pub fn gather(scenes: &[&Scene], to_visible: &Transform, extent: f64) -> Option<Self> {
        let surfaces = Surfaces::measure(scenes, to_visible, extent, REACH)?;
        let mut whole = Surface::zero(REACH);
        let mut patches = vec![whole.clone(); PATCHES * PATCHES];
        for cell in &surfaces.cells {
            whole.add(&cell.surface);
            patches[surfaces.patch_of(cell, PATCHES)].add(&cell.surface);
        }
        let misses: Vec<f64> = patches.iter().filter_map(peak).map(|offset| offset[0].hypot(offset[1])).collect();
        let agreeing: Vec<f64> = misses.iter().copied().filter(|&miss| miss <= AGREEMENT_RADIUS).collect();
        let mean_square = agreeing.iter().map(|miss| miss * miss).sum::<f64>() / agreeing.len().max(1) as f64;
        Some(Self {
            to_visible: *to_visible,
            sharpness: 1.0
                - away(&whole).map(|(offset, _)| whole.at(offset)).fold(0.0, f64::max) / whole.at([0.0; 2]).max(1e-6),
            significance: significance(&patches),
            agreement: agreeing.len() as f64 / patches.len() as f64,
            residual: mean_square.sqrt() * surfaces.step,
            surfaces,
        })
    }

    /// How far the answer moves, in visible pixels averaged over the shared view, when it is fitted again to patches
    /// drawn with replacement. It is large when the match rests on one corner or on edges that all run one way.
    pub fn uncertainty(&self) -> f64 {
        let surfaces = &self.surfaces;
        let mut patches: Vec<Vec<&Cell>> = vec![Vec::new(); PATCHES * PATCHES];
        for cell in &surfaces.cells {
            patches[surfaces.patch_of(cell, PATCHES)].push(cell);
        }
        let refit = |&seed: &u64| {
            let mut random = fastrand::Rng::with_seed(seed);
            let drawn: Vec<&Cell> =
                patches.iter().flat_map(|_| &patches[random.usize(..patches.len())]).copied().collect();
            surfaces.view.disagreement(&self.to_visible, &refine::climb(surfaces, &drawn, Freedom::Perspective))
        };
        parallel::map(&(0..RESAMPLES).collect::<Vec<_>>(), refit).iter().sum::<f64>() / RESAMPLES as f64
    }
}

/// Each patch is weighed against its own chance, so that a staircase or a fence, which matches strongly at many
/// offsets, does not drown the patches that match at one. The floor keeps nearly empty patches from an equal say.
fn significance(patches: &[Surface]) -> f64 {
    let variances: Vec<f64> = patches.iter().map(chance_variance).collect();
    let floor = 0.1 * variances.iter().sum::<f64>() / variances.len() as f64 + 1e-6;
    let (mut sum, mut variance) = (0.0, 1e-6);
    for (patch, chance) in patches.iter().zip(variances) {
        sum += patch.at([0.0; 2]) / (chance + floor).sqrt();
        variance += chance / (chance + floor);
    }
    sum / variance.sqrt()
}

/// The offsets that are clear of the peak.
fn away(surface: &Surface) -> impl Iterator<Item = (Point, f64)> {
    surface.entries().filter(|(offset, _)| geometry::distance(*offset, [0.0; 2]) > PEAK_RADIUS)
}

fn chance_variance(surface: &Surface) -> f64 {
    let (sum, count) = away(surface).fold((0.0, 0.0), |(sum, count), (_, value)| (sum + value * value, count + 1.0));
    sum / count
}

/// The best offset to a tenth of a pixel, if any is better than none.
fn peak(surface: &Surface) -> Option<Point> {
    let ([x, y], _) = surface.entries().filter(|(_, value)| *value > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))?;
    let nearby = (0..121).map(|i| [x + f64::from(i % 11 - 5) / 10.0, y + f64::from(i / 11 - 5) / 10.0]);
    nearby.max_by(|a, b| surface.at(*a).total_cmp(&surface.at(*b)))
}
