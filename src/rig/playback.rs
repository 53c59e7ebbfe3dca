//! Every frame of a rig's recordings, paired, as fast as they are asked for.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use crate::capture::{Recording, Stream};
use crate::config::Config;
use crate::domain::{Camera, Frame, FrameSet, FrameSizes, PerCamera, Size, Timestamp};
use crate::error::{Result, bad_input};
use crate::pairing::Merger;

/// Each recording is decoded on a thread of its own, this many frames ahead.
const READ_AHEAD: usize = 2;
/// The most frames that one camera may lag behind the other in a recording that they share.
const MAX_BACKLOG: usize = 1024;

/// Each camera's frame of one image.
type Frames = PerCamera<Option<Frame>>;

/// The receiving end of one recording's thread.
struct Decoder {
    images: Receiver<Result<Frames>>,
    /// For each camera that it serves, the frames that have been received and not yet asked for.
    backlog: PerCamera<Option<VecDeque<Frame>>>,
}

impl Decoder {
    fn start(stream: Stream) -> Result<Self> {
        let backlog = PerCamera::from_fn(|camera| stream.cameras[camera].as_ref().map(|_| VecDeque::new()));
        let (sender, images) = sync_channel(READ_AHEAD);
        crate::sync::spawn(stream.camera.name(), move || {
            if let Err(error) = Recording::open(stream).and_then(|recording| read_all(recording, &sender)) {
                // Nobody listens if the playback was dropped early.
                let _ = sender.send(Err(error));
            }
        })?;
        Ok(Self { images, backlog })
    }

    fn serves(&self, camera: Camera) -> bool {
        self.backlog[camera].is_some()
    }

    /// `None` at the end.
    fn next_frame(&mut self, camera: Camera) -> Result<Option<Frame>> {
        loop {
            if let Some(frame) = self.backlog[camera].as_mut().and_then(VecDeque::pop_front) {
                return Ok(Some(frame));
            }
            let Ok(frames) = self.images.recv() else { return Ok(None) };
            self.keep(frames?)?;
        }
    }

    /// The size of the camera's next frame, which is kept.
    fn next_size(&mut self, camera: Camera) -> Result<Option<Size>> {
        let Some(frame) = self.next_frame(camera)? else { return Ok(None) };
        let size = frame.size();
        self.backlog[camera].get_or_insert_default().push_front(frame);
        Ok(Some(size))
    }

    fn keep(&mut self, mut frames: Frames) -> Result<()> {
        for camera in Camera::BOTH {
            let Some(mut frame) = frames[camera].take() else { continue };
            let Some(backlog) = &mut self.backlog[camera] else { continue };
            if backlog.len() >= MAX_BACKLOG {
                return Err(bad_input!(
                    "the {camera} camera is {MAX_BACKLOG} frames behind the other in the recording that they share; \
                     check its `time_offset_ms` and the recording's time stamps"
                ));
            }
            // A hardware decoder has few buffers, and stops if they are all kept.
            if backlog.len() >= READ_AHEAD {
                frame.image = frame.image.copied();
            }
            backlog.push_back(frame);
        }
        Ok(())
    }
}

/// The recordings of a rig, opened. Their threads end when this is dropped.
pub struct Playback {
    decoders: Vec<Decoder>,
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
        let decoders = Stream::of_rig(config)?.into_iter().map(Decoder::start).collect::<Result<_>>()?;
        let max_skew = if Stream::pairs_exactly(config) { Some(Duration::ZERO) } else { config.fusion.max_skew() };
        Ok(Self { decoders, merger: Merger::new(max_skew), start: Timestamp::now() })
    }

    /// The size of each camera's next frame.
    pub fn frame_sizes(&mut self) -> Result<FrameSizes> {
        let mut sizes = FrameSizes::default();
        for camera in Camera::BOTH {
            if let Some(decoder) = self.decoders.iter_mut().find(|decoder| decoder.serves(camera)) {
                sizes[camera] = decoder.next_size(camera)?;
            }
        }
        Ok(sizes)
    }

    /// As [`Self::frame_sizes`], for whoever reads no more than that. None is known of recordings that do not open.
    pub fn measure(config: &Config) -> FrameSizes {
        Self::open(config).and_then(|mut playback| playback.frame_sizes()).unwrap_or_default()
    }

    /// `None` at the end.
    pub fn next_set(&mut self) -> Result<Option<FrameSet>> {
        let next_frame = |camera: Camera| {
            let decoder = self.decoders.iter_mut().find(|decoder| decoder.serves(camera));
            decoder.map_or(Ok(None), |decoder| decoder.next_frame(camera))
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

fn read_all(mut recording: Recording, images: &SyncSender<Result<Frames>>) -> Result<()> {
    while let Some(frames) = recording.next_frames()? {
        if images.send(Ok(frames)).is_err() {
            break;
        }
    }
    Ok(())
}
