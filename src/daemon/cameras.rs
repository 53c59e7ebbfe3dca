//! Starts and stops the rig's cameras, and passes on what they report.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use super::Playback;
use super::service::{Notice, Shared};
use crate::capture::{Epoch, Sink, Supervised};
use crate::config::{CameraConfig, Config, Source};
use crate::domain::{Camera, CameraState, Frame, PerCamera};
use crate::error::{Error, Result};
use crate::telemetry::Event;

/// After this many failures in a row of a CSI camera, nvargus-daemon is taken to be wedged.
const ARGUS_FAILURES: u32 = 5;

/// The file that the opt-in unit for restarting nvargus-daemon watches for.
fn argus_flag() -> Option<PathBuf> {
    std::env::var_os("RUNTIME_DIRECTORY").map(|folder| PathBuf::from(folder).join("argus-wedged"))
}

struct Reporter {
    shared: Arc<Shared>,
    source: Source,
    failures: AtomicU32,
}

impl Reporter {
    fn watch_argus(&self, state: CameraState) {
        let Some(flag) = argus_flag().filter(|_| matches!(self.source, Source::Csi(_))) else { return };
        let weight = match state {
            CameraState::Hung => ARGUS_FAILURES,
            CameraState::Lost | CameraState::Frozen => 1,
            _ => 0,
        };
        let failures = if weight == 0 { 0 } else { self.failures.load(Relaxed).saturating_add(weight) };
        self.failures.store(failures, Relaxed);
        // The flag is a hint for another unit; the camera is retried with or without it.
        let _ = if failures >= ARGUS_FAILURES { std::fs::write(flag, "") } else { std::fs::remove_file(flag) };
    }
}

impl Sink for Reporter {
    fn frame(&self, camera: Camera, frame: Frame) {
        self.shared.inbox.pairer(|pairer| pairer.push(camera, frame));
        self.shared.monitor.frame(camera);
    }

    fn state(&self, camera: Camera, state: CameraState, detail: &str) {
        let (Shared { inbox, monitor, hub, .. }, source) = (&*self.shared, &self.source);
        let (before, said) = monitor.camera(camera, state, detail);
        match state {
            _ if state.is_up() => {}
            CameraState::Ended => inbox.pairer(|pairer| pairer.end(camera)),
            _ => {
                inbox.pairer(|pairer| pairer.forget(camera, state == CameraState::Opening));
                hub.tap.clear();
            }
        }
        match state {
            _ if (before, &*said) == (state, &*crate::telemetry::redact(detail)) => {}
            CameraState::Streaming if before != CameraState::Shutter => {
                Event::CameraUp.about(camera).info(format_args!("the {camera} camera gives {detail} from {source}"))
            }
            CameraState::Shutter => Event::CameraShutter
                .about(camera)
                .log(log::Level::Debug, format_args!("the {camera} camera's shutter is closed")),
            CameraState::Lost => Event::CameraLost
                .about(camera)
                .warn(format_args!("the {camera} camera ({source}) is lost, and is being retried: {detail}")),
            CameraState::Frozen => Event::CameraFrozen
                .about(camera)
                .warn(format_args!("the {camera} camera is frozen, and is being reopened: {detail}")),
            CameraState::Hung => Event::CameraHung
                .about(camera)
                .error(format_args!("the {camera} camera hangs, and is being opened anew: {detail}")),
            _ => {}
        }
        self.watch_argus(state);
        if state == CameraState::Ended
            && monitor.with(|status| status.cameras.values().all(|camera| camera.state == CameraState::Ended))
        {
            inbox.finish();
        }
    }

    fn fatal(&self, error: Error) {
        self.shared.tell(Notice::Ended(Err(error)));
    }
}

pub struct Cameras {
    shared: Arc<Shared>,
    running: PerCamera<Option<(CameraConfig, Option<Supervised>)>>,
    /// Stops the thread that plays folders of stills.
    stills: Option<Arc<AtomicBool>>,
}

impl Cameras {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, running: PerCamera::default(), stills: None }
    }

    /// Restarts the cameras whose settings changed. Recordings wait for `model_ready`, so that none of them is missed.
    pub fn configure(&mut self, config: &Config, model_ready: bool) -> Result<()> {
        self.shared.inbox.pairer(|pairer| {
            pairer.max_skew = config.fusion.max_skew();
            pairer.min_gap = config.max_fps.map_or(Duration::ZERO, |fps| Duration::from_secs_f64(1.0 / fps));
        });
        let wanted =
            PerCamera::from_fn(|camera| config.camera(camera).filter(|camera| model_ready || !camera.is_recording()));
        let mut changed: Vec<Camera> = Camera::BOTH
            .into_iter()
            .filter(|&camera| self.running[camera].as_ref().map(|(own, _)| own) != wanted[camera])
            .collect();
        let stills = config.cameras().all(|(_, camera)| camera.is_stills());
        // Recordings are in step only if they start together.
        if !changed.is_empty() && (self.stills.is_some() || config.is_recorded()) {
            changed = Camera::BOTH.into();
        }
        self.stop(&changed);
        let starting: Vec<(Camera, &CameraConfig)> =
            changed.iter().filter_map(|&camera| Some((camera, wanted[camera]?))).collect();
        let epoch = Epoch::for_recordings(starting.iter().filter(|(_, camera)| camera.is_recording()).count());
        starting.iter().for_each(|&(camera, _)| {
            _ = self.shared.monitor.camera(
                camera,
                if stills { CameraState::Streaming } else { CameraState::Opening },
                "",
            )
        });
        for &(camera, settings) in &starting {
            let reporter = Arc::new(Reporter {
                shared: self.shared.clone(),
                source: settings.resolved.clone(),
                failures: AtomicU32::new(0),
            });
            let supervised =
                (!stills).then(|| Supervised::start(camera, settings, reporter, epoch.clone())).transpose()?;
            self.running[camera] = Some((settings.clone(), supervised));
        }
        if stills && !starting.is_empty() {
            let (shared, config, cancelled) =
                (self.shared.clone(), config.clone(), self.stills.insert(Arc::default()).clone());
            let play = move || {
                play_stills(&shared, &config, &cancelled).unwrap_or_else(|error| shared.tell(Notice::Ended(Err(error))))
            };
            crate::thread::spawn("stills", play)?;
        }
        Ok(())
    }

    pub fn stop(&mut self, cameras: &[Camera]) {
        self.stills.take_if(|_| !cameras.is_empty()).into_iter().for_each(|cancelled| cancelled.store(true, Relaxed));
        Supervised::stop(cameras.iter().filter_map(|&camera| self.running[camera].take()?.1));
        for &camera in cameras {
            self.shared.inbox.pairer(|pairer| pairer.forget(camera, false));
            self.shared.monitor.with(|status| status.cameras.remove(&camera));
            self.shared.hub.tap.clear();
        }
    }
}

/// Stills have no rate of their own, so each pair is offered as soon as the one before has been taken.
fn play_stills(shared: &Shared, config: &Config, cancelled: &AtomicBool) -> Result<()> {
    loop {
        let mut playback = Playback::open(config)?;
        while let Some(set) = playback.next_set()? {
            set.present().for_each(|(camera, _)| shared.monitor.frame(camera));
            shared.inbox.deliver(set, cancelled);
            std::thread::sleep(config.max_fps.map_or(Duration::ZERO, |fps| Duration::from_secs_f64(1.0 / fps)));
            if cancelled.load(Relaxed) {
                return Ok(());
            }
        }
        if !config.cameras().any(|(_, camera)| camera.repeat) {
            shared.inbox.finish();
            return Ok(());
        }
    }
}
