//! Starts and stops the rig's cameras as the rig file changes.

use std::sync::Arc;
use std::time::Duration;

use super::context::Context;
use super::playback::Playback;
use super::reporter::Reporter;
use crate::capture::{Epoch, Stream, SupervisedCamera};
use crate::config::{CameraConfig, Config};
use crate::domain::{Camera, CameraState, PerCamera};
use crate::error::Result;
use crate::pairing::PairingSettings;
use crate::sync::{Shutdown, Task};

/// The cameras that are running, and the settings that they were started with.
pub struct Cameras {
    context: Arc<Context>,
    settings: PerCamera<Option<CameraConfig>>,
    /// A stream that serves both cameras is kept under the first.
    supervised: PerCamera<Option<SupervisedCamera>>,
    shares_stream: bool,
    /// Plays the folders, in place of the supervised cameras, when every camera is a folder of stills.
    stills: Option<Task>,
    recordings_allowed: bool,
}

impl Cameras {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            settings: PerCamera::default(),
            supervised: PerCamera::default(),
            shares_stream: false,
            stills: None,
            recordings_allowed: false,
        }
    }

    /// Until this is called, [`Self::configure`] starts only live cameras.
    pub fn allow_recordings(&mut self) {
        self.recordings_allowed = true;
    }

    /// Restarts the cameras whose settings changed.
    pub fn configure(&mut self, config: &Config) -> Result<()> {
        self.context.inbox.configure(pairing_settings(config));
        let may_start = |settings: &&CameraConfig| self.recordings_allowed || !settings.is_recording();
        let wanted = PerCamera::from_fn(|camera| config.camera(camera).filter(may_start));
        let mut changed = Camera::BOTH.to_vec();
        changed.retain(|&camera| self.settings[camera].as_ref() != wanted[camera]);
        if changed.is_empty() {
            return Ok(());
        }
        // Recordings are in step only if they start together, and one stream cannot restart by halves.
        if self.stills.is_some() || config.is_recorded() || self.shares_stream || Stream::is_shared(config) {
            changed = Camera::BOTH.to_vec();
        }
        self.shares_stream = Stream::is_shared(config);
        self.stop(&changed);
        let starting = PerCamera::from_fn(|camera| wanted[camera].filter(|_| changed.contains(&camera)));
        if starting.present().next().is_none() {
            return Ok(());
        }
        if config.cameras().all(|(_, settings)| settings.is_stills()) {
            self.start_stills(config)
        } else {
            self.start_supervised(config, starting)
        }
    }

    fn start_supervised(&mut self, config: &Config, starting: PerCamera<Option<&CameraConfig>>) -> Result<()> {
        let mut streams = Stream::of_rig(config)?;
        streams.retain(|stream| starting[stream.camera].is_some());
        let recordings = streams.iter().filter(|stream| stream.config.is_recording()).count();
        let epoch = Epoch::for_recordings(recordings);
        // Both are announced before either starts, so that the end of a short recording is not the end of all.
        for (camera, _) in starting.present() {
            self.announce(camera, CameraState::Opening);
        }
        for stream in streams {
            let camera = stream.camera;
            let reporter = Arc::new(Reporter::new(self.context.clone(), stream.config.resolved.clone()));
            self.supervised[camera] = Some(SupervisedCamera::start(stream, reporter, epoch.clone())?);
        }
        for (camera, &settings) in starting.present() {
            self.settings[camera] = Some(settings.clone());
        }
        Ok(())
    }

    fn start_stills(&mut self, config: &Config) -> Result<()> {
        for (camera, settings) in config.cameras() {
            self.announce(camera, CameraState::Streaming);
            self.settings[camera] = Some(settings.clone());
        }
        let context = self.context.clone();
        let config = config.clone();
        self.stills = Some(Task::spawn("stills", move |shutdown| {
            if let Err(error) = play_stills(&context, &config, shutdown) {
                (context.services.on_end)(Err(error));
            }
        })?);
        Ok(())
    }

    fn announce(&self, camera: Camera, state: CameraState) {
        self.context.services.monitor.set_camera(camera, state, "");
        self.context.inbox.set_camera_state(camera, state, "");
    }

    pub fn stop(&mut self, cameras: &[Camera]) {
        self.stills = None;
        SupervisedCamera::stop(cameras.iter().filter_map(|&camera| self.supervised[camera].take()));
        for &camera in cameras {
            self.settings[camera] = None;
            self.context.inbox.remove_camera(camera);
            self.context.services.monitor.remove_camera(camera);
        }
        self.context.services.dispatcher.release_frames();
    }
}

/// A file whose namesake is missing goes alone, and not with a neighbour.
fn pairing_settings(config: &Config) -> PairingSettings {
    let mut settings = PairingSettings::of(config);
    if Stream::pairs_exactly(config) {
        settings.max_skew = Some(Duration::ZERO);
    }
    settings
}

/// Stills have no rate of their own, so each pair is offered as soon as the one before has been taken.
fn play_stills(context: &Context, config: &Config, shutdown: &Shutdown) -> Result<()> {
    let min_gap = PairingSettings::of(config).min_gap;
    loop {
        let mut playback = Playback::open(config)?;
        while let Some(set) = playback.next_set()? {
            for (camera, _) in set.present() {
                context.services.monitor.count_frame(camera);
            }
            context.inbox.push_stills(set, shutdown);
            shutdown.sleep(min_gap);
            if shutdown.is_requested() {
                return Ok(());
            }
        }
        if !config.cameras().any(|(_, settings)| settings.repeat) {
            context.inbox.end_stills();
            return Ok(());
        }
    }
}
