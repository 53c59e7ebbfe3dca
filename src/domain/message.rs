//! The message, exactly as it is published.
//!
//! The doc comments on these types are published too, as the descriptions in `configs/message.schema.json`. Notes that
//! are only for readers of the code are plain comments.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Alarm, BoundingBox, Camera, Direction, NearMiss, word_enum};

/// The value of [`Message::schema`].
pub const MESSAGE_SCHEMA: u32 = 1;

/// One for each processed frame or pair, with or without detections.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// The version of this format.
    pub schema: u32,
    pub rig: Arc<str>,
    /// Different at every start.
    pub run_id: Arc<str>,
    /// Counts from 0 without gaps within a run.
    pub seq: u64,
    /// The newest frame's capture time, in RFC 3339.
    pub time: String,
    pub model: ModelState,
    pub mode: Mode,
    pub alignment: Alignment,
    /// The camera in whose pixels the boxes are.
    pub space: Camera,
    pub width: u32,
    pub height: u32,
    /// The time between the two captures; 0 with one camera.
    pub skew_ms: f32,
    /// How far apart the two cameras place the same objects, in pixels of `space`. Left out until measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub misalignment_px: Option<f32>,
    pub frames: Frames,
    pub detections: Vec<Object>,
    /// What happened at zones and lines in this frame. Left out when nothing did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<ZoneEvent>,
    /// How many tracked objects are in each zone. Left out when the rig has no zones.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub occupancy: BTreeMap<Arc<str>, u32>,
    /// The highest temperature in each zone. Left out without a radiometric frame.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub zone_temperatures_c: BTreeMap<Arc<str>, f32>,
    /// The alarms that start or end with this message. Left out when there are none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alarms: Vec<Alarm>,
    /// What has just been found to raise no alarm, and why. Left out when there is nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub near_misses: Vec<NearMiss>,
    /// Why the detections may be incomplete. Left out when there is no fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
    pub latency_ms: Latency,
}

/// The model that made the detections, and how far its engine has been proved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelState {
    /// The start of the SHA-256 of the model's content, or `none` on a rig without a model.
    pub id: Arc<str>,
    pub precision: Precision,
    pub check: Check,
}

impl ModelState {
    /// For a rig without a model. Its messages keep the field, on which their readers rely.
    pub fn none() -> Self {
        Self { id: "none".into(), precision: Precision::Fp32, check: Check::Unverified }
    }
}

word_enum! {
    /// The precision that was really built.
    Precision {
        Fp16 = "fp16",
        /// FP16, with the layers that overflow kept in FP32.
        Mixed = "mixed",
        Fp32 = "fp32",
    }
}

word_enum! {
    /// The verdict of the acceptance test, from most to least certain.
    Check {
        /// The engine's detections agree with the FP32 reference.
        Passed = "passed",
        /// The CPU back end is running, which is the FP32 reference itself.
        Reference = "reference",
        /// The scores agree, but the reference has not yet found an object to compare.
        Inconclusive = "inconclusive",
        /// The reference cannot run this model, so nothing was compared.
        Unverified = "unverified",
        /// The engine disagreed with the reference on live frames, and no replacement could be built.
        Failed = "failed",
    }
}

word_enum! {
    Mode {
        Fused = "fused",
        VisibleOnly = "visible_only",
        InfraredOnly = "infrared_only",
    }
}

word_enum! {
    Alignment {
        Calibrated = "calibrated",
        /// There is no calibration, so both cameras are taken to show the same view.
        Assumed = "assumed",
        /// The cameras place the same objects too far apart.
        Suspect = "suspect",
    }
}

word_enum! {
    FaultKind {
        /// The network gave NaN or infinity for this camera's frame.
        NotFinite = "not_finite",
        /// The thermal camera's shutter is closed.
        Shutter = "shutter",
        /// This camera is covered, blurred or turned.
        Tampered = "tampered",
    }
}

word_enum! {
    EventKind {
        Enter = "enter",
        Leave = "leave",
        Dwell = "dwell",
        Cross = "cross",
    }
}

/// A reason why one camera's detections may be missing from a message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub kind: FaultKind,
    pub camera: Camera,
}

/// The frames that a message was made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Frames {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub visible: Option<FrameRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub infrared: Option<FrameRef>,
}

/// Names one frame of one camera.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FrameRef {
    pub index: u64,
    /// The frame was already part of an earlier message.
    pub reused: bool,
    /// The file's name, for a frame from a folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<Arc<str>>,
}

/// One detection as it is published: after merging and tracking, with its box in pixels of `space`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Object {
    pub label: Arc<str>,
    pub score: f32,
    /// Left, top, right, bottom.
    #[serde(rename = "box")]
    pub bounds: BoundingBox,
    pub seen_by: Cow<'static, [Camera]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_temperature_c: Option<f32>,
    /// The zones that the object is in. Left out when there are none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub zones: Vec<Arc<str>>,
    /// With `zoom`: the box is predicted, because no look was at the object in this frame. Left out when false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
}

/// Something that a track did at a zone or a line. Exactly one of `zone` and `line` is set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ZoneEvent {
    #[serde(rename = "type")]
    pub kind: EventKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<Arc<str>>,
    pub track: u64,
    pub label: Arc<str>,
    /// For `cross`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub direction: Option<Direction>,
    /// For `dwell` and `leave`: the time since `enter`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f32>,
}

impl ZoneEvent {
    /// The name of its zone or line.
    pub fn place(&self) -> Arc<str> {
        let name = self.zone.as_ref().or(self.line.as_ref());
        name.cloned().unwrap_or_default()
    }
}

/// Each stage is the slower camera's. `total` runs from capture to hand-over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Latency {
    pub capture: f32,
    pub pairing: f32,
    pub preprocess: f32,
    pub inference: f32,
    pub postprocess: f32,
    pub fusion: f32,
    pub total: f32,
}

impl Latency {
    pub const STAGES: [&str; 7] = ["capture", "pairing", "preprocess", "inference", "postprocess", "fusion", "total"];

    /// In the order of [`Self::STAGES`].
    pub fn values(&self) -> [f32; 7] {
        [self.capture, self.pairing, self.preprocess, self.inference, self.postprocess, self.fusion, self.total]
    }
}

/// Milliseconds, to the microsecond.
pub fn milliseconds(duration: Duration) -> f32 {
    duration.as_micros() as f32 / 1000.0
}

/// Rounds to a number of decimal places, so that a message holds no digits that mean nothing.
pub fn rounded(value: f32, decimals: i32) -> f32 {
    let unit = 10f32.powi(decimals);
    (value * unit).round() / unit
}
