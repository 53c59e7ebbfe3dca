//! Notices a picture that comes again. A real sensor's noise makes every frame differ.

use std::hash::{BuildHasher, Hasher};
use std::time::Duration;

use crate::domain::{Image, Timestamp};

/// A fingerprint covers this many rows, spread evenly.
const ROWS: usize = 24;

struct Seen {
    /// Of the middle row alone.
    glance: u64,
    /// Not taken if the glance had already shown a new picture.
    fingerprint: Option<u64>,
    since: Timestamp,
}

#[derive(Default)]
pub struct Repeats {
    last: Option<Seen>,
    /// Whether any two pictures have differed.
    pub moving: bool,
}

impl Repeats {
    /// How long this very picture has been coming, if it is a repeat. Unless `prompt`, a moving picture costs only a
    /// glance, and the first repeat after it goes unnoticed.
    pub fn lasted(&mut self, image: &Image, now: Timestamp, prompt: bool) -> Option<Duration> {
        let (bytes, rows) = image.format().extents(image.size()).next()?;
        let hash = |first: usize, step: usize| {
            let mut hasher = foldhash::quality::FixedState::default().build_hasher();
            (first..rows).step_by(step).for_each(|y| hasher.write(&image.row(0, y)[..bytes]));
            hasher.finish()
        };
        let glance = if prompt { 0 } else { hash(rows / 2, rows) };
        let alike = self.last.as_ref().is_none_or(|last| last.glance == glance);
        let fingerprint = alike.then(|| hash(0, rows.div_ceil(ROWS)));
        match &self.last {
            Some(last) if alike && last.fingerprint == fingerprint => Some(now.since(last.since)),
            last => {
                (self.moving, self.last) = (last.is_some(), Some(Seen { glance, fingerprint, since: now }));
                None
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{PixelFormat, Size};

    /// For pictures of these top and middle rows, one a second: the seconds that each has lasted.
    fn lasted(prompt: bool, pictures: &[(u8, u8)]) -> Vec<Option<u64>> {
        let mut repeats = Repeats::default();
        let each = |(&(top, middle), second): (&(u8, u8), u64)| {
            let image = Image::packed(PixelFormat::Gray8, Size::new(1, 3), [top, middle, 0]).unwrap();
            repeats
                .lasted(&image, Timestamp::from_nanos(0) + Duration::from_secs(second), prompt)
                .map(|time| time.as_secs())
        };
        pictures.iter().zip(0..).map(each).collect()
    }

    #[test]
    fn a_freeze_is_noticed_at_once_or_one_frame_later() {
        let pictures = [(0, 1), (0, 2), (0, 3), (0, 3), (0, 3)];
        assert_eq!(lasted(true, &pictures), [None, None, None, Some(1), Some(2)]);
        assert_eq!(lasted(false, &pictures), [None, None, None, None, Some(1)]);
    }

    #[test]
    fn movement_away_from_the_middle_row_is_no_freeze() {
        assert_eq!(lasted(false, &[(1, 0), (2, 0), (3, 0), (3, 0)]), [None, None, None, Some(1)]);
    }
}
