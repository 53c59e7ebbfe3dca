//! The benchmark's report.

use serde::{Serialize, Serializer};

use super::timing::{Bench, TimedPair, Timings};
use crate::cli::terminal::row;
use crate::detect::NetworkId;
use crate::domain::{Latency, milliseconds};
use crate::telemetry::{ModelStatus, Percentiles, jetson};

/// What `bench --json` prints.
#[derive(Serialize)]
pub struct Figures {
    backend: String,
    model: ModelStatus,
    /// Where the frames came from.
    pictures: &'static str,
    pairs: usize,
    detections_per_pair: f32,
    pair_ms: Percentiles,
    sequential_pair_ms: Percentiles,
    engine_ms: Percentiles,
    engine_without_graph_ms: Option<Percentiles>,
    infrared_engine_ms: Option<Percentiles>,
    /// A pair's median time, over that of the bare runs that it needs.
    ratio: f32,
    sequential_ratio: f32,
    share_outside_inference: f32,
    #[serde(serialize_with = "as_map")]
    stage_ms: Vec<(&'static str, Percentiles)>,
    json_ms: Percentiles,
    tracks_per_pair: f32,
    over_cap_per_pair: f32,
    pairs_per_second: f32,
    cpu_ms_per_pair: f32,
    memory_mb: f32,
    peak_memory_mb: f32,
    /// With the closer looks of `zoom`.
    runs_per_pair: u32,
}

/// Keeps the stages in their order.
fn as_map<S: Serializer>(stages: &[(&'static str, Percentiles)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(stages.iter().copied())
}

/// `None` of no values.
fn percentiles(values: &[f32]) -> Option<Percentiles> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f32::total_cmp);
    let at = |share: f32| {
        let rank = (sorted.len() as f32 * share).ceil() as usize;
        sorted.get(rank.saturating_sub(1)).copied()
    };
    Some(Percentiles { p50: at(0.5)?, p99: at(0.99)? })
}

impl Figures {
    pub fn of(timings: &Timings, bench: &Bench, pictures: &'static str) -> Self {
        let loaded = &bench.loaded;
        let pairs = &timings.pairs;
        let spread = |value: &dyn Fn(&TimedPair) -> f32| {
            let values: Vec<f32> = pairs.iter().map(value).collect();
            percentiles(&values).unwrap_or_default()
        };
        let mean = |value: fn(&TimedPair) -> f64| (pairs.iter().map(value).sum::<f64>() / pairs.len() as f64) as f32;
        let mut stage_ms = Vec::new();
        for (index, stage) in Latency::STAGES.into_iter().enumerate() {
            // No frame waits here, and the total is the pair's own time.
            if !matches!(stage, "pairing" | "total") {
                stage_ms.push((stage, spread(&|pair| pair.stages.values()[index])));
            }
        }
        let pair_ms = spread(&|pair| pair.whole);
        let sequential_pair_ms = percentiles(&timings.sequential_pairs).unwrap_or_default();
        let engine_ms = percentiles(&timings.engine).unwrap_or_default();
        let infrared_engine_ms = percentiles(&timings.infrared_engine);
        let main_runs = bench.runs_for_a_pair(NetworkId::Main);
        let second_runs = bench.runs_for_a_pair(NetworkId::Second);
        let bare_ms =
            main_runs as f32 * engine_ms.p50 + second_runs as f32 * infrared_engine_ms.unwrap_or_default().p50;
        Self {
            backend: loaded.status.backend.clone(),
            model: loaded.status.clone(),
            pictures,
            pairs: pairs.len(),
            detections_per_pair: mean(|pair| pair.detections as f64),
            pair_ms,
            sequential_pair_ms,
            engine_ms,
            engine_without_graph_ms: percentiles(&timings.engine_without_graph),
            infrared_engine_ms,
            ratio: pair_ms.p50 / bare_ms,
            sequential_ratio: sequential_pair_ms.p50 / bare_ms,
            share_outside_inference: spread(&|pair| 1.0 - pair.stages.inference / pair.whole).p50,
            stage_ms,
            json_ms: spread(&|pair| pair.json),
            tracks_per_pair: mean(|pair| pair.tracks as f64),
            over_cap_per_pair: mean(|pair| pair.over_cap as f64),
            pairs_per_second: 1000.0 / mean(|pair| pair.whole.into()),
            cpu_ms_per_pair: milliseconds(timings.cpu) / pairs.len() as f32,
            memory_mb: jetson::resident_mb(),
            peak_memory_mb: jetson::peak_resident_mb(),
            runs_per_pair: main_runs + second_runs,
        }
    }

    pub fn as_text(&self) -> String {
        let Self { pictures, detections_per_pair, ratio, sequential_ratio, pairs_per_second, .. } = self;
        let times = |label: &str, ms: Percentiles, remark: &str| {
            row(label, format!("{:>9.3}{:>9.3}  {remark}", ms.p50, ms.p99).trim_end())
        };
        let unit = match self.runs_per_pair {
            1 => "one bare run".into(),
            2 => "two bare runs".into(),
            runs => format!("{runs} bare runs"),
        };
        let frames = format!("1920x1080 NV12 and 640x512 16-bit, from {pictures}");

        let mut text = row("Model", &self.model);
        text += &row("Frames", format!("{frames}; {detections_per_pair:.1} detections a pair"));
        text += &row("", "   p50 ms   p99 ms");
        for &(stage, ms) in &self.stage_ms {
            text += &times(stage, ms, "");
        }
        text += &times("JSON", self.json_ms, "");
        text += &times("Pair", self.pair_ms, &format!("{ratio:.2} x {unit}; {pairs_per_second:.0} pairs a second"));
        text += &times("One by one", self.sequential_pair_ms, &format!("{sequential_ratio:.2} x {unit}"));
        text += &times("Bare engine", self.engine_ms, "");
        if let Some(ms) = self.infrared_engine_ms {
            text += &times("", ms, "the infrared camera's");
        }
        text += &row("CPU time", format!("{:.3} ms a pair", self.cpu_ms_per_pair));
        text += &row("Memory", format!("{:.0} MB, {:.0} MB at most", self.memory_mb, self.peak_memory_mb));
        text
    }
}
