//! `pitviper replay`: a message for every frame of a rig's recordings.

use std::collections::HashSet;

use super::{RigFile, terminal};
use crate::domain::FaultKind;
use crate::error::{Result, failure};
use crate::rig::{Pace, Pipeline, Playback, new_run_id};
use crate::telemetry::Event;

pub fn run(rig: &RigFile) -> Result<()> {
    let config = rig.load()?;
    let mut playback = Playback::open(&config)?;
    let mut loaded = terminal::load(&config, playback.frame_sizes()?)?;
    let model = loaded.status.state();
    let mut pipeline = Pipeline::new(&config, new_run_id(), Pace::Replay);
    let mut warned_of = HashSet::new();
    while let Some(set) = playback.next_set()? {
        let message = pipeline.process(&mut loaded.detector, &model, &set)?;
        for symptom in pipeline.symptoms() {
            if warned_of.insert(symptom.name.clone()) {
                Event::Problem.entry().field("PROBLEM", &symptom.name).warn(symptom);
            }
        }
        for fault in message.faults.iter().filter(|fault| fault.kind == FaultKind::NotFinite) {
            Event::NotFinite.about(fault.camera).error(format_args!(
                "the network gave NaN or infinity for the {} frame of message {}",
                fault.camera, message.seq
            ));
        }
        let json = serde_json::to_string(&message).map_err(|error| failure!("{error}"))?;
        let reader_is_there = terminal::print(json)?;
        if !reader_is_there {
            break;
        }
    }
    let over_cap = pipeline.take_over_cap();
    if over_cap > 0 {
        log::warn!(
            "{over_cap} of the lowest-scoring candidates, detections and tracks were dropped at their caps; \
             raise `min_score`"
        );
    }
    Ok(())
}
