//! `pitviper replay`: a message for every frame of a rig's recordings.

mod video_file;

use std::collections::HashSet;
use std::path::PathBuf;

use video_file::VideoFile;

use super::{RigFile, terminal};
use crate::domain::{EndReason, FaultKind, FrameSet, Message};
use crate::error::{Result, failure};
use crate::models::Loaded;
use crate::rig::{Pace, Pipeline, Playback, new_run_id};
use crate::telemetry::Event;

/// The arguments of `pitviper replay`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rig: RigFile,
    /// Also write the footage, with boxes drawn, to this MP4 file
    #[arg(long, value_name = "FILE")]
    video: Option<PathBuf>,
}

/// What turns frames into messages, and perhaps into video.
struct Replay {
    /// Absent if the rig has no model.
    loaded: Option<Loaded>,
    pipeline: Pipeline,
    video: Option<VideoFile>,
    /// The names of the problems that have been logged.
    warned_of: HashSet<String>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = arguments.rig.load()?;
    let video = arguments.video.as_ref().map(|path| VideoFile::new(path, &config)).transpose()?;
    let mut playback = Playback::open(&config)?;
    let loaded = if config.has_model() { Some(terminal::load(&config, playback.frame_sizes()?)?) } else { None };
    let pipeline = Pipeline::new(&config, new_run_id(), Pace::Replay);
    let mut replay = Replay { loaded, pipeline, video, warned_of: HashSet::new() };

    let mut next = playback.next_set();
    while let Some(set) = next? {
        let mut message = replay.process(set)?;
        // The last message ends the alarms that are still going on.
        next = playback.next_set();
        if !matches!(next, Ok(Some(_))) {
            let outcome = replay.pipeline.alarms.judge.close(EndReason::Stopped);
            message.alarms.extend(outcome.alarms);
            message.near_misses.extend(outcome.near_misses);
        }
        let json = serde_json::to_string(&message).map_err(|error| failure!("{error}"))?;
        let reader_is_there = terminal::print(json)?;
        if !reader_is_there && replay.video.is_none() {
            break;
        }
    }
    replay.finish()
}

impl Replay {
    fn process(&mut self, set: FrameSet) -> Result<Message> {
        let message = match &mut self.loaded {
            Some(loaded) => self.pipeline.process(&mut loaded.detector, &loaded.status.state(), &set)?,
            None => self.pipeline.process_without_model(&set),
        };
        self.warn(&message);
        if let Some(video) = &mut self.video {
            video.add(self.pipeline.report_frames(set).shot(Some(&message)))?;
        }
        Ok(message)
    }

    fn warn(&mut self, message: &Message) {
        for symptom in self.pipeline.symptoms() {
            if self.warned_of.insert(symptom.name.clone()) {
                Event::Problem.entry().field("PROBLEM", &symptom.name).warn(symptom);
            }
        }
        for fault in message.faults.iter().filter(|fault| fault.kind == FaultKind::NotFinite) {
            Event::NotFinite.about(fault.camera).error(format_args!(
                "the network gave NaN or infinity for the {} frame of message {}",
                fault.camera, message.seq
            ));
        }
    }

    fn finish(mut self) -> Result<()> {
        let over_cap = self.pipeline.take_over_cap();
        if over_cap > 0 {
            log::warn!(
                "{over_cap} of the lowest-scoring candidates, detections and tracks were dropped at their caps; \
                 raise `min_score`"
            );
        }
        self.video.map_or(Ok(()), VideoFile::finish)
    }
}
