//! The overlay file: a few of the pairs side by side, each with the infrared image's edges over the visible one.

use image::{ImageFormat, ImageResult, RgbImage};

use super::collect::CollectedPairs;
use crate::calibrate::{self, Grey};
use crate::domain::Homography;

/// The overlay shows up to this many of the pairs.
pub const PAIRS_SHOWN: usize = 4;
const COLUMNS: u32 = 2;

/// The overlay as a PNG. `infrared_to_visible` is in the cameras' own pixels.
pub fn draw(collected: &CollectedPairs, infrared_to_visible: &Homography) -> ImageResult<Vec<u8>> {
    let between_reduced = collected.between_reduced(infrared_to_visible);
    let stride = collected.pairs.len().div_ceil(PAIRS_SHOWN);
    let mut tiles = Vec::new();
    for pair in collected.pairs.iter().step_by(stride) {
        tiles.push(calibrate::overlay(&pair.visible, &Grey::from(&pair.infrared), &between_reduced.rows));
    }
    let mut png = std::io::Cursor::new(Vec::new());
    arrange(&tiles).write_to(&mut png, ImageFormat::Png)?;
    Ok(png.into_inner())
}

/// There must be at least one tile, and all must have one size.
fn arrange(tiles: &[RgbImage]) -> RgbImage {
    let (width, height) = tiles[0].dimensions();
    let count = tiles.len() as u32;
    let mut mosaic = RgbImage::new(width * count.min(COLUMNS), height * count.div_ceil(COLUMNS));
    for (index, tile) in (0..count).zip(tiles) {
        let left = index % COLUMNS * width;
        let top = index / COLUMNS * height;
        image::imageops::replace(&mut mosaic, tile, i64::from(left), i64::from(top));
    }
    mosaic
}
