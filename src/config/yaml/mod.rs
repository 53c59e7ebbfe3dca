//! Reads a YAML file, and turns every kind of mistake in it into the file, the line, the cause and the fix.
//!
//! Any text of the file may be a secret in the wrong place, so an error repeats only what is known to be none.

mod edit;
mod excerpt;
mod key_line;
mod mistake;
mod outline;

use std::io::ErrorKind;
use std::path::Path;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

pub use edit::{scalar_text, set};
use excerpt::KnownKeys;
pub use mistake::Mistake;

use super::validation::{Checked, InvalidValue};
use crate::domain::HIDDEN;
use crate::error::{Blame, Error, Result, bad_input};
use crate::store;

pub const MAX_FILE_BYTES: u64 = 1 << 20;
const GENERAL_FIX: &str = "Check the indentation and the form of the value against configs/rig.yaml";

/// How errors speak of a kind of file.
pub struct FileKind {
    /// Such as "rig file".
    pub name: &'static str,
    /// The fix for a file that is missing or empty.
    pub how_to_get: &'static str,
}

/// Reads the file, and lets `complete` check and finish the value.
pub fn load<T: DeserializeOwned + JsonSchema>(
    path: &Path,
    kind: &FileKind,
    complete: impl FnOnce(&mut T) -> Checked,
) -> Result<T> {
    let text = read_text(path, kind)?;
    let mut value = match serde_saphyr::from_str(&text) {
        Ok(value) => value,
        Err(error) => {
            let mistake = Mistake::explain(&text, &error, GENERAL_FIX);
            let message = with_excerpt(&mistake, path, &text, &KnownKeys::of::<T>());
            return Err(Error { blame: Blame::Input, message });
        }
    };
    if let Err(InvalidValue { key, message, blame }) = complete(&mut value) {
        let mistake = Mistake::on_line(key_line::find(&text, &key), format!("`{key}`: {message}"));
        let message = with_excerpt(&mistake, path, &text, &KnownKeys::of::<T>());
        return Err(Error { blame, message });
    }
    Ok(value)
}

/// For `deserialize_with`: a section with nothing under it, as when its keys are commented out, has its defaults.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    let section = Option::<T>::deserialize(deserializer)?;
    Ok(section.unwrap_or_default())
}

fn read_text(path: &Path, kind: &FileKind) -> Result<String> {
    let FileKind { name, how_to_get } = kind;
    let text = store::read_text(path, MAX_FILE_BYTES).map_err(|error| match error.kind() {
        ErrorKind::NotFound => bad_input!("the {name} {} does not exist. {how_to_get}", path.display()),
        _ => Error::unreadable(
            format!("the {name} {}", path.display()),
            &error,
            "Name a text file that this user may read",
        ),
    })?;
    let has_only_comments = text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'));
    if has_only_comments {
        return Err(bad_input!("the {name} {} is empty. {how_to_get}", path.display()));
    }
    Ok(text)
}

/// The mistake, with the safe start of the wrong line below it. Where the rest of the line is left out, its column and
/// its key are given instead. A line number past the end of the text is left out.
fn with_excerpt(mistake: &Mistake, path: &Path, text: &str, keys: &KnownKeys) -> String {
    let Some((number, line)) = (1..).zip(text.lines()).find(|(number, _)| mistake.line == Some(*number)) else {
        return format!("{}: {}", path.display(), mistake.message);
    };
    let excerpt = excerpt::safe_start(line, keys, mistake.misspelt_key.as_deref());
    let mut message = format!("{}\n  {number} | {excerpt}", mistake.in_file(path));
    if excerpt.ends_with(HIDDEN) {
        message += "\n  What may hold a secret is not shown";
        if let Some(column) = mistake.column {
            message += &format!("; see column {column}");
            let key = key_line::key_at(text, number, |key| keys.contains(key));
            if !key.is_empty() {
                message += &format!(", near `{key}`");
            }
        }
    }
    message
}
