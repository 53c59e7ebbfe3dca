//! Alarms and near misses, as they are published.
//!
//! The doc comments are published too, as descriptions in `configs/message.schema.json`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BoundingBox, Camera, Direction, Hotspot, word_enum};

word_enum! {
    AlarmState {
        Start = "start",
        End = "end",
    }
}

word_enum! {
    /// Why an alarm ended.
    EndReason {
        /// The object has left the zone, or has not been seen for some seconds.
        Gone = "gone",
        /// The object has not moved for ten minutes, or the spot has stopped rising and not cooled.
        Still = "still",
        Cooled = "cooled",
        /// The cameras give no frames.
        Blind = "blind",
        /// By `disarm`, or by the schedule.
        Disarmed = "disarmed",
        /// A reload changed or removed the rule.
        Reloaded = "reloaded",
        /// The daemon was stopped, or the recording ended.
        Stopped = "stopped",
        /// The run that raised it was killed or lost its power. The next run says so.
        Interrupted = "interrupted",
    }
}

word_enum! {
    /// What kept an alarm from being raised: a key of its rule, or `disarmed`.
    Condition {
        MinScore = "min_score",
        MinDuration = "min_duration_s",
        MinTravel = "min_travel",
        MinHeight = "min_height",
        SeenBy = "seen_by",
        Direction = "direction",
        For = "for_s",
        Cooldown = "cooldown_s",
        Schedule = "schedule",
        Disarmed = "disarmed",
    }
}

word_enum! {
    /// What decides whether the alarms are armed.
    #[derive(Default)]
    Arming {
        /// Each alarm follows its schedule, and one without a schedule is armed.
        #[default]
        Schedule = "schedule" | "auto",
        Armed = "armed" | "arm" | "on",
        Disarmed = "disarmed" | "disarm" | "off",
    }
}

impl Arming {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Schedule => "the alarms follow their schedules",
            Self::Armed => "the alarms are ARMED at all hours",
            Self::Disarmed => "the alarms are DISARMED",
        }
    }
}

// What an alarm or a near miss is about. Its fields stand among theirs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<Arc<str>>,
    /// In which the line was crossed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub direction: Option<Direction>,
    /// The object's latest track. It may change between an alarm's start and its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Arc<str>>,
    /// The object's highest score so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f32>,
    /// The cameras that have seen the object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen_by: Vec<Camera>,
    /// For heat: the highest temperature so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature_c: Option<f32>,
    /// Where the object or the hottest spot was last seen.
    #[serde(rename = "box")]
    pub bounds: BoundingBox,
}

impl Cause {
    /// With nothing but its place in the picture.
    pub fn at(bounds: BoundingBox) -> Self {
        Self {
            zone: None,
            line: None,
            direction: None,
            track: None,
            label: None,
            score: None,
            seen_by: Vec::new(),
            temperature_c: None,
            bounds,
        }
    }
}

/// Such as `person 17 in yard`, or `84.5 °C in racks`.
impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(celsius) = self.temperature_c {
            write!(f, "{celsius:.1} °C")?;
        }
        if let Some((label, track)) = self.label.as_ref().zip(self.track) {
            write!(f, "{label} {track}")?;
        }
        if let Some(zone) = &self.zone {
            write!(f, " in {zone}")?;
        }
        if let Some((line, direction)) = self.line.as_ref().zip(self.direction) {
            write!(f, " crossing {line} {}", direction.to_string().replace('_', " "))?;
        }
        Ok(())
    }
}

/// The start or the end of an alarm. Each alarm has one of each, with the same `id`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alarm {
    /// The start of the `run_id`, and the alarm's number in that run.
    pub id: Arc<str>,
    /// Of its rule in the rig file.
    pub name: Arc<str>,
    pub state: AlarmState,
    #[serde(flatten)]
    pub cause: Cause,
    /// At the end: the time since the start. Left out if it was interrupted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f32>,
    /// At the end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<EndReason>,
}

/// Something in an alarm's place that raised no alarm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NearMiss {
    /// Of the rule in the rig file.
    pub name: Arc<str>,
    pub failed: Condition,
    /// What was seen and what is needed, in words.
    pub why: String,
    #[serde(flatten)]
    pub cause: Cause,
}

/// One rule's state, with its counts since it was loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleStatus {
    pub name: Arc<str>,
    pub armed: bool,
    /// Its alarms that have started and not ended.
    pub active: u32,
    pub raised: u64,
    pub near_misses: u64,
}

/// A near miss with the time of its message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimedNearMiss {
    pub time: String,
    #[serde(flatten)]
    pub near_miss: NearMiss,
}

/// An alarm of which the latest frames give the best picture so far, and its box in them.
pub struct BestView {
    pub id: Arc<str>,
    pub bounds: BoundingBox,
}

/// What has an alarm at this moment, for marking it in pictures.
#[derive(Clone, Debug, Default)]
pub struct Alarmed {
    pub tracks: Vec<u64>,
    pub spots: Vec<Hotspot>,
}

impl Alarmed {
    pub fn is_empty(&self) -> bool {
        self.tracks.is_empty() && self.spots.is_empty()
    }
}
