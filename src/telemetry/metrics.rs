//! The daemon's figures for Prometheus. Histograms are kept here; the rest is read from the status at each scrape.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram};
use prometheus_client::registry::Registry;

use super::{Phase, Status};
use crate::domain::{Alignment, CameraState, Check, DropCause, EventKind, Latency, Message, Mode};
use crate::sync::lock;

/// In seconds, and finest where a frame's stages fall.
const BUCKETS: [f64; 20] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.25, 0.5,
    1.0, 2.5, 10.0,
];
/// The most classes, and the most kinds of event, that get a series each.
const MAX_SERIES: usize = 1024;

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

#[derive(Clone, Default)]
struct Seen {
    objects: BTreeMap<Arc<str>, u64>,
    events: BTreeMap<(Arc<str>, EventKind), u64>,
    occupancy: BTreeMap<Arc<str>, u32>,
}

pub struct Metrics {
    rig: String,
    latency: Histograms,
    /// The members of `latency`, so that a message costs no look-up.
    stages: [Histogram; 7],
    skew: Histogram,
    delivery: Histograms,
    seen: Mutex<Seen>,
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
        Self { rig: rig.into(), latency, stages, skew, delivery: family(), seen: Mutex::default() }
    }

    pub fn message(&self, message: &Message) {
        for (histogram, ms) in self.stages.iter().zip(message.latency_ms.values()) {
            histogram.observe(f64::from(ms) / 1000.0);
        }
        if message.mode == Mode::Fused {
            self.skew.observe(f64::from(message.skew_ms) / 1000.0);
        }
        let mut seen = lock(&self.seen);
        message.detections.iter().for_each(|object| count(&mut seen.objects, object.label.clone()));
        for event in &message.events {
            count(&mut seen.events, (event.place(), event.kind));
        }
        if seen.occupancy != message.occupancy {
            seen.occupancy = message.occupancy.clone();
        }
    }

    /// `after` runs from hand-over.
    pub fn delivered(&self, output: &str, after: Duration) {
        self.delivery.get_or_create(&label("output", output)).observe(after.as_secs_f64());
    }

    /// In Prometheus's text format, version 0.0.4.
    pub fn text(&self, status: &Status, detecting: bool) -> String {
        let rig = std::iter::once(("rig".into(), self.rig.clone().into()));
        let mut sheet = Sheet(Registry::with_prefix_and_labels("pitviper", rig), Vec::new());
        sheet.0.register("latency_seconds", "Time in each stage", self.latency.clone());
        sheet.0.register("skew_seconds", "Time between the two captures of a fused pair", self.skew.clone());
        sheet.0.register("delivery_seconds", "Time from hand-over to delivery", self.delivery.clone());
        let seen = lock(&self.seen).clone();
        let objects = seen.objects.iter().map(|(class, &count)| (label("class", class), count));
        sheet.counters("detections", "Objects in all messages", objects);
        let events = seen.events.iter().map(|((at, kind), &n)| ([label("place", at), label("type", kind)].concat(), n));
        sheet.counters("events", "Events at zones and lines", events);
        let zones = seen.occupancy.iter().filter(|_| detecting).map(|(zone, &n)| (label("zone", zone), n.into()));
        sheet.gauges("zone_occupancy", "Tracked objects in each zone", zones);
        sheet.gauge("detecting", "Whether messages are being made", Some(flag(detecting)));
        daemon(&mut sheet, status);
        cameras(&mut sheet, status);
        outputs(&mut sheet, status);
        sensors(&mut sheet, status);
        sheet.text()
    }
}

fn daemon(sheet: &mut Sheet, status: &Status) {
    let build = [label("version", &status.version), label("run_id", &status.run_id)].concat();
    sheet.gauges("build_info", "The program and its run", [(build, 1.0)]);
    sheet.gauge("uptime_seconds", "Time since the start", Some(status.uptime_s as f64));
    sheet.gauge("resident_memory_bytes", "The daemon's memory", Some(f64::from(status.memory_mb) * 1_048_576.0));
    sheet.states("phase", "What the daemon is doing", Phase::ALL, Some(status.phase));
    sheet.gauges("problem", "What needs the operator", status.problems.keys().map(|key| (label("subject", key), 1.0)));
    sheet.counters("messages", "Messages made", [(Vec::new(), status.messages)]);
    sheet.counters("not_finite", "Runs of the network that gave NaN or infinity", [(Vec::new(), status.not_finite)]);
    sheet.counters("over_cap", "Boxes and tracks dropped at their caps", [(Vec::new(), status.over_cap)]);
    sheet.gauge("last_message_age_seconds", "Time since the last message", status.last_message_s.map(f64::from));
    let model = status.model.iter().map(|model| {
        let what = [label("id", &model.id), label("family", &model.family)];
        let how = [label("backend", &model.backend), label("precision", model.precision)];
        ([what, how].concat().concat(), 1.0)
    });
    sheet.gauges("model_info", "The model that serves", model);
    let check = status.model.as_ref().map(|model| model.check);
    sheet.states("engine_check", "The verdict of the acceptance test", Check::ALL, check);
    sheet.gauge("engine_building", "Whether a model is being read, built or tested", Some(flag(status.work.is_some())));
}

fn cameras(sheet: &mut Sheet, status: &Status) {
    let each = || status.cameras.iter().map(|(name, camera)| (label("camera", name), camera));
    let states = each().flat_map(|(name, camera)| {
        let one = move |state| ([name.clone(), label("state", state)].concat(), flag(camera.state == state));
        CameraState::ALL.iter().copied().map(one)
    });
    sheet.gauges("camera_state", "1 for the state that the camera is in", states);
    sheet.counters("frames", "Frames captured", each().map(|(name, camera)| (name, camera.frames)));
    let connections = each().map(|(name, camera)| (name, camera.connections));
    sheet.counters("camera_connections", "Times that the camera began to stream", connections);
    let drops = each().flat_map(|(name, camera)| {
        DropCause::ALL.iter().map(move |cause| {
            ([name.clone(), label("cause", cause)].concat(), camera.drops.get(cause).copied().unwrap_or(0))
        })
    });
    sheet.counters("frames_dropped", "Frames that are in no message", drops);
    sheet.states("mode", "The mode of the last message", Mode::ALL, status.mode);
    sheet.states("alignment", "The alignment of the last message", Alignment::ALL, status.alignment);
    let apart = status.misalignment_px.map(f64::from);
    sheet.gauge("misalignment_pixels", "How far apart the cameras place the same objects", apart);
}

fn outputs(sheet: &mut Sheet, status: &Status) {
    // A counter that is there from the start shows its first step to `increase`.
    let drops = ["stdout", "journal", "mqtt", "http"]
        .map(|output| (label("output", output), status.output_drops.get(output).copied().unwrap_or(0)));
    sheet.counters("output_dropped", "Messages that an output had to drop", drops);
    let Some(mqtt) = &status.mqtt else { return };
    sheet.gauge("mqtt_connected", "Whether the broker is connected", Some(flag(mqtt.connected)));
    sheet.counters("mqtt_connections", "Connections made to the broker", [(Vec::new(), mqtt.connections)]);
    sheet.counters("mqtt_delivered", "Messages and events that the broker took", [(Vec::new(), mqtt.delivered)]);
    sheet.gauge("mqtt_waiting_messages", "Messages not yet delivered, in memory or on disk", Some(mqtt.waiting as f64));
    sheet.gauge("spool_messages", "Messages in the spool", Some(mqtt.spooled as f64));
    sheet.gauge("spool_bytes", "The spool's space in use", Some(mqtt.spool_bytes as f64));
    sheet.gauge("spool_limit_bytes", "The spool's limit", mqtt.spool_limit_bytes.map(|bytes| bytes as f64));
}

fn sensors(sheet: &mut Sheet, status: &Status) {
    let Some(sensors) = &status.jetson else { return };
    let temperatures = sensors.temperatures_c.iter().map(|(zone, &celsius)| (label("sensor", zone), celsius.into()));
    sheet.gauges("jetson_temperature_celsius", "Temperature of each thermal zone", temperatures);
    let rails = sensors.power_w.iter().map(|(rail, &watts)| (label("rail", rail), watts.into()));
    sheet.gauges("jetson_power_watts", "Power on each rail", rails);
    sheet.gauge("jetson_gpu_load_ratio", "The GPU's load, from 0 to 1", sensors.gpu_load.map(f64::from));
    sheet.gauge("jetson_throttled", "Whether the Jetson is slowing down to cool itself", Some(flag(sensors.throttled)));
    let mode = sensors.power_mode.iter().map(|mode| (label("mode", mode), 1.0));
    sheet.gauges("jetson_power_mode_info", "The nvpmodel mode", mode);
}

fn label(name: &'static str, value: impl ToString) -> Labels {
    vec![(name, value.to_string())]
}

fn flag(on: bool) -> f64 {
    u8::from(on).into()
}

/// One scrape, and the names of its counters.
struct Sheet(Registry, Vec<&'static str>);

impl Sheet {
    fn gauge(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.gauges(name, help, value.map(|value| (Vec::new(), value)));
    }

    fn gauges(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).set(value));
        self.0.register(name, help, family);
    }

    fn states<T: Copy + PartialEq + ToString>(&mut self, name: &str, help: &str, all: &[T], now: Option<T>) {
        self.gauges(name, help, all.iter().map(|&state| (label("state", state), flag(now == Some(state)))));
    }

    fn counters(&mut self, name: &'static str, help: &str, values: impl IntoIterator<Item = (Labels, u64)>) {
        let family = Family::<Labels, Counter>::default();
        values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value));
        self.0.register(name, help, family);
        self.1.push(name);
    }

    /// The library writes OpenMetrics, which describes a counter under its name without `_total`. The older format,
    /// which every scraper and `promtool` read, wants the whole name.
    fn text(self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode_registry(&mut text, &self.0);
        let rename = |line: &str| {
            let name = line.strip_prefix("# ").and_then(|rest| rest.split(' ').nth(1)?.strip_prefix("pitviper_"));
            match name.filter(|name| self.1.contains(name)) {
                Some(name) => line.replacen(&format!("_{name} "), &format!("_{name}_total "), 1),
                None => line.to_owned(),
            }
        };
        text.split_inclusive('\n').map(rename).collect()
    }
}
