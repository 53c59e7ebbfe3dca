//! A listing describes one part of the interface, with one fact on each line. A later release may only add lines.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{PATIENCE, binary, run};

pub type Listing = BTreeSet<String>;

/// Longer than the simulated scene, so that a recording sees all that happens in it.
const RECORDING_TIME: Duration = Duration::from_secs(30);

/// Objects whose keys come and go with the machine's load.
const VARYING_KEYS: [&str; 2] = ["drops", "output_drops"];

pub fn stored(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/release-1").join(file)
}

pub fn read_stored(file: &str) -> String {
    std::fs::read_to_string(stored(file)).unwrap()
}

/// The folder to which listings are written in place of being compared.
fn recording_folder() -> Option<PathBuf> {
    std::env::var_os("PITVIPER_RECORD").map(PathBuf::from)
}

/// The lines of the stored `file` that `current` lacks. A field that was null may have any type.
fn missing(file: &str, current: &Listing) -> Vec<String> {
    let recorded = read_stored(file);
    assert!(!recorded.is_empty(), "{file} is empty");
    let is_kept = |line: &str| match line.strip_suffix(": null") {
        Some(field) => current.iter().any(|other| other.starts_with(&format!("{field}: "))),
        None => current.contains(line),
    };
    recorded.lines().filter(|line| !is_kept(line)).map(str::to_owned).collect()
}

#[track_caller]
pub fn assert_kept(file: &str, current: &Listing) {
    if let Some(folder) = recording_folder() {
        let text: String = current.iter().map(|line| format!("{line}\n")).collect();
        std::fs::write(folder.join(file), text).unwrap();
        return;
    }
    let missing = missing(file, current);
    assert!(missing.is_empty(), "these lines of {file} do not hold: {missing:#?}");
}

/// For a running daemon, which shows some facts only at times: gathers them until none is missing.
#[track_caller]
pub fn assert_kept_over_time(file: &str, mut observe: impl FnMut() -> Listing) {
    let began = Instant::now();
    let mut current = Listing::new();
    loop {
        current.extend(observe());
        let done = match recording_folder() {
            Some(_) => began.elapsed() > RECORDING_TIME,
            None => began.elapsed() > PATIENCE || missing(file, &current).is_empty(),
        };
        if done {
            return assert_kept(file, &current);
        }
        std::thread::sleep(Duration::from_millis(500));
    }
}

fn child_path(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

/// Adds `path: type` for `value` and for everything in it.
pub fn add_fields(listing: &mut Listing, path: &str, value: &Value) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    listing.insert(format!("{path}: {kind}"));
    if VARYING_KEYS.iter().any(|key| path.ends_with(key)) {
        return;
    }
    for item in value.as_array().into_iter().flatten() {
        add_fields(listing, &format!("{path}[]"), item);
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        add_fields(listing, &child_path(path, key), field);
    }
}

/// What the binary's own JSON Schema says: `path: type`, `path = word` and `path is required`.
pub fn of_schema(name: &str) -> Listing {
    let schema: Value = serde_json::from_str(&run(Command::new(binary()).args(["generate", name]))).unwrap();
    let mut listing = Listing::new();
    add_schema(&mut listing, "", &schema, &schema);
    listing.remove(": object");
    listing
}

/// A schema keyword holds one value or a list of them.
fn one_or_many(keyword: &Value) -> &[Value] {
    match keyword {
        Value::Null => &[],
        Value::Array(values) => values,
        value => std::slice::from_ref(value),
    }
}

fn strings(keyword: &Value) -> impl Iterator<Item = &str> {
    one_or_many(keyword).iter().filter_map(Value::as_str)
}

fn add_schema(listing: &mut Listing, path: &str, schema: &Value, root: &Value) {
    for reference in strings(&schema["$ref"]) {
        add_schema(listing, path, root.pointer(reference.trim_start_matches('#')).unwrap(), root);
    }
    for alternative in one_or_many(&schema["anyOf"]).iter().chain(one_or_many(&schema["oneOf"])) {
        add_schema(listing, path, alternative, root);
    }
    for kind in strings(&schema["type"]).filter(|&kind| kind != "null") {
        listing.insert(format!("{path}: {kind}"));
    }
    for word in strings(&schema["enum"]).chain(strings(&schema["const"])) {
        listing.insert(format!("{path} = {word}"));
    }
    for key in strings(&schema["required"]) {
        listing.insert(format!("{} is required", child_path(path, key)));
    }
    for item in one_or_many(&schema["items"]) {
        add_schema(listing, &format!("{path}[]"), item, root);
    }
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        add_schema(listing, &child_path(path, key), property, root);
    }
}
