//! One set of frames in, one message out. Every command that detects goes through this.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use super::alignment::AlignmentWatch;
use super::image_check::Pace;
use crate::config::Config;
use crate::detect::{Detector, Zoom, ZoomSettings};
use crate::domain::{
    Alignment, Camera, Fault, FaultKind, Findings, Frame, FrameRef, FrameSet, Frames, Latency, MESSAGE_SCHEMA, Message,
    Mode, ModelState, Size, Slot, Symptom, Timestamp, milliseconds,
};
use crate::error::Result;
use crate::fusion::{self, Fuser, Vacated};
use crate::health::TamperWatch;

/// Sixteen hexadecimal digits that differ at every start. The hasher brings in the kernel's randomness, because a
/// device with no clock battery starts at the same time on every boot.
pub fn new_run_id() -> Arc<str> {
    let id = fastrand::u64(..) ^ RandomState::new().hash_one(Timestamp::now().nanos);
    format!("{id:016x}").into()
}

/// How the latest message was made, which one without frames repeats.
struct Circumstances {
    model: ModelState,
    mode: Mode,
    alignment: Alignment,
    space: Camera,
    size: Size,
}

/// What lasts from one message of a run to the next: the numbering, the closer looks, fusion's tracks and zones,
/// and the watch on the cameras' views.
pub struct Pipeline {
    rig: Arc<str>,
    run_id: Arc<str>,
    next_seq: u64,
    pub zoom: Zoom,
    pub fuser: Fuser,
    pub tamper: TamperWatch,
    alignment: AlignmentWatch,
    symptoms: Vec<Symptom>,
    over_cap: u64,
    latest: Option<Circumstances>,
}

impl Pipeline {
    pub fn new(config: &Config, run_id: Arc<str>, pace: Pace) -> Self {
        Self {
            rig: config.name.as_str().into(),
            run_id,
            next_seq: 0,
            zoom: Zoom::new(ZoomSettings::of(config)),
            fuser: Fuser::new(fusion::Settings::of(config)),
            tamper: TamperWatch::new(config),
            alignment: AlignmentWatch::new(pace),
            symptoms: Vec::new(),
            over_cap: 0,
            latest: None,
        }
    }

    /// Takes a reloaded rig file, and keeps the tracks.
    pub fn configure(&mut self, config: &Config) {
        self.zoom.configure(ZoomSettings::of(config));
        self.fuser.configure(fusion::Settings::of(config));
        self.tamper.configure(config);
    }

    /// What the stages found wrong when they made the last message.
    pub fn symptoms(&self) -> &[Symptom] {
        &self.symptoms
    }

    /// The candidates, detections and tracks that were dropped at their caps since the last call.
    pub fn take_over_cap(&mut self) -> u64 {
        std::mem::take(&mut self.over_cap)
    }

    pub fn process(&mut self, detector: &mut Detector, model: &ModelState, set: &FrameSet) -> Result<Message> {
        let started = Timestamp::now();
        self.fuser.observe(set);
        let findings = detector.detect(set, &self.fuser.geometry.to_infrared(), &mut self.zoom)?;
        let detected = Timestamp::now();
        let fused = self.fuser.fuse(set, &findings.sightings, detector.classes());
        self.over_cap += findings.over_cap + fused.over_cap;
        let seq = self.next_seq;
        self.next_seq += 1;

        let (space, size) = self.fuser.geometry.space();
        let not_finite = |&camera: &Camera| Fault { kind: FaultKind::NotFinite, camera };
        self.symptoms = fused.symptoms;
        let mut message = Message {
            schema: MESSAGE_SCHEMA,
            rig: self.rig.clone(),
            run_id: self.run_id.clone(),
            seq,
            time: humantime::format_rfc3339_millis(set.captured().wall()).to_string(),
            model: model.clone(),
            mode: mode(set, &findings),
            alignment: fused.alignment,
            space,
            width: size.width,
            height: size.height,
            skew_ms: milliseconds(set.skew().unwrap_or_default()),
            misalignment_px: fused.misalignment_px,
            frames: Frames {
                visible: set.visible.as_ref().map(frame_ref),
                infrared: set.infrared.as_ref().map(frame_ref),
            },
            detections: fused.objects,
            events: fused.events,
            occupancy: fused.occupancy,
            faults: findings.not_finite.iter().map(not_finite).collect(),
            latency_ms: Latency::default(),
        };
        self.watch_cameras(set, &mut message);
        message.latency_ms = latency(set, &findings, started, detected);
        let Message { mode, alignment, .. } = message;
        self.latest = Some(Circumstances { model: model.clone(), mode, alignment, space, size });
        Ok(message)
    }

    /// If any zone is occupied: ends every track, and gives a message without frames that has their `leave` events.
    pub fn vacate_zones(&mut self) -> Option<Message> {
        let latest = self.latest.as_ref()?;
        let Vacated { events, occupancy } = self.fuser.vacate()?;
        let seq = self.next_seq;
        self.next_seq += 1;
        Some(Message {
            schema: MESSAGE_SCHEMA,
            rig: self.rig.clone(),
            run_id: self.run_id.clone(),
            seq,
            time: humantime::format_rfc3339_millis(Timestamp::now().wall()).to_string(),
            model: latest.model.clone(),
            mode: latest.mode,
            alignment: latest.alignment,
            space: latest.space,
            width: latest.size.width,
            height: latest.size.height,
            skew_ms: 0.0,
            misalignment_px: None,
            frames: Frames::default(),
            detections: Vec::new(),
            events,
            occupancy,
            faults: Vec::new(),
            latency_ms: Latency::default(),
        })
    }

    fn watch_cameras(&mut self, set: &FrameSet, message: &mut Message) {
        self.tamper.observe(set);
        for camera in Camera::BOTH {
            if let Some(symptom) = self.tamper.symptom(camera) {
                message.faults.push(Fault { kind: FaultKind::Tampered, camera });
                self.symptoms.push(symptom);
            }
        }
        self.symptoms.extend(set.present().filter_map(|(_, slot)| slot.frame.symptom.as_deref().cloned()));
        self.symptoms.extend(self.alignment.observe(set, &self.fuser.geometry, message));
    }
}

fn frame_ref(slot: &Slot) -> FrameRef {
    FrameRef { index: slot.frame.index, reused: slot.reused, file: slot.frame.file.clone() }
}

/// Which cameras the message rests on. If every run gave NaN, it names the cameras that were tried.
fn mode(set: &FrameSet, findings: &Findings) -> Mode {
    let all_failed = findings.sightings.is_empty();
    let used = |camera: Camera| set[camera].is_some() && (all_failed || !findings.not_finite.contains(&camera));
    if !used(Camera::Visible) {
        Mode::InfraredOnly
    } else if used(Camera::Infrared) {
        Mode::Fused
    } else {
        Mode::VisibleOnly
    }
}

/// `started` is when the set was taken, and `detected` when the detector was done with it.
fn latency(set: &FrameSet, findings: &Findings, started: Timestamp, detected: Timestamp) -> Latency {
    let now = Timestamp::now();
    let slowest = |time: &dyn Fn(&Frame) -> Duration| {
        let new_frames = set.present().filter(|(_, slot)| !slot.reused);
        milliseconds(new_frames.map(|(_, slot)| time(&slot.frame)).max().unwrap_or_default())
    };
    Latency {
        capture: slowest(&|frame| frame.capture_latency),
        pairing: slowest(&|frame| started.since(frame.arrived)),
        preprocess: milliseconds(findings.times.preprocess),
        inference: milliseconds(findings.times.inference),
        postprocess: milliseconds(findings.times.postprocess),
        fusion: milliseconds(now.since(detected)),
        total: slowest(&|frame| frame.capture_latency + now.since(frame.arrived)),
    }
}
