//! Every frame of a rig's recordings, paired, as fast as they are asked for.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use crate::capture::Recording;
use crate::config::Config;
use crate::domain::{Camera, Frame, FrameSet, PerCamera, Timestamp};
use crate::error::{Result, bad_input};
use crate::pairing::Merger;

/// Each recording is decoded on a thread of its own, this many frames ahead.
const READ_AHEAD: usize = 2;

/// The recordings of a rig, opened. Their threads end when this is dropped.
pub struct Playback {
    frames: PerCamera<Option<Receiver<Result<Frame>>>>,
    merger: Merger,
    /// The instant that stands for the start of the recordings.
    start: Timestamp,
}

impl Playback {
    pub fn open(config: &Config) -> Result<Self> {
        if let Some((camera, live)) = config.cameras().find(|(_, settings)| !settings.is_recording()) {
            return Err(bad_input!(
                "the {camera} camera ({}) is live, and this command reads recordings. Give it a video file, a folder \
                 of pictures, or a pipeline with `live: false`",
                live.resolved
            ));
        }
        let (mut recordings, paired_by_name) = Recording::of_rig(config)?;
        let mut frames = PerCamera::default();
        for camera in Camera::BOTH {
            let Some(unopened) = recordings[camera].take() else { continue };
            let (sender, receiver) = sync_channel(READ_AHEAD);
            crate::sync::spawn(camera.name(), move || {
                if let Err(error) = unopened.open().and_then(|recording| read_all(recording, &sender)) {
                    // Nobody listens if the playback was dropped early.
                    let _ = sender.send(Err(error));
                }
            })?;
            frames[camera] = Some(receiver);
        }
        let unshifted = config.cameras().all(|(_, settings)| settings.time_offset_ms == 0.0);
        let max_skew = if paired_by_name && unshifted { Some(Duration::ZERO) } else { config.fusion.max_skew() };
        Ok(Self { frames, merger: Merger::new(max_skew), start: Timestamp::now() })
    }

    /// `None` at the end.
    pub fn next_set(&mut self) -> Result<Option<FrameSet>> {
        let next_frame = |camera: Camera| {
            let frames = self.frames[camera].as_ref();
            frames.and_then(|frames| frames.recv().ok()).transpose()
        };
        let Some(mut set) = self.merger.next(next_frame)? else { return Ok(None) };
        let now = Timestamp::now();
        for slot in [&mut set.visible, &mut set.infrared].into_iter().flatten() {
            let frame = &mut slot.frame;
            frame.captured =
                if frame.still { now } else { Timestamp::from_nanos(self.start.nanos + frame.captured.nanos) };
            frame.arrived = now;
        }
        Ok(Some(set))
    }

    /// A few sets from the start of the recordings, for the acceptance test. None from a live rig.
    pub fn sample(config: &Config) -> Vec<FrameSet> {
        const SETS: usize = 3;
        const VIDEO_STEP: usize = 45;
        let Ok(mut playback) = Self::open(config) else { return Vec::new() };
        let stills = config.cameras().all(|(_, settings)| settings.is_stills());
        let sets = std::iter::from_fn(|| playback.next_set().ok().flatten());
        sets.step_by(if stills { 1 } else { VIDEO_STEP }).take(SETS).collect()
    }
}

fn read_all(mut recording: Recording, frames: &SyncSender<Result<Frame>>) -> Result<()> {
    while let Some(frame) = recording.next_frame()? {
        if frames.send(Ok(frame)).is_err() {
            break;
        }
    }
    Ok(())
}
