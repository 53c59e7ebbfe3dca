//! One set of frames in, one message out. Every command that detects goes through this.

use std::sync::Arc;
use std::time::Duration;

use crate::config::Config;
use crate::detect::Detector;
use crate::domain::*;
use crate::error::Result;
use crate::fusion::{Fuser, Settings};
use crate::telemetry::ModelStatus;

pub fn new_run_id() -> Arc<str> {
    format!(
        "{:016x}",
        fastrand::u64(..) ^ std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), Timestamp::now().0)
    )
    .into()
}

impl From<&ModelStatus> for ModelState {
    fn from(status: &ModelStatus) -> Self {
        Self { id: status.id.as_str().into(), precision: status.precision, check: status.check }
    }
}

pub struct Pipeline {
    rig: Arc<str>,
    run_id: Arc<str>,
    seq: u64,
    pub fuser: Fuser,
    /// Dropped at the caps since the caller last reset this.
    pub over_cap: u64,
}

impl Pipeline {
    pub fn new(config: &Config, run_id: Arc<str>) -> Self {
        Self { rig: config.name.as_str().into(), run_id, seq: 0, fuser: Fuser::new(Settings::of(config)), over_cap: 0 }
    }

    pub fn process(&mut self, detector: &mut Detector, model: &ModelState, set: &FrameSet) -> Result<Message> {
        let started = Timestamp::now();
        self.fuser.geometry.observe(set);
        let findings = detector.detect(set, &self.fuser.geometry.to_infrared())?;
        let detected = Timestamp::now();
        let fused = self.fuser.fuse(set, &findings.sightings, detector.classes());
        (self.seq, self.over_cap) = (self.seq + 1, self.over_cap + findings.over_cap + fused.over_cap);
        let (space, Size { width, height }) = self.fuser.geometry.space();
        let reference =
            |slot: &Slot| FrameRef { index: slot.frame.index, reused: slot.reused, file: slot.frame.file.clone() };
        let slowest = |time: &dyn Fn(&Frame) -> Duration| {
            milliseconds(
                set.present()
                    .filter(|(_, slot)| !slot.reused)
                    .map(|(_, slot)| time(&slot.frame))
                    .max()
                    .unwrap_or_default(),
            )
        };
        let working =
            |camera| set[camera].is_some() && (!findings.not_finite.contains(&camera) || findings.sightings.is_empty());
        let mut message = Message {
            schema: MESSAGE_SCHEMA,
            rig: self.rig.clone(),
            run_id: self.run_id.clone(),
            seq: self.seq - 1,
            time: humantime::format_rfc3339_millis(set.captured().wall()).to_string(),
            model: model.clone(),
            mode: match Camera::BOTH.map(working) {
                [true, true] => Mode::Fused,
                [true, false] => Mode::VisibleOnly,
                [false, _] => Mode::InfraredOnly,
            },
            alignment: fused.alignment,
            space,
            width,
            height,
            skew_ms: milliseconds(set.skew().unwrap_or_default()),
            misalignment_px: fused.misalignment_px,
            frames: Frames {
                visible: set.visible.as_ref().map(reference),
                infrared: set.infrared.as_ref().map(reference),
            },
            detections: fused.objects,
            events: fused.events,
            occupancy: fused.occupancy,
            faults: findings.not_finite.iter().map(|&camera| Fault { kind: FaultKind::NotFinite, camera }).collect(),
            latency_ms: Latency::default(),
        };
        let now = Timestamp::now();
        message.latency_ms = Latency {
            capture: slowest(&|frame| frame.capture_latency),
            pairing: slowest(&|frame| started.since(frame.arrived)),
            preprocess: milliseconds(findings.times.preprocess),
            inference: milliseconds(findings.times.inference),
            postprocess: milliseconds(findings.times.postprocess),
            fusion: milliseconds(now.since(detected)),
            total: slowest(&|frame| frame.capture_latency + now.since(frame.arrived)),
        };
        Ok(message)
    }
}
