//! Slides one set of edge fields over another, at every offset at once, by Fourier transform.

use std::ops::Range;
use std::sync::Arc;

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::edge_field::EdgeField;
use super::geometry::{Coords, RasterSize};

/// The least share of the smaller image that must lie over the larger.
const MIN_OVERLAP: f32 = 0.45;

/// Offsets whose plain correlation is below this share of the highest are not worth the cost of scoring.
const MIN_SHARE_OF_HIGHEST: f32 = 0.4;

/// Energy added for each pixel of the least overlap, in each scene. It keeps a nearly empty overlap from scoring by
/// dividing little by less.
const ENERGY_FLOOR: f32 = 0.02;

/// Rows are transposed this many at a time, so that each cache line written is filled at once.
const TRANSPOSE_BAND: usize = 8;

/// One camera's edge fields, one for each scene, ready to be correlated.
pub struct Spectra {
    /// The fields' size, before padding.
    size: RasterSize,
    /// Each scene's spectrum, column by column.
    scenes: Vec<Vec<Complex32>>,
    /// Summed-area table of the fields' energy, with a leading row and column of zeros.
    energy: Vec<f32>,
}

impl Spectra {
    fn energy_within(&self, columns: &Range<usize>, rows: &Range<usize>) -> f32 {
        let at = |x: usize, y: usize| self.energy[y * (self.size[0] + 1) + x];
        at(columns.end, rows.end) - at(columns.start, rows.end) - at(columns.end, rows.start)
            + at(columns.start, rows.start)
    }
}

/// Where on the wide image the narrow one fits best.
pub struct BestOffset {
    /// The narrow image's top-left corner, in the wide one's pixels.
    pub offset: Coords,
    /// The correlation divided by what chance would give for that overlap, up to a constant, so that neither a large
    /// overlap nor a busy part of the image wins by itself.
    pub score: f32,
}

/// The Fourier transforms along one axis.
struct AxisFft {
    /// The padded length of the axis.
    length: usize,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
}

impl AxisFft {
    /// The narrow image may hang over the wide one's border by half its size without wrapping round.
    fn new(planner: &mut FftPlanner<f32>, wide: usize, narrow: usize) -> Self {
        let length = fast_length((wide + narrow / 2).max(narrow));
        Self { length, forward: planner.plan_fft_forward(length), inverse: planner.plan_fft_inverse(length) }
    }

    fn scratch_length(&self) -> usize {
        self.forward.get_inplace_scratch_len().max(self.inverse.get_inplace_scratch_len())
    }
}

/// Correlates images of two given sizes.
pub struct Correlator {
    across: AxisFft,
    down: AxisFft,
    /// One padded image, row by row.
    buffer: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Correlator {
    pub fn new(wide: RasterSize, narrow: RasterSize) -> Self {
        let mut planner = FftPlanner::new();
        let across = AxisFft::new(&mut planner, wide[0], narrow[0]);
        let down = AxisFft::new(&mut planner, wide[1], narrow[1]);
        let buffer = vec![Complex32::ZERO; across.length * down.length];
        let scratch = vec![Complex32::ZERO; across.scratch_length().max(down.scratch_length())];
        Self { across, down, buffer, scratch }
    }

    /// The fields must all have one size, no larger than the one given to `new`.
    pub fn spectra(&mut self, fields: &[EdgeField]) -> Spectra {
        let size = fields.first().map_or([0, 0], |field| field.size);
        let scenes = fields.iter().map(|field| self.spectrum(field)).collect();
        Spectra { size, scenes, energy: summed_energy(fields, size) }
    }

    fn spectrum(&mut self, field: &EdgeField) -> Vec<Complex32> {
        let [width, height] = field.size;
        let mut spectrum = vec![Complex32::ZERO; self.buffer.len()];
        let rows = &mut self.buffer[..self.across.length * height];
        rows.fill(Complex32::ZERO);
        for (padded, row) in rows.chunks_exact_mut(self.across.length).zip(field.data.chunks_exact(width)) {
            padded[..width].copy_from_slice(row);
        }
        self.across.forward.process_with_scratch(rows, &mut self.scratch);
        transpose(rows, self.across.length, &mut spectrum, self.down.length);
        self.down.forward.process_with_scratch(&mut spectrum, &mut self.scratch);
        spectrum
    }

    /// Where on the wide image the narrow one fits best, and how well, over all scenes together.
    pub fn best_offset(&mut self, wide: &Spectra, narrow: &Spectra) -> Option<BestOffset> {
        self.correlate(wide, narrow);
        let columns = overlaps(wide.size[0], narrow.size[0], self.across.length);
        let rows = overlaps(wide.size[1], narrow.size[1], self.down.length);
        let least_area = MIN_OVERLAP * (narrow.size[0] * narrow.size[1]) as f32;
        let floor = ENERGY_FLOOR * least_area * wide.scenes.len() as f32;
        let threshold = MIN_SHARE_OF_HIGHEST * self.highest_correlation(&rows);

        let mut best_offset = None;
        let mut best_squared_score = 0.0;
        for row in &rows {
            let correlations = self.correlations_in(row);
            for column in columns.iter().filter(|column| correlations[column.index].re > threshold) {
                let area = column.length * row.length;
                if area < least_area {
                    continue;
                }
                let sum = correlations[column.index].re / self.buffer.len() as f32;
                let wide_energy = wide.energy_within(&column.wide, &row.wide) + floor;
                let narrow_energy = narrow.energy_within(&column.narrow, &row.narrow) + floor;
                let energies = wide_energy * narrow_energy;
                if sum * sum * area > best_squared_score * energies {
                    best_offset = Some([column.offset, row.offset]);
                    best_squared_score = sum * sum * area / energies;
                }
            }
        }
        Some(BestOffset { offset: best_offset?, score: best_squared_score.sqrt() })
    }

    /// Leaves in the buffer the circular correlation, summed over the scenes and multiplied by the buffer's length.
    fn correlate(&mut self, wide: &Spectra, narrow: &Spectra) {
        let mut product = vec![Complex32::ZERO; self.buffer.len()];
        for (wide_spectrum, narrow_spectrum) in wide.scenes.iter().zip(&narrow.scenes) {
            for (sum, (a, b)) in product.iter_mut().zip(wide_spectrum.iter().zip(narrow_spectrum)) {
                *sum += a * b.conj();
            }
        }
        self.down.inverse.process_with_scratch(&mut product, &mut self.scratch);
        transpose(&product, self.down.length, &mut self.buffer, self.across.length);
        self.across.inverse.process_with_scratch(&mut self.buffer, &mut self.scratch);
    }

    fn correlations_in(&self, row: &AxisOverlap) -> &[Complex32] {
        &self.buffer[row.index * self.across.length..][..self.across.length]
    }

    fn highest_correlation(&self, rows: &[AxisOverlap]) -> f32 {
        let mut highest = 0.0;
        for row in rows {
            for correlation in self.correlations_in(row) {
                if correlation.re > highest {
                    highest = correlation.re;
                }
            }
        }
        highest
    }
}

/// The summed-area table of all the fields' energy, with a leading row and column of zeros.
fn summed_energy(fields: &[EdgeField], [width, height]: RasterSize) -> Vec<f32> {
    let stride = width + 1;
    let mut energy = vec![0.0; stride * (height + 1)];
    for field in fields {
        for (y, row) in field.data.chunks_exact(width).enumerate() {
            let sums = &mut energy[(y + 1) * stride + 1..];
            for (sum, value) in sums.iter_mut().zip(row) {
                *sum += value.norm_sqr();
            }
        }
    }
    for y in 1..=height {
        let mut row_sum = 0.0;
        for index in y * stride..(y + 1) * stride {
            row_sum += energy[index];
            energy[index] = row_sum + energy[index - stride];
        }
    }
    energy
}

/// How two images overlap along one axis at one offset.
struct AxisOverlap {
    offset: f64,
    /// Where the circular correlation holds this offset.
    index: usize,
    /// In pixels.
    length: f32,
    /// The pixels of the wide image that are in the overlap.
    wide: Range<usize>,
    /// The same for the narrow image.
    narrow: Range<usize>,
}

/// Every offset at which at least about half of the narrow image's length lies over the wide one.
fn overlaps(wide: usize, narrow: usize, padded: usize) -> Vec<AxisOverlap> {
    let wide = wide as isize;
    let narrow = narrow as isize;
    let overlap_at = |offset: isize| {
        let start = offset.max(0);
        let end = (offset + narrow).min(wide);
        AxisOverlap {
            offset: offset as f64,
            index: offset.rem_euclid(padded as isize) as usize,
            length: (end - start) as f32,
            wide: start as usize..end as usize,
            narrow: (start - offset) as usize..(end - offset) as usize,
        }
    };
    let overhang = narrow / 2;
    (-overhang..wide - narrow + overhang).map(overlap_at).collect()
}

/// The next multiple of 8 with no prime factor above 5.
fn fast_length(least: usize) -> usize {
    let mut length = least.max(1).next_multiple_of(8);
    while !has_only_small_factors(length) {
        length += 8;
    }
    length
}

fn has_only_small_factors(mut number: usize) -> bool {
    for factor in [2, 3, 5] {
        while number.is_multiple_of(factor) {
            number /= factor;
        }
    }
    number == 1
}

fn transpose(from: &[Complex32], from_width: usize, to: &mut [Complex32], to_width: usize) {
    for (band, rows) in from.chunks(TRANSPOSE_BAND * from_width).enumerate() {
        let count = rows.len() / from_width;
        for (x, column) in to.chunks_exact_mut(to_width).enumerate() {
            for (y, value) in column[TRANSPOSE_BAND * band..][..count].iter_mut().enumerate() {
                *value = rows[y * from_width + x];
            }
        }
    }
}
