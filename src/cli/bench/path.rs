//! The production path, from pixels in ordinary memory to the message as JSON.

use std::time::{Duration, Instant};

use crate::capture::{Conditioned, Conditioner};
use crate::config::{CameraConfig, Config};
use crate::detect::{Launch, NetworkId};
use crate::domain::{Camera, FrameSet, Image, Latency, PerCamera, Slot, Timestamp, milliseconds};
use crate::error::{Result, failure};
use crate::models::Loaded;
use crate::rig::{Pipeline, new_run_id};

const FRAME_INTERVAL: Duration = Duration::from_micros(33_333);

/// One pair's times, in milliseconds, and what it gave.
pub struct Timed {
    pub whole: f32,
    pub stages: Latency,
    pub json: f32,
    pub detections: usize,
    pub tracks: usize,
    pub over_cap: u64,
}

pub struct Path {
    pub loaded: Loaded,
    pipeline: Pipeline,
    conditioners: PerCamera<Conditioner>,
    pairs: Vec<PerCamera<Image>>,
    start: Timestamp,
    count: u32,
}

impl Path {
    pub fn new(config: &Config, loaded: Loaded, pairs: Vec<PerCamera<Image>>) -> Self {
        let radiometric = CameraConfig { kelvin_per_count: Some(0.01), ..CameraConfig::default() };
        Self {
            loaded,
            pipeline: Pipeline::new(&Config { calibration: None, ..config.clone() }, new_run_id()),
            conditioners: PerCamera::from_fn(|camera| Conditioner::new(camera, &radiometric)),
            pairs,
            start: Timestamp::now(),
            count: 0,
        }
    }

    /// Both frames are conditioned here in turn, where the daemon has a thread for each.
    fn pair(&mut self) -> Result<Timed> {
        let (images, captured) =
            (&self.pairs[self.count as usize % self.pairs.len()], self.start + FRAME_INTERVAL * self.count);
        let (started, mut set) = (Timestamp::now(), FrameSet::default());
        for camera in Camera::BOTH {
            let conditioned = self.conditioners[camera].condition(images[camera].clone(), captured)?;
            let Conditioned::Frame(mut frame) = conditioned else {
                return Err(failure!(
                    "the {camera} picture does not pass for a camera's; give `--{camera}` a photograph"
                ));
            };
            (frame.index, frame.captured, frame.interval) = (self.count.into(), captured, FRAME_INTERVAL);
            (frame.arrived, frame.capture_latency) = (Timestamp::now(), started.elapsed());
            set[camera] = Some(Slot { frame, reused: false });
        }
        let message = self.pipeline.process(&mut self.loaded.detector, &self.loaded.status.state(), &set)?;
        let processed = started.elapsed();
        std::hint::black_box(serde_json::to_string(&message).ok());
        let whole = started.elapsed();
        self.count += 1;
        Ok(Timed {
            whole: milliseconds(whole),
            stages: message.latency_ms,
            json: milliseconds(whole - processed),
            detections: message.detections.len(),
            tracks: message.detections.iter().filter(|object| object.track.is_some()).count(),
            over_cap: self.pipeline.take_over_cap(),
        })
    }

    pub fn pairs_for(&mut self, time: Duration, overlap: bool) -> Result<Vec<Timed>> {
        self.loaded.detector.set_overlap(overlap);
        let (started, mut all) = (Instant::now(), vec![self.pair()?]);
        while started.elapsed() < time {
            all.push(self.pair()?);
        }
        Ok(all)
    }

    /// The times of runs of an engine alone; none if `camera` has no engine of its own.
    pub fn bare(
        &mut self,
        network: NetworkId,
        runs: usize,
        launch: Launch,
    ) -> Result<impl Iterator<Item = f32> + use<>> {
        let network = self.loaded.detector.network(network);
        let times = network.map(|network| network.time_bare(runs + 1, launch));
        // The first run of a new graph uploads it.
        Ok(times.transpose()?.into_iter().flatten().skip(1).map(milliseconds))
    }
}
