//! The result of an engine's acceptance test.

use serde::{Deserialize, Serialize};

use super::Check;

/// How well an engine agreed with the FP32 reference. It is stored with the engine and shown in the status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub check: Check,
    /// How many images were compared.
    pub pictures: usize,
    /// Confident detections of the reference.
    pub objects: usize,
    /// Confident detections of the engine or the reference.
    pub compared: usize,
    /// How many of `compared` the other of the two has too.
    pub matched: usize,
    pub mean_iou: f32,
    pub max_score_error: f32,
    /// Why it failed or could not be judged.
    pub reason: Option<String>,
    /// After a failure: the tensors that are too large for FP16.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overflowing: Vec<String>,
}

impl Verdict {
    /// The verdict when nothing could be compared.
    pub fn unverified(reason: String) -> Self {
        Self {
            check: Check::Unverified,
            pictures: 0,
            objects: 0,
            compared: 0,
            matched: 0,
            mean_iou: 0.0,
            max_score_error: 0.0,
            reason: Some(reason),
            overflowing: Vec::new(),
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.check)?;
        if let Some(reason) = &self.reason {
            write!(f, ": {reason}")?;
        }
        if self.check != Check::Unverified {
            let Self { pictures, compared, matched, mean_iou, max_score_error, .. } = self;
            write!(f, " ({pictures} pictures, {matched} of {compared} detections matched, mean IoU {mean_iou:.3}, ")?;
            write!(f, "largest score difference {max_score_error:.3})")?;
        }
        Ok(())
    }
}
