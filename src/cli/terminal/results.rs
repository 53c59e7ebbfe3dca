//! A command's results, on standard output.

use std::fmt::Display;
use std::io::ErrorKind;

use serde::Serialize;

use crate::error::{Result, failure};
use crate::process::stdout;

/// The columns that a row's label takes.
const LABEL_WIDTH: usize = 13;

/// Writes a line of results. `false` means that the reader has gone, which is no error.
pub fn print(text: impl Display) -> Result<bool> {
    let line = format!("{text}\n");
    match stdout::write(line.as_bytes()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(failure!("cannot write to standard output: {error}")),
    }
}

/// Prints `value` as indented JSON.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).map_err(|error| failure!("{error}"))?;
    print(json)?;
    Ok(())
}

/// Prints `value` if the command was given `--json`, and else `text` for a person.
pub fn report(json: bool, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
    if json {
        return print_json(value);
    }
    // Names from models and devices must not be able to steer the terminal.
    let printable = text().replace(|character: char| character.is_control() && character != '\n', " ");
    print(printable.trim_end())?;
    Ok(())
}

/// A labelled line of a report; further lines of `value` line up under its first.
pub fn row(label: &str, value: impl Display) -> String {
    let line_break = format!("\n{}", " ".repeat(LABEL_WIDTH));
    let value = value.to_string().replace('\n', &line_break);
    format!("{label:<LABEL_WIDTH$}{value}\n")
}
