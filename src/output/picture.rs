//! The picture of the frames in which an alarm starts, or is seen at its best.
//!
//! Locks: the shot's mutex is held only to take the shot out.

use std::sync::{Arc, Mutex, OnceLock};

use crate::domain::BestView;
use crate::sync::lock;
use crate::video::{self, Shot};

/// The most shots that wait to become pictures, when one is of an alarm's start and when it is only a better view.
const MAX_WAITING_STARTS: usize = 8;
const MAX_WAITING_VIEWS: usize = 2;

/// Counts the shots that wait, each of which holds a copy of its frames.
#[derive(Default)]
pub struct Darkroom {
    tickets: Arc<()>,
}

impl Darkroom {
    /// `None` if the outputs are too far behind.
    pub fn accept(&self, mut shot: Shot, views: Vec<BestView>, is_of_a_start: bool) -> Option<AlarmPicture> {
        let waiting = Arc::strong_count(&self.tickets) - 1;
        if waiting >= if is_of_a_start { MAX_WAITING_STARTS } else { MAX_WAITING_VIEWS } {
            return None;
        }
        shot.single_out(&views);
        let alarm_ids = views.into_iter().map(|view| view.id).collect();
        let negative = Negative { shot: shot.copied(), _ticket: self.tickets.clone() };
        Some(AlarmPicture { alarm_ids, negative: Mutex::new(Some(negative)), jpeg: OnceLock::new() })
    }
}

struct Negative {
    shot: Shot,
    _ticket: Arc<()>,
}

/// It is drawn and compressed once, by the first output that needs it, and never on the inference thread.
pub struct AlarmPicture {
    /// The alarms that it is the best picture of.
    pub alarm_ids: Vec<Arc<str>>,
    negative: Mutex<Option<Negative>>,
    jpeg: OnceLock<Vec<u8>>,
}

impl AlarmPicture {
    pub fn jpeg(&self) -> &[u8] {
        self.jpeg.get_or_init(|| {
            let negative = lock(&self.negative).take();
            negative.map(|negative| video::snapshot(&negative.shot)).unwrap_or_default()
        })
    }
}
