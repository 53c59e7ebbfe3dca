//! What the rig has achieved, and what was asked of it.

use std::collections::VecDeque;
use std::time::Duration;

use crate::config::Config;
use crate::domain::{CameraState, Latency, Lateness, PerCamera, Symptom, Timestamp};

/// Whether a detector is there to use the frames.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum DetectorPhase {
    #[default]
    Starting,
    /// With the time at which it began, or began again.
    Serving(Timestamp),
    Paused,
}

/// One camera, with its count since it was started.
#[derive(Clone, Debug)]
pub struct CameraEvidence {
    pub state: CameraState,
    /// When it came into that state.
    pub since: Timestamp,
    /// Why it is down, if it is.
    pub detail: String,
    pub frames: u64,
}

/// The rig at one moment. Counts run from the start.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub detector: DetectorPhase,
    /// `None` for a camera that has not been started.
    pub cameras: PerCamera<Option<CameraEvidence>>,
    pub messages: u64,
    /// Messages that lack a camera which was streaming.
    pub unpaired: u64,
    /// Messages in which a run of the network gave NaN or infinity.
    pub not_finite: u64,
    pub last_message: Option<Timestamp>,
    /// Of the last message.
    pub latency: Latency,
    pub too_late: Option<Lateness>,
    /// What the stages, the outputs and the rest of the daemon have noticed for themselves.
    pub symptoms: Vec<Symptom>,
}

/// The rates that the rig file asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Expectations {
    pub max_fps: Option<f64>,
    pub camera_fps: PerCamera<Option<f64>>,
}

impl Expectations {
    pub fn of(config: &Config) -> Self {
        let live = |camera| config.camera(camera).filter(|settings| !settings.is_recording());
        Self { max_fps: config.max_fps, camera_fps: PerCamera::from_fn(|camera| live(camera)?.fps) }
    }

    /// `least`, or the time that `turns` messages take at `max_fps` if that is longer.
    pub fn time_for(&self, turns: f64, least: Duration) -> Duration {
        self.max_fps.map_or(least, |fps| Duration::from_secs_f64(turns / fps).max(least))
    }
}

/// The counts of an [`Evidence`], or how much they grew.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub messages: u64,
    pub unpaired: u64,
    pub not_finite: u64,
    pub frames: PerCamera<u64>,
}

/// What was achieved over a stretch of time.
#[derive(Clone, Copy, Debug)]
pub struct Achieved {
    pub counts: Counts,
    pub seconds: f64,
}

impl Achieved {
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 / self.seconds
    }
}

/// The counts at recent moments, oldest first.
#[derive(Default)]
pub struct History {
    samples: VecDeque<(Timestamp, Counts)>,
}

impl History {
    /// Keeps enough to look back by `length`.
    pub fn record(&mut self, evidence: &Evidence, now: Timestamp, length: Duration) {
        let counts = Counts {
            messages: evidence.messages,
            unpaired: evidence.unpaired,
            not_finite: evidence.not_finite,
            frames: PerCamera::from_fn(|camera| evidence.cameras[camera].as_ref().map_or(0, |camera| camera.frames)),
        };
        self.samples.push_back((now, counts));
        while self.samples.get(1).is_some_and(|(at, _)| now.since(*at) >= length) {
            self.samples.pop_front();
        }
    }

    pub fn clear(&mut self) {
        self.samples.clear();
    }

    /// What was achieved in the last `length`. `None` unless the history reaches back that far, and all of that time
    /// lies after `not_before`.
    pub fn last(&self, length: Duration, not_before: Timestamp) -> Option<Achieved> {
        let (now, after) = self.samples.back()?;
        let (then, before) = self.samples.iter().rfind(|(at, _)| now.since(*at) >= length)?;
        if *then < not_before {
            return None;
        }
        let counts = Counts {
            messages: after.messages - before.messages,
            unpaired: after.unpaired - before.unpaired,
            not_finite: after.not_finite - before.not_finite,
            frames: PerCamera::from_fn(|camera| after.frames[camera].saturating_sub(before.frames[camera])),
        };
        Some(Achieved { counts, seconds: now.since(*then).as_secs_f64() })
    }
}
