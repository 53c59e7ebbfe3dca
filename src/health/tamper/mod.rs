//! Notices a camera that has been covered, blurred or turned.
//!
//! Four times a second a `thumbnail` of each camera is measured as a `view`. The camera's `lookout` compares that with
//! the view that it has learnt, and asks the other camera where it has learnt none. The `camera_watch` makes a problem
//! of findings that last.

mod camera_watch;
mod collapse;
mod finding;
mod incident;
mod likeness;
mod lookout;
mod shift;
mod thumbnail;
mod view;

#[cfg(test)]
mod tests;

use self::camera_watch::CameraWatch;
use self::finding::Tampering;
pub use self::incident::Incident;
use crate::config::Config;
use crate::domain::{Camera, FrameSet, PerCamera, Symptom};

/// Watches both cameras' views. Pure: the time comes with the frames.
pub struct TamperWatch {
    cameras: PerCamera<Option<CameraWatch>>,
}

impl TamperWatch {
    pub fn new(config: &Config) -> Self {
        let mut watch = Self { cameras: PerCamera::from_fn(|_| None) };
        watch.configure(config);
        watch
    }

    /// Called at each reload, which accepts the new view of a turned camera.
    pub fn configure(&mut self, config: &Config) {
        self.cameras = PerCamera::from_fn(|camera| {
            let camera_config = config.camera(camera)?;
            let settings = camera_config.tamper()?;
            Some(match self.cameras[camera].take() {
                Some(watch) => watch.reloaded(camera_config, settings),
                None => CameraWatch::new(camera, camera_config, settings),
            })
        });
    }

    /// Called for every set, on the inference thread.
    pub fn observe(&mut self, set: &FrameSet) {
        for (camera, slot) in set.present() {
            let witness = self.cameras[camera.other()].as_ref().and_then(|other| other.testimony(slot.frame.captured));
            if let Some(watch) = &mut self.cameras[camera] {
                watch.observe(&slot.frame, witness);
            }
        }
    }

    /// What is wrong with the camera's view, if anything is.
    pub fn symptom(&self, camera: Camera) -> Option<Symptom> {
        Some(self.tampering(camera)?.symptom(camera))
    }

    pub fn tampering(&self, camera: Camera) -> Option<Tampering> {
        self.cameras[camera].as_ref()?.tampering
    }

    /// The camera's open problem, to be stored.
    pub fn incident(&self, camera: Camera) -> Option<Incident> {
        self.cameras[camera].as_ref()?.incident()
    }

    /// Carries on with a problem that an earlier run left open, unless the camera's source has changed.
    pub fn resume(&mut self, camera: Camera, incident: &Incident) {
        if let Some(watch) = &mut self.cameras[camera] {
            watch.resume(incident);
        }
    }
}
