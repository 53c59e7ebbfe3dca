//! Turns one camera's looks into a problem that begins and ends.

use std::time::Duration;

use super::finding::{Finding, Tampering};
use super::incident::{Incident, picture_key};
use super::lookout::{Lookout, Testimony};
use super::thumbnail::Thumbnail;
use super::view::View;
use crate::config::{CameraConfig, TamperConfig};
use crate::domain::{Camera, Frame, PixelFormat, Size, Timestamp};

const LOOK_INTERVAL: Duration = Duration::from_millis(240);
/// A camera whose last look is older than this is no witness.
const OLDEST_TESTIMONY: Duration = Duration::from_secs(3);
/// The part of `for_s` that is kept for the picture to come to rest and for the verdict to be renewed.
const SETTLING_S: f64 = 1.75;
/// A rig whose cameras have all travelled for this long is on a vehicle, until it has stood for `PARKED`.
const JOURNEY_S: f64 = 20.0;
const PARKED: Duration = Duration::from_secs(600);

/// The watch on one camera.
pub struct CameraWatch {
    camera: Camera,
    config: CameraConfig,
    settings: TamperConfig,
    lookout: Lookout,
    last_look: Option<Look>,
    /// Grows while the view is suspect, and shrinks while it is hidden.
    suspect_s: f64,
    /// Grows while the rig travels, and shrinks while it does not.
    travelled_s: f64,
    last_journey: Option<Timestamp>,
    pub tampering: Option<Tampering>,
}

#[derive(Clone, Copy)]
struct Look {
    time: Timestamp,
    size: Size,
    format: PixelFormat,
    finding: Finding,
}

impl CameraWatch {
    pub fn new(camera: Camera, config: &CameraConfig, settings: TamperConfig) -> Self {
        Self {
            camera,
            config: config.clone(),
            settings,
            lookout: Lookout::new(camera),
            last_look: None,
            suspect_s: 0.0,
            travelled_s: 0.0,
            last_journey: None,
            tampering: None,
        }
    }

    /// A reload accepts a new aim or another source. It does not accept a cover or a blur.
    pub fn reloaded(self, config: &CameraConfig, settings: TamperConfig) -> Self {
        let is_same_picture = picture_key(&self.config) == picture_key(config);
        let turned = Finding::Suspect(Tampering::Turned);
        let looks_turned = self.last_look.is_some_and(|look| look.finding == turned);
        // The settings also arrive at the start, before any look, and that must not accept a resumed turn.
        let is_turned = self.last_look.is_some() && self.tampering == Some(Tampering::Turned);
        if !is_same_picture || looks_turned || is_turned {
            return Self::new(self.camera, config, settings);
        }
        Self { settings, ..self }
    }

    pub fn incident(&self) -> Option<Incident> {
        Some(Incident::new(self.tampering?, &self.config, self.lookout.known.as_ref()))
    }

    pub fn resume(&mut self, incident: &Incident) {
        if incident.concerns(&self.config) {
            self.tampering = Some(incident.tampering);
            self.lookout.known = incident.known_view();
        }
    }

    pub fn testimony(&self, now: Timestamp) -> Option<Testimony> {
        let is_fresh = now.distance(self.last_look?.time) <= OLDEST_TESTIMONY;
        self.lookout.testimony.filter(|_| is_fresh)
    }

    pub fn observe(&mut self, frame: &Frame, witness: Option<Testimony>) {
        let time = frame.captured;
        if frame.still || self.last_look.is_some_and(|look| time.distance(look.time) < LOOK_INTERVAL) {
            return;
        }
        let size = frame.image.size();
        let format = frame.image.format();
        // Another mode has another sharpness, and often another field of view.
        let is_new_mode = self.last_look.is_some_and(|look| look.size != size || look.format != format);
        if is_new_mode && self.tampering.is_none() {
            self.lookout.forget_view();
        }
        let white = if format == PixelFormat::Gray16 { f32::from(u16::MAX) } else { f32::from(u8::MAX) };
        let view = View::new(Thumbnail::of(&frame.image), white);
        let mut finding = self.lookout.look(view, witness, time);

        let elapsed_s = self.last_look.map_or(0.0, |look| time.since(look.time).as_secs_f64());
        self.follow_journey(witness, elapsed_s, time);
        if finding == Finding::Suspect(Tampering::Turned) && self.is_on_vehicle(time) {
            self.lookout.forget_view();
            finding = Finding::Clear;
        }
        self.weigh(finding, elapsed_s);
        self.last_look = Some(Look { time, size, format, finding });
    }

    fn follow_journey(&mut self, witness: Option<Testimony>, elapsed_s: f64, now: Timestamp) {
        let travels = self.lookout.testimony.is_some_and(|own| own.is_travelling);
        let witness_stands = witness.is_some_and(|witness| witness.sees_scene && !witness.is_travelling);
        // A gap in the frames is no journey.
        let step_s = elapsed_s.min(OLDEST_TESTIMONY.as_secs_f64());
        self.travelled_s += if travels && !witness_stands { step_s } else { -step_s };
        self.travelled_s = self.travelled_s.clamp(0.0, JOURNEY_S);
        if self.travelled_s >= JOURNEY_S {
            self.last_journey = Some(now);
            self.lookout.forget_view();
        }
    }

    fn is_on_vehicle(&self, now: Timestamp) -> bool {
        self.settings.moving || self.last_journey.is_some_and(|journey| now.since(journey) < PARKED)
    }

    fn weigh(&mut self, finding: Finding, elapsed_s: f64) {
        let before = self.last_look.map(|look| look.finding);
        match finding {
            // One clear look among suspect ones may be chance.
            Finding::Clear if before == Some(Finding::Clear) => {
                self.suspect_s = 0.0;
                self.tampering = None;
            }
            Finding::Clear | Finding::Hidden => self.suspect_s = (self.suspect_s - elapsed_s).max(0.0),
            Finding::Suspect(tampering) => {
                if matches!(before, Some(Finding::Suspect(_))) {
                    self.suspect_s += elapsed_s;
                }
                let patience_s = (self.settings.for_s - SETTLING_S).max(self.settings.for_s / 3.0);
                if self.suspect_s >= patience_s {
                    self.suspect_s = patience_s;
                    self.tampering = Some(tampering);
                }
            }
        }
    }
}
