//! One set of frames in, one message out. Every command that detects goes through this.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use super::alarm_stage::AlarmStage;
use super::alignment::AlignmentWatch;
use super::image_check::Pace;
use crate::config::Config;
use crate::detect::{Detector, Zoom, ZoomSettings};
use crate::domain::{
    Alignment, Camera, EndReason, Fault, FaultKind, Findings, Frame, FrameRef, FrameSet, Frames, Latency,
    MESSAGE_SCHEMA, Message, Mode, ModelState, Size, Slot, Symptom, Timestamp, milliseconds,
};
use crate::error::Result;
use crate::fusion::{self, Fuser, Vacated};
use crate::health::{TamperWatch, unreachable_score};
use crate::output::ReportFrames;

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
/// the watch on the cameras' views, and the alarms.
pub struct Pipeline {
    rig: Arc<str>,
    run_id: Arc<str>,
    next_seq: u64,
    pub zoom: Zoom,
    pub fuser: Fuser,
    pub tamper: TamperWatch,
    pub alarms: AlarmStage,
    alignment: AlignmentWatch,
    min_score: f32,
    symptoms: Vec<Symptom>,
    over_cap: u64,
    latest: Option<Circumstances>,
}

impl Pipeline {
    pub fn new(config: &Config, run_id: Arc<str>, pace: Pace) -> Self {
        Self {
            rig: config.name.as_str().into(),
            alarms: AlarmStage::new(config, &run_id),
            run_id,
            next_seq: 0,
            zoom: Zoom::new(ZoomSettings::of(config)),
            fuser: Fuser::new(fusion::Settings::of(config)),
            tamper: TamperWatch::new(config),
            alignment: AlignmentWatch::new(pace),
            min_score: config.model.min_score,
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
        self.alarms.configure(config);
        self.min_score = config.model.min_score;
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
        Ok(self.make_message(model, set, &findings, detector.classes(), started))
    }

    /// For a rig that watches nothing but temperatures.
    pub fn process_without_model(&mut self, set: &FrameSet) -> Message {
        let started = Timestamp::now();
        self.fuser.observe(set);
        self.make_message(&ModelState::none(), set, &Findings::default(), &[], started)
    }

    /// A fire does not wait for an engine's build. While the rig's model does not serve, this watches the heat, and
    /// gives a message only when there is news: one without detections must not pass for an empty scene.
    pub fn await_model(&mut self, set: &FrameSet) -> Option<Message> {
        if !self.alarms.judge.watches_heat() {
            self.fuser.observe(set);
            return None;
        }
        let message = self.process_without_model(set);
        if message.alarms.is_empty() && message.near_misses.is_empty() && message.events.is_empty() {
            self.next_seq = message.seq;
            self.alarms.best_views.clear();
            return None;
        }
        Some(message)
    }

    /// What the outputs need to draw the last message on its frames.
    pub fn report_frames(&self, set: FrameSet) -> ReportFrames {
        let (_, space_size) = self.fuser.geometry.space();
        ReportFrames {
            set,
            from_infrared: self.fuser.geometry.infrared_to_space(),
            space_size,
            scene_size: self.fuser.scene_size(),
            alarmed: self.alarms.judge.alarmed(),
        }
    }

    /// `started` is when the set was taken.
    fn make_message(
        &mut self,
        model: &ModelState,
        set: &FrameSet,
        findings: &Findings,
        classes: &[Arc<str>],
        started: Timestamp,
    ) -> Message {
        let detected = Timestamp::now();
        let fused = self.fuser.fuse(set, &findings.sightings, classes);
        self.over_cap += findings.over_cap + fused.over_cap;
        let seq = self.next_seq;
        self.next_seq += 1;

        let (space, size) = self.fuser.geometry.space();
        let not_finite = |&camera: &Camera| Fault { kind: FaultKind::NotFinite, camera };
        self.symptoms = fused.symptoms;
        self.symptoms.extend(unreachable_score(self.min_score));
        let mut message = Message {
            schema: MESSAGE_SCHEMA,
            rig: self.rig.clone(),
            run_id: self.run_id.clone(),
            seq,
            time: humantime::format_rfc3339_millis(set.captured().wall()).to_string(),
            model: model.clone(),
            mode: mode(set, findings),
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
            zone_temperatures_c: BTreeMap::new(),
            alarms: Vec::new(),
            near_misses: Vec::new(),
            faults: findings.not_finite.iter().map(not_finite).collect(),
            latency_ms: Latency::default(),
        };
        self.watch_cameras(set, &mut message);
        self.alarms.complete(&mut message, set, &self.fuser);
        self.symptoms.extend(self.alarms.judge.symptoms());
        message.latency_ms = latency(set, findings, started, detected);
        let Message { mode, alignment, .. } = message;
        self.latest = Some(Circumstances { model: model.clone(), mode, alignment, space, size });
        message
    }

    /// For a rig that has stopped seeing: ends the tracks in zones, and the alarms. Gives a message without frames
    /// that says so, if there were any.
    pub fn vacate(&mut self, reason: EndReason) -> Option<Message> {
        let latest = self.latest.as_ref()?;
        let outcome = self.alarms.judge.close(reason);
        let has_news = !outcome.alarms.is_empty() || !outcome.near_misses.is_empty();
        let unchanged = |fuser: &Fuser| has_news.then(|| Vacated { events: Vec::new(), occupancy: fuser.occupancy() });
        let Vacated { events, occupancy } = self.fuser.vacate().or_else(|| unchanged(&self.fuser))?;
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
            zone_temperatures_c: BTreeMap::new(),
            alarms: outcome.alarms,
            near_misses: outcome.near_misses,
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
