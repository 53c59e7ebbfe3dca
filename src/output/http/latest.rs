//! The latest frames, for the clients that ask. While none does, no frames are held. Frames that no newer
//! ones have followed in the usual time are not given out, so that an old picture never passes for a live one.
//!
//! Locks: one mutex, and no other lock is taken while it is held.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::domain::{Message, Timestamp};
use crate::output::queue::Waker;
use crate::output::report::ReportFrames;
use crate::sync::lock;

/// One request keeps the frames coming for this long.
const REQUEST_LASTS: Duration = Duration::from_secs(2);
/// Frames are live for this long, plus twice the usual time between reports.
const LIVE_FOR: Duration = Duration::from_millis(1250);
/// The time between reports, until it has been measured.
const ASSUMED_GAP: Duration = Duration::from_millis(250);

/// Frames, and what was found in them.
#[derive(Clone)]
pub struct Preview {
    pub frames: Arc<ReportFrames>,
    /// Absent while no model serves.
    pub message: Option<Arc<Message>>,
}

/// What a request finds.
pub enum Latest {
    Live {
        preview: Preview,
        until: Timestamp,
    },
    /// None is held. If the rig runs, one comes within this time.
    Awaited {
        within: Duration,
    },
    /// Frames were asked for, and have stopped coming.
    Stale,
}

/// The newest preview, and whether anyone wants one.
pub struct LatestFrames {
    state: Mutex<State>,
    /// Makes the driver ask again whether frames are wanted.
    waker: Waker,
}

struct State {
    last_request: Option<Timestamp>,
    preview: Option<Preview>,
    /// When the report of `preview` was handed over.
    preview_time: Timestamp,
    last_report: Option<Timestamp>,
    /// The last two times between reports. They allow for a slow camera, `max_fps` or detector.
    gaps: [Duration; 2],
}

impl State {
    fn live_for(&self) -> Duration {
        // One long gap is an outage, and not the rig's pace.
        let usual_gap = self.gaps[0].min(self.gaps[1]);
        LIVE_FOR + 2 * usual_gap
    }

    fn latest(&self, now: Timestamp) -> Latest {
        let Some(preview) = &self.preview else { return Latest::Awaited { within: self.live_for() } };
        let until = self.preview_time + self.live_for();
        if now < until { Latest::Live { preview: preview.clone(), until } } else { Latest::Stale }
    }

    fn is_wanted(&self, now: Timestamp) -> bool {
        self.last_request.is_some_and(|asked| now.since(asked) < REQUEST_LASTS)
    }
}

impl LatestFrames {
    pub fn new(waker: Waker) -> Self {
        let state = State {
            last_request: None,
            preview: None,
            preview_time: Timestamp::default(),
            last_report: None,
            gaps: [ASSUMED_GAP; 2],
        };
        Self { state: Mutex::new(state), waker }
    }

    /// The latest frames. The first request after a pause gets none, and starts them coming.
    pub fn request(&self, now: Timestamp) -> Latest {
        let mut state = lock(&self.state);
        let was_wanted = state.is_wanted(now);
        state.last_request = Some(now);
        if was_wanted {
            return state.latest(now);
        }
        state.preview = None;
        let awaited = state.latest(now);
        drop(state);
        self.waker.wake();
        awaited
    }

    pub fn is_wanted(&self, now: Timestamp) -> bool {
        lock(&self.state).is_wanted(now)
    }

    /// Every report tells the rig's pace, whether or not it brings a preview.
    pub fn take_report(&self, preview: Option<Preview>, handed_over: Timestamp) {
        let mut state = lock(&self.state);
        if let Some(last) = state.last_report.replace(handed_over) {
            state.gaps = [state.gaps[1], handed_over.since(last)];
        }
        if preview.is_some() {
            state.preview = preview;
            state.preview_time = handed_over;
        }
    }

    /// Lets go of the frames, which hold the cameras' buffers.
    pub fn clear(&self) {
        lock(&self.state).preview = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::queue::Queue;

    /// For how many tenths of a second the last of the reports at these times stays live, while a page keeps asking.
    fn tenths_live(report_ms: &[u64]) -> usize {
        let at = |ms| Timestamp::default() + Duration::from_millis(ms);
        let latest = LatestFrames::new(Waker::new(Arc::new(Queue::new(1))));
        let frames = Arc::new(ReportFrames::empty());
        for &ms in report_ms {
            latest.request(at(ms));
            latest.take_report(Some(Preview { frames: frames.clone(), message: None }), at(ms));
        }
        let last = report_ms[report_ms.len() - 1];
        (1..1000).take_while(|tenth| matches!(latest.request(at(last + 100 * tenth)), Latest::Live { .. })).count()
    }

    #[test]
    fn frames_go_stale_within_two_seconds_unless_the_rig_is_slow() {
        assert_eq!(tenths_live(&[0, 111, 222]), 14);
        assert_eq!(tenths_live(&[0]), 17);
        assert_eq!(tenths_live(&[0, 111, 222, 60_000]), 14);
        assert_eq!(tenths_live(&[0, 5000, 10_000]), 112);
    }
}
