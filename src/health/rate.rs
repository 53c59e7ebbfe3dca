//! Whether the rig keeps up, and what limits it.

use std::time::Duration;

use super::evidence::{Achieved, DetectorPhase, Evidence, Expectations, History};
use crate::domain::{Latency, Rate, Symptom, Timestamp, rounded};

/// A rate from this share of the one that was asked for is near enough.
const NEAR_ENOUGH: f64 = 0.8;

/// The rate is measured over 10 s, or over ten turns of a slower `max_fps`.
pub fn window(expected: &Expectations) -> Duration {
    expected.time_for(10.0, Duration::from_secs(10))
}

/// What was achieved in the last window, if nothing but speed held the rig back in it. An outage has a problem of its
/// own.
pub fn undisturbed(
    evidence: &Evidence,
    history: &History,
    expected: &Expectations,
    outage: Timestamp,
) -> Option<Achieved> {
    let DetectorPhase::Serving(since) = evidence.detector else { return None };
    history.last(window(expected), since.max(outage))
}

pub fn measure(achieved: &Achieved, latency: &Latency, expected: &Expectations) -> Rate {
    let frames = achieved.counts.frames;
    let offered = achieved.per_second(frames.visible.max(frames.infrared));
    let made = achieved.per_second(achieved.counts.messages);
    let keeps_up = made >= NEAR_ENOUGH * expected.max_fps.unwrap_or(offered);
    let limited_by = if keeps_up && expected.max_fps.is_some_and(|asked| asked < offered) {
        "max_fps"
    } else if made >= NEAR_ENOUGH * offered {
        "camera"
    } else {
        slowest_stage(latency)
    };
    Rate {
        messages_per_second: rounded(made as f32, 2),
        asked: expected.max_fps.map(|fps| fps as f32),
        keeps_up,
        limited_by: limited_by.into(),
    }
}

/// Of the stages that run on the inference thread, one after the other.
fn slowest_stage(latency: &Latency) -> &'static str {
    let stages = [
        ("preprocess", latency.preprocess),
        ("inference", latency.inference),
        ("postprocess", latency.postprocess),
        ("fusion", latency.fusion),
    ];
    stages.into_iter().max_by(|(_, a), (_, b)| a.total_cmp(b)).map_or("inference", |(stage, _)| stage)
}

/// Only a rate that the rig file asks for can be missed. A detector that is slower than the cameras is usual.
pub fn symptom(rate: &Rate, achieved: &Achieved, expected: &Expectations) -> Option<Symptom> {
    for (camera, &asked) in expected.camera_fps.present() {
        let given = achieved.per_second(achieved.counts.frames[camera]);
        // One frame more or less in the window must not decide.
        if given + achieved.per_second(1) < NEAR_ENOUGH * asked {
            let cause = format!("the {camera} camera gives {given:.1} frames a second, where its `fps` is {asked}");
            let fix = "check its link and its exposure time, or set `fps` to what it can give";
            return Some(Symptom::new("rate", cause, fix));
        }
    }
    let asked = rate.asked.filter(|_| !rate.keeps_up)?;
    let Rate { messages_per_second: made, limited_by, .. } = rate;
    let cause =
        format!("the rig makes {made:.1} messages a second where `max_fps` is {asked}, limited by {limited_by}");
    let fix = match limited_by.as_str() {
        "camera" => "raise the cameras' rate, or lower `max_fps` to theirs",
        _ => "use a smaller model, `fusion.mode: blend` or a higher power mode, or lower `max_fps` to that rate",
    };
    Some(Symptom::new("rate", cause, fix))
}
