//! The symptoms that the rig's own counts and settings show.

use std::time::Duration;

use super::evidence::{CameraEvidence, DetectorPhase, Evidence, Expectations, History};
use crate::domain::{Camera, CameraState, Lateness, Symptom, Timestamp};

/// The problem that every start has, and which needs nothing but patience.
pub const STARTING: &str = "starting";

/// With no message for this long, or for three turns of a slower `max_fps`, the rig is not detecting.
const MAX_SILENCE: Duration = Duration::from_secs(10);
/// A thermal shutter is closed for a second or two. Beyond this it is stuck.
const MAX_SHUTTER: Duration = Duration::from_secs(10);
/// A camera that is reopened within this time has cost too little to raise a problem.
const BRIEF_OUTAGE: Duration = Duration::from_secs(1);
/// Pairing and NaN are judged over this long, or over four turns of a slower `max_fps`.
const WINDOW: Duration = Duration::from_secs(4);
/// The most messages, as a share, that may lack a streaming camera.
const MAX_UNPAIRED: f64 = 1.0 / 3.0;

pub fn is_detecting(evidence: &Evidence, expected: &Expectations, now: Timestamp) -> bool {
    let recent = evidence.last_message.is_some_and(|at| now.since(at) < expected.time_for(3.0, MAX_SILENCE));
    recent && matches!(evidence.detector, DetectorPhase::Serving(_))
}

pub fn symptoms(evidence: &Evidence, history: &History, expected: &Expectations, now: Timestamp) -> Vec<Symptom> {
    let mut symptoms = Vec::new();
    symptoms.extend(detection(evidence, expected, now));
    for (camera, facts) in evidence.cameras.present() {
        symptoms.extend(outage(camera, facts, now));
    }
    symptoms.extend(evidence.too_late.map(too_late));

    let Some(achieved) = history.last(expected.time_for(4.0, WINDOW), Timestamp::default()) else { return symptoms };
    let counts = achieved.counts;
    if counts.unpaired as f64 > MAX_UNPAIRED * counts.messages as f64 {
        let cause = "both cameras stream, but their frames are too far apart in time to fuse";
        let fix = "check that neither camera has slowed down, then `time_offset_ms` and `fusion.max_skew_ms`";
        symptoms.push(Symptom::new("pairing", cause, fix));
    }
    if counts.not_finite > 0 {
        let cause = "the network gives NaN or infinity, so the objects in those frames are unknown";
        symptoms.push(Symptom::new("not_finite", cause, "set `model.engine.precision: fp32`"));
    }
    symptoms
}

/// A rig file may have this score, and its messages then pass for those of an empty scene.
pub fn unreachable_score(min_score: f32) -> Option<Symptom> {
    let cause = "`model.min_score` is 1, which detections do not reach, so the rig finds nothing";
    (min_score >= 1.0).then(|| Symptom::new("min_score", cause, "lower it; the default is 0.25"))
}

fn detection(evidence: &Evidence, expected: &Expectations, now: Timestamp) -> Option<Symptom> {
    if is_detecting(evidence, expected, now) {
        return None;
    }
    let patience = expected.time_for(3.0, MAX_SILENCE);
    Some(match evidence.detector {
        DetectorPhase::Starting => Symptom::new(
            STARTING,
            "no messages are being made (starting)",
            "wait for the model, whose first build takes minutes",
        ),
        DetectorPhase::Serving(since) if now.since(since) < patience => {
            Symptom::new(STARTING, "no messages are being made (starting)", "wait for the first frame")
        }
        DetectorPhase::Serving(_) => Symptom::new(
            "detection",
            "no messages are being made (running)",
            "fix the cameras' problems; if there are none, restart the service",
        ),
        DetectorPhase::Paused => Symptom::new(
            "detection",
            "no messages are being made (paused)",
            "wait for the engine's build, which needs the detector's memory",
        ),
    })
}

fn outage(camera: Camera, facts: &CameraEvidence, now: Timestamp) -> Option<Symptom> {
    let lasted = now.since(facts.since);
    let fix = match facts.state {
        CameraState::Streaming => return None,
        CameraState::Shutter if lasted < MAX_SHUTTER => return None,
        CameraState::Lost if lasted < BRIEF_OUTAGE && facts.frames > 0 => return None,
        CameraState::Opening => {
            return Some(Symptom::new(STARTING, format!("{camera} camera opening"), "wait for its first frame"));
        }
        CameraState::Lost => "correct any setting that the cause names, or check its cable, its power and its `source`",
        CameraState::Frozen => "restart the camera. If it is a test pattern, set `frozen_s: 0`",
        CameraState::Shutter | CameraState::Hung => "cut the camera's power for a moment",
        CameraState::Ended => "set `loop: true` to play its recording again",
    };
    let mut cause = format!("{camera} camera {}", facts.state);
    if !facts.detail.is_empty() {
        cause += &format!(": {}", facts.detail);
    }
    Some(Symptom::new(format!("camera_{camera}"), cause, fix))
}

fn too_late(Lateness { camera, by, limit }: Lateness) -> Symptom {
    let by = by.as_secs_f32();
    let limit = limit.as_secs_f32();
    Symptom::new(
        "pairing",
        format!(
            "the {camera} camera's frames come {by:.1} s after the other's, and only {limit:.1} s can be waited for, \
             so they are not used"
        ),
        "lower that camera's delay: a smaller stream, no B-frames, or a better link",
    )
}
