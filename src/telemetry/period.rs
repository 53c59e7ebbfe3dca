//! The rates and latencies of one summary period, and the journal entry that gives them.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;

use super::{Event, Percentiles, Status, Summary};
use crate::domain::{Camera, DropCause, Latency, Timestamp};

/// Latencies are kept in microseconds, to three digits, up to this.
const LONGEST_US: u64 = 600_000_000;

/// What has been counted since the last summary.
pub struct Period {
    began: Timestamp,
    messages: u64,
    pub frames: BTreeMap<Camera, u64>,
    pub drops: BTreeMap<DropCause, u64>,
    /// In the order of [`Latency::STAGES`].
    stages: Vec<Histogram<u32>>,
}

impl Period {
    pub fn new(now: Timestamp) -> Self {
        let stages = Latency::STAGES.iter().filter_map(|_| Histogram::new_with_max(LONGEST_US, 3).ok()).collect();
        Self { began: now, messages: 0, frames: BTreeMap::new(), drops: BTreeMap::new(), stages }
    }

    pub fn count_message(&mut self, latency: &Latency) {
        self.messages += 1;
        for (histogram, ms) in self.stages.iter_mut().zip(latency.values()) {
            histogram.saturating_record((ms * 1000.0).round() as u64);
        }
    }

    pub fn summary(&self, cameras: impl Iterator<Item = Camera>, now: Timestamp) -> Summary {
        let seconds = now.since(self.began).as_secs_f32().max(1e-3);
        let mut frames_per_second = BTreeMap::new();
        for camera in cameras {
            let frames = self.frames.get(&camera).copied().unwrap_or(0);
            frames_per_second.insert(camera, frames as f32 / seconds);
        }
        let mut latency_ms = BTreeMap::new();
        for (stage, histogram) in Latency::STAGES.iter().zip(&self.stages) {
            if !histogram.is_empty() {
                let ms_at = |quantile| histogram.value_at_quantile(quantile) as f32 / 1000.0;
                latency_ms.insert((*stage).to_owned(), Percentiles { p50: ms_at(0.5), p99: ms_at(0.99) });
            }
        }
        let messages_per_second = self.messages as f32 / seconds;
        Summary { seconds, messages_per_second, frames_per_second, drops: self.drops.clone(), latency_ms }
    }
}

/// Writes `status.recent` to the log, as a sentence and as fields.
pub fn log_summary(status: &Status) {
    let summary = &status.recent;
    let rate = summary.messages_per_second;
    let mut entry = Event::Summary.entry().field("MESSAGES_PER_SECOND", format!("{rate:.2}"));
    let mut text = format!("{rate:.1} messages/s");
    for (camera, fps) in &summary.frames_per_second {
        entry = entry.field(format!("{camera}_FPS").to_uppercase(), format!("{fps:.2}"));
        text += &format!(", {camera} {fps:.1} fps");
    }
    let mut separator = "; p50/p99 ms:";
    for stage in Latency::STAGES {
        let Some(Percentiles { p50, p99 }) = summary.latency_ms.get(stage) else { continue };
        entry = entry.field(format!("{stage}_P50_MS").to_uppercase(), p50);
        entry = entry.field(format!("{stage}_P99_MS").to_uppercase(), p99);
        text += &format!("{separator} {stage} {p50:.2}/{p99:.2}");
        separator = ",";
    }
    for cause in DropCause::ALL {
        let count = summary.drops.get(cause).copied().unwrap_or(0);
        entry = entry.field(format!("DROPPED_{cause}").to_uppercase(), count);
        if count > 0 {
            text += &format!("; {count} frames dropped ({cause})");
        }
    }
    if let Some(sensors) = &status.jetson {
        for (name, value) in sensors.fields() {
            entry = entry.field(name, value);
        }
        text += &format!("; {sensors}");
    }
    entry
        .field("OVER_CAP_TOTAL", status.over_cap)
        .field("OUTPUT_DROPS_TOTAL", status.output_drops.values().sum::<u64>())
        .field("MEMORY_MB", status.memory_mb)
        .info(text);
}
