//! Sums over series of numbers, from which correlations are made.

/// The values less their mean.
pub fn centred(mut values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    for value in &mut values {
        *value -= mean;
    }
    values
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Pearson's correlation of two [`centred`] series, or 0 if either is constant.
pub fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let spread = (dot(a, a) * dot(b, b)).sqrt();
    if spread > 0.0 { dot(a, b) / spread } else { 0.0 }
}
