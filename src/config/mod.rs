//! The rig file: one module for each section.
//!
//! Loading has two steps. serde reads the file into the sections' types. Then each section's `complete` makes its
//! paths absolute and checks what types cannot. The doc comments on the sections and their fields are the descriptions
//! in `configs/rig.schema.json`.

mod address;
mod alarms;
mod broker;
mod calibration;
mod camera;
mod evidence;
mod fusion;
mod http;
mod labels;
mod merge;
mod model;
mod mqtt;
mod outputs;
mod pipeline_text;
mod regions;
mod rewrite;
mod rig;
mod rtsp;
mod schedule;
mod secret;
mod source;
mod switch;
mod tamper;
mod validation;
mod webhook;
mod witnesses;
mod yaml;
mod zoom;

#[cfg(test)]
mod tests;

pub use address::Address;
pub use alarms::AlarmRule;
pub use broker::Broker;
pub use calibration::Calibration;
pub use camera::{CameraConfig, CaptureBackend, Format, Sensor, SensorPolarity, Telemetry};
pub use evidence::EvidenceConfig;
pub use fusion::TrackingConfig;
pub use http::HttpConfig;
pub use labels::read_labels;
pub use merge::Merge;
pub use model::{Backend, EngineConfig, Expected, ModelConfig, WantedPrecision, parse_head, parse_input};
pub use mqtt::MqttConfig;
pub use outputs::JournalConfig;
pub use regions::{Line, Mask, Zone};
pub use rewrite::{Setting, rewrite};
pub use rig::{Config, DEFAULT_PATH, default_name};
pub use schedule::{Day, Location, Schedule, TimeOfDay};
pub use secret::SecretFile;
pub use source::Source;
pub use tamper::TamperConfig;
pub use webhook::WebhookConfig;
pub use zoom::{MAX_TILES_ALONG, ZoomConfig};
