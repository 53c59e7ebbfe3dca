//! What is wrong with a rig, as the stages notice it and as the operator is told.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Camera;

/// Something that needs the operator, as one part of the rig sees it at this moment.
///
/// A part says so for as long as it lasts. `health::Judge` turns symptoms into problems, which do not flap.
#[derive(Clone, Debug, PartialEq)]
pub struct Symptom {
    /// Stable across releases, and listed in `docs/health.md`.
    pub name: String,
    pub cause: String,
    /// What to do about it.
    pub fix: String,
}

impl Symptom {
    pub fn new(name: impl Into<String>, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { name: name.into(), cause: cause.into(), fix: fix.into() }
    }
}

impl std::fmt::Display for Symptom {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}; {}", self.cause, self.fix)
    }
}

/// One reason why the rig is not healthy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub name: String,
    pub cause: String,
    pub fix: String,
    /// When it began, in RFC 3339.
    pub since: String,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}; {}", self.cause, self.fix)
    }
}

/// The one verdict on the rig, which everything that shows health shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// Whether there is no problem.
    pub healthy: bool,
    /// Whether messages are being made.
    pub detecting: bool,
    /// In the order of their names.
    pub problems: Vec<Problem>,
    /// Absent until it has been measured.
    pub rate: Option<Rate>,
}

/// Whether the rig keeps up, and what holds it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub messages_per_second: f32,
    /// The rig file's `max_fps`.
    pub asked: Option<f32>,
    /// Whether it makes nearly as many messages as were asked for or, with no `max_fps`, as the cameras give frames.
    pub keeps_up: bool,
    /// `max_fps`, `camera`, or the slowest stage of the detector.
    pub limited_by: String,
}

/// A camera whose frames come too long after the other's for the pairer to wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lateness {
    pub camera: Camera,
    pub by: Duration,
    pub limit: Duration,
}
