//! Copies chosen rows of a picture into the upload buffer.

/// Packed rows start at multiples of this, which is a cache line.
pub const ALIGNMENT: usize = 64;

pub struct Rows<'a> {
    /// The plane, from its first row on.
    pub from: &'a [u8],
    pub stride: usize,
    pub rows: &'a [u16],
    pub row_bytes: usize,
    /// Room for the rows, each padded to [`ALIGNMENT`].
    pub to: &'a mut [u8],
}

impl<'a> Rows<'a> {
    pub fn copy(self) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512f") && self.to.as_ptr().addr().is_multiple_of(ALIGNMENT) {
            // SAFETY: both conditions were just checked.
            return unsafe { self.stream() };
        }
        self.copy_plainly();
    }

    fn sources(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let Self { from, stride, row_bytes, .. } = *self;
        self.rows.iter().map(move |&row| &from[usize::from(row) * stride..][..row_bytes])
    }

    fn copy_plainly(self) {
        for (row, to) in self.sources().zip(self.to.chunks_mut(self.row_bytes.next_multiple_of(ALIGNMENT))) {
            to[..row.len()].copy_from_slice(row);
        }
    }

    /// Asks for rows ahead of need, since the processor cannot foresee the gaps between them, and writes past the cache,
    /// since only the GPU reads the copy.
    ///
    /// # Safety
    /// The processor must have AVX-512, and `to` must start at a multiple of [`ALIGNMENT`].
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f")]
    unsafe fn stream(self) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch, _mm_sfence, _mm512_stream_si512};
        const AHEAD: usize = 4;

        let ask_for = |line: &[u8]| _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast());
        let mut later = self.sources();
        later.by_ref().take(AHEAD).for_each(|row| row.chunks(ALIGNMENT).for_each(ask_for));
        for (row, to) in self.sources().zip(self.to.chunks_mut(self.row_bytes.next_multiple_of(ALIGNMENT))) {
            let ((lines, rest), (room, end)) = (row.as_chunks::<ALIGNMENT>(), to[..row.len()].as_chunks_mut());
            for ((line, to), later) in lines.iter().zip(room).zip(later.next().unwrap_or(row).chunks(ALIGNMENT)) {
                ask_for(later);
                let to: &mut [u8; ALIGNMENT] = to;
                // SAFETY: both are whole lines, `to` is aligned since its buffer and every row's length are, and
                // nothing touches it again before the fence.
                unsafe { _mm512_stream_si512(to.as_mut_ptr().cast(), std::ptr::read_unaligned(line.as_ptr().cast())) };
            }
            end.copy_from_slice(rest);
        }
        _mm_sfence();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rows_arrive_whole_and_nothing_else_is_written() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (row_bytes, height) = (random.usize(1..300), random.u16(1..40));
            let (stride, packed) = (row_bytes + random.usize(..70), row_bytes.next_multiple_of(ALIGNMENT));
            let from: Vec<u8> = (0..stride * usize::from(height - 1) + row_bytes).map(|_| random.u8(1..)).collect();
            let rows: Vec<u16> = (0..height).filter(|_| random.bool()).collect();
            let mut buffer = vec![0; packed * rows.len() + 3 * ALIGNMENT];
            // Odd seeds take the plain way on every processor.
            let start = buffer.as_ptr().align_offset(ALIGNMENT) + seed as usize % 2;
            let mut expected = buffer.clone();
            for (index, &row) in rows.iter().enumerate() {
                expected[start + index * packed..][..row_bytes]
                    .copy_from_slice(&from[usize::from(row) * stride..][..row_bytes]);
            }
            Rows { from: &from, stride, rows: &rows, row_bytes, to: &mut buffer[start..] }.copy();
            assert!(buffer == expected, "seed {seed}");
        }
    }
}
