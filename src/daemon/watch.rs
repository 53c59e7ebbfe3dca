//! Paired frames from live cameras for a limited time, for a command that runs without the daemon.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::inbox::{Inbox, Work};
use crate::capture::{Epoch, Sink, Supervised};
use crate::config::Config;
use crate::domain::{Camera, CameraState, Frame, FrameSet, PerCamera};
use crate::error::{Error, Result, failure, lock};
use crate::telemetry::Monitor;

/// How long both cameras may take to give their first pair.
const PATIENCE: Duration = Duration::from_secs(15);

struct Collector {
    inbox: Inbox,
    /// Each camera's latest trouble.
    trouble: Mutex<PerCamera<Option<String>>>,
}

impl Sink for Collector {
    fn frame(&self, camera: Camera, frame: Frame) {
        self.inbox.pairer(|pairer| pairer.push(camera, frame));
    }

    fn state(&self, camera: Camera, state: CameraState, detail: &str) {
        let down = !state.is_up();
        if down {
            self.inbox.pairer(|pairer| pairer.forget(camera, false));
        }
        lock(&self.trouble)[camera] = down.then(|| format!("the {camera} camera is {state}. {detail}"));
    }

    fn fatal(&self, error: Error) {
        log::error!("{error}");
    }
}

pub struct Watch {
    collector: Arc<Collector>,
    cameras: Vec<Supervised>,
    length: Duration,
    opened: Instant,
    first_pair: OnceLock<Instant>,
}

impl Watch {
    /// `length` counts from the first pair.
    pub fn start(config: &Config, length: Duration) -> Result<Self> {
        let collector = Arc::new(Collector {
            inbox: Inbox::new(Arc::new(Monitor::new(&config.name, ""))),
            trouble: Mutex::default(),
        });
        collector.inbox.pairer(|pairer| pairer.max_skew = config.fusion.max_skew());
        let cameras = config
            .cameras()
            .map(|(camera, settings)| Supervised::start(camera, settings, collector.clone(), Epoch::for_recordings(0)));
        Ok(Self {
            cameras: cameras.collect::<Result<_>>()?,
            collector,
            length,
            opened: Instant::now(),
            first_pair: OnceLock::new(),
        })
    }

    pub fn next_set(&self) -> Result<Option<FrameSet>> {
        while self.first_pair.get().map_or(self.opened.elapsed() < PATIENCE, |first| first.elapsed() < self.length) {
            if let Work::Frames(set) = self.collector.inbox.next() {
                if set.both().is_some() {
                    self.first_pair.get_or_init(Instant::now);
                }
                return Ok(Some(set));
            }
        }
        match lock(&self.collector.trouble).present().next().filter(|_| self.first_pair.get().is_none()) {
            Some((_, trouble)) => Err(failure!("{trouble}\nIf the daemon has the cameras open, stop it first")),
            None => Ok(None),
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        Supervised::stop(self.cameras.drain(..));
    }
}
