//! Times the production path beside the bare engine, and reports both.

mod frames;
mod path;

use std::path::PathBuf;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

use self::path::{Path, Timed};
use super::RigReport;
use super::terminal::{self, row};
use crate::detect::{Launch, NetworkId};
use crate::domain::{Camera, Latency, milliseconds};
use crate::error::Result;
use crate::models::{DetectorSpec, Device};
use crate::telemetry::{Percentiles, jetson};

/// Pairs and bare runs take turns in this many rounds, so that a change of clock speed meets both alike.
const ROUNDS: u32 = 10;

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

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = arguments.report.rig.load()?;
    if config.cameras().count() == 1 {
        log::warn!(
            "this rig has one camera, but a pair is timed: the rig itself does one run of the engine for a message"
        );
    }
    let (pairs, pictures) = frames::make(&config, arguments.visible.as_deref().zip(arguments.infrared.as_deref()))?;
    let loaded =
        terminal::load_plan(&config, DetectorSpec { cameras: Camera::BOTH.into(), ..DetectorSpec::of(&config) })?;
    let mut path = Path::new(&config, loaded, pairs);
    let (round, overlap) = (Duration::from_secs(arguments.seconds.into()) / ROUNDS, config.model.engine.overlap);
    path.pairs_for(round, overlap)?;
    let (mut timed, mut cpu) = (Vec::new(), Duration::ZERO);
    let [mut one_by_one, mut graph, mut second, mut plain] = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        let (before, pairs) = (cpu_time(), path.pairs_for(round, overlap)?);
        cpu += cpu_time().saturating_sub(before);
        one_by_one.extend(path.pairs_for(round / 3, false)?.iter().map(|pair| pair.whole));
        graph.extend(path.bare(NetworkId::Main, pairs.len().div_ceil(2), Launch::CudaGraph)?);
        second.extend(path.bare(NetworkId::Second, pairs.len().div_ceil(2), Launch::CudaGraph)?);
        if path.loaded.device == Device::Gpu {
            plain.extend(path.bare(NetworkId::Main, pairs.len().div_ceil(4), Launch::Enqueue)?);
        }
        timed.extend(pairs);
    }
    let spread = |value: &dyn Fn(&Timed) -> f32| percentiles(timed.iter().map(value).collect());
    let mean = |value: fn(&Timed) -> f64| (timed.iter().map(value).sum::<f64>() / timed.len() as f64) as f32;
    let (pair, serial, engine) = (spread(&|pair| pair.whole), percentiles(one_by_one), percentiles(graph));
    let stages = Latency::STAGES.iter().enumerate().filter(|(_, stage)| !matches!(**stage, "pairing" | "total"));
    let stages: Vec<_> = stages.map(|(index, stage)| (*stage, spread(&|pair| pair.stages.values()[index]))).collect();
    let (json, outside) = (spread(&|pair| pair.json), spread(&|pair| 1.0 - pair.stages.inference / pair.whole).p50);
    let (rate, cpu) = (1000.0 / mean(|pair| pair.whole.into()), milliseconds(cpu) / timed.len() as f32);
    let (detections, over_cap) = (mean(|pair| pair.detections as f64), mean(|pair| pair.over_cap as f64));
    let [second, plain] = [second, plain].map(|times| (!times.is_empty()).then(|| percentiles(times)));
    let runs = path.loaded.detector.runs_for_a_pair(NetworkId::Main);
    let bare = f32::from(runs) * engine.p50 + second.map_or(0.0, |second| second.p50);
    let unit = if runs == 2 || second.is_some() { "two bare runs" } else { "one bare run" };
    let (ratio, serial_ratio, status) = (pair.p50 / bare, serial.p50 / bare, &path.loaded.status);
    let (memory, peak) = (jetson::resident_mb(), jetson::peak_resident_mb());
    let all = json!({
        "backend": status.backend, "model": status, "pictures": pictures, "pairs": timed.len(), "detections_per_pair": detections,
        "pair_ms": pair, "sequential_pair_ms": serial, "engine_ms": engine, "engine_without_graph_ms": plain,
        "infrared_engine_ms": second,
        "ratio": ratio, "sequential_ratio": serial_ratio, "share_outside_inference": outside,
        "stage_ms": stages.iter().map(|(stage, ms)| ((*stage).to_owned(), json!(ms))).collect::<serde_json::Map<_, _>>(),
        "json_ms": json, "tracks_per_pair": mean(|pair| pair.tracks as f64), "over_cap_per_pair": over_cap,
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
        text += &times("JSON", json, String::new());
        text += &times("Pair", pair, format!("{ratio:.2} x {unit}; {rate:.0} pairs a second"));
        text += &times("One by one", serial, format!("{serial_ratio:.2} x {unit}"));
        text += &times("Bare engine", engine, String::new());
        text.extend(second.map(|second| times("", second, "the infrared camera's".into())));
        text + &row("CPU time", format!("{cpu:.3} ms a pair"))
            + &row("Memory", format!("{memory:.0} MB, {peak:.0} MB at most"))
    })
}
