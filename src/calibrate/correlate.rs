//! Slides one set of fields over another, at every offset at once, by Fourier transform.

use std::sync::Arc;

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::field::Field;
use super::geometry::{Point, Size};

/// The least share of the smaller picture that must lie over the larger.
const MIN_OVERLAP: f32 = 0.45;

/// Offsets whose plain correlation is below this share of the highest are not worth the cost of scoring.
const CONTENDER: f32 = 0.4;

/// One camera's fields, one for each scene, ready to be correlated.
pub struct Spectra {
    size: Size,
    scenes: Vec<Vec<Complex32>>,
    /// Summed-area table of the fields' energy, with a leading row and column of zeros.
    energy: Vec<f32>,
}

impl Spectra {
    fn energy_within(&self, [left, right]: [usize; 2], [top, bottom]: [usize; 2]) -> f32 {
        let at = |x: usize, y: usize| self.energy[y * (self.size[0] + 1) + x];
        at(right, bottom) - at(left, bottom) - at(right, top) + at(left, top)
    }
}

/// Correlates pictures of two given sizes.
pub struct Correlator {
    padded: Size,
    forward: [Arc<dyn Fft<f32>>; 2],
    inverse: [Arc<dyn Fft<f32>>; 2],
    buffer: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Correlator {
    /// The narrow picture may hang over the wide one's border by half its size without wrapping round.
    pub fn new(wide: Size, narrow: Size) -> Self {
        let padded = [0, 1].map(|i| fast_length((wide[i] + narrow[i] / 2).max(narrow[i])));
        let mut planner = FftPlanner::new();
        let forward = padded.map(|length| planner.plan_fft_forward(length));
        let inverse = padded.map(|length| planner.plan_fft_inverse(length));
        let scratch = forward.iter().chain(&inverse).map(|fft| fft.get_inplace_scratch_len()).max().unwrap_or(0);
        let buffer = vec![Complex32::ZERO; padded[0] * padded[1]];
        Self { padded, forward, inverse, buffer, scratch: vec![Complex32::ZERO; scratch] }
    }

    /// The fields must all have one size, no larger than the one given to `new`.
    pub fn spectra(&mut self, fields: &[Field]) -> Spectra {
        let size @ [width, height] = fields.first().map_or([0, 0], |field| field.size);
        let mut energy = vec![0.0; (width + 1) * (height + 1)];
        let mut scenes = Vec::with_capacity(fields.len());
        for field in fields {
            let rows = &mut self.buffer[..self.padded[0] * height];
            rows.fill(Complex32::ZERO);
            for (y, (to, from)) in rows.chunks_exact_mut(self.padded[0]).zip(field.data.chunks_exact(width)).enumerate()
            {
                to[..width].copy_from_slice(from);
                energy[(y + 1) * (width + 1) + 1..].iter_mut().zip(from).for_each(|(sum, v)| *sum += v.norm_sqr());
            }
            self.forward[0].process_with_scratch(rows, &mut self.scratch);
            let mut spectrum = vec![Complex32::ZERO; self.padded[0] * self.padded[1]];
            transpose(rows, self.padded[0], &mut spectrum, self.padded[1]);
            self.forward[1].process_with_scratch(&mut spectrum, &mut self.scratch);
            scenes.push(spectrum);
        }
        for y in 1..=height {
            let mut row = 0.0;
            for at in y * (width + 1)..(y + 1) * (width + 1) {
                row += energy[at];
                energy[at] = row + energy[at - width - 1];
            }
        }
        Spectra { size, scenes, energy }
    }

    /// Where on the wide picture the narrow one's corner fits best, and how well, over all scenes together.
    ///
    /// The score is the correlation divided by what chance would give for that overlap, up to a constant, so that
    /// neither a large overlap nor a busy part of the picture wins by itself.
    pub fn best_offset(&mut self, wide: &Spectra, narrow: &Spectra) -> Option<(Point, f32)> {
        let mut product = vec![Complex32::ZERO; self.buffer.len()];
        for (a, b) in wide.scenes.iter().zip(&narrow.scenes) {
            product.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += a * b.conj());
        }
        self.inverse[1].process_with_scratch(&mut product, &mut self.scratch);
        transpose(&product, self.padded[1], &mut self.buffer, self.padded[0]);
        self.inverse[0].process_with_scratch(&mut self.buffer, &mut self.scratch);

        let [columns, rows] = [0, 1].map(|i| overlaps(wide.size[i], narrow.size[i], self.padded[i]));
        let least_area = MIN_OVERLAP * (narrow.size[0] * narrow.size[1]) as f32;
        // Keeps a nearly empty overlap from scoring by dividing little by less.
        let floor = 0.02 * least_area * wide.scenes.len() as f32;
        let mut best = (None, 0.0);
        let row = |y: &Overlap| &self.buffer[y.index * self.padded[0]..][..self.padded[0]];
        let higher = |most: f32, value: &Complex32| if value.re > most { value.re } else { most };
        let highest = rows.iter().map(|y| row(y).iter().fold(0.0, higher)).fold(0.0, f32::max);
        for y in &rows {
            let row = row(y);
            for x in columns.iter().filter(|x| row[x.index].re > CONTENDER * highest) {
                let (sum, area) = (row[x.index].re / self.buffer.len() as f32, x.length * y.length);
                if area < least_area {
                    continue;
                }
                let energies =
                    (wide.energy_within(x.wide, y.wide) + floor) * (narrow.energy_within(x.narrow, y.narrow) + floor);
                if sum * sum * area > best.1 * energies {
                    best = (Some([x.offset, y.offset]), sum * sum * area / energies);
                }
            }
        }
        best.0.map(|offset| (offset, best.1.sqrt()))
    }
}

/// How two pictures overlap along one axis at one offset.
struct Overlap {
    offset: f64,
    /// Where the circular correlation holds this offset.
    index: usize,
    length: f32,
    wide: [usize; 2],
    narrow: [usize; 2],
}

fn overlaps(wide: usize, narrow: usize, padded: usize) -> Vec<Overlap> {
    let (wide, narrow) = (wide as isize, narrow as isize);
    let at = |offset: isize| {
        let ends = [offset.max(0), (offset + narrow).min(wide)];
        Overlap {
            offset: offset as f64,
            index: offset.rem_euclid(padded as isize) as usize,
            length: (ends[1] - ends[0]) as f32,
            wide: ends.map(|end| end as usize),
            narrow: ends.map(|end| (end - offset) as usize),
        }
    };
    (-narrow / 2..wide - narrow + narrow / 2).map(at).collect()
}

/// The next multiple of 8 with no prime factor above 5.
fn fast_length(least: usize) -> usize {
    let is_smooth = |&length: &usize| {
        let strip = |mut rest: usize, factor: usize| {
            while rest.is_multiple_of(factor) {
                rest /= factor;
            }
            rest
        };
        [2, 3, 5].into_iter().fold(length, strip) == 1
    };
    (least.max(1).next_multiple_of(8)..).step_by(8).find(is_smooth).unwrap_or(least)
}

/// Works on eight rows at a time, so that each cache line written is filled at once.
fn transpose(from: &[Complex32], from_width: usize, to: &mut [Complex32], to_width: usize) {
    for (band, rows) in from.chunks(8 * from_width).enumerate() {
        let count = rows.len() / from_width;
        for (x, column) in to.chunks_exact_mut(to_width).enumerate() {
            for (y, value) in column[8 * band..][..count].iter_mut().enumerate() {
                *value = rows[y * from_width + x];
            }
        }
    }
}
