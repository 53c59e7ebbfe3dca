//! Reads a YAML file, and turns every kind of mistake in it into the file, the line, the cause and the fix.

use std::ops::RangeInclusive;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{Event, Parser};

use crate::domain::nearest;
use crate::error::{Error, Result, bad_input};
use crate::store;

const MAX_BYTES: u64 = 1 << 20;
const MAX_NAME: usize = 64;

/// A value that is well-formed but wrong.
pub struct Problem {
    /// The path of keys and list positions, such as `zones.0.name`.
    key: String,
    message: String,
}

pub type Checked = Result<(), Problem>;

impl Problem {
    pub fn at(key: &str, message: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into() }
    }

    pub fn under(self, section: &str) -> Self {
        Self { key: format!("{section}.{}", self.key).trim_end_matches('.').into(), ..self }
    }
}

pub fn is_host_name(host: &str) -> bool {
    (1..=253).contains(&host.len()) && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

pub fn in_range<T: PartialOrd + std::fmt::Display>(
    key: &str,
    value: impl Into<Option<T>>,
    range: RangeInclusive<T>,
) -> Checked {
    match value.into() {
        Some(value) if !range.contains(&value) => Err(Problem::at(
            key,
            format!("{value} is out of range; write a value from {} to {}", range.start(), range.end()),
        )),
        _ => Ok(()),
    }
}

/// A section with nothing under it, as when its keys are commented out, has its defaults.
pub fn or_default<'de, D: serde::Deserializer<'de>, T: serde::Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    <Option<T> as serde::Deserialize>::deserialize(from).map(Option::unwrap_or_default)
}

/// Names end up in MQTT topics and journal fields.
pub fn check_name(key: &str, name: &str) -> Checked {
    if name.trim().is_empty()
        || name.chars().count() > MAX_NAME
        || name.contains(|c: char| c.is_control() || "/+#".contains(c))
    {
        return Err(Problem::at(
            key,
            format!("{name:?} cannot be used; write 1 to {MAX_NAME} characters, without / + or #"),
        ));
    }
    Ok(())
}

/// `what` names the kind of file, and `missing` says how to get one.
pub fn load<T: DeserializeOwned>(
    path: &Path,
    what: &str,
    missing: &str,
    complete: impl FnOnce(&mut T) -> Checked,
) -> Result<T> {
    let text = store::read_text(path, MAX_BYTES).map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => bad_input!("the {what} {} does not exist. {missing}", path.display()),
        _ => bad_input!("cannot read the {what} {}: {error}", path.display()),
    })?;
    if text.lines().all(|line| line.trim().is_empty() || line.trim().starts_with('#')) {
        return Err(bad_input!("the {what} {} is empty. {missing}", path.display()));
    }
    let mut value = serde_saphyr::from_str(&text).map_err(|error| explain(path, &text, &error))?;
    complete(&mut value).map_err(|Problem { key, message }| {
        located(path, &text, line_of(&text, &key), &format!("`{key}`: {message}"))
    })?;
    Ok(value)
}

fn located(path: &Path, text: &str, line: Option<usize>, message: &str) -> Error {
    match line.and_then(|line| Some((line, text.lines().nth(line.checked_sub(1)?)?))) {
        Some((line, source)) => bad_input!(
            "{}, line {line}: {message}\n  {line} | {}",
            path.display(),
            &source[..source.floor_char_boundary(160)]
        ),
        None => bad_input!("{}: {message}", path.display()),
    }
}

fn explain(path: &Path, text: &str, error: &serde_saphyr::Error) -> Error {
    use serde_saphyr::Error::{SerdeMissingField, SerdeUnknownField};
    let line = error.location().map(|location| location.line() as usize);
    // The reader may blame the line before a tab.
    let mut from_there = (1..).zip(text.lines()).skip(line.unwrap_or(1).saturating_sub(1));
    let tabbed = from_there.find(|(_, source)| source.trim_start_matches(' ').starts_with('\t')).map(|(line, _)| line);
    let message = match error.without_snippet() {
        SerdeUnknownField { field, expected, .. } => {
            let guess = nearest(field, expected.iter().copied()).unwrap_or_default();
            format!("unknown key `{field}`; did you mean `{guess}`? The keys here are: {}", expected.join(", "))
        }
        SerdeMissingField { field, .. } => format!("the key `{field}` is missing; add it"),
        other if tabbed.is_some() && (tabbed == line || other.to_string().contains("tab")) => {
            return located(path, text, tabbed, "YAML does not allow tabs in indentation; use spaces");
        }
        other => {
            let text = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
            let wanted = match cause.strip_prefix("invalid ").unwrap_or_default() {
                "f32" | "f64" | "floating point" => {
                    "this is not a number; write one such as 0.25, with a point and no unit"
                }
                "u16" | "u32" | "u64" | "usize" => "this is not a whole number of 0 or more; write one, with no unit",
                "boolean" => "write true or false here",
                _ if cause.contains("write") => cause,
                _ => &format!("{cause}. Check the indentation and the form of the value against configs/rig.yaml"),
            };
            wanted.to_owned()
        }
    };
    located(path, text, line, &message)
}

/// The line of `key`, or else of the nearest section around it.
fn line_of(text: &str, key: &str) -> Option<usize> {
    /// Each open collection: whether it is a mapping, how many nodes it has had, and its current key or position.
    struct Open(bool, usize, String);
    let (mut open, mut best) = (Vec::<Open>::new(), (0, None));
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let starts = match event {
            Event::MappingStart { .. } => Some(true),
            Event::SequenceStart { .. } => Some(false),
            Event::Scalar { .. } | Event::Alias { .. } => None,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        if let Some(Open(mapping, nodes, current)) = open.last_mut() {
            match &event {
                Event::Scalar { value, .. } if *mapping && *nodes % 2 == 0 => *current = value.to_string(),
                _ if !*mapping => *current = nodes.to_string(),
                _ => {}
            }
            *nodes += 1;
        }
        if open.len() > best.0
            && open.len() <= key.split('.').count()
            && open.iter().zip(key.split('.')).all(|(open, part)| open.2 == part)
        {
            best = (open.len(), Some(span.start.line()));
        }
        open.extend(starts.map(|mapping| Open(mapping, 0, String::new())));
    }
    best.1
}
