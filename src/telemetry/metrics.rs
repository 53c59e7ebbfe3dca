//! The figures that only Prometheus sees: histograms, and counts by class and by place.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;

use super::scrape::{LabelSet, Scrape, label, zero_or_one};
use super::{Status, exposition};
use crate::domain::{EventKind, Latency, Message, Mode};
use crate::sync::lock;

/// In seconds, and finest where a frame's stages fall.
const BUCKETS: [f64; 20] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.25, 0.5,
    1.0, 2.5, 10.0,
];
/// The most classes, and the most kinds of event, that get a series each.
const MAX_SERIES: usize = 1024;

type Histograms = Family<LabelSet, Histogram, fn() -> Histogram>;

/// What the messages so far have held.
#[derive(Clone, Default)]
struct SceneCounts {
    objects: BTreeMap<Arc<str>, u64>,
    events: BTreeMap<(Arc<str>, EventKind), u64>,
    occupancy: BTreeMap<Arc<str>, u32>,
}

/// Kept from the start of the run. The other metrics are read from the status at each scrape.
pub struct Metrics {
    rig: String,
    latency: Histograms,
    /// The members of `latency`, so that a message costs no look-up.
    stages: [Histogram; 7],
    skew: Histogram,
    delivery: Histograms,
    counts: Mutex<SceneCounts>,
}

fn count<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K) {
    if counts.len() < MAX_SERIES || counts.contains_key(&key) {
        *counts.entry(key).or_default() += 1;
    }
}

impl Metrics {
    pub fn new(rig: &str) -> Self {
        let family = || Histograms::new_with_constructor(|| Histogram::new(BUCKETS));
        let latency = family();
        let stages = Latency::STAGES.map(|stage| latency.get_or_create(&label("stage", stage)).clone());
        let skew = Histogram::new(BUCKETS);
        Self { rig: rig.into(), latency, stages, skew, delivery: family(), counts: Mutex::default() }
    }

    pub fn message(&self, message: &Message) {
        for (histogram, ms) in self.stages.iter().zip(message.latency_ms.values()) {
            histogram.observe(f64::from(ms) / 1000.0);
        }
        if message.mode == Mode::Fused {
            self.skew.observe(f64::from(message.skew_ms) / 1000.0);
        }
        let mut counts = lock(&self.counts);
        for object in &message.detections {
            count(&mut counts.objects, object.label.clone());
        }
        for event in &message.events {
            count(&mut counts.events, (event.place(), event.kind));
        }
        if counts.occupancy != message.occupancy {
            counts.occupancy = message.occupancy.clone();
        }
    }

    /// `after` runs from hand-over.
    pub fn delivered(&self, output: &str, after: Duration) {
        self.delivery.get_or_create(&label("output", output)).observe(after.as_secs_f64());
    }

    /// All the metrics, in Prometheus's text format.
    pub fn text(&self, status: &Status) -> String {
        let detecting = status.health.detecting;
        let mut scrape = Scrape::new(&self.rig);
        scrape.register("latency_seconds", "Time in each stage", self.latency.clone());
        scrape.register("skew_seconds", "Time between the two captures of a fused pair", self.skew.clone());
        scrape.register("delivery_seconds", "Time from hand-over to delivery", self.delivery.clone());

        let mut counts = lock(&self.counts).clone();
        if !detecting {
            // The last message's occupancy must not pass for the present one.
            counts.occupancy.clear();
        }
        let objects = counts.objects.iter().map(|(class, &count)| (label("class", class), count));
        scrape.counters("detections", "Objects in all messages", objects);
        let event_labels = |place: &str, kind: EventKind| [label("place", place), label("type", kind)].concat();
        let events = counts.events.iter().map(|((place, kind), &count)| (event_labels(place, *kind), count));
        scrape.counters("events", "Events at zones and lines", events);
        let zones = counts.occupancy.iter().map(|(zone, &count)| (label("zone", zone), count.into()));
        scrape.gauges("zone_occupancy", "Tracked objects in each zone", zones);
        scrape.gauge("detecting", "Whether messages are being made", Some(zero_or_one(detecting)));

        exposition::add_status(&mut scrape, status);
        scrape.text()
    }
}
