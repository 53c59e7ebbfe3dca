//! Every frame of a rig's recordings, paired, as fast as they are asked for.

use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Duration;

use crate::capture::Recording;
use crate::config::Config;
use crate::domain::{Camera, Frame, FrameSet, PerCamera, Timestamp};
use crate::error::{Result, bad_input};
use crate::pairing::Merger;

/// Each recording is decoded on a thread of its own, this many frames ahead.
const READ_AHEAD: usize = 2;

pub struct Playback {
    frames: PerCamera<Option<Receiver<Result<Frame>>>>,
    merger: Merger,
    start: Timestamp,
}

impl Playback {
    pub fn open(config: &Config) -> Result<Self> {
        if let Some((camera, live)) = config.cameras().find(|(_, camera)| !camera.is_recording()) {
            return Err(bad_input!(
                "the {camera} camera ({}) is live, and this command reads recordings. Give it a video file, a folder of \
                 pictures, or a pipeline with `live: false`",
                live.resolved
            ));
        }
        let (mut recordings, by_stem) = Recording::of_rig(config)?;
        let mut frames = PerCamera::default();
        for camera in Camera::BOTH {
            let Some(unopened) = recordings[camera].take() else { continue };
            let (sender, receiver) = sync_channel(READ_AHEAD);
            let read = move || {
                let result = unopened.open().and_then(|mut recording| {
                    while recording.next_frame()?.is_some_and(|frame| sender.send(Ok(frame)).is_ok()) {}
                    Ok(())
                });
                // Nobody listens if the playback was dropped early.
                let _ = result.err().map(|error| sender.send(Err(error)).is_ok());
            };
            crate::thread::spawn(camera.name(), read)?;
            frames[camera] = Some(receiver);
        }
        let unshifted = config.cameras().all(|(_, camera)| camera.time_offset_ms == 0.0);
        let max_skew = if by_stem && unshifted { Some(Duration::ZERO) } else { config.fusion.max_skew() };
        Ok(Self { frames, merger: Merger::new(max_skew), start: Timestamp::now() })
    }

    pub fn next_set(&mut self) -> Result<Option<FrameSet>> {
        let Some(mut set) = self
            .merger
            .next(|camera| self.frames[camera].as_ref().and_then(|frames| frames.recv().ok()).transpose())?
        else {
            return Ok(None);
        };
        let now = Timestamp::now();
        for slot in [&mut set.visible, &mut set.infrared].into_iter().flatten() {
            let captured = if slot.frame.still { now } else { Timestamp(self.start.0 + slot.frame.captured.0) };
            (slot.frame.captured, slot.frame.arrived) = (captured, now);
        }
        Ok(Some(set))
    }

    /// A few sets from the start of the recordings, for the acceptance test. None from a live rig.
    pub fn sample(config: &Config) -> Vec<FrameSet> {
        let step = if config.cameras().all(|(_, camera)| camera.is_stills()) { 1 } else { 45 };
        Self::open(config).map_or_else(
            |_| Vec::new(),
            |mut playback| std::iter::from_fn(|| playback.next_set().ok()?).step_by(step).take(3).collect(),
        )
    }
}
