//! Words the YAML reader's errors for the operator. They are told apart by their variants, never by their text.

use std::path::Path;

use serde_saphyr::granit_parser::ErrorKind as SyntaxError;
use serde_saphyr::{Error as YamlError, ExternalMessageSource, MessageFormatter, UserMessageFormatter};

use crate::domain::nearest;

/// Something that is wrong in a YAML file.
pub struct Mistake {
    /// Counted from 1.
    pub line: Option<usize>,
    /// The cause, then the fix.
    pub message: String,
}

impl Mistake {
    /// Explains an error from reading `text`. `general_fix` is the advice for an error that has no fix of its own.
    pub fn explain(text: &str, error: &YamlError, general_fix: &str) -> Self {
        let line = error.location().map(|location| location.line() as usize);
        let cause = error.original_error();
        if let Some(message) = explain_wrong_key(cause) {
            return Self { line, message };
        }

        // The reader may blame the line before a tab, or see a tab as some other mistake on the tab's own line.
        let tab_line = first_line_indented_with_tab(text, line.unwrap_or(1));
        if tab_line.is_some() && (tab_line == line || is_about_tab(cause)) {
            return Self { line: tab_line, message: "YAML does not allow tabs in indentation; use spaces".into() };
        }

        let message = match explain_wrong_value(cause) {
            Some(message) => message,
            None => format!("{}. {general_fix}", UserMessageFormatter.format_message(cause)),
        };
        Self { line, message: escape_control_characters(&message) }
    }

    /// The message, after the file's name and the line's number.
    pub fn in_file(&self, path: &Path) -> String {
        match self.line {
            Some(line) => format!("{}, line {line}: {}", path.display(), self.message),
            None => format!("{}: {}", path.display(), self.message),
        }
    }
}

fn explain_wrong_key(error: &YamlError) -> Option<String> {
    match error {
        YamlError::SerdeUnknownField { field, expected, .. } => {
            let guess = nearest(field, expected.iter().copied()).unwrap_or_default();
            let keys = expected.join(", ");
            Some(format!("unknown key `{field}`; did you mean `{guess}`? The keys here are: {keys}"))
        }
        YamlError::SerdeMissingField { field, .. } => Some(format!("the key `{field}` is missing; add it")),
        _ => None,
    }
}

fn explain_wrong_value(error: &YamlError) -> Option<String> {
    match error {
        YamlError::InvalidScalar { ty, .. } => fix_for_type(ty).map(String::from),
        // This is how the project's own `Deserialize` code, such as `word_enum!`, reports. Its text has the fix.
        YamlError::Message { msg, .. } => Some(msg.clone()),
        _ => None,
    }
}

/// `wanted_type` is the reader's identifier for the type that a value failed to parse as.
fn fix_for_type(wanted_type: &str) -> Option<&'static str> {
    match wanted_type {
        "f32" | "f64" | "floating point" => {
            Some("this is not a number; write one such as 0.25, with a point and no unit")
        }
        "u16" | "u32" | "u64" | "usize" => Some("this is not a whole number of 0 or more; write one, with no unit"),
        "boolean" => Some("write true or false here"),
        _ => None,
    }
}

fn is_about_tab(error: &YamlError) -> bool {
    let YamlError::ExternalMessage { source, .. } = error else {
        return false;
    };
    let ExternalMessageSource::Parser(syntax_error) = source.as_ref() else {
        return false;
    };
    matches!(
        syntax_error.kind(),
        SyntaxError::TabNotAllowed
            | SyntaxError::TabInIndentation
            | SyntaxError::TabInBlockIndentation
            | SyntaxError::TabAtBlockScalarStart
            | SyntaxError::TabInPlainScalar
    )
}

/// The search starts at line `from`. Both numbers are counted from 1.
fn first_line_indented_with_tab(text: &str, from: usize) -> Option<usize> {
    for (number, line) in (1..).zip(text.lines()) {
        if number >= from && line.trim_start_matches(' ').starts_with('\t') {
            return Some(number);
        }
    }
    None
}

/// A message may repeat a value from the file, which must not be able to steer the terminal or forge a log line.
fn escape_control_characters(message: &str) -> String {
    let mut escaped = String::new();
    for character in message.chars() {
        let is_unicode_line_break = matches!(character, '\u{2028}' | '\u{2029}');
        if character.is_control() || is_unicode_line_break {
            escaped.extend(character.escape_debug());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
