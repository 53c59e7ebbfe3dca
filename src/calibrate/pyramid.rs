//! Image pyramids, from which an image is drawn at any scale and pose without aliasing.

use super::geometry::{self, RasterSize, Transform};
use super::raster::Grey;
use crate::domain::PerCamera;

/// Images are reduced to this many pixels before use. A third of such an image, each way, still has about the
/// detail that the last refinement reads.
const WORKING_PIXELS: f64 = 960.0 * 540.0;
/// A level is halved again while its shorter side has this many pixels.
const MIN_SIDE_TO_HALVE: usize = 48;
/// A level is about as fine as a result when it has this many pixels for each of the result's.
const FINE_ENOUGH: f64 = 0.9;

/// What both cameras saw at one moment.
pub type Scene = PerCamera<Pyramid>;

/// An image at successive halvings of its working size, addressed in the pixels of the original.
pub struct Pyramid {
    /// The original's size.
    size: RasterSize,
    /// Finest first; never empty.
    levels: Vec<Grey>,
}

impl Pyramid {
    /// The image must be well formed.
    pub fn new(image: &Grey) -> Self {
        let size = image.size();
        let shrink = (WORKING_PIXELS.sqrt() / geometry::extent(size)).min(1.0);
        let working_size = size.map(|side| (side as f64 * shrink).ceil() as usize);
        let mut levels = Vec::new();
        let mut level = image.reduced(working_size);
        while level.width.min(level.height) >= MIN_SIDE_TO_HALVE {
            let halved = level.reduced([level.width / 2, level.height / 2]);
            levels.push(level);
            level = halved;
        }
        levels.push(level);
        Self { size, levels }
    }

    pub fn size(&self) -> RasterSize {
        self.size
    }

    pub fn finest(&self) -> &Grey {
        &self.levels[0]
    }

    /// An image of `size`, each of whose pixels is read from where `to_source` puts it.
    pub fn render(&self, to_source: &Transform, size: RasterSize) -> Grey {
        let step = geometry::magnification(to_source, geometry::centre(size));
        let level = self.level_for(step);
        let [scale_x, scale_y] = self.scale_of(level);
        let to_level = geometry::stretch(scale_x, scale_y) * to_source;
        Grey::from_fn(size, |x, y| level.sample(geometry::apply(&to_level, geometry::pixel_centre(x, y))))
    }

    /// The coarsest level that is at least about as fine as a result whose pixels span `step` of the original's.
    fn level_for(&self, step: f64) -> &Grey {
        let is_fine_enough = |level: &&Grey| step * self.scale_of(level)[0] >= FINE_ENOUGH;
        self.levels.iter().rfind(is_fine_enough).unwrap_or(self.finest())
    }

    /// A level's pixels for each of the original's, in x and in y.
    fn scale_of(&self, level: &Grey) -> [f64; 2] {
        let [width, height] = self.size;
        [level.width as f64 / width as f64, level.height as f64 / height as f64]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_keeps_positions() {
        let pyramid = Pyramid::new(&Grey::from_fn([1501, 901], |x, _| (x as f32 + 0.5) / 1501.0));
        assert!(pyramid.finest().data.len() < 530_000);
        for step in [1.0, 4.0, 15.0] {
            let image = pyramid.render(&geometry::stretch(step, step), [80, 50]);
            let position = f64::from(image.at(40, 25)) * 1501.0;
            assert!((position - 40.5 * step).abs() < 0.1, "step {step}: {position}");
        }
    }
}
