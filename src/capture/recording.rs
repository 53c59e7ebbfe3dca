//! Reads recordings frame by frame, on their own time line.

use std::time::Duration;

use super::clock::IntervalEstimator;
use super::conditioner::{Conditioned, Conditioner};
use super::folder::ImageFolder;
use super::open::open_source;
use super::source::{CapturedImage, Pull, VideoSource};
use super::stems::pair_folders;
use crate::config::{CameraConfig, Config};
use crate::domain::{Camera, Frame, PerCamera, Timestamp};
use crate::error::{Result, failure};

/// A recording that gives no image for this long has failed.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
const TIME_LINE_START: Timestamp = Timestamp::from_nanos(0);

/// What a thread needs to open a recording, since an open one cannot move between threads.
pub struct UnopenedRecording {
    camera: Camera,
    config: CameraConfig,
    /// Set if the recording is a folder whose files are already paired with the other camera's.
    paired_folder: Option<ImageFolder>,
}

impl UnopenedRecording {
    fn new(camera: Camera, config: &CameraConfig) -> Self {
        Self { camera, config: config.clone(), paired_folder: None }
    }

    pub fn open(self) -> Result<Recording> {
        let source = match self.paired_folder {
            Some(folder) => Box::new(folder),
            None => open_source(self.camera, &self.config).map_err(|error| error.about(&self.config.resolved))?,
        };
        Ok(Recording {
            camera: self.camera,
            conditioner: Conditioner::new(self.camera, &self.config),
            config: self.config,
            source,
            intervals: IntervalEstimator::default(),
            next_index: 0,
            origin: None,
            next_time: TIME_LINE_START,
        })
    }
}

/// What became of one image of a recording.
pub struct RecordingEntry {
    /// The image's place on the time line, without `time_offset_ms`.
    pub time: Timestamp,
    pub conditioned: Conditioned,
}

/// An open video file, folder or simulation, read as fast as it is asked.
///
/// In its frames, `captured` counts from the recording's start, and `capture_latency` is the time spent reading.
pub struct Recording {
    camera: Camera,
    config: CameraConfig,
    source: Box<dyn VideoSource>,
    conditioner: Conditioner,
    intervals: IntervalEstimator,
    next_index: u64,
    /// The source's stamp that stands for the start of the time line. `None` until this pass has given an image.
    origin: Option<Timestamp>,
    /// One interval after the last image, on the time line.
    next_time: Timestamp,
}

impl Recording {
    /// The rig's recordings, and whether they are two folders that are paired by file stem.
    pub fn of_rig(config: &Config) -> Result<(PerCamera<Option<UnopenedRecording>>, bool)> {
        let mut recordings = PerCamera::from_fn(|camera| Some(UnopenedRecording::new(camera, config.camera(camera)?)));
        let folders = pair_folders(config)?;
        let paired_by_stem = folders.is_some();
        if let Some(folders) = folders
            && let Some(visible) = &mut recordings.visible
            && let Some(infrared) = &mut recordings.infrared
        {
            visible.paired_folder = Some(folders.visible);
            infrared.paired_folder = Some(folders.infrared);
        }
        Ok((recordings, paired_by_stem))
    }

    /// One camera's recording, without regard to the other's.
    pub fn single(camera: Camera, config: &CameraConfig) -> Result<Self> {
        UnopenedRecording::new(camera, config).open()
    }

    /// Starts again, with the time line and the frame numbers going on.
    pub fn rewind(&mut self) -> Result<()> {
        self.source = open_source(self.camera, &self.config)?;
        self.origin = None;
        Ok(())
    }

    /// The next frame that is not left out, or `None` at the end.
    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        while let Some(entry) = self.read()? {
            if let Conditioned::Frame(frame) = entry.conditioned {
                return Ok(Some(frame));
            }
        }
        Ok(None)
    }

    /// Reads and conditions the next image. `None` at the end.
    pub fn read(&mut self) -> Result<Option<RecordingEntry>> {
        let started = Timestamp::now();
        let Some(input) = self.pull(started)? else { return Ok(None) };
        let time = self.place_on_time_line(&input);
        let interval = self.interval_after(&input, time);
        self.next_time = time + interval;
        let mut conditioned =
            self.conditioner.condition(input.image, time).map_err(|error| error.about(&self.config.resolved))?;
        if let Conditioned::Frame(frame) = &mut conditioned {
            frame.index = self.next_index;
            frame.file = input.file;
            frame.interval = interval;
            frame.captured = time.shifted(self.config.time_offset_ms / 1000.0);
            frame.capture_latency = started.elapsed();
        }
        self.next_index += 1;
        Ok(Some(RecordingEntry { time, conditioned }))
    }

    /// Waits for the source's next image, for at most [`STALL_TIMEOUT`] from `started`.
    fn pull(&mut self, started: Timestamp) -> Result<Option<CapturedImage>> {
        let name = &self.config.resolved;
        loop {
            match self.source.pull().map_err(|error| error.about(name))? {
                Pull::Image(input) => return Ok(Some(input)),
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
        let configured = self.config.fps.map(|fps| Duration::from_secs_f64(1.0 / fps));
        let announced = input.interval.or(configured);
        match announced {
            Some(interval) if input.file.is_some() => interval,
            _ => self.intervals.update(time, announced),
        }
    }
}
