mod frames;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

use super::RigReport;
use super::terminal::{self, row};
use crate::capture::{Conditioned, Conditioner};
use crate::config::{CameraConfig, Config};
use crate::daemon::{Loaded, Pipeline, Plan, new_run_id};
use crate::domain::{Camera, FrameSet, Image, Latency, PerCamera, Slot, Timestamp};
use crate::error::Result;
use crate::telemetry::{Percentiles, jetson};

/// Pairs and bare runs take turns in this many rounds, so that a change of clock speed meets both alike.
const ROUNDS: u32 = 10;
const FRAME_INTERVAL: Duration = Duration::from_micros(33_333);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    report: RigReport,
    /// About how long to time the production path for
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=600))]
    seconds: u32,
    /// A picture to make the visible frame from [default: the rig's recordings or kept frames, else a rendered scene]
    #[arg(long, value_name = "PICTURE", requires = "infrared")]
    visible: Option<PathBuf>,
    /// A picture to make the infrared frame from
    #[arg(long, value_name = "PICTURE", requires = "visible")]
    infrared: Option<PathBuf>,
}

fn percentiles(mut values: Vec<f32>) -> Percentiles {
    values.sort_by(f32::total_cmp);
    let [p50, p99] = [0.5, 0.99].map(|share| {
        values.get(((values.len() as f32 * share).ceil() as usize).saturating_sub(1)).copied().unwrap_or(0.0)
    });
    Percentiles { p50, p99 }
}

fn ms(time: Duration) -> f32 {
    crate::domain::milliseconds(time)
}

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}

/// The production path, from pixels in ordinary memory to the message as JSON.
struct Path {
    loaded: Loaded,
    pipeline: Pipeline,
    conditioners: PerCamera<Conditioner>,
    pairs: Vec<PerCamera<Image>>,
    start: Timestamp,
    count: u32,
    detections: usize,
}

impl Path {
    fn pair(&mut self) -> Result<(f32, Latency)> {
        let (images, captured) =
            (&self.pairs[self.count as usize % self.pairs.len()], self.start + FRAME_INTERVAL * self.count);
        let (started, mut set) = (Timestamp::now(), FrameSet::default());
        for camera in Camera::BOTH {
            if let Conditioned::Frame(mut frame) =
                self.conditioners[camera].condition(images[camera].clone(), captured)?
            {
                (frame.index, frame.captured, frame.interval) = (self.count.into(), captured, FRAME_INTERVAL);
                (frame.arrived, frame.capture_latency) = (Timestamp::now(), started.elapsed());
                set[camera] = Some(Slot { frame, reused: false });
            }
        }
        let message = self.pipeline.process(&mut self.loaded.detector, &(&self.loaded.status).into(), &set)?;
        std::hint::black_box(serde_json::to_string(&message).ok());
        let time = started.elapsed();
        (self.count, self.detections) = (self.count + 1, self.detections + message.detections.len());
        Ok((ms(time), message.latency_ms))
    }

    fn pairs_for(&mut self, time: Duration, overlap: bool) -> Result<Vec<(f32, Latency)>> {
        self.loaded.detector.set_overlap(overlap);
        let (started, mut all) = (Instant::now(), vec![self.pair()?]);
        while started.elapsed() < time {
            all.push(self.pair()?);
        }
        Ok(all)
    }

    fn bare(&mut self, runs: usize, as_graph: bool) -> Result<impl Iterator<Item = f32> + use<>> {
        // The first run of a new graph uploads it.
        Ok(self.loaded.detector.main_network().time_bare(runs + 1, as_graph)?.into_iter().skip(1).map(ms))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = arguments.report.rig.load()?;
    let (pairs, pictures) = frames::make(&config, arguments.visible.as_deref().zip(arguments.infrared.as_deref()))?;
    let mut path = Path {
        loaded: terminal::load_plan(&config, Plan { cameras: Camera::BOTH.into(), ..Plan::of(&config) })?,
        pipeline: Pipeline::new(&Config { calibration: None, ..config.clone() }, new_run_id()),
        conditioners: PerCamera::from_fn(|camera| {
            Conditioner::new(
                camera,
                &CameraConfig { frozen_s: 0.0, kelvin_per_count: Some(0.01), ..CameraConfig::default() },
            )
        }),
        pairs,
        start: Timestamp::now(),
        count: 0,
        detections: 0,
    };
    let (round, overlap) = (Duration::from_secs(arguments.seconds.into()) / ROUNDS, config.model.engine.overlap);
    path.pairs_for(round, overlap)?;
    let (mut timed, mut one_by_one, mut graph, mut plain, mut cpu) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Duration::ZERO);
    for _ in 0..ROUNDS {
        let (before, pairs) = (cpu_time(), path.pairs_for(round, overlap)?);
        cpu += cpu_time().saturating_sub(before);
        one_by_one.extend(path.pairs_for(round / 3, false)?.iter().map(|pair| pair.0));
        graph.extend(path.bare(pairs.len().div_ceil(2), true)?);
        if path.loaded.status.backend != "cpu" {
            plain.extend(path.bare(pairs.len().div_ceil(4), false)?);
        }
        timed.extend(pairs);
    }
    let (count, status) = (timed.len() as f32, &path.loaded.status);
    let (pair, serial, engine) =
        (percentiles(timed.iter().map(|pair| pair.0).collect()), percentiles(one_by_one), percentiles(graph));
    let stages = Latency::STAGES.iter().enumerate().filter(|(_, stage)| !matches!(**stage, "pairing" | "total"));
    let stages: Vec<(&str, Percentiles)> = stages
        .map(|(index, stage)| (*stage, percentiles(timed.iter().map(|pair| pair.1.values()[index]).collect())))
        .collect();
    let (rate, cpu) = (1000.0 * count / timed.iter().map(|pair| pair.0).sum::<f32>(), ms(cpu) / count);
    let outside = percentiles(timed.iter().map(|(time, stages)| 1.0 - stages.inference / time).collect()).p50;
    let (ratio, serial_ratio, detections) =
        (pair.p50 / (2.0 * engine.p50), serial.p50 / (2.0 * engine.p50), path.detections as f32 / path.count as f32);
    let (memory, peak) = (jetson::resident_mb(), jetson::peak_resident_mb());
    let all = json!({
        "backend": status.backend, "model": status, "pictures": pictures, "pairs": timed.len(), "detections_per_pair": detections,
        "pair_ms": pair, "sequential_pair_ms": serial, "engine_ms": engine, "engine_without_graph_ms": (!plain.is_empty()).then(|| percentiles(plain)),
        "ratio": ratio, "sequential_ratio": serial_ratio, "share_outside_inference": outside,
        "stage_ms": stages.iter().map(|(stage, ms)| ((*stage).to_owned(), json!(ms))).collect::<serde_json::Map<_, _>>(),
        "pairs_per_second": rate, "cpu_ms_per_pair": cpu, "memory_mb": memory, "peak_memory_mb": peak,
    });
    terminal::report(arguments.report.json, &all, || {
        let times = |label: &str, ms: Percentiles, remark: String| {
            row(label, format!("{:>9.3}{:>9.3}  {remark}", ms.p50, ms.p99).trim_end())
        };
        let mut text = row("Model", status)
            + &row(
                "Frames",
                format!("1920x1080 NV12 and 640x512 16-bit, from {pictures}; {detections:.1} detections a pair"),
            );
        text += &row("", "   p50 ms   p99 ms");
        text.extend(stages.iter().map(|(stage, ms)| times(stage, *ms, String::new())));
        text += &times("Pair", pair, format!("{ratio:.2} x two bare runs; {rate:.0} pairs a second"));
        text += &times("One by one", serial, format!("{serial_ratio:.2} x two bare runs"));
        text += &times("Bare engine", engine, String::new());
        text + &row("CPU time", format!("{cpu:.3} ms a pair"))
            + &row("Memory", format!("{memory:.0} MB, {peak:.0} MB at most"))
    })
}
