//! The bounded queue in front of an output's thread.
//!
//! Locks: one mutex guards all of the state. No other lock is taken and no output is called while it is held, so the
//! inference thread never waits for an output.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::report::Report;
use super::vitals::{Stage, Vitals};
use crate::domain::Timestamp;
use crate::sync::{lock, wait_timeout};

/// The most waiting reports that have frames. A camera has few buffers, and stops when all are held.
const MAX_WITH_FRAMES: usize = 2;
/// An output that has not asked for frames for this long, because it has stalled, gets and keeps none in its queue.
const FRAME_REQUEST_LASTS: Duration = Duration::from_secs(2);
/// How long a release of frames waits for the output's thread to drop those that it has taken.
const RELEASE_WITHIN: Duration = Duration::from_millis(200);

/// What became of an offered report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offer {
    Queued,
    /// The output has no use for it.
    Skipped,
    /// The queue is full, and a message is lost.
    Dropped,
}

/// Reports that wait for one output, and the signals that wake its thread.
pub struct Queue {
    capacity: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    reports: VecDeque<Report>,
    /// How many of `reports` have frames.
    with_frames: usize,
    /// When the output last said that it wants frames. Absent while it wants none, and so holds none.
    frames_asked: Option<Timestamp>,
    /// The output has yet to drop the frames that it holds.
    release_pending: bool,
    woken: bool,
    vitals: Vitals,
}

impl State {
    fn wants_frames(&self, now: Timestamp) -> bool {
        self.frames_asked.is_some_and(|asked| now.since(asked) < FRAME_REQUEST_LASTS)
    }

    fn drop_frames(&mut self) {
        if self.with_frames == 0 {
            return;
        }
        self.reports.retain(|report| report.message.is_some());
        for report in &mut self.reports {
            report.frames = None;
        }
        self.with_frames = 0;
    }
}

impl Queue {
    pub fn new(capacity: usize) -> Self {
        let vitals = Vitals { last_progress: Timestamp::now(), ..Vitals::default() };
        Self { capacity, state: Mutex::new(State { vitals, ..State::default() }), changed: Condvar::new() }
    }

    /// A copy of the evidence on the output.
    pub fn vitals(&self) -> Vitals {
        let state = lock(&self.state);
        let oldest_waiting = state.reports.front().map(|report| report.handed_over);
        Vitals { oldest_waiting, ..state.vitals.clone() }
    }

    /// Adds to that evidence. `change` runs under the lock.
    pub fn record(&self, change: impl FnOnce(&mut Vitals)) {
        change(&mut lock(&self.state).vitals);
    }

    /// Adds a report, with its frames if they are wanted and there is room for them. It never waits.
    pub fn offer(&self, report: &Report) -> Offer {
        let mut state = lock(&self.state);
        let wants_frames = state.wants_frames(report.handed_over);
        if !wants_frames {
            state.drop_frames();
        }
        let is_full = state.reports.len() >= self.capacity;
        let takes_frames = report.frames.is_some() && wants_frames && !is_full && state.with_frames < MAX_WITH_FRAMES;
        if state.vitals.stage == Stage::Ended || (report.message.is_none() && !takes_frames) {
            return Offer::Skipped;
        }
        if is_full {
            state.vitals.last_drop = Some(report.handed_over);
            return Offer::Dropped;
        }
        if takes_frames {
            state.with_frames += 1;
            state.reports.push_back(report.clone());
        } else {
            state.reports.push_back(report.without_frames());
        }
        drop(state);
        self.changed.notify_all();
        Offer::Queued
    }

    /// Takes the oldest report. Coming for one shows that the output's thread is not stuck.
    pub fn pop(&self) -> Option<Report> {
        let mut state = lock(&self.state);
        state.vitals.last_progress = Timestamp::now();
        let report = state.reports.pop_front()?;
        if report.frames.is_some() {
            state.with_frames -= 1;
        }
        Some(report)
    }

    /// Waits until there is something for the output's thread to do, or at most `timeout`.
    pub fn wait(&self, timeout: Duration) {
        let mut state = lock(&self.state);
        if state.reports.is_empty() && !state.woken {
            state = wait_timeout(&self.changed, state, timeout);
        }
        state.woken = false;
    }

    /// Ends the present or the next [`Self::wait`].
    pub fn wake(&self) {
        lock(&self.state).woken = true;
        self.changed.notify_all();
    }

    /// The output wants frames with the reports that follow.
    pub fn ask_for_frames(&self, now: Timestamp) {
        lock(&self.state).frames_asked = Some(now);
    }

    /// The output holds no frames, and wants none.
    pub fn decline_frames(&self) {
        let mut state = lock(&self.state);
        state.frames_asked = None;
        state.drop_frames();
    }

    /// Drops the frames that wait, and gives the output's thread a moment to drop those that it has taken.
    pub fn release_frames(&self) {
        let mut state = lock(&self.state);
        state.drop_frames();
        if state.frames_asked.is_none() {
            return;
        }
        state.release_pending = true;
        state.woken = true;
        self.changed.notify_all();
        let began = Timestamp::now();
        while state.release_pending && began.elapsed() < RELEASE_WITHIN {
            state = wait_timeout(&self.changed, state, RELEASE_WITHIN.saturating_sub(began.elapsed()));
        }
    }

    pub fn is_release_pending(&self) -> bool {
        lock(&self.state).release_pending
    }

    /// The output has dropped its frames.
    pub fn confirm_release(&self) {
        lock(&self.state).release_pending = false;
        self.changed.notify_all();
    }

    /// Forgets what waits, and skips all later reports.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        let vitals = Vitals { stage: Stage::Ended, ..state.vitals.clone() };
        *state = State { vitals, ..State::default() };
        drop(state);
        self.changed.notify_all();
    }
}

/// Lets an output's other threads have its `tick` called at once.
#[derive(Clone)]
pub struct Waker {
    queue: Arc<Queue>,
}

impl Waker {
    pub fn new(queue: Arc<Queue>) -> Self {
        Self { queue }
    }

    pub fn wake(&self) {
        self.queue.wake();
    }
}
