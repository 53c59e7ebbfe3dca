//! Notices detail that vanishes at a stroke, as under a cover. Dusk and smoke take it away by degrees.

use std::time::Duration;

use super::likeness::FEWEST_TILES;
use super::view::{TILES, View};
use crate::domain::Timestamp;

/// A tile has vanished if it has no detail, and under this share of the signal that it had a moment ago.
const VANISHED: f32 = 0.2;
/// The share of the tiles with detail that vanish in a collapse.
const COLLAPSED: f32 = 0.6;
const SUDDEN: Duration = Duration::from_secs(1);
const SWIFT: Duration = Duration::from_secs(4);

/// How fast the detail went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Onset {
    /// Too fast for dusk.
    Swift,
    /// Too fast for smoke as well.
    Sudden,
}

/// A collapse that has not ended.
struct Collapse {
    onset: Onset,
    /// It ends when more tiles than this have detail.
    recovered: usize,
}

/// Follows one camera's detail.
pub struct CollapseWatch {
    /// When each tile vanished, if it has had no detail since.
    vanished: [Option<Timestamp>; TILES],
    collapse: Option<Collapse>,
}

impl CollapseWatch {
    pub fn new() -> Self {
        Self { vanished: [None; TILES], collapse: None }
    }

    pub fn onset(&self) -> Option<Onset> {
        self.collapse.as_ref().map(|collapse| collapse.onset)
    }

    /// `usual` is how many tiles have detail in the known view.
    pub fn observe(&mut self, view: &View, earlier: &View, usual: usize, now: Timestamp) {
        for ((vanished, tile), before) in self.vanished.iter_mut().zip(&view.tiles).zip(&earlier.tiles) {
            // The signal is known only to a part of the noise.
            let least = (VANISHED * before.signal).max(view.noise * view.noise / 10.0);
            if tile.has_detail {
                *vanished = None;
            } else if before.has_detail && tile.signal < least {
                vanished.get_or_insert(now);
            }
        }
        let detail = view.detail();
        self.collapse.take_if(|collapse| detail > collapse.recovered);
        for (onset, within) in [(Onset::Swift, SWIFT), (Onset::Sudden, SUDDEN)] {
            let lost = self.vanished.iter().flatten().filter(|&&time| now.since(time) <= within).count();
            // The last few tiles of a fading scene go swiftly too.
            let whole = if onset == Onset::Swift { usual.max(lost + detail) } else { lost + detail };
            let has_collapsed = lost >= 2 * FEWEST_TILES && lost as f32 >= COLLAPSED * whole as f32;
            if has_collapsed && self.onset() <= Some(onset) {
                let recovered = self.collapse.as_ref().map_or(detail + lost / 3, |collapse| collapse.recovered);
                self.collapse = Some(Collapse { onset, recovered });
            }
        }
    }
}
