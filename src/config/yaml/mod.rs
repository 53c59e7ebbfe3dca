//! Reads a YAML file, and turns every kind of mistake in it into the file, the line, the cause and the fix.

mod key_line;
mod mistake;

use std::io::ErrorKind;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

pub use mistake::Mistake;

use super::validation::{Checked, Problem};
use crate::error::{Error, Result, bad_input};
use crate::store;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// An error quotes at most this much of the wrong line.
const MAX_QUOTED_BYTES: usize = 160;
const GENERAL_FIX: &str = "Check the indentation and the form of the value against configs/rig.yaml";

/// How errors speak of a kind of file.
pub struct FileKind {
    /// Such as "rig file".
    pub name: &'static str,
    /// The fix for a file that is missing or empty.
    pub how_to_get: &'static str,
}

/// Reads the file, and lets `complete` check and finish the value.
pub fn load<T: DeserializeOwned>(path: &Path, kind: &FileKind, complete: impl FnOnce(&mut T) -> Checked) -> Result<T> {
    let text = read_text(path, kind)?;
    let mut value = match serde_saphyr::from_str(&text) {
        Ok(value) => value,
        Err(error) => {
            let mistake = Mistake::explain(&text, &error, GENERAL_FIX);
            return Err(with_quoted_line(&mistake, path, &text));
        }
    };
    if let Err(Problem { key, message }) = complete(&mut value) {
        let mistake = Mistake { line: key_line::find(&text, &key), message: format!("`{key}`: {message}") };
        return Err(with_quoted_line(&mistake, path, &text));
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
        _ => bad_input!("cannot read the {name} {}: {error}", path.display()),
    })?;
    let has_only_comments = text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'));
    if has_only_comments {
        return Err(bad_input!("the {name} {} is empty. {how_to_get}", path.display()));
    }
    Ok(text)
}

/// The error for a mistake, with the wrong line below it. A line number past the end of the text is left out.
fn with_quoted_line(mistake: &Mistake, path: &Path, text: &str) -> Error {
    for (number, line) in (1..).zip(text.lines()) {
        if mistake.line == Some(number) {
            let quoted = &line[..line.floor_char_boundary(MAX_QUOTED_BYTES)];
            return bad_input!("{}\n  {number} | {quoted}", mistake.in_file(path));
        }
    }
    bad_input!("{}: {}", path.display(), mistake.message)
}
