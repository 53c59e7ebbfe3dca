//! Paired frames from live cameras for a limited time, for a command that runs without the daemon.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::inbox::{Inbox, Next};
use crate::capture::{Epoch, Sink, Stream, SupervisedCamera, gstreamer_version};
use crate::config::{CameraConfig, Config, Source};
use crate::domain::{Camera, CameraState, Frame, FrameSet, PerCamera, Timestamp};
use crate::error::{Error, Result, failure};
use crate::pairing::PairingSettings;
use crate::sync::lock;

/// How long both cameras may take to give their first pair.
const PATIENCE: Duration = Duration::from_secs(15);

struct Collector {
    inbox: Inbox,
    /// Why each camera is down, if it is.
    trouble: Mutex<PerCamera<Option<String>>>,
}

impl Sink for Collector {
    fn frame(&self, camera: Camera, frame: Frame) {
        self.inbox.push_frame(camera, frame);
    }

    fn state(&self, camera: Camera, state: CameraState, detail: &str) {
        let down = !state.is_up();
        if down {
            self.inbox.remove_camera(camera);
        }
        lock(&self.trouble)[camera] = down.then(|| format!("the {camera} camera is {state}. {detail}"));
    }

    fn fatal(&self, error: Error) {
        log::error!("{error}");
    }

    /// The camera's state tells of it, and the command is soon over.
    fn ask_for_restart(&self, _: Error) {}
}

/// The rig's cameras, opened for a while. Dropping it closes them.
pub struct LiveFeed {
    collector: Arc<Collector>,
    cameras: Vec<SupervisedCamera>,
    length: Duration,
    ends: Timestamp,
    has_paired: bool,
    /// Whether each camera can serve several programs at once.
    is_on_network: PerCamera<bool>,
}

impl LiveFeed {
    /// `length` counts from the first pair.
    pub fn start(config: &Config, length: Duration) -> Result<Self> {
        let collector = Arc::new(Collector { inbox: Inbox::new(|_, _| {}), trouble: Mutex::default() });
        collector.inbox.configure(PairingSettings { min_gap: Duration::ZERO, ..PairingSettings::of(config) });
        // GStreamer's first start scans every plugin, which must not use up the cameras' time.
        gstreamer_version()?;
        let mut cameras = Vec::new();
        for stream in Stream::of_rig(config)? {
            cameras.push(SupervisedCamera::start(stream, collector.clone(), Epoch::for_recordings(0))?);
        }
        let is_rtsp = |settings: &CameraConfig| matches!(settings.resolved, Source::Rtsp(_));
        let is_on_network = PerCamera::from_fn(|camera| config.camera(camera).is_some_and(is_rtsp));
        Ok(Self { collector, cameras, length, ends: Timestamp::now() + PATIENCE, has_paired: false, is_on_network })
    }

    /// Starts the time again, if a first pair has come.
    pub fn renew(&mut self) {
        if self.has_paired {
            self.ends = Timestamp::now() + self.length;
        }
    }

    /// Why a camera is down, if one is.
    pub fn trouble(&self) -> Option<String> {
        lock(&self.collector.trouble).present().next().map(|(_, trouble)| trouble.clone())
    }

    /// `None` once the time is up.
    pub fn next_set(&mut self) -> Result<Option<FrameSet>> {
        self.next_set_unless(|| false)
    }

    /// `None` also once the wait is given up.
    pub fn next_set_unless(&mut self, is_given_up: impl Fn() -> bool) -> Result<Option<FrameSet>> {
        while Timestamp::now() < self.ends && !is_given_up() {
            let Next::Frames(set) = self.collector.inbox.next() else { continue };
            if !self.has_paired && set.both().is_some() {
                self.has_paired = true;
                self.ends = Timestamp::now() + self.length;
            }
            return Ok(Some(set));
        }
        if !self.has_paired
            && let Some((camera, trouble)) = lock(&self.collector.trouble).present().next()
        {
            let hint =
                if self.is_on_network[camera] { "" } else { "\nIf the daemon has the cameras open, stop it first" };
            return Err(failure!("{trouble}{hint}"));
        }
        Ok(None)
    }
}

impl Drop for LiveFeed {
    fn drop(&mut self) {
        SupervisedCamera::stop(self.cameras.drain(..));
    }
}
