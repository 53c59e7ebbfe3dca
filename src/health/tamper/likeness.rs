//! Compares a picture with a known view, by what has become of its landmarks: the tiles in which it has detail.

use super::thumbnail::{mean, quantile};
use super::view::{Tile, View};

/// A landmark with this correlation is still there. The sign is ignored, since other light can reverse an edge.
const SAME_TILE: f32 = 0.45;
/// Fewer tiles than this say nothing about a view.
pub const FEWEST_TILES: usize = 5;

/// What has become of a known view. `kept` and `blank` are shares of its landmarks, and the rest show something else.
#[derive(Clone, Copy, Debug)]
pub struct Likeness {
    pub kept: f32,
    /// Of the kept ones, those whose light and dark have changed places.
    pub reversed: f32,
    /// They show no detail now.
    pub blank: f32,
    /// The mean correlation of the blank ones. Together they show a scene that is too dim to find in any one of them.
    pub trace: f32,
    /// Fine edges against coarse ones, as a share of what is known. Dimming weakens both alike, and blur the fine ones.
    pub sharpness: f32,
}

impl Likeness {
    pub fn of(view: &View, known: &View) -> Self {
        let is_dazzled = is_dazzled(view, known);
        let mut landmarks = 0;
        let mut kept = 0;
        let mut reversed = 0;
        let mut traces = Vec::new();
        let mut sharpnesses = Vec::new();
        for (tile, landmark) in view.tiles.iter().zip(&known.tiles) {
            if !landmark.has_detail || (is_dazzled && tile.has_glare) {
                continue;
            }
            landmarks += 1;
            sharpnesses.extend(sharpness(tile, landmark, view.noise));
            let correlation = tile.correlation(landmark);
            if correlation.abs() > SAME_TILE {
                kept += 1;
                reversed += usize::from(correlation < 0.0);
            } else if !tile.has_detail {
                traces.push(correlation);
            }
        }
        if landmarks == 0 {
            return Self { kept: 1.0, reversed: 0.0, blank: 0.0, trace: 0.0, sharpness: 1.0 };
        }
        // Blur softens every tile, and a lamp's halo only those around it.
        let must_agree = if is_dazzled { 0.9 } else { 0.65 };
        let shows_sharpness = sharpnesses.len() >= FEWEST_TILES.max(landmarks / 4);
        Self {
            kept: kept as f32 / landmarks as f32,
            reversed: reversed as f32 / kept.max(1) as f32,
            blank: traces.len() as f32 / landmarks as f32,
            trace: mean(&traces),
            sharpness: if shows_sharpness { quantile(sharpnesses, must_agree) } else { 1.0 },
        }
    }
}

/// Whether a lamp has washed out a part of the picture, which then says nothing. It washes out more of a dark scene.
fn is_dazzled(view: &View, known: &View) -> bool {
    let glare = |view: &View| view.tiles.iter().filter(|tile| tile.has_glare).count() as f32 / view.tiles.len() as f32;
    let most = if known.is_lit() { 0.6 } else { 0.8 };
    let is_new = |(tile, before): &(&Tile, &Tile)| tile.has_glare && !before.has_glare;
    view.tiles.iter().zip(&known.tiles).filter(is_new).count() > 2 && glare(view) < most
}

/// `None` if the fine edges would be lost in the noise even when sharp.
fn sharpness(tile: &Tile, landmark: &Tile, noise: f32) -> Option<f32> {
    let if_sharp = tile.coarse * landmark.fine / landmark.coarse.max(1.0);
    let is_measurable = tile.coarse > noise * noise / 4.0 && if_sharp > noise * noise + 0.5;
    is_measurable.then(|| tile.fine / if_sharp)
}
