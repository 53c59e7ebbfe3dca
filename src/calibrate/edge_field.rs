//! What a visible and an infrared image have in common: which way their edges run.
//!
//! Brightness does not carry from one band to the other, and neither does the sign or the strength of an edge. Each
//! gradient is therefore squared as a complex number, which doubles its angle and so forgets its sign, and is scaled
//! to about unit length. The dot product of two such values is +1 for parallel edges and −1 for crossing ones.

use std::ops::{Add, Mul};

use rustfft::num_complex::Complex32;

use super::geometry::RasterSize;
use super::raster::Grey;

/// Gradients below this, a fraction of one 8-bit step, are rounding whatever the rest of the image holds.
const ROUNDING: f32 = 0.1 / 255.0;

/// The radius of the square over which local strength and direction are averaged.
const NEIGHBOURHOOD: usize = 4;

/// How much the image's median edge power, and the neighbourhood's mean, each weigh against an edge's own.
const CONTEXT_WEIGHT: f32 = 0.5;

/// The median is estimated from a sample, taken at an odd stride so that it does not fall in a few columns.
const MEDIAN_STRIDE: usize = 7;

/// An edge direction for each pixel; zero where there is no edge or no image.
pub struct EdgeField {
    pub size: RasterSize,
    /// Rows from the top.
    pub data: Vec<Complex32>,
}

impl EdgeField {
    /// NaN in the image marks pixels that the camera does not see.
    pub fn new(image: &Grey) -> Self {
        let gradients = image.gradients();
        // `max` turns the NaN of an unseen pixel into 0.
        let powers: Vec<f32> = gradients.iter().map(|[x, y]| (x * x + y * y).max(0.0)).collect();

        // An edge counts for less when it is weak for the image, because noise decides more of its direction, and
        // when it is weak for its neighbourhood, because the other camera is less likely to have seen it.
        let floor = CONTEXT_WEIGHT * median_above_zero(&powers) + ROUNDING * ROUNDING;
        let local_powers = local_means(&powers, image.width);
        let mut data = Vec::with_capacity(gradients.len());
        for (index, &gradient) in gradients.iter().enumerate() {
            let divisor = powers[index] + floor + CONTEXT_WEIGHT * local_powers[index];
            data.push(squared(gradient) * divisor.recip());
        }

        // Level ground and upright walls make any two streets agree over broad areas. Only departures from the local
        // direction say where something is.
        let local_directions = local_means(&data, image.width);
        for (value, local_direction) in data.iter_mut().zip(local_directions) {
            if *value != Complex32::ZERO {
                *value -= local_direction;
            }
        }
        Self { size: image.size(), data }
    }
}

/// The gradient squared as a complex number, or zero where it is unknown.
fn squared([x, y]: [f32; 2]) -> Complex32 {
    if (x + y).is_nan() {
        return Complex32::ZERO;
    }
    Complex32::new(x * x - y * y, 2.0 * x * y)
}

fn median_above_zero(values: &[f32]) -> f32 {
    let mut sample: Vec<f32> = values.iter().copied().step_by(MEDIAN_STRIDE).filter(|&value| value > 0.0).collect();
    if sample.is_empty() {
        return 0.0;
    }
    let middle = sample.len() / 2;
    let (_, median, _) = sample.select_nth_unstable_by(middle, f32::total_cmp);
    *median
}

/// The mean over each pixel's neighbourhood, taking zero for what lies beyond the border.
fn local_means<T>(data: &[T], width: usize) -> Vec<T>
where
    T: Copy + Default + Add<Output = T> + Mul<f32, Output = T>,
{
    const SIDE: usize = 2 * NEIGHBOURHOOD + 1;
    let mean = |window: &[T]| {
        let sum = window[1..].iter().fold(window[0], |sum, &value| sum + value);
        sum * (1.0 / (SIDE * SIDE) as f32)
    };
    let rows: Vec<&[T]> = data.chunks_exact(width).collect();
    let mut column_sums = vec![T::default(); width + SIDE - 1];
    let mut means = Vec::with_capacity(data.len());
    for y in 0..rows.len() {
        let top = y.saturating_sub(NEIGHBOURHOOD);
        let end = (y + NEIGHBOURHOOD + 1).min(rows.len());
        column_sums.fill(T::default());
        for &row in &rows[top..end] {
            for (sum, &value) in column_sums[NEIGHBOURHOOD..].iter_mut().zip(row) {
                *sum = *sum + value;
            }
        }
        means.extend(column_sums.windows(SIDE).map(mean));
    }
    means
}
