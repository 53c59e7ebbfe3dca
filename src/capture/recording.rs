//! Reads recordings frame by frame, on their own time line.

use std::time::Duration;

use super::clock::IntervalEstimator;
use super::conditioner::Conditioned;
use super::source::{CapturedImage, Pull, VideoSource};
use super::stems::PairedFolder;
use super::stream::Stream;
use super::view::View;
use crate::config::{Config, Source};
use crate::domain::{Frame, PerCamera, Timestamp};
use crate::error::{Result, bad_input, failure};

/// A recording that gives no image for this long has failed.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
const TIME_LINE_START: Timestamp = Timestamp::from_nanos(0);

/// One camera's recording, without the other camera's part of the same source.
pub struct UnopenedRecording {
    stream: Stream,
}

impl UnopenedRecording {
    pub fn open(self) -> Result<Recording> {
        Recording::open(self.stream)
    }
}

/// What became of one image of a recording.
pub struct RecordingEntry {
    /// The image's place on the time line, without `time_offset_ms`.
    pub time: Timestamp,
    /// For each camera that the recording serves.
    pub conditioned: PerCamera<Option<Conditioned>>,
}

/// An open video file, folder or simulation, read as fast as it is asked.
///
/// In its frames, `captured` counts from the recording's start, and `capture_latency` is the time spent reading.
pub struct Recording {
    stream: Stream,
    source: Box<dyn VideoSource>,
    views: Vec<View>,
    intervals: IntervalEstimator,
    next_index: u64,
    /// The source's stamp that stands for the start of the time line. `None` until this pass has given an image.
    origin: Option<Timestamp>,
    /// One interval after the last image, on the time line.
    next_time: Timestamp,
    last_interval: Duration,
}

impl Recording {
    /// Each camera's recording on its own, and whether the two [pair exactly](Stream::pairs_exactly).
    pub fn of_rig(config: &Config) -> Result<(PerCamera<Option<UnopenedRecording>>, bool)> {
        let mut recordings = PerCamera::default();
        for whole in Stream::of_rig(config)? {
            for (camera, settings) in whole.cameras.present() {
                let stream = Stream { paired_folder: whole.paired_folder.clone(), ..Stream::single(camera, settings) };
                recordings[camera] = Some(UnopenedRecording { stream });
            }
        }
        Ok((recordings, Stream::pairs_exactly(config)))
    }

    /// An open recording cannot move between threads.
    pub fn open(stream: Stream) -> Result<Self> {
        Ok(Self {
            source: stream.open().map_err(|error| error.about(&stream.config.resolved))?,
            views: stream.cameras.present().map(|(camera, settings)| View::new(camera, settings)).collect(),
            stream,
            intervals: IntervalEstimator::default(),
            next_index: 0,
            origin: None,
            next_time: TIME_LINE_START,
            last_interval: Duration::ZERO,
        })
    }

    /// Starts again, with the time line and the frame numbers going on. Paired folders start again together.
    pub fn rewind(&mut self) -> Result<()> {
        let gap = self.stream.paired_folder.as_ref().map_or(0, PairedFolder::trailing_gap);
        self.next_time = self.next_time + self.last_interval * gap;
        self.source = self.stream.open()?;
        self.origin = None;
        Ok(())
    }

    /// The first camera's next frame that is not left out, or `None` at the end.
    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        while let Some(mut frames) = self.next_frames()? {
            if let Some(frame) = frames[self.stream.camera].take() {
                return Ok(Some(frame));
            }
        }
        Ok(None)
    }

    /// Each camera's frame of the next image, unless it is left out. `None` at the end.
    pub fn next_frames(&mut self) -> Result<Option<PerCamera<Option<Frame>>>> {
        let Some(mut entry) = self.read()? else { return Ok(None) };
        Ok(Some(PerCamera::from_fn(|camera| match entry.conditioned[camera].take() {
            Some(Conditioned::Frame(frame)) => Some(frame),
            _ => None,
        })))
    }

    /// Reads and conditions the next image. `None` at the end.
    pub fn read(&mut self) -> Result<Option<RecordingEntry>> {
        let started = Timestamp::now();
        let Some(input) = self.pull(started)? else { return Ok(None) };
        let time = self.place_on_time_line(&input);
        let interval = self.interval_after(&input, time);
        self.next_time = time + interval;
        self.last_interval = interval;
        let mut entry = RecordingEntry { time, conditioned: PerCamera::default() };
        for view in &mut self.views {
            let conditioned = view.condition(input.image.clone(), self.source.orientation(), time);
            let mut conditioned = conditioned.map_err(|error| error.about(&view.config.resolved))?;
            if let Conditioned::Frame(frame) = &mut conditioned {
                frame.index = self.next_index;
                frame.file = input.file.clone();
                frame.interval = interval;
                frame.captured = time.shifted(view.config.time_offset_ms / 1000.0);
                frame.capture_latency = started.elapsed();
            }
            entry.conditioned[view.camera] = Some(conditioned);
        }
        self.next_index += 1;
        Ok(Some(entry))
    }

    /// Waits for the source's next image, for at most [`STALL_TIMEOUT`] from `started`.
    fn pull(&mut self, started: Timestamp) -> Result<Option<CapturedImage>> {
        let name = &self.stream.config.resolved;
        loop {
            match self.source.pull().map_err(|error| error.about(name))? {
                Pull::Image(input) => return Ok(Some(input)),
                Pull::End if self.origin.is_none() && matches!(name, Source::Video(_)) => {
                    return Err(bad_input!("{name} holds no video frames; copy or record it again"));
                }
                Pull::End if self.origin.is_none() => return Err(failure!("{name} holds no video frames")),
                Pull::End => return Ok(None),
                Pull::Waiting if started.elapsed() > STALL_TIMEOUT => {
                    return Err(failure!("{name} gave no frame for {} s", STALL_TIMEOUT.as_secs()));
                }
                Pull::Waiting => {}
            }
        }
    }

    fn place_on_time_line(&mut self, input: &CapturedImage) -> Timestamp {
        // A video starts at its first frame. A folder starts at position 0, even if only the other camera has a file
        // there. After a rewind, that start is put where the last pass ended.
        let source_start = if input.file.is_some() { TIME_LINE_START } else { input.stamp.unwrap_or_default() };
        let origin = *self.origin.get_or_insert(Timestamp::from_nanos(source_start.nanos - self.next_time.nanos));
        match input.stamp {
            Some(stamp) => Timestamp::from_nanos(stamp.nanos - origin.nanos),
            None => self.next_time,
        }
    }

    /// A folder's interval is exact. A video's is measured.
    fn interval_after(&mut self, input: &CapturedImage, time: Timestamp) -> Duration {
        let configured = self.stream.config.fps.map(|fps| Duration::from_secs_f64(1.0 / fps));
        let announced = input.interval.or(configured);
        match announced {
            Some(interval) if input.file.is_some() => interval,
            _ => self.intervals.update(time, announced),
        }
    }
}
