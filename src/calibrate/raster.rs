//! Grey images, and resampling them without aliasing.

use image::GrayImage;

use super::geometry::{self, Coords, RasterSize};
use super::limits::MAX_SIDE;

/// A one-channel image.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grey {
    /// Pixels in a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
    /// Rows from the top, with values from 0 to 1. Others are clamped, and NaN reads as 0.
    pub data: Vec<f32>,
}

impl From<&GrayImage> for Grey {
    fn from(image: &GrayImage) -> Self {
        let data = image.iter().map(|&level| f32::from(level) / 255.0).collect();
        Self { width: image.width() as usize, height: image.height() as usize, data }
    }
}

impl Grey {
    pub(super) fn from_fn([width, height]: RasterSize, mut value: impl FnMut(usize, usize) -> f32) -> Self {
        let mut data = Vec::with_capacity(width * height);
        for y in 0..height {
            data.extend((0..width).map(|x| value(x, y)));
        }
        Self { width, height, data }
    }

    pub(super) fn size(&self) -> RasterSize {
        [self.width, self.height]
    }

    /// The fields are public, so every entry point asks this before it indexes.
    pub(super) fn is_well_formed(&self) -> bool {
        let sides = 1..=MAX_SIDE;
        sides.contains(&self.width) && sides.contains(&self.height) && self.data.len() == self.width * self.height
    }

    fn row(&self, y: usize) -> &[f32] {
        &self.data[y * self.width..][..self.width]
    }

    /// The nearest pixel's value, for positions beyond the border too.
    pub(super) fn at(&self, x: isize, y: isize) -> f32 {
        let x = x.clamp(0, self.width as isize - 1);
        let y = y.clamp(0, self.height as isize - 1);
        self.data[y as usize * self.width + x as usize]
    }

    /// Bilinear interpolation. NaN outside the image, so that its border never looks like an edge in the scene.
    pub(super) fn sample(&self, point: Coords) -> f32 {
        if !geometry::contains(self.size(), point) {
            return f32::NAN;
        }
        let [x, y] = point.map(|value| (value as f32 - 0.5).max(0.0));
        let left = x as usize;
        let top = y as usize;
        let right = (left + 1).min(self.width - 1);
        let bottom = (top + 1).min(self.height - 1);
        let along = |row: usize| {
            let start = row * self.width;
            interpolate(self.data[start + left], self.data[start + right], x - left as f32)
        };
        interpolate(along(top), along(bottom), y - top as f32)
    }

    /// The same view at a size no larger, through a triangle filter, with every value brought within 0 to 1.
    pub(super) fn reduced(&self, [width, height]: RasterSize) -> Self {
        let column_taps = triangle_filter(self.width, width);
        let row_taps = triangle_filter(self.height, height);
        let mut data = Vec::with_capacity(width * height);
        let mut line = vec![0.0; self.width];
        for taps in &row_taps {
            line.fill(0.0);
            let rows = self.data.chunks_exact(self.width).skip(taps.first);
            for (row, weight) in rows.zip(&taps.weights) {
                for (sum, &value) in line.iter_mut().zip(row) {
                    *sum += weight * within_range(value);
                }
            }
            data.extend(column_taps.iter().map(|taps| taps.apply(&line)));
        }
        Self { width, height, data }
    }

    /// A 3×3 binomial blur.
    pub(super) fn smoothed(&self) -> Self {
        let mut data = Vec::with_capacity(self.data.len());
        // One row blurred vertically, with its first and last values repeated.
        let mut line = vec![0.0; self.width + 2];
        for y in 0..self.height {
            let above = self.row(y.saturating_sub(1));
            let middle = self.row(y);
            let below = self.row((y + 1).min(self.height - 1));
            for x in 0..self.width {
                line[x + 1] = above[x] + 2.0 * middle[x] + below[x];
            }
            line[0] = line[1];
            line[self.width + 1] = line[self.width];
            data.extend(line.windows(3).map(|three| (three[0] + 2.0 * three[1] + three[2]) / 16.0));
        }
        Self { data, ..*self }
    }

    /// Scharr's gradient, whose direction depends least on how an edge lies on the pixel grid. NaN along the border.
    pub(super) fn gradients(&self) -> Vec<[f32; 2]> {
        let mut gradients = vec![[f32::NAN; 2]; self.data.len()];
        for y in 1..self.height.saturating_sub(1) {
            let above = self.row(y - 1);
            let middle = self.row(y);
            let below = self.row(y + 1);
            let output = &mut gradients[y * self.width..][..self.width];
            for x in 1..self.width.saturating_sub(1) {
                let left = x - 1;
                let right = x + 1;
                let corners_across = above[right] - above[left] + below[right] - below[left];
                let corners_down = below[left] - above[left] + below[right] - above[right];
                let across = 3.0 * corners_across + 10.0 * (middle[right] - middle[left]);
                let down = 3.0 * corners_down + 10.0 * (below[x] - above[x]);
                output[x] = [across / 32.0, down / 32.0];
            }
        }
        gradients
    }
}

fn interpolate(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * share
}

/// Unlike `clamp`, this turns NaN into 0.
fn within_range(value: f32) -> f32 {
    if value > 0.0 { value.min(1.0) } else { 0.0 }
}

/// What one output pixel reads along one axis.
struct FilterTaps {
    /// The first input pixel.
    first: usize,
    /// The weights from there on. They add up to 1.
    weights: Vec<f32>,
}

impl FilterTaps {
    fn apply(&self, line: &[f32]) -> f32 {
        line[self.first..].iter().zip(&self.weights).map(|(value, weight)| value * weight).sum()
    }
}

/// The taps of each output pixel, when a line of `from` pixels is reduced to `to`.
fn triangle_filter(from: usize, to: usize) -> Vec<FilterTaps> {
    let step = from as f32 / to as f32;
    let mut filter = Vec::with_capacity(to);
    for output in 0..to {
        let middle = (output as f32 + 0.5) * step;
        let first = (middle - step).round() as usize;
        let end = ((middle + step).round() as usize).min(from);
        let weight = |input: usize| (1.0 - (input as f32 + 0.5 - middle).abs() / step).max(0.0);
        let total: f32 = (first..end).map(weight).sum();
        let weights = (first..end).map(|input| weight(input) / total).collect();
        filter.push(FilterTaps { first, weights });
    }
    filter
}
