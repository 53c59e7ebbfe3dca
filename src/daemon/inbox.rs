//! Where frames and commands wait for the inference thread.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::Loaded;
use crate::domain::{Check, FrameSet, Timestamp};
use crate::error::lock;
use crate::fusion;
use crate::pairing::{Pairer, Poll};
use crate::telemetry::Monitor;

/// With nothing to do, the inference thread still wakes this often, to show that it is alive.
const IDLE: Duration = Duration::from_millis(200);

/// Carried out between two frames.
pub enum Command {
    Serve(Box<Loaded>),
    /// Free the detector until the next `Serve`.
    Pause,
    Mark(Check),
    Fuse(Box<fusion::Settings>),
    Stop,
}

#[expect(clippy::large_enum_variant, reason = "it is matched at once, and a box would be an allocation for each frame")]
pub enum Work {
    Command(Command),
    Frames(FrameSet),
    Idle,
    /// Every recording has ended, and its frames have been used.
    Finished,
}

#[derive(Default)]
struct State {
    pairer: Pairer,
    /// Only the main loop and one model job send commands, a few for each signal or job.
    commands: VecDeque<Command>,
    /// A set that is already paired.
    paired: Option<FrameSet>,
    finished: bool,
}

pub struct Inbox {
    state: Mutex<State>,
    changed: Condvar,
    monitor: Arc<Monitor>,
    /// Counts the inference thread's turns, for the watchdog.
    pub turns: AtomicU64,
    pub objects: AtomicBool,
}

impl Inbox {
    pub fn new(monitor: Arc<Monitor>) -> Self {
        Self {
            state: Mutex::default(),
            changed: Condvar::new(),
            monitor,
            turns: AtomicU64::new(0),
            objects: AtomicBool::new(false),
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        self.count_drops(&mut state);
        drop(state);
        self.changed.notify_all();
    }

    fn count_drops(&self, state: &mut State) {
        state.pairer.dropped.drain(..).for_each(|(camera, cause)| self.monitor.dropped(camera, cause));
    }

    pub fn pairer(&self, change: impl FnOnce(&mut Pairer)) {
        self.change(|state| change(&mut state.pairer));
    }

    pub fn command(&self, command: Command) {
        self.change(|state| state.commands.push_back(command));
    }

    pub fn finish(&self) {
        self.change(|state| state.finished = true);
    }

    /// Hands over a paired set once the one before has been taken, unless `cancelled` is set meanwhile.
    pub fn deliver(&self, set: FrameSet, cancelled: &AtomicBool) {
        let mut state = lock(&self.state);
        while state.paired.is_some() && !cancelled.load(Relaxed) {
            state = self.changed.wait_timeout(state, IDLE).unwrap_or_else(PoisonError::into_inner).0;
        }
        state.paired.get_or_insert(set);
        self.changed.notify_all();
    }

    /// Whether the latest message had a detection.
    pub fn saw_objects(&self) -> bool {
        self.objects.load(Relaxed)
    }

    pub fn next(&self) -> Work {
        self.turns.fetch_add(1, Relaxed);
        let (mut state, idle_at) = (lock(&self.state), Timestamp::now() + IDLE);
        loop {
            if let Some(command) = state.commands.pop_front() {
                return Work::Command(command);
            }
            if let Some(set) = state.paired.take() {
                self.changed.notify_all();
                return Work::Frames(set);
            }
            let now = Timestamp::now();
            let poll = state.pairer.poll(now);
            self.count_drops(&mut state);
            let until = match poll {
                Poll::Ready(set) => return Work::Frames(set),
                Poll::Empty if state.finished => return Work::Finished,
                _ if now >= idle_at => return Work::Idle,
                Poll::Later(time) => time.min(idle_at),
                Poll::Empty => idle_at,
            };
            state = self.changed.wait_timeout(state, until.since(now)).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
