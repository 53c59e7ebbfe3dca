//! Shows the wrong line of a file only as far as it is made of known keys and plain values.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde_json::Value;

use crate::domain::{HIDDEN, quotable};

/// At most this much of a line is shown.
const MAX_BYTES: usize = 160;
/// Besides those that end in `_file`, the keys at which a secret is written, rightly or by mistake.
const PRIVATE_KEYS: [&str; 13] = [
    "source",
    "gstreamer",
    "url",
    "username",
    "listen",
    "cameras",
    "visible",
    "infrared",
    "outputs",
    "mqtt",
    "http",
    "webhook",
    "rtsp",
];
const PUNCTUATION: [char; 7] = [' ', '\t', ',', '[', ']', '{', '}'];

/// Every key that a kind of file may have, at any depth.
pub struct KnownKeys {
    names: BTreeSet<String>,
}

impl KnownKeys {
    pub fn of<T: JsonSchema>() -> Self {
        let mut keys = Self { names: BTreeSet::new() };
        keys.add_from(schemars::schema_for!(T).as_value());
        keys
    }

    fn add_from(&mut self, schema: &Value) {
        if let Some(Value::Object(properties)) = schema.get("properties") {
            self.names.extend(properties.keys().cloned());
        }
        let members = schema.as_object().into_iter().flat_map(|members| members.values());
        let items = schema.as_array().into_iter().flatten();
        for inner in members.chain(items) {
            self.add_from(inner);
        }
    }

    pub fn contains(&self, key: &str) -> bool {
        self.names.contains(key)
    }
}

/// The safe start of `line`, without its comment. It ends in the mark if more was left out. `misspelt_key` is an
/// unknown key that may be shown.
pub fn safe_start(line: &str, keys: &KnownKeys, misspelt_key: Option<&str>) -> String {
    let mut rest = line.trim_start_matches([' ', '\t', '-']);
    // A line without a key may go on from a secret on the line before, unless it is a row of a table.
    let mut values_are_public = rest.starts_with('[') && line.trim_start().starts_with("- ");
    let up_to = |rest: &str| &line[..line.len() - rest.len()];
    loop {
        let next = rest.trim_start_matches(PUNCTUATION);
        let is_comment = next.starts_with('#') && up_to(next).ends_with(' ');
        if next.is_empty() || is_comment {
            return up_to(next).trim_end().to_owned();
        }
        let (word, after) = next.split_at(next.find(PUNCTUATION).unwrap_or(next.len()));
        let key = word.strip_suffix(':');
        let is_safe = match key {
            Some(key) => keys.contains(key) || misspelt_key == Some(key),
            None => values_are_public && quotable(word.trim_matches(['"', '\''])) != HIDDEN && ends_value(after),
        };
        if !is_safe || up_to(after).len() > MAX_BYTES {
            let shown = up_to(next);
            return format!("{}{HIDDEN}", &shown[..shown.floor_char_boundary(MAX_BYTES)]);
        }
        if let Some(key) = key {
            values_are_public = keys.contains(key) && !PRIVATE_KEYS.contains(&key) && !key.ends_with("_file");
            let value = after.trim_start();
            if !values_are_public && !value.is_empty() && !value.starts_with('{') {
                return format!("{} {HIDDEN}", up_to(after));
            }
        }
        rest = after;
    }
}

fn ends_value(after: &str) -> bool {
    let after = after.trim_start();
    after.is_empty() || after.starts_with([',', ']', '}', '#'])
}
