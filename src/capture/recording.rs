//! Reads recordings frame by frame, on their own time line.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::clock::Cadence;
use super::pictures::{Folder, list_pictures, natural_key};
use super::source::{self, Pull, Source};
use super::{Conditioned, Conditioner};
use crate::config::{self, CameraConfig, Config};
use crate::domain::{Camera, Frame, PerCamera, Timestamp};
use crate::error::{Result, bad_input, failure};

const STALL: Duration = Duration::from_secs(30);

/// `captured` counts from the recording's start, and `capture_latency` is the time spent reading.
pub struct Recording {
    camera: Camera,
    config: CameraConfig,
    source: Box<dyn Source>,
    conditioner: Conditioner,
    cadence: Cadence,
    index: u64,
    /// The first stamp, and the time of the frame after the last.
    first: Option<Timestamp>,
    end: Timestamp,
}

/// What a thread needs to open a recording, since an open one cannot move between threads.
pub struct Unopened(Camera, CameraConfig, Option<Folder>);

impl Unopened {
    pub fn open(self) -> Result<Recording> {
        let Self(camera, config, folder) = self;
        let source = match folder {
            Some(folder) => Box::new(folder),
            None => source::open(camera, &config).map_err(|error| error.about(&config.resolved))?,
        };
        let conditioner = Conditioner::new(camera, &config);
        Ok(Recording {
            camera,
            config,
            source,
            conditioner,
            cadence: Cadence::default(),
            index: 0,
            first: None,
            end: Timestamp::from_nanos(0),
        })
    }
}

impl Recording {
    /// The rig's recordings. Two folders at one rate pair by file stem, so each stem gets one place on a common time
    /// line; the flag says so.
    pub fn of_rig(config: &Config) -> Result<(PerCamera<Option<Unopened>>, bool)> {
        let mut all =
            PerCamera::from_fn(|camera| config.camera(camera).map(|config| Unopened(camera, config.clone(), None)));
        let (Some(Unopened(_, a, first)), Some(Unopened(_, b, second))) = (&mut all.visible, &mut all.infrared) else {
            return Ok((all, false));
        };
        let (config::Source::Pictures(one), config::Source::Pictures(other)) = (&a.resolved, &b.resolved) else {
            return Ok((all, false));
        };
        if a.fps != b.fps || one.is_file() || other.is_file() {
            return Ok((all, false));
        }
        let lists = [list_pictures(one)?, list_pictures(other)?];
        let mut stems: BTreeMap<_, [Vec<_>; 2]> = BTreeMap::new();
        for (side, file) in
            lists.into_iter().enumerate().flat_map(|(side, files)| files.into_iter().map(move |file| (side, file)))
        {
            stems.entry(natural_key(&file.file_stem().unwrap_or_default().to_string_lossy())).or_default()[side]
                .push(file);
        }
        if let Some(twins) = stems.values().flatten().find(|files| files.len() > 1) {
            return Err(bad_input!(
                "{} and {} have the same stem, by which folders pair; remove one",
                twins[0].display(),
                twins[1].display()
            ));
        }
        if stems.values().all(|[a, b]| a.is_empty() || b.is_empty()) {
            return Err(bad_input!(
                "no picture in {} has a namesake in {}. Folders pair by file stem: give both pictures of a pair the same name",
                one.display(),
                other.display()
            ));
        }
        let side = |side: usize| {
            (0..).zip(stems.values()).filter_map(|(place, files)| Some((place, files[side].first()?.clone()))).collect()
        };
        (*first, *second) = (Some(Folder::of(side(0), a.fps)), Some(Folder::of(side(1), a.fps)));
        Ok((all, true))
    }

    pub fn single(camera: Camera, config: &CameraConfig) -> Result<Self> {
        Unopened(camera, config.clone(), None).open()
    }

    /// Starts again, with the time line and the frame numbers going on.
    pub fn rewind(&mut self) -> Result<()> {
        self.source = source::open(self.camera, &self.config)?;
        self.first = None;
        Ok(())
    }

    /// The next picture's place on the time line and what became of it, or `None` at the end.
    pub fn read(&mut self) -> Result<Option<(Timestamp, Conditioned)>> {
        let (started, name) = (Instant::now(), &self.config.resolved);
        let picture = loop {
            match self.source.pull().map_err(|error| error.about(name))? {
                Pull::Picture(picture) => break picture,
                Pull::End if self.first.is_none() => return Err(failure!("{name} holds no video frames")),
                Pull::End => return Ok(None),
                Pull::Waiting if started.elapsed() > STALL => {
                    return Err(failure!("{name} gave no frame for {} s", STALL.as_secs()));
                }
                Pull::Waiting => {}
            }
        };
        // A video's time line starts at its first frame, and a folder's at its first place.
        let own_start =
            if picture.file.is_some() { Timestamp::from_nanos(0) } else { picture.stamp.unwrap_or_default() };
        let first = *self.first.get_or_insert(Timestamp::from_nanos(own_start.nanos - self.end.nanos));
        let time = picture.stamp.map_or(self.end, |stamp| Timestamp::from_nanos(stamp.nanos - first.nanos));
        let announced = picture.interval.or(self.config.fps.map(|fps| Duration::from_secs_f64(1.0 / fps)));
        let interval =
            announced.filter(|_| picture.file.is_some()).unwrap_or_else(|| self.cadence.interval(time, announced));
        self.end = time + interval;
        let mut conditioned = self.conditioner.condition(picture.image, time).map_err(|error| error.about(name))?;
        if let Conditioned::Frame(frame) = &mut conditioned {
            (frame.index, frame.file, frame.interval) = (self.index, picture.file, interval);
            (frame.captured, frame.capture_latency) =
                (time.shifted(self.config.time_offset_ms / 1000.0), started.elapsed());
        }
        self.index += 1;
        Ok(Some((time, conditioned)))
    }

    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        while let Some((_, conditioned)) = self.read()? {
            if let Conditioned::Frame(frame) = conditioned {
                return Ok(Some(frame));
            }
        }
        Ok(None)
    }
}
