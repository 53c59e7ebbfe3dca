//! The progress of long work, on standard error.
//!
//! Locks: `Meter::last_logged` is held only to compare and set the time, and no other lock is taken under it.

use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::domain::Timestamp;
use crate::engine::{JobControl, Progress};
use crate::sync::lock;
use crate::telemetry::{Event, Work};

/// Without a terminal, a line of progress is logged this often.
const LOG_EVERY: Duration = Duration::from_secs(15);
const SPINNER_TICK: Duration = Duration::from_millis(200);

/// Shows long work: as a live line in a terminal, and as an occasional log line elsewhere.
pub struct Meter {
    bar: ProgressBar,
    started: Timestamp,
    last_logged: Mutex<Timestamp>,
}

impl Meter {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg} [{elapsed}]");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::new_spinner().with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(SPINNER_TICK);
        }
        let now = Timestamp::now();
        Self { bar, started: now, last_logged: Mutex::new(now) }
    }

    pub fn show(&self, progress: Progress) {
        match progress {
            Progress::Step { doing, fraction } => self.show_step(doing, fraction, Timestamp::now()),
            Progress::Building => self.bar.suspend(|| Event::BuildProgress.entry().info(Progress::BUILDING)),
            Progress::Note(note) => self.bar.suspend(|| Event::ModelNote.entry().info(note)),
            Progress::Warning(warning) => self.bar.suspend(|| Event::ModelNote.entry().warn(warning)),
        }
    }

    fn show_step(&self, doing: String, fraction: Option<f32>, now: Timestamp) {
        let message = match fraction {
            Some(fraction) => format!("{doing}: {:.0}%", fraction * 100.0),
            None => doing.clone(),
        };
        self.bar.set_message(message);
        if self.bar.is_hidden() && self.claim_log_line(now) {
            let seconds = now.since(self.started).as_secs();
            Event::BuildProgress.entry().info(Work { doing, fraction, seconds });
        }
    }

    /// Whether a log line is due. If so, the wait for the next one starts.
    fn claim_log_line(&self, now: Timestamp) -> bool {
        let mut last_logged = lock(&self.last_logged);
        if now.since(*last_logged) < LOG_EVERY {
            return false;
        }
        *last_logged = now;
        true
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Does work that reports to a `JobControl`, and shows its progress.
pub fn supervised<T>(work: impl FnOnce(JobControl) -> T) -> T {
    let meter = Meter::new();
    let show = |progress| meter.show(progress);
    work(JobControl::reporting(&show))
}
