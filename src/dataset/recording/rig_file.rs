//! The rig file that replays a recorded folder, on any machine. It names nothing outside the folder, and no secret.

use serde_json::{Map, Value, json};

use super::pictures::saved_level;
use crate::config::{Config, ModelConfig, Sensor, SensorPolarity};
use crate::domain::{Camera, Frame, PerCamera};
use crate::error::{Result, failure};

pub const CALIBRATION_FILE: &str = "calibration.yaml";
pub const MODEL_FILE: &str = "model.onnx";
pub const INFRARED_MODEL_FILE: &str = "infrared-model.onnx";
/// The keys of `model` that are about the device, or that name other files.
const NOT_CARRIED: [&str; 3] = ["backend", "engine", "verify"];
const HEADER: &str = "# Replays the pairs in this folder, with the model that labelled them.\n";

/// The `cameras` section for the pictures that these frames become. They are already cropped and upright.
pub fn cameras(config: &Config, frames: PerCamera<&Frame>) -> Value {
    let mut section = json!({});
    for (camera, settings) in config.cameras() {
        section[camera.name()] = json!({ "source": camera.name(), "zoom": settings.zoom });
        if camera == Camera::Visible {
            continue;
        }
        let frame = frames.infrared;
        let keys = &mut section[camera.name()];
        keys["sensor"] = json!(settings.sensor.filter(|&sensor| sensor == Sensor::Nir));
        keys["telemetry"] = "none".into();
        keys["polarity"] = json!(Some(settings.polarity).filter(|&polarity| polarity != SensorPolarity::White));
        keys["kelvin_per_count"] = as_written(&frame.radiometry.map(|units| units.kelvin_per_count));
        keys["window"] = as_written(&settings.window.map(|ends| ends.map(|level| saved_level(frame, level))));
        keys["window_c"] = as_written(&settings.window_c);
    }
    without_blanks(section)
}

pub fn text(config: &Config, cameras: &Value) -> Result<String> {
    let fusion = json!({
        "calibration": config.calibration.as_ref().map(|_| CALIBRATION_FILE),
        "mode": config.fusion.mode,
        "infrared_model": config.fusion.infrared_model.as_ref().map(|model| model_section(model, INFRARED_MODEL_FILE)),
    });
    let rig = json!({ "cameras": cameras, "model": model_section(&config.model, MODEL_FILE), "fusion": fusion });
    let yaml = serde_saphyr::to_string(&without_blanks(rig));
    Ok(HEADER.to_owned() + &yaml.map_err(|error| failure!("cannot write a rig file: {error}"))?)
}

/// The keys that differ from their defaults.
fn model_section(model: &ModelConfig, file: &str) -> Value {
    let defaults = as_written(&ModelConfig::at(model.path.clone()));
    let mut section = json!({ "path": file });
    for (key, value) in as_written(model).as_object().into_iter().flatten() {
        if defaults[key] != *value && !NOT_CARRIED.contains(&key.as_str()) {
            section[key] = value.clone();
        }
    }
    section
}

/// By way of text, in which an `f32` has only the digits that were typed.
fn as_written(value: &impl serde::Serialize) -> Value {
    serde_json::to_string(value).and_then(|text| serde_json::from_str(&text)).unwrap_or_default()
}

/// Without the keys that have no value, and the sections that are left empty.
fn without_blanks(value: Value) -> Value {
    let Value::Object(keys) = value else { return value };
    let mut kept = Map::new();
    for (key, value) in keys {
        let value = without_blanks(value);
        if !value.is_null() && value.as_object().is_none_or(|section| !section.is_empty()) {
            kept.insert(key, value);
        }
    }
    kept.into()
}
