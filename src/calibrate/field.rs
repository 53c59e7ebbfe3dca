//! What a visible and an infrared picture have in common: which way their edges run.
//!
//! Brightness does not carry from one band to the other, and neither does the sign or the strength of an edge. Each
//! gradient is therefore squared as a complex number, which doubles its angle and so forgets its sign, and is scaled
//! to about unit length. The dot product of two such values is +1 for parallel edges and −1 for crossing ones.

use std::ops::{Add, Mul};

use rustfft::num_complex::Complex32;

use super::geometry::Size;
use super::raster::Grey;

/// Gradients below this, a fraction of one 8-bit step, are rounding whatever the rest of the picture holds.
const ROUNDING: f32 = 0.1 / 255.0;

/// The radius of the square over which local strength and direction are averaged.
const NEIGHBOURHOOD: usize = 4;

/// An edge direction for each pixel; zero where there is no edge or no picture.
pub struct Field {
    pub size: Size,
    pub data: Vec<Complex32>,
}

impl Field {
    /// NaN in the picture marks pixels that the camera does not see.
    pub fn new(picture: &Grey) -> Self {
        let square = |[x, y]: [f32; 2]| {
            if (x + y).is_nan() { Complex32::ZERO } else { Complex32::new(x * x - y * y, 2.0 * x * y) }
        };
        let gradients = picture.gradients();
        let powers: Vec<f32> = gradients.iter().map(|[x, y]| (x * x + y * y).max(0.0)).collect();
        // An edge counts for less when it is weak for the picture, because noise decides more of its direction, and
        // when it is weak for its neighbourhood, because the other camera is less likely to have seen it.
        let floor = 0.5 * median_above_zero(&powers) + ROUNDING * ROUNDING;
        let mut data: Vec<Complex32> = gradients
            .into_iter()
            .zip(powers.iter().zip(local_means(&powers, picture.width)))
            .map(|(gradient, (power, around))| square(gradient) * (power + floor + 0.5 * around).recip())
            .collect();

        // Level ground and upright walls make any two streets agree over broad areas. Only departures from the local
        // direction say where something is.
        let means = local_means(&data, picture.width);
        for (value, mean) in data.iter_mut().zip(means).filter(|(value, _)| **value != Complex32::ZERO) {
            *value -= mean;
        }
        Self { size: picture.size(), data }
    }
}

/// Estimated from a sample, taken at an odd stride so that it does not fall in a few columns.
fn median_above_zero(values: &[f32]) -> f32 {
    let mut sample: Vec<f32> = values.iter().copied().step_by(7).filter(|&value| value > 0.0).collect();
    let middle = sample.len() / 2;
    if sample.is_empty() { 0.0 } else { *sample.select_nth_unstable_by(middle, f32::total_cmp).1 }
}

/// The mean over each pixel's neighbourhood, taking zero for what lies beyond the border.
fn local_means<T>(data: &[T], width: usize) -> Vec<T>
where
    T: Copy + Default + Add<Output = T> + Mul<f32, Output = T>,
{
    const SIDE: usize = 2 * NEIGHBOURHOOD + 1;
    let rows: Vec<&[T]> = data.chunks_exact(width).collect();
    let mut columns = vec![T::default(); width + SIDE - 1];
    let mut means = Vec::with_capacity(data.len());
    for y in 0..rows.len() {
        columns.fill(T::default());
        for row in rows.iter().take(y + NEIGHBOURHOOD + 1).skip(y.saturating_sub(NEIGHBOURHOOD)) {
            columns[NEIGHBOURHOOD..].iter_mut().zip(*row).for_each(|(sum, &value)| *sum = *sum + value);
        }
        let mean =
            |window: &[T]| window[1..].iter().fold(window[0], |sum, &value| sum + value) * (1.0 / (SIDE * SIDE) as f32);
        means.extend(columns.windows(SIDE).map(mean));
    }
    means
}
