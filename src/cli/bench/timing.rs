//! Takes the times: of the production path, from pixels in ordinary memory to the message as JSON, and of bare runs.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::capture::{Conditioned, Conditioner};
use crate::config::{CameraConfig, Config};
use crate::detect::{Launch, NetworkId};
use crate::domain::{Camera, FrameSet, Image, Latency, PerCamera, Slot, Timestamp, milliseconds};
use crate::error::{Result, failure};
use crate::models::{Device, Loaded};
use crate::rig::{Pace, Pipeline, new_run_id};

const FRAME_INTERVAL: Duration = Duration::from_micros(33_333);
/// Pairs and bare runs take turns in this many rounds, so that a change of clock speed meets both alike.
const ROUNDS: u32 = 10;

/// One pair's times, in milliseconds, and what it gave.
pub struct TimedPair {
    pub whole: f32,
    pub stages: Latency,
    pub json: f32,
    pub detections: usize,
    pub tracks: usize,
    pub over_cap: u64,
}

/// Every time that was taken, in milliseconds.
#[derive(Default)]
pub struct Timings {
    /// As the rig file has it.
    pub pairs: Vec<TimedPair>,
    /// The process's CPU time while those ran.
    pub cpu: Duration,
    /// With one camera's run after the other's.
    pub sequential_pairs: Vec<f32>,
    pub engine: Vec<f32>,
    /// Empty on the CPU.
    pub engine_without_graph: Vec<f32>,
    /// Empty unless the infrared camera has a model of its own.
    pub infrared_engine: Vec<f32>,
}

/// A detector and a pipeline, fed with prepared frames.
pub struct Bench {
    pub loaded: Loaded,
    overlap: bool,
    pipeline: Pipeline,
    conditioners: PerCamera<Conditioner>,
    pairs: Vec<PerCamera<Image>>,
    start: Timestamp,
    count: u32,
}

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}

impl Bench {
    pub fn new(config: &Config, loaded: Loaded, pairs: Vec<PerCamera<Image>>) -> Self {
        let radiometric = CameraConfig { kelvin_per_count: Some(0.01), ..CameraConfig::default() };
        Self {
            loaded,
            overlap: config.model.engine.overlap,
            pipeline: Pipeline::new(&Config { calibration: None, ..config.clone() }, new_run_id(), Pace::RealTime),
            conditioners: PerCamera::from_fn(|camera| Conditioner::new(camera, &radiometric)),
            pairs,
            start: Timestamp::now(),
            count: 0,
        }
    }

    /// Times pairs for about `length`, and the other things in between.
    pub fn measure(&mut self, length: Duration) -> Result<Timings> {
        let round = length / ROUNDS;
        // The first round warms up, and is not counted.
        self.time_pairs(round)?;
        let mut timings = Timings::default();
        for _ in 0..ROUNDS {
            let cpu_before = cpu_time();
            let pairs = self.time_pairs(round)?;
            timings.cpu += cpu_time().saturating_sub(cpu_before);

            self.loaded.detector.set_overlap(false);
            timings.sequential_pairs.extend(self.time_pairs(round / 3)?.iter().map(|pair| pair.whole));
            self.loaded.detector.set_overlap(self.overlap);

            let runs = pairs.len().div_ceil(2);
            timings.engine.extend(self.time_bare(NetworkId::Main, runs, Launch::CudaGraph)?);
            timings.infrared_engine.extend(self.time_bare(NetworkId::Second, runs, Launch::CudaGraph)?);
            if self.loaded.device == Device::Gpu {
                let times = self.time_bare(NetworkId::Main, runs.div_ceil(2), Launch::Enqueue)?;
                timings.engine_without_graph.extend(times);
            }
            timings.pairs.extend(pairs);
        }
        Ok(timings)
    }

    /// How often `network` runs for each of the timed pairs.
    pub fn runs_for_a_pair(&self, network: NetworkId) -> u32 {
        self.loaded.detector.runs_for_a_pair(network, &self.pipeline.zoom)
    }

    /// At least one pair.
    fn time_pairs(&mut self, length: Duration) -> Result<Vec<TimedPair>> {
        let started = Timestamp::now();
        let mut pairs = vec![self.time_pair()?];
        while started.elapsed() < length {
            pairs.push(self.time_pair()?);
        }
        Ok(pairs)
    }

    /// Both frames are conditioned here in turn, where the daemon has a thread for each.
    fn time_pair(&mut self) -> Result<TimedPair> {
        let images = &self.pairs[self.count as usize % self.pairs.len()];
        let captured = self.start + FRAME_INTERVAL * self.count;
        let started = Timestamp::now();
        let mut set = FrameSet::default();
        for camera in Camera::BOTH {
            let conditioned = self.conditioners[camera].condition(images[camera].clone(), captured)?;
            let Conditioned::Frame(mut frame) = conditioned else {
                return Err(failure!(
                    "the {camera} picture does not pass for a camera's; give `--{camera}` a photograph"
                ));
            };
            frame.index = self.count.into();
            frame.captured = captured;
            frame.interval = FRAME_INTERVAL;
            frame.arrived = Timestamp::now();
            frame.capture_latency = started.elapsed();
            set[camera] = Some(Slot { frame, reused: false });
        }
        let message = self.pipeline.process(&mut self.loaded.detector, &self.loaded.status.state(), &set)?;
        let processed = started.elapsed();
        std::hint::black_box(serde_json::to_string(&message).ok());
        let whole = started.elapsed();
        self.count += 1;
        Ok(TimedPair {
            whole: milliseconds(whole),
            stages: message.latency_ms,
            json: milliseconds(whole - processed),
            detections: message.detections.len(),
            tracks: message.detections.iter().filter(|object| object.track.is_some()).count(),
            over_cap: self.pipeline.take_over_cap(),
        })
    }

    /// The times of a network alone; none if the rig has no such network.
    fn time_bare(&mut self, network: NetworkId, runs: usize, launch: Launch) -> Result<Vec<f32>> {
        let Some(network) = self.loaded.detector.network(network) else { return Ok(Vec::new()) };
        // The first run of a new graph uploads it.
        let times = network.time_bare(runs + 1, launch)?;
        Ok(times.into_iter().skip(1).map(milliseconds).collect())
    }
}
