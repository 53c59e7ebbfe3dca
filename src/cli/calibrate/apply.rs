//! What the rig file must say to use a result, and `--apply`, which writes that into it.

use std::path::Path;

use crate::config::{self, Config, Setting};
use crate::error::{Result, failure};
use crate::store;

/// The keys that have to change for the calibration at `output`, and the infrared camera's time offset, to be used.
pub fn needed_settings(config: &Config, output: &Path, new_offset_ms: Option<f64>) -> Vec<Setting> {
    let mut settings = Vec::new();
    if !is_in_use(config, output) {
        let output = std::path::absolute(output).unwrap_or_default();
        let name = output.strip_prefix(store::parent(&config.path)).unwrap_or(&output);
        settings.push(Setting { key: "fusion.calibration", value: name.to_string_lossy().into() });
    }
    if let Some(offset_ms) = new_offset_ms {
        settings.push(Setting { key: "cameras.infrared.time_offset_ms", value: (offset_ms as i64).into() });
    }
    settings
}

pub fn is_in_use(config: &Config, output: &Path) -> bool {
    config.fusion.calibration.as_ref().is_some_and(|named| store::is_same_file(named, output))
}

pub fn apply(config: &Config, settings: &[Setting]) -> Result<()> {
    if settings.is_empty() {
        return Ok(());
    }
    config::rewrite(&config.path, settings).map_err(|error| {
        let path = config.path.display();
        failure!("the calibration is written, but {path} is unchanged: {error}. Set {} yourself", in_words(settings))
    })
}

pub fn in_words(settings: &[Setting]) -> String {
    let settings: Vec<String> = settings.iter().map(Setting::to_string).collect();
    settings.join(" and ")
}
