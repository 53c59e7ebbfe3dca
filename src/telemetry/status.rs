//! The daemon's state, as `pitviper status --json` prints it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::jetson::Sensors;
use crate::domain::{
    Alignment, Arming, Camera, CameraState, Check, DropCause, Health, Mode, ModelState, Precision, RuleStatus,
    word_enum,
};

word_enum! {
    /// What the daemon is doing.
    Phase {
        /// The model is being read, built or tested.
        Starting = "starting",
        Running = "running",
        /// Detection waits for a build that needs its memory.
        Paused = "paused",
        Stopping = "stopping",
    }
}

/// Everything that `pitviper status` and `/status` show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub rig: String,
    pub run_id: String,
    pub version: String,
    pub uptime_s: u64,
    pub phase: Phase,
    /// The model work that is going on, if any.
    pub work: Option<Work>,
    pub model: Option<ModelStatus>,
    pub cameras: BTreeMap<Camera, CameraStatus>,
    pub messages: u64,
    /// Of the latest message, with its age.
    pub mode: Option<Mode>,
    pub alignment: Option<Alignment>,
    pub misalignment_px: Option<f32>,
    pub last_message_s: Option<f32>,
    /// Runs of the network that gave NaN or infinity.
    pub not_finite: u64,
    /// Candidates, detections and tracks dropped at their caps.
    pub over_cap: u64,
    /// Messages that each output had to drop.
    pub output_drops: BTreeMap<String, u64>,
    pub mqtt: Option<MqttStatus>,
    #[serde(default)]
    pub webhook: Option<WebhookStatus>,
    #[serde(default)]
    pub rtsp: Option<RtspStatus>,
    /// Absent on a rig without alarms.
    #[serde(default)]
    pub alarms: Option<AlarmsStatus>,
    /// Of the latest message.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub zone_temperatures_c: BTreeMap<Arc<str>, f32>,
    /// The live page's address.
    pub http: Option<String>,
    /// Rates and latencies of the last summary period, or of the current one until the first has ended.
    pub recent: Summary,
    /// The problems of `health` as sentences, by name, without `starting`.
    pub problems: BTreeMap<String, String>,
    /// `status` may be asking a daemon of an earlier release, which has none.
    #[serde(default)]
    pub health: Health,
    /// Log entries that were dropped, because the log was not read.
    #[serde(default)]
    pub log_drops: u64,
    pub jetson: Option<Sensors>,
    pub memory_mb: f32,
}

/// What a model job is doing, how much of it is behind, and for how long it has run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub doing: String,
    pub fraction: Option<f32>,
    pub seconds: u64,
}

impl std::fmt::Display for Work {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let share =
            self.fraction.map(|fraction| format!("{:.0}% of the steps, ", fraction * 100.0)).unwrap_or_default();
        write!(f, "{} ({share}{}:{:02})", self.doing, self.seconds / 60, self.seconds % 60)
    }
}

/// The model that serves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelStatus {
    pub id: String,
    pub family: String,
    /// `tensorrt` or `cpu`.
    pub backend: String,
    /// The library and the processor.
    pub runs_on: String,
    pub precision: Precision,
    pub check: Check,
    /// The acceptance test's figures.
    pub verdict: Option<crate::domain::Verdict>,
    /// A fault of the machine left a lesser engine than was asked for, and a better one will be tried for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provisional: bool,
    /// What is only assumed about how the model is fed and read, each with the key that settles it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guesses: Vec<String>,
    /// The input size of each network that is tailored: the main one's, then the infrared camera's if it has its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tailored_to: Vec<crate::domain::Size>,
}

impl ModelStatus {
    /// The part that goes into every message.
    pub fn state(&self) -> ModelState {
        ModelState { id: self.id.as_str().into(), precision: self.precision, check: self.check }
    }
}

impl std::fmt::Display for ModelStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} in {} on {}", self.family, self.id, self.precision, self.runs_on)?;
        for (index, size) in self.tailored_to.iter().enumerate() {
            write!(f, "{} {size}", if index == 0 { ", tailored to" } else { " and" })?;
        }
        if self.provisional {
            f.write_str(", with a provisional engine")?;
        }
        if let Some(verdict) = &self.verdict {
            write!(f, "; acceptance test {verdict}")?;
        }
        Ok(())
    }
}

/// One camera, with its counts since it was started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CameraStatus {
    pub state: CameraState,
    /// The size and format while it streams, else the reason why not.
    pub detail: String,
    pub frames: u64,
    pub connections: u64,
    pub drops: BTreeMap<DropCause, u64>,
}

/// The MQTT output. Its counts are of messages and events together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MqttStatus {
    pub broker: String,
    pub connected: bool,
    pub connections: u64,
    pub delivered: u64,
    /// Not yet acknowledged, in memory or on disk.
    pub waiting: u64,
    /// Those of `waiting` that are on disk.
    pub spooled: u64,
    pub spool_bytes: u64,
    /// Absent when the spool is off.
    pub spool_limit_bytes: Option<u64>,
}

/// The webhook. It counts the start and the end of an alarm each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WebhookStatus {
    /// Without its path, which may be a secret.
    pub url: String,
    pub delivered: u64,
    pub waiting: u64,
}

/// The RTSP server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RtspStatus {
    pub url: String,
    pub viewers: usize,
}

/// The rig's alarms.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AlarmsStatus {
    pub arming: Arming,
    pub rules: Vec<RuleStatus>,
    /// Grows whenever the stored alarms or the near misses change.
    pub revision: u64,
    /// The disk space that the stored alarms take.
    pub evidence_bytes: u64,
}

/// The rates and latencies of one period.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub seconds: f32,
    pub messages_per_second: f32,
    pub frames_per_second: BTreeMap<Camera, f32>,
    pub drops: BTreeMap<DropCause, u64>,
    /// By stage. Empty if there was no message.
    pub latency_ms: BTreeMap<String, Percentiles>,
}

/// The median and the 99th percentile of some times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub p50: f32,
    pub p99: f32,
}

impl Status {
    /// One line, for `systemctl status`.
    pub fn headline(&self) -> String {
        let mut parts = Vec::new();
        if self.health.healthy {
            parts.push("healthy".to_owned());
        }
        if let Some(alarms) = &self.alarms {
            if alarms.arming == Arming::Disarmed {
                parts.push("DISARMED".to_owned());
            }
            let active = alarms.rules.iter().filter(|rule| rule.active > 0);
            parts.extend(active.map(|rule| format!("ALARM {}", rule.name)));
        }
        for (name, problem) in &self.problems {
            parts.push(format!("PROBLEM {name}: {}", problem.lines().next().unwrap_or_default()));
        }
        if let Some(work) = &self.work {
            parts.push(work.to_string());
        }
        for (name, camera) in &self.cameras {
            if matches!(camera.state, CameraState::Opening | CameraState::Shutter) {
                parts.push(format!("{name} camera {}", camera.state));
            }
        }
        parts.push(self.activity());
        if let Some(model) = &self.model {
            parts.push(format!("model {} {} ({})", model.id, model.precision, model.check));
        }
        parts.join("; ")
    }

    /// The mode, rate and latency while messages are being made, else the phase.
    fn activity(&self) -> String {
        if self.phase == Phase::Running
            && self.last_message_s.is_some_and(|age| age < 5.0)
            && let Some(mode) = self.mode
            && let Some(total) = self.recent.latency_ms.get("total")
        {
            return format!("{mode}, {:.1} messages/s, {:.1} ms", self.recent.messages_per_second, total.p50);
        }
        self.phase.to_string()
    }
}
