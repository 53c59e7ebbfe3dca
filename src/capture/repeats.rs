//! Notices an image that comes again. A real sensor's noise makes every frame differ.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::time::Duration;

use crate::domain::{Image, Timestamp};

/// A fingerprint covers this many rows, spread evenly.
pub const FINGERPRINT_ROWS: usize = 24;

/// How soon a repeat must be noticed.
#[derive(Clone, Copy)]
pub enum RepeatNotice {
    /// Every image is fingerprinted.
    AtOnce,
    /// Only the middle row is hashed while it keeps changing. That costs less, and misses the first repeat.
    OneFrameLate,
}

/// The last image that differed from the one before it.
struct DistinctImage {
    /// `None` with [`RepeatNotice::AtOnce`].
    middle_row_hash: Option<u64>,
    /// `None` if the middle row had already shown that the image was new.
    fingerprint: Option<u64>,
    first_seen: Timestamp,
}

/// Compares each of a camera's images with the one before, by hashes of a few rows.
pub struct RepeatDetector {
    notice: RepeatNotice,
    last: Option<DistinctImage>,
    has_seen_change: bool,
}

impl RepeatDetector {
    pub fn new(notice: RepeatNotice) -> Self {
        Self { notice, last: None, has_seen_change: false }
    }

    /// Whether any two images have differed.
    pub fn has_seen_change(&self) -> bool {
        self.has_seen_change
    }

    /// How long this very image has been coming, or `None` if it is new.
    pub fn repeated_for(&mut self, image: &Image, now: Timestamp) -> Option<Duration> {
        let (row_bytes, rows) = image.format().extents(image.size()).next()?;
        let middle_row_hash = match self.notice {
            RepeatNotice::AtOnce => None,
            RepeatNotice::OneFrameLate => Some(hash_rows(image, 0..row_bytes, [rows / 2])),
        };
        let may_be_repeat = self.last.as_ref().is_none_or(|last| last.middle_row_hash == middle_row_hash);
        let spread_rows = (0..rows).step_by(rows.div_ceil(FINGERPRINT_ROWS));
        let fingerprint = may_be_repeat.then(|| hash_rows(image, 0..row_bytes, spread_rows));
        if let Some(last) = &self.last {
            if may_be_repeat && last.fingerprint == fingerprint {
                return Some(now.since(last.first_seen));
            }
            self.has_seen_change = true;
        }
        self.last = Some(DistinctImage { middle_row_hash, fingerprint, first_seen: now });
        None
    }
}

/// Hashes the same stretch of bytes in some rows of the first plane.
pub fn hash_rows(image: &Image, bytes: Range<usize>, rows: impl IntoIterator<Item = usize>) -> u64 {
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    for y in rows {
        hasher.write(&image.row(0, y)[bytes.clone()]);
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{PixelFormat, Size};

    /// The seconds for which each image has been repeated. The images are one pixel wide, and come one a second.
    fn seconds_repeated(notice: RepeatNotice, images: &[[u8; 3]]) -> Vec<Option<u64>> {
        let mut detector = RepeatDetector::new(notice);
        let mut now = Timestamp::from_nanos(0);
        let mut seconds = Vec::new();
        for &rows in images {
            let image = Image::packed(PixelFormat::Gray8, Size::new(1, 3), rows).unwrap();
            seconds.push(detector.repeated_for(&image, now).map(|time| time.as_secs()));
            now = now + Duration::from_secs(1);
        }
        seconds
    }

    #[test]
    fn a_freeze_is_noticed_at_once_or_one_frame_later() {
        let images = [[0, 1, 0], [0, 2, 0], [0, 3, 0], [0, 3, 0], [0, 3, 0]];
        assert_eq!(seconds_repeated(RepeatNotice::AtOnce, &images), [None, None, None, Some(1), Some(2)]);
        assert_eq!(seconds_repeated(RepeatNotice::OneFrameLate, &images), [None, None, None, None, Some(1)]);
    }

    #[test]
    fn movement_away_from_the_middle_row_is_no_freeze() {
        let images = [[1, 0, 0], [2, 0, 0], [3, 0, 0], [3, 0, 0]];
        assert_eq!(seconds_repeated(RepeatNotice::OneFrameLate, &images), [None, None, None, Some(1)]);
    }
}
