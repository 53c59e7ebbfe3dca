//! What the detector hands to fusion.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{BoundingBox, Camera, PerCamera};

/// One object that a network found in one frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    /// An index into the rig's class names.
    pub class: u32,
    /// From 0 to 1.
    pub score: f32,
    /// In pixels.
    pub bounds: BoundingBox,
    /// Whether zoom predicts the box from earlier frames, because no look was at it in this one.
    #[serde(skip)]
    pub held: bool,
}

impl Detection {
    /// One that a run has found.
    pub fn new(class: u32, score: f32, bounds: BoundingBox) -> Self {
        Self { class, score, bounds, held: false }
    }
}

/// What one run of a network found, best first.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// The camera in whose upright pixels the boxes are.
    pub space: Camera,
    /// The cameras whose images the network was shown.
    pub shown: PerCamera<bool>,
    pub detections: Arc<[Detection]>,
}

/// How long each stage of detection took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StageTimes {
    pub preprocess: Duration,
    pub inference: Duration,
    pub postprocess: Duration,
}

impl StageTimes {
    /// Each stage's two times together.
    pub fn plus(self, other: Self) -> Self {
        Self {
            preprocess: self.preprocess + other.preprocess,
            inference: self.inference + other.inference,
            postprocess: self.postprocess + other.postprocess,
        }
    }

    /// Each stage's longer time.
    pub fn slower(self, other: Self) -> Self {
        Self {
            preprocess: self.preprocess.max(other.preprocess),
            inference: self.inference.max(other.inference),
            postprocess: self.postprocess.max(other.postprocess),
        }
    }
}

/// Everything the detector has to say about one set of frames.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// One for each camera in late fusion, else one in all.
    pub sightings: Vec<Sighting>,
    pub times: StageTimes,
    /// How many candidates and detections were dropped at their caps. The lowest scores go first.
    pub over_cap: u64,
    /// Cameras whose run gave NaN or infinity. They have no sighting.
    pub not_finite: Vec<Camera>,
}
