//! Collects the counters and histograms that every thread reports to.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

use hdrhistogram::Histogram;

use super::event::Entry;
use super::metrics::Metrics;
use super::{CameraStatus, Event, ModelStatus, MqttStatus, Percentiles, Phase, Status, Summary, Work, jetson};
use crate::domain::{Camera, CameraState, Check, DropCause, FaultKind, Latency, Message, redact};
use crate::sync::lock;

/// Latencies are kept in microseconds, to three digits, up to this.
const LONGEST_US: u64 = 600_000_000;

/// The figures of one summary period.
struct Period {
    began: Instant,
    messages: u64,
    frames: BTreeMap<Camera, u64>,
    drops: BTreeMap<DropCause, u64>,
    stages: Vec<Histogram<u32>>,
}

impl Period {
    fn new() -> Self {
        let stages = Latency::STAGES.iter().filter_map(|_| Histogram::new_with_max(LONGEST_US, 3).ok()).collect();
        Self { began: Instant::now(), messages: 0, frames: BTreeMap::new(), drops: BTreeMap::new(), stages }
    }

    fn summary(&self, cameras: impl Iterator<Item = Camera>) -> Summary {
        let seconds = self.began.elapsed().as_secs_f32().max(1e-3);
        let percentiles = |histogram: &Histogram<u32>| {
            let [p50, p99] = [0.5, 0.99].map(|quantile| histogram.value_at_quantile(quantile) as f32 / 1000.0);
            Percentiles { p50, p99 }
        };
        let stages = Latency::STAGES.iter().zip(&self.stages).filter(|(_, histogram)| !histogram.is_empty());
        Summary {
            seconds,
            messages_per_second: self.messages as f32 / seconds,
            frames_per_second: cameras
                .map(|camera| (camera, self.frames.get(&camera).copied().unwrap_or(0) as f32 / seconds))
                .collect(),
            drops: self.drops.clone(),
            latency_ms: stages.map(|(stage, histogram)| ((*stage).to_owned(), percentiles(histogram))).collect(),
        }
    }
}

struct State {
    status: Status,
    period: Period,
    last_summary: Option<Summary>,
    last_message: Option<Instant>,
    work_began: Instant,
}

pub struct Monitor {
    started: Instant,
    state: Mutex<State>,
    pub metrics: Metrics,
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
            http: None,
            recent: Summary::default(),
            problems: BTreeMap::new(),
            jetson: None,
            memory_mb: 0.0,
        };
        let now = Instant::now();
        Self {
            started: now,
            metrics: Metrics::new(rig),
            state: Mutex::new(State {
                status,
                period: Period::new(),
                last_summary: None,
                last_message: None,
                work_began: now,
            }),
        }
    }

    fn change(&self, change: impl FnOnce(&mut Status)) {
        change(&mut lock(&self.state).status);
    }

    pub fn status(&self) -> Status {
        let (memory_mb, state) = (jetson::resident_mb(), lock(&self.state));
        Status {
            uptime_s: self.started.elapsed().as_secs(),
            work: state.status.work.clone().map(|work| Work { seconds: state.work_began.elapsed().as_secs(), ..work }),
            last_message_s: state.last_message.map(|at| at.elapsed().as_secs_f32()),
            recent: state
                .last_summary
                .clone()
                .unwrap_or_else(|| state.period.summary(state.status.cameras.keys().copied())),
            memory_mb,
            ..state.status.clone()
        }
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

    pub fn set_sensors(&self, sensors: jetson::Sensors) {
        self.change(|status| status.jetson = Some(sensors));
    }

    pub fn set_mqtt(&self, mqtt: Option<MqttStatus>) {
        self.change(|status| status.mqtt = mqtt);
    }

    /// `url` is the live page's address.
    pub fn set_http(&self, url: Option<String>) {
        self.change(|status| status.http = url);
    }

    /// Raises a problem, or with `None` clears it.
    pub fn set_problem(&self, subject: &str, text: Option<String>) {
        let problems = &mut lock(&self.state).status.problems;
        match text {
            Some(text) => problems.insert(subject.into(), redact(&text)),
            None => problems.remove(subject),
        };
    }

    /// As [`Self::set_problem`], and also warns of a problem that is new.
    pub fn report(&self, subject: &str, problem: Option<String>, entry: impl FnOnce() -> Entry) {
        let before = lock(&self.state).status.problems.get(subject).cloned();
        self.set_problem(subject, problem.clone());
        if let Some(problem) = problem
            && before != Some(redact(&problem))
        {
            entry().warn(problem);
        }
    }

    /// Says what a model job is doing now.
    pub fn set_work(&self, doing: String, fraction: Option<f32>) {
        let mut state = lock(&self.state);
        if state.status.work.is_none() {
            state.work_began = Instant::now();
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
        let cameras = &mut lock(&self.state).status.cameras;
        let status = cameras.entry(camera).or_insert_with(new);
        if state == CameraState::Streaming && status.state != CameraState::Shutter {
            status.connections += 1;
        }
        status.state = state;
        status.detail = redact(detail);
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
        status.messages += 1;
        status.over_cap += over_cap;
        status.not_finite += not_finite as u64;
        period.messages += 1;
        *last_message = Some(Instant::now());
        for (histogram, ms) in period.stages.iter_mut().zip(message.latency_ms.values()) {
            histogram.saturating_record((ms * 1000.0).round() as u64);
        }
    }

    /// Starts the figures afresh, so that the time spent building does not count as time without messages.
    pub fn restart_period(&self) {
        let (period, mut state) = (Period::new(), lock(&self.state));
        (state.period, state.last_summary) = (period, None);
    }

    /// Ends the period and writes its summary to the log.
    pub fn log_summary(&self) -> Summary {
        let (fresh, mut state) = (Period::new(), lock(&self.state));
        let summary = std::mem::replace(&mut state.period, fresh).summary(state.status.cameras.keys().copied());
        let (sensors, over_cap, output_drops) =
            (state.status.jetson.clone(), state.status.over_cap, state.status.output_drops.values().sum::<u64>());
        state.last_summary = Some(summary.clone());
        drop(state);
        let mut entry =
            Event::Summary.entry().field("MESSAGES_PER_SECOND", format!("{:.2}", summary.messages_per_second));
        let mut text = format!("{:.1} messages/s", summary.messages_per_second);
        for (camera, fps) in &summary.frames_per_second {
            entry = entry.field(format!("{camera}_FPS").to_uppercase(), format!("{fps:.2}"));
            text += &format!(", {camera} {fps:.1} fps");
        }
        for (stage, Percentiles { p50, p99 }) in
            Latency::STAGES.iter().filter_map(|stage| Some((stage, summary.latency_ms.get(*stage)?)))
        {
            entry = entry
                .field(format!("{stage}_P50_MS").to_uppercase(), p50)
                .field(format!("{stage}_P99_MS").to_uppercase(), p99);
            text += &format!("{} {stage} {p50:.2}/{p99:.2}", if *stage == "capture" { "; p50/p99 ms:" } else { "," });
        }
        for cause in DropCause::ALL {
            let count = summary.drops.get(cause);
            entry = entry.field(format!("DROPPED_{cause}").to_uppercase(), count.unwrap_or(&0));
            text += &count.map(|count| format!("; {count} frames dropped ({cause})")).unwrap_or_default();
        }
        if let Some(sensors) = sensors {
            entry = sensors.fields().into_iter().fold(entry, |entry, (name, value)| entry.field(name, value));
            text += &format!("; {sensors}");
        }
        entry
            .field("OVER_CAP_TOTAL", over_cap)
            .field("OUTPUT_DROPS_TOTAL", output_drops)
            .field("MEMORY_MB", jetson::resident_mb())
            .info(text);
        summary
    }
}
