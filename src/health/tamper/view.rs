//! What one picture shows, tile by tile, with its noise allowed for.

use super::thumbnail::{HEIGHT, Thumbnail, WIDTH, mean, quantile};

/// In pixels of the thumbnail.
const TILE_SIDE: usize = 16;
const COLUMNS: usize = WIDTH / TILE_SIDE;
pub const TILES: usize = COLUMNS * (HEIGHT / TILE_SIDE);
/// Two gradients for each pixel of a tile at half size.
const EDGES: usize = TILE_SIDE * TILE_SIDE / 2;

/// A tile has detail if its edges have this many times the energy that noise gives them, and `LEAST_DETAIL` more.
const DETAIL_OVER_NOISE: f32 = 2.5;
/// In levels squared. It is above the steps that rounding and compression leave in a smooth picture.
const LEAST_DETAIL: f32 = 1.0;
/// The next three are shares of white.
const GLARE: f32 = 0.9;
const LIT: f32 = 0.25;
/// More noise than this comes from the gain that a camera uses in the dark.
const MOST_NOISE_WHEN_LIT: f32 = 0.025;
/// No sensor is this noisy, so the picture is a test pattern.
const SNOW: f32 = 0.18;
/// Over half of a drifting picture changes by more than the sum of these: levels, and shares of noise and contrast.
const DRIFT_LEVELS: f32 = 0.3;
const DRIFT_OF_NOISE: f32 = 0.4;
const DRIFT_OF_CONTRAST: f32 = 0.005;

/// One square of a picture.
pub struct Tile {
    /// The gradients at half size, less their mean, so that smooth shading counts for nothing.
    edges: [f32; EDGES],
    /// The mean square of `edges`.
    energy: f32,
    /// `energy` less the noise's part.
    pub signal: f32,
    /// The mean square of the gradients at full size and at quarter size, less the noise's part.
    pub fine: f32,
    pub coarse: f32,
    pub has_detail: bool,
    pub has_glare: bool,
    /// An upper estimate of the noise's variance.
    roughness: f32,
}

impl Tile {
    /// From -1 to 1, whatever the brightness and the contrast of either.
    pub fn correlation(&self, other: &Self) -> f32 {
        let product: f32 = self.edges.iter().zip(&other.edges).map(|(own, other)| own * other).sum();
        product / EDGES as f32 / (self.energy * other.energy).sqrt().max(f32::EPSILON)
    }

    fn allow_for_noise(&mut self, variance: f32) {
        // A gradient is the difference of two means, of 1, 4 or 16 samples.
        self.fine -= 2.0 * variance;
        self.signal = self.energy - 2.0 * variance / 4.0;
        self.coarse -= 2.0 * variance / 16.0;
        self.has_detail = self.energy > DETAIL_OVER_NOISE * 2.0 * variance / 4.0 + LEAST_DETAIL;
    }
}

/// One picture, measured.
pub struct View {
    pub full: Thumbnail,
    pub quarter: Thumbnail,
    pub tiles: Vec<Tile>,
    /// The standard deviation of one pixel's noise.
    pub noise: f32,
    /// The highest level of the frame's format.
    pub white: f32,
}

impl View {
    pub fn new(full: Thumbnail, white: f32) -> Self {
        let half = full.halved();
        let quarter = half.halved();
        let mut tiles = Vec::with_capacity(TILES);
        for index in 0..TILES {
            let edges = edges(&half, index);
            tiles.push(Tile {
                energy: edges.iter().map(|edge| edge * edge).sum::<f32>() / EDGES as f32,
                edges,
                signal: 0.0,
                fine: gradient_energy(&full, index),
                coarse: gradient_energy(&quarter, index),
                has_detail: false,
                has_glare: mean_over(&quarter, index, |x, y| quarter.at(x, y)) > GLARE * white,
                roughness: roughness(&full, index),
            });
        }
        // The smoothest tiles show the noise, unless it is clipped away.
        let unclipped = tiles.iter().filter(|tile| !tile.has_glare);
        let variance = quantile(unclipped.map(|tile| tile.roughness).collect(), 0.25);
        for tile in &mut tiles {
            tile.allow_for_noise(variance);
        }
        Self { full, quarter, tiles, noise: variance.sqrt(), white }
    }

    /// How many tiles have detail.
    pub fn detail(&self) -> usize {
        self.tiles.iter().filter(|tile| tile.has_detail).count()
    }

    pub fn is_blank(&self) -> bool {
        self.detail() == 0 && self.noise < SNOW * self.white
    }

    /// Whether a visible camera has light to see by.
    pub fn is_lit(&self) -> bool {
        mean(&self.quarter.levels) > LIT * self.white && self.noise < MOST_NOISE_WHEN_LIT * self.white
    }

    /// Whether most of the picture has changed by more than its exposure, as smoke does and a cover does not.
    pub fn has_drifted_from(&self, earlier: &Self) -> bool {
        let gain = self.contrast() / earlier.contrast().max(f32::EPSILON);
        let change = self.change_from(earlier, 1.0).min(self.change_from(earlier, gain));
        change > DRIFT_LEVELS + DRIFT_OF_NOISE * self.noise + DRIFT_OF_CONTRAST * self.contrast()
    }

    fn contrast(&self) -> f32 {
        quantile(self.quarter.levels.clone(), 0.85) - quantile(self.quarter.levels.clone(), 0.15)
    }

    /// The median change in level that `gain` and an offset do not explain.
    fn change_from(&self, earlier: &Self, gain: f32) -> f32 {
        let pairs = self.quarter.levels.iter().zip(&earlier.quarter.levels);
        let changes: Vec<f32> = pairs.map(|(now, before)| now - gain * before).collect();
        let offset = quantile(changes.clone(), 0.5);
        quantile(changes.iter().map(|change| (change - offset).abs()).collect(), 0.5)
    }
}

/// The mean of `value` over the pixels of one tile, at any size of thumbnail.
fn mean_over(thumbnail: &Thumbnail, tile: usize, mut value: impl FnMut(usize, usize) -> f32) -> f32 {
    let side = thumbnail.width / COLUMNS;
    let left = tile % COLUMNS * side;
    let top = tile / COLUMNS * side;
    let mut sum = 0.0;
    for y in top..top + side {
        for x in left..left + side {
            sum += value(x, y);
        }
    }
    sum / (side * side) as f32
}

fn gradient_energy(thumbnail: &Thumbnail, tile: usize) -> f32 {
    mean_over(thumbnail, tile, |x, y| {
        let [across, down] = thumbnail.gradient(x, y);
        (across * across + down * down) / 2.0
    })
}

/// The energy of a chequered pattern, which noise has and shading and upright edges lack.
fn roughness(full: &Thumbnail, tile: usize) -> f32 {
    mean_over(full, tile, |x, y| {
        let chequer = full.at(x, y) - full.at(x ^ 1, y) - full.at(x, y ^ 1) + full.at(x ^ 1, y ^ 1);
        chequer * chequer / 4.0
    })
}

fn edges(half: &Thumbnail, tile: usize) -> [f32; EDGES] {
    let mut edges = [0.0; EDGES];
    for (axis, along_axis) in edges.chunks_exact_mut(EDGES / 2).enumerate() {
        let mut count = 0;
        let slope = mean_over(half, tile, |x, y| {
            // The border has no gradient, and repeats its neighbour's so that it does not look like an edge.
            let edge = half.gradient(x.min(half.width - 2), y.min(half.height - 2))[axis];
            along_axis[count] = edge;
            count += 1;
            edge
        });
        for edge in along_axis {
            *edge -= slope;
        }
    }
    edges
}
