//! Measures how far an alignment can be trusted.
//!
//! Chance is estimated from the same images, slid a little out of place. Thirty copies of one pair therefore count
//! as one pair, and thirty different scenes as thirty, without anyone having to say which they are.

use super::correlation_grid::{CorrelationGrid, CorrelationMap, GridCell, OffsetCorrelation};
use super::geometry::{self, Coords, ORIGIN, Transform};
use super::pool;
use super::pyramid::Scene;
use super::refine::{self, TransformKind};

/// How far the images are slid, in grid pixels.
const REACH: usize = 10;
/// Offsets within this distance are still on the slope of a true peak, so they say nothing about chance.
const PEAK_RADIUS: f64 = 3.5;
/// The shared view is cut into this many patches each way.
const PATCHES: usize = 5;
/// A patch agrees when its own best offset is this near. One in 30 would by chance.
const AGREEMENT_RADIUS: f64 = 2.1;
/// Refits behind the uncertainty.
const RESAMPLES: u64 = 16;
/// The share of the mean chance variance that is added to each patch's, to keep nearly empty ones from an equal say.
const VARIANCE_FLOOR: f64 = 0.1;
/// Keeps a divisor from being zero.
const TINY: f64 = 1e-6;

/// What the images say about one alignment.
pub struct Assessment {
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
    pub grid: CorrelationGrid,
}

impl Assessment {
    pub fn measure(scenes: &[&Scene], to_visible: &Transform, extent: f64) -> Option<Self> {
        let grid = CorrelationGrid::measure(scenes, to_visible, extent, REACH)?;
        let mut whole = CorrelationMap::zero(REACH);
        let mut patches = vec![CorrelationMap::zero(REACH); PATCHES * PATCHES];
        for cell in &grid.cells {
            whole.add(&cell.correlation);
            patches[grid.patch_of(cell, PATCHES)].add(&cell.correlation);
        }
        let misses = patches.iter().filter_map(peak).map(|[x, y]| x.hypot(y));
        let agreeing: Vec<f64> = misses.filter(|&miss| miss <= AGREEMENT_RADIUS).collect();
        let mean_square = agreeing.iter().map(|miss| miss * miss).sum::<f64>() / agreeing.len().max(1) as f64;
        Some(Self {
            to_visible: *to_visible,
            sharpness: sharpness(&whole),
            significance: significance(&patches),
            agreement: agreeing.len() as f64 / patches.len() as f64,
            residual: mean_square.sqrt() * grid.step,
            grid,
        })
    }

    /// How far the answer moves, in visible pixels averaged over the shared view, when it is fitted again to patches
    /// drawn with replacement. It is large when the match rests on one corner or on edges that all run one way.
    pub fn uncertainty(&self) -> f64 {
        let mut patches: Vec<Vec<&GridCell>> = vec![Vec::new(); PATCHES * PATCHES];
        for cell in &self.grid.cells {
            patches[self.grid.patch_of(cell, PATCHES)].push(cell);
        }
        let seeds: Vec<u64> = (0..RESAMPLES).collect();
        let movements = pool::map(&seeds, |&seed| {
            let cells = resample(&patches, seed);
            let refitted = refine::climb(&self.grid, &cells, TransformKind::Perspective);
            self.grid.view.disagreement(&self.to_visible, &refitted)
        });
        movements.iter().sum::<f64>() / RESAMPLES as f64
    }
}

/// The cells of as many patches as there are, drawn with replacement.
fn resample<'a>(patches: &[Vec<&'a GridCell>], seed: u64) -> Vec<&'a GridCell> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut cells = Vec::new();
    for _ in 0..patches.len() {
        let drawn = random.usize(..patches.len());
        cells.extend_from_slice(&patches[drawn]);
    }
    cells
}

fn sharpness(whole: &CorrelationMap) -> f64 {
    let best_elsewhere = clear_of_peak(whole).map(|entry| whole.at(entry.offset)).fold(0.0, f64::max);
    1.0 - best_elsewhere / whole.at(ORIGIN).max(TINY)
}

/// Each patch is weighed against its own chance, so that a staircase or a fence, which matches strongly at many
/// offsets, does not drown the patches that match at one.
fn significance(patches: &[CorrelationMap]) -> f64 {
    let variances: Vec<f64> = patches.iter().map(chance_variance).collect();
    let floor = VARIANCE_FLOOR * variances.iter().sum::<f64>() / variances.len() as f64 + TINY;
    let mut sum = 0.0;
    let mut variance = TINY;
    for (patch, chance) in patches.iter().zip(variances) {
        sum += patch.at(ORIGIN) / (chance + floor).sqrt();
        variance += chance / (chance + floor);
    }
    sum / variance.sqrt()
}

fn clear_of_peak(correlation: &CorrelationMap) -> impl Iterator<Item = OffsetCorrelation> {
    correlation.entries().filter(|entry| geometry::distance(entry.offset, ORIGIN) > PEAK_RADIUS)
}

fn chance_variance(correlation: &CorrelationMap) -> f64 {
    let mut sum = 0.0;
    let mut count = 0.0;
    for entry in clear_of_peak(correlation) {
        sum += entry.value * entry.value;
        count += 1.0;
    }
    sum / count
}

/// The best offset to a tenth of a pixel, if any is better than none.
fn peak(correlation: &CorrelationMap) -> Option<Coords> {
    let positive = correlation.entries().filter(|entry| entry.value > 0.0);
    let [x, y] = positive.max_by(|a, b| a.value.total_cmp(&b.value))?.offset;
    let mut nearby = Vec::new();
    for tenths_down in -5..=5 {
        for tenths_across in -5..=5 {
            nearby.push([x + f64::from(tenths_across) / 10.0, y + f64::from(tenths_down) / 10.0]);
        }
    }
    nearby.into_iter().max_by(|&a, &b| correlation.at(a).total_cmp(&correlation.at(b)))
}
