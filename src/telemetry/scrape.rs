//! Puts one answer to Prometheus together.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

const PREFIX: &str = "pitviper";

/// The names and values of one series' labels.
pub type LabelSet = Vec<(&'static str, String)>;

pub fn label(name: &'static str, value: impl ToString) -> LabelSet {
    vec![(name, value.to_string())]
}

pub fn zero_or_one(on: bool) -> f64 {
    if on { 1.0 } else { 0.0 }
}

/// The metrics of one scrape. Every series gets the prefix and the `rig` label.
pub struct Scrape {
    registry: Registry,
    counter_names: Vec<&'static str>,
}

impl Scrape {
    pub fn new(rig: &str) -> Self {
        let labels = std::iter::once(("rig".into(), rig.to_owned().into()));
        Self { registry: Registry::with_prefix_and_labels(PREFIX, labels), counter_names: Vec::new() }
    }

    pub fn register(&mut self, name: &str, help: &str, metric: impl Metric) {
        self.registry.register(name, help, metric);
    }

    /// With no value, there is no series.
    pub fn gauge(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.gauges(name, help, value.map(|value| (Vec::new(), value)));
    }

    pub fn gauges(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (LabelSet, f64)>) {
        let family = Family::<LabelSet, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).set(value);
        }
        self.register(name, help, family);
    }

    /// One series for each of `all`, which is 1 for the present state.
    pub fn states<T: Copy + PartialEq + ToString>(&mut self, name: &str, help: &str, all: &[T], present: Option<T>) {
        let series = all.iter().map(|&state| (label("state", state), zero_or_one(present == Some(state))));
        self.gauges(name, help, series);
    }

    pub fn counter(&mut self, name: &'static str, help: &str, value: u64) {
        self.counters(name, help, [(Vec::new(), value)]);
    }

    pub fn counters(&mut self, name: &'static str, help: &str, values: impl IntoIterator<Item = (LabelSet, u64)>) {
        let family = Family::<LabelSet, Counter>::default();
        for (labels, value) in values {
            family.get_or_create(&labels).inc_by(value);
        }
        self.register(name, help, family);
        self.counter_names.push(name);
    }

    /// In Prometheus's text format, version 0.0.4.
    ///
    /// The library writes OpenMetrics, which describes a counter under its name without `_total`. The older format,
    /// which every scraper and `promtool` read, wants the whole name.
    pub fn text(self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode_registry(&mut text, &self.registry);
        for name in self.counter_names {
            for comment in ["HELP", "TYPE"] {
                let start = format!("\n# {comment} {PREFIX}_{name}");
                text = text.replacen(&format!("{start} "), &format!("{start}_total "), 1);
            }
        }
        text
    }
}
