//! Grey pictures, and resampling them without aliasing.

use super::geometry::{self, Size, Transform};

/// The longest side of any picture that is accepted, in pixels.
pub const MAX_SIDE: usize = 8192;

/// Pictures are reduced to this many pixels before use. A third of such a picture, each way, still has about the
/// detail that the last refinement reads.
const WORKING_PIXELS: f64 = 960.0 * 540.0;

/// A one-channel picture.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grey {
    /// Pixels in a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
    /// Rows from the top, with values from 0 to 1. Others are clamped, and NaN reads as 0.
    pub data: Vec<f32>,
}

impl Grey {
    pub(super) fn from_fn([width, height]: Size, mut value: impl FnMut(usize, usize) -> f32) -> Self {
        let mut data = Vec::with_capacity(width * height);
        for y in 0..height {
            data.extend((0..width).map(|x| value(x, y)));
        }
        Self { width, height, data }
    }

    pub(super) fn size(&self) -> Size {
        [self.width, self.height]
    }

    /// The fields are public, so every entry point asks this before it indexes.
    pub(super) fn is_well_formed(&self) -> bool {
        self.size().iter().all(|side| (1..=MAX_SIDE).contains(side)) && self.data.len() == self.width * self.height
    }

    /// The nearest pixel's value, for positions beyond the border too.
    pub(super) fn at(&self, x: isize, y: isize) -> f32 {
        let (x, y) = (x.clamp(0, self.width as isize - 1), y.clamp(0, self.height as isize - 1));
        self.data[y as usize * self.width + x as usize]
    }

    /// Bilinear interpolation. NaN outside the picture, so that its border never looks like an edge in the scene.
    pub(super) fn sample(&self, point: [f64; 2]) -> f32 {
        if !geometry::contains(self.size(), point) {
            return f32::NAN;
        }
        let [x, y] = point.map(|value| (value as f32 - 0.5).max(0.0));
        let (left, top) = (x as usize, y as usize);
        let (right, bottom) = ((left + 1).min(self.width - 1), (top + 1).min(self.height - 1));
        let row = |y: usize| {
            let (a, b) = (self.data[y * self.width + left], self.data[y * self.width + right]);
            a + (b - a) * (x - left as f32)
        };
        let (a, b) = (row(top), row(bottom));
        a + (b - a) * (y - top as f32)
    }

    /// The same view at a size no larger, through a triangle filter, with every value brought within 0 to 1.
    pub(super) fn reduced(&self, size: Size) -> Self {
        let (columns, rows) = (taps(self.width, size[0]), taps(self.height, size[1]));
        let mut data = Vec::with_capacity(size[0] * size[1]);
        let mut line = vec![0.0; self.width];
        for (first, weights) in &rows {
            line.fill(0.0);
            for (row, weight) in self.data.chunks_exact(self.width).skip(*first).zip(weights) {
                for (sum, value) in line.iter_mut().zip(row) {
                    *sum += weight * if *value > 0.0 { value.min(1.0) } else { 0.0 };
                }
            }
            data.extend(
                columns.iter().map(|(first, taps)| line[*first..].iter().zip(taps).map(|(v, w)| v * w).sum::<f32>()),
            );
        }
        Self { width: size[0], height: size[1], data }
    }

    /// A 3×3 binomial blur.
    pub(super) fn smoothed(&self) -> Self {
        let mut data = Vec::with_capacity(self.data.len());
        let mut line = vec![0.0; self.width + 2];
        let row = |y: usize| &self.data[y.min(self.height - 1) * self.width..][..self.width];
        for y in 0..self.height {
            for (((sum, a), b), c) in line[1..].iter_mut().zip(row(y.saturating_sub(1))).zip(row(y)).zip(row(y + 1)) {
                *sum = a + 2.0 * b + c;
            }
            (line[0], line[self.width + 1]) = (line[1], line[self.width]);
            data.extend(line.windows(3).map(|w| (w[0] + 2.0 * w[1] + w[2]) / 16.0));
        }
        Self { data, ..*self }
    }

    /// Scharr's gradient, whose direction depends least on how an edge lies on the pixel grid. NaN along the border.
    pub(super) fn gradients(&self) -> Vec<[f32; 2]> {
        let mut gradients = vec![[f32::NAN; 2]; self.data.len()];
        let row = |y: usize| self.data[y * self.width..][..self.width].windows(3);
        for y in 1..self.height.saturating_sub(1) {
            let out = &mut gradients[y * self.width + 1..];
            for (((out, a), b), c) in out.iter_mut().zip(row(y - 1)).zip(row(y)).zip(row(y + 1)) {
                *out = [
                    (3.0 * (a[2] - a[0] + c[2] - c[0]) + 10.0 * (b[2] - b[0])) / 32.0,
                    (3.0 * (c[0] - a[0] + c[2] - a[2]) + 10.0 * (c[1] - a[1])) / 32.0,
                ];
            }
        }
        gradients
    }
}

/// For each output pixel, the first input pixel that it reads and the weights from there on.
fn taps(from: usize, to: usize) -> Vec<(usize, Vec<f32>)> {
    let step = from as f32 / to as f32;
    let for_pixel = |i: usize| {
        let middle = (i as f32 + 0.5) * step;
        let range = (middle - step).round() as usize..((middle + step).round() as usize).min(from);
        let weight = |j: usize| (1.0 - (j as f32 + 0.5 - middle).abs() / step).max(0.0);
        let total: f32 = range.clone().map(weight).sum();
        (range.start, range.map(|j| weight(j) / total).collect())
    };
    (0..to).map(for_pixel).collect()
}

/// A picture at successive halvings of its working size, addressed in the pixels of the original.
pub struct Pyramid {
    size: Size,
    levels: Vec<Grey>,
}

impl Pyramid {
    /// The picture must be well formed.
    pub fn new(picture: &Grey) -> Self {
        let size = picture.size();
        let shrink = (WORKING_PIXELS.sqrt() / geometry::extent(size)).min(1.0);
        let mut levels = vec![picture.reduced(size.map(|side| (side as f64 * shrink).ceil() as usize))];
        while let Some(last) = levels.last().filter(|level| level.width.min(level.height) >= 48) {
            levels.push(last.reduced(last.size().map(|side| side / 2)));
        }
        Self { size, levels }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn finest(&self) -> &Grey {
        &self.levels[0]
    }

    /// A picture of `size`, each of whose pixels is read from where `to_source` puts it.
    pub fn render(&self, to_source: &Transform, size: Size) -> Grey {
        let step = geometry::magnification(to_source, geometry::centre(size));
        let ratio = |level: &Grey| [0, 1].map(|i| level.size()[i] as f64 / self.size[i] as f64);
        // The coarsest level that is at least about as fine as the result.
        let level = self.levels.iter().rfind(|level| step * ratio(level)[0] >= 0.9).unwrap_or(self.finest());
        let [x, y] = ratio(level);
        let to_level = geometry::stretch(x, y) * to_source;
        Grey::from_fn(size, |x, y| level.sample(geometry::apply(&to_level, [x as f64 + 0.5, y as f64 + 0.5])))
    }
}

/// What both cameras saw at one moment.
pub struct Scene {
    pub visible: Pyramid,
    pub infrared: Pyramid,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_keeps_positions() {
        let pyramid = Pyramid::new(&Grey::from_fn([1501, 901], |x, _| (x as f32 + 0.5) / 1501.0));
        assert!(pyramid.finest().data.len() < 530_000);
        for step in [1.0, 4.0, 15.0] {
            let picture = pyramid.render(&geometry::stretch(step, step), [80, 50]);
            let position = f64::from(picture.at(40, 25)) * 1501.0;
            assert!((position - 40.5 * step).abs() < 0.1, "step {step}: {position}");
        }
    }
}
