//! The rig's settings for a report. The file's own text is never copied: a secret may stand anywhere in it.

use serde_json::Value;

use crate::config::Config;
use crate::domain::HIDDEN;

/// The keys whose values are one of a few fixed words. Any other text is the operator's own, and is left out.
const CHOICE_KEYS: [&str; 13] = [
    "backend",
    "family",
    "favour",
    "flip",
    "format",
    "layout",
    "memory",
    "mode",
    "polarity",
    "precision",
    "sensor",
    "telemetry",
    "thermal",
];

/// One line for each key that has a value, defaults included.
pub fn describe(config: &Config) -> String {
    let mut lines = Vec::new();
    for (camera, settings) in config.cameras() {
        lines.push(format!("the {camera} camera is {}", settings.resolved));
    }
    add_lines(&mut lines, "", &serde_json::to_value(config).unwrap_or_default());
    lines.join("\n")
}

fn add_lines(lines: &mut Vec<String>, path: &str, value: &Value) {
    let is_choice = path.rsplit('.').next().is_some_and(|key| CHOICE_KEYS.contains(&key));
    let text = match value {
        Value::Null => return,
        Value::Object(section) => {
            for (key, value) in section {
                add_lines(lines, format!("{path}.{key}").trim_start_matches('.'), value);
            }
            return;
        }
        Value::Array(items) if !items.iter().all(Value::is_number) => format!("a list of {}", items.len()),
        Value::String(word) if is_choice => word.clone(),
        Value::String(_) => HIDDEN.into(),
        Value::Array(_) | Value::Bool(_) | Value::Number(_) => value.to_string(),
    };
    lines.push(format!("{path}: {text}"));
}
