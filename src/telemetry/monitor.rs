//! Collects what every thread reports, for the operator to see.
//!
//! The monitor is written to, and nothing decides anything by reading it back: [`Monitor::status`] is for showing.
//! Its one mutex is held only to change or copy a few fields, and no other lock is taken under it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::metrics::Metrics;
use super::near_misses::NearMisses;
use super::period::{self, Period};
use super::symptoms::Symptoms;
use super::{
    AlarmsStatus, CameraStatus, Event, ModelStatus, MqttStatus, Phase, RtspStatus, Status, Summary, WebhookStatus,
    Work, jetson,
};
use crate::domain::{
    Arming, Camera, CameraState, Check, DropCause, FaultKind, Health, Message, RuleStatus, Timestamp, redact,
};
use crate::sync::lock;

/// With no message for this long, the last temperatures are no longer shown.
const TEMPERATURES_LAST_S: f32 = 10.0;

struct State {
    /// Its ages, `recent` and `memory_mb` are filled in only in the copies that are handed out.
    status: Status,
    period: Period,
    last_summary: Option<Summary>,
    last_message: Option<Timestamp>,
    work_began: Timestamp,
    /// How often the stored alarms have changed, and how many near misses there have been.
    evidence_revision: u64,
    near_miss_count: u64,
    evidence_bytes: u64,
}

/// The daemon's account of itself, shared by all its threads.
pub struct Monitor {
    started: Timestamp,
    state: Mutex<State>,
    pub metrics: Metrics,
    /// These are evidence for the verdict, and no part of the status.
    pub symptoms: Symptoms,
    pub near_misses: NearMisses,
}

impl Monitor {
    pub fn new(rig: &str, run_id: &str) -> Self {
        let status = Status {
            rig: rig.into(),
            run_id: run_id.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            uptime_s: 0,
            phase: Phase::Starting,
            work: None,
            model: None,
            cameras: BTreeMap::new(),
            messages: 0,
            mode: None,
            alignment: None,
            misalignment_px: None,
            last_message_s: None,
            not_finite: 0,
            over_cap: 0,
            output_drops: BTreeMap::new(),
            mqtt: None,
            webhook: None,
            rtsp: None,
            alarms: None,
            zone_temperatures_c: BTreeMap::new(),
            http: None,
            recent: Summary::default(),
            problems: BTreeMap::new(),
            health: Health::default(),
            log_drops: 0,
            jetson: None,
            memory_mb: 0.0,
        };
        let now = Timestamp::now();
        Self {
            started: now,
            metrics: Metrics::new(rig),
            symptoms: Symptoms::default(),
            near_misses: NearMisses::default(),
            state: Mutex::new(State {
                status,
                period: Period::new(now),
                last_summary: None,
                last_message: None,
                work_began: now,
                evidence_revision: 0,
                near_miss_count: 0,
                evidence_bytes: 0,
            }),
        }
    }

    fn change(&self, change: impl FnOnce(&mut Status)) {
        change(&mut lock(&self.state).status);
    }

    /// A copy of the status, as of now.
    pub fn status(&self) -> Status {
        let memory_mb = jetson::resident_mb();
        let now = Timestamp::now();
        let state = lock(&self.state);
        let mut status = state.status.clone();
        status.memory_mb = memory_mb;
        status.uptime_s = now.since(self.started).as_secs();
        status.last_message_s = state.last_message.map(|at| now.since(at).as_secs_f32());
        if let Some(work) = &mut status.work {
            work.seconds = now.since(state.work_began).as_secs();
        }
        if let Some(alarms) = &mut status.alarms {
            alarms.revision = state.evidence_revision + state.near_miss_count;
            alarms.evidence_bytes = state.evidence_bytes;
        }
        if status.last_message_s.is_some_and(|age_s| age_s > TEMPERATURES_LAST_S) {
            status.zone_temperatures_c.clear();
        }
        status.recent = match &state.last_summary {
            Some(summary) => summary.clone(),
            None => state.period.summary(status.cameras.keys().copied(), now),
        };
        status
    }

    pub fn set_phase(&self, phase: Phase) {
        self.change(|status| status.phase = phase);
    }

    pub fn set_model(&self, model: ModelStatus) {
        self.change(|status| status.model = Some(model));
    }

    pub fn set_check(&self, check: Check) {
        if let Some(model) = &mut lock(&self.state).status.model {
            model.check = check;
        }
    }

    pub fn set_guesses(&self, guesses: Vec<String>) {
        if let Some(model) = &mut lock(&self.state).status.model {
            model.guesses = guesses;
        }
    }

    pub fn set_sensors(&self, sensors: jetson::Sensors) {
        self.change(|status| status.jetson = Some(sensors));
    }

    pub fn set_mqtt(&self, mqtt: Option<MqttStatus>) {
        self.change(|status| status.mqtt = mqtt);
    }

    pub fn set_webhook(&self, webhook: Option<WebhookStatus>) {
        self.change(|status| status.webhook = webhook);
    }

    pub fn set_rtsp(&self, rtsp: Option<RtspStatus>) {
        self.change(|status| status.rtsp = rtsp);
    }

    pub fn set_alarms(&self, arming: Arming, rules: Vec<RuleStatus>) {
        let alarms = (!rules.is_empty()).then(|| AlarmsStatus { arming, rules, ..AlarmsStatus::default() });
        self.change(|status| status.alarms = alarms);
    }

    /// Keeps a message's near misses until they are stored.
    pub fn count_near_misses(&self, message: &Message) {
        self.near_misses.add(message);
        lock(&self.state).near_miss_count += message.near_misses.len() as u64;
    }

    pub fn set_evidence(&self, revision: u64, bytes: u64) {
        let mut state = lock(&self.state);
        state.evidence_revision = revision;
        state.evidence_bytes = bytes;
    }

    /// `url` is the live page's address.
    pub fn set_http(&self, url: Option<String>) {
        self.change(|status| status.http = url);
    }

    pub fn set_health(&self, health: Health) {
        let needing_action = health.problems.iter().filter(|problem| problem.name != "starting");
        let problems = needing_action.map(|problem| (problem.name.clone(), problem.to_string())).collect();
        self.change(|status| {
            status.problems = problems;
            status.health = health;
        });
    }

    pub fn set_log_drops(&self, count: u64) {
        self.change(|status| status.log_drops = count);
    }

    /// Says what a model job is doing now.
    pub fn set_work(&self, doing: String, fraction: Option<f32>) {
        let mut state = lock(&self.state);
        if state.status.work.is_none() {
            state.work_began = Timestamp::now();
        }
        state.status.work = Some(Work { doing, fraction, seconds: 0 });
    }

    pub fn end_work(&self) {
        self.change(|status| status.work = None);
    }

    /// Writes what a model job is doing to the log.
    pub fn log_work(&self) {
        if let Some(work) = self.status().work {
            Event::BuildProgress.entry().info(work);
        }
    }

    pub fn set_camera(&self, camera: Camera, state: CameraState, detail: &str) {
        let new = || CameraStatus {
            state: CameraState::Opening,
            detail: String::new(),
            frames: 0,
            connections: 0,
            drops: BTreeMap::new(),
        };
        let detail = redact(detail);
        let cameras = &mut lock(&self.state).status.cameras;
        let status = cameras.entry(camera).or_insert_with(new);
        if state == CameraState::Streaming && status.state != CameraState::Shutter {
            status.connections += 1;
        }
        status.state = state;
        status.detail = detail;
    }

    pub fn remove_camera(&self, camera: Camera) {
        lock(&self.state).status.cameras.remove(&camera);
    }

    pub fn count_frame(&self, camera: Camera) {
        let mut state = lock(&self.state);
        *state.period.frames.entry(camera).or_default() += 1;
        if let Some(status) = state.status.cameras.get_mut(&camera) {
            status.frames += 1;
        }
    }

    pub fn count_drop(&self, camera: Camera, cause: DropCause) {
        let mut state = lock(&self.state);
        *state.period.drops.entry(cause).or_default() += 1;
        if let Some(status) = state.status.cameras.get_mut(&camera) {
            *status.drops.entry(cause).or_default() += 1;
        }
    }

    pub fn output_dropped(&self, output: &str, count: u64) {
        self.change(|status| *status.output_drops.entry(output.into()).or_default() += count);
    }

    /// `over_cap` is how many candidates, detections and tracks were dropped at their caps in making `message`.
    pub fn count_message(&self, message: &Message, over_cap: u64) {
        self.metrics.message(message);
        let not_finite = message.faults.iter().filter(|fault| fault.kind == FaultKind::NotFinite).count();
        let State { status, period, last_message, .. } = &mut *lock(&self.state);
        status.mode = Some(message.mode);
        status.alignment = Some(message.alignment);
        status.misalignment_px = message.misalignment_px;
        status.zone_temperatures_c.clone_from(&message.zone_temperatures_c);
        status.messages += 1;
        status.over_cap += over_cap;
        status.not_finite += not_finite as u64;
        *last_message = Some(Timestamp::now());
        period.count_message(&message.latency_ms);
    }

    /// Starts the figures afresh, so that the time spent building does not count as time without messages.
    pub fn restart_period(&self) {
        let fresh = Period::new(Timestamp::now());
        let mut state = lock(&self.state);
        state.period = fresh;
        state.last_summary = None;
    }

    /// Ends the period and writes its summary to the log.
    pub fn log_summary(&self) {
        let now = Timestamp::now();
        let fresh = Period::new(now);
        let mut state = lock(&self.state);
        let summary = state.period.summary(state.status.cameras.keys().copied(), now);
        state.period = fresh;
        state.last_summary = Some(summary);
        drop(state);
        period::log_summary(&self.status());
    }
}
