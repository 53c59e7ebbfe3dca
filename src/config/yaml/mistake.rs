//! Words the YAML reader's errors for the operator. They are told apart by their variants, never by their text.
//!
//! Many of the reader's own messages repeat the file. Only those of the variants that cannot are passed on.

use std::path::Path;

use serde_saphyr::granit_parser::ErrorKind as SyntaxError;
use serde_saphyr::{Error as YamlError, ExternalMessageSource, MessageFormatter, UserMessageFormatter};

use crate::domain::{HIDDEN, close_match};

/// An unknown key that is this like a known one is taken for a misspelling of it.
const MIN_LIKENESS: f64 = 0.7;
const MAX_KEY_BYTES: usize = 32;

/// Something that is wrong in a YAML file.
pub struct Mistake {
    /// Counted from 1.
    pub line: Option<usize>,
    /// Counted from 1.
    pub column: Option<usize>,
    /// The unknown key that the message names.
    pub misspelt_key: Option<String>,
    /// The cause, then the fix.
    pub message: String,
}

impl Mistake {
    pub fn on_line(line: Option<usize>, message: String) -> Self {
        Self { line, column: None, misspelt_key: None, message }
    }

    /// Explains an error from reading `text`. `general_fix` is the advice for an error that has no fix of its own.
    pub fn explain(text: &str, error: &YamlError, general_fix: &str) -> Self {
        let line = error.location().map(|location| location.line() as usize);
        let column = error.location().map(|location| location.column() as usize);
        let cause = error.original_error();
        if let YamlError::SerdeUnknownField { field, expected, .. } = cause {
            let guess = close_match(field, expected.iter().copied());
            let line_text = line.and_then(|line| text.lines().nth(line.checked_sub(1)?)).unwrap_or_default();
            let misspelt_key = is_meant_as_key(field, guess.unwrap_or_default(), line_text).then(|| field.clone());
            let shown = misspelt_key.as_deref().unwrap_or(HIDDEN);
            let keys = expected.join(", ");
            let suggestion = guess.map_or_else(|| ".".into(), |guess| format!("; did you mean `{guess}`?"));
            let message = format!("unknown key `{shown}`{suggestion} The keys here are: {keys}");
            return Self { line, column, misspelt_key, message };
        }
        if let YamlError::SerdeMissingField { field, .. } = cause {
            return Self::on_line(line, format!("the key `{field}` is missing; add it"));
        }

        // The reader may blame the line before a tab, or see a tab as some other mistake on the tab's own line.
        let tab_line = first_line_indented_with_tab(text, line.unwrap_or(1));
        if tab_line.is_some() && (tab_line == line || is_about_tab(cause)) {
            return Self::on_line(tab_line, "YAML does not allow tabs in indentation; use spaces".into());
        }

        let message = match explain_wrong_value(cause) {
            Some(message) => message,
            None => format!("{}. {general_fix}", safe_cause(cause)),
        };
        Self { line, column, misspelt_key: None, message: escape_control_characters(&message) }
    }

    /// The message, after the file's name and the line's number.
    pub fn in_file(&self, path: &Path) -> String {
        match self.line {
            Some(line) => format!("{}, line {line}: {}", path.display(), self.message),
            None => format!("{}: {}", path.display(), self.message),
        }
    }
}

/// Whether an unknown key can be shown. A password with a comma in it, or one with no key before it, is a key to YAML.
fn is_meant_as_key(key: &str, guess: &str, line: &str) -> bool {
    if !has_form_of_key(key) {
        return false;
    }
    let is_like_guess = strsim::normalized_damerau_levenshtein(&key.to_lowercase(), guess) >= MIN_LIKENESS;
    let is_lower_case = !key.contains(char::is_uppercase);
    let starts_entry = |entry: &str| entry.trim_start_matches([' ', '-']).starts_with(&format!("{key}:"));
    is_like_guess || (is_lower_case && line.split('{').flat_map(|part| part.split(", ")).any(starts_entry))
}

fn has_form_of_key(key: &str) -> bool {
    key.len() <= MAX_KEY_BYTES && key.chars().all(|letter| letter.is_ascii_alphabetic() || matches!(letter, '_' | '-'))
}

/// What is wrong, in words that hold nothing of the file but a key.
fn safe_cause(error: &YamlError) -> String {
    let readers_words = || UserMessageFormatter.format_message(error).to_string();
    match error {
        YamlError::Eof { .. }
        | YamlError::MultipleDocuments { .. }
        | YamlError::Unexpected { .. }
        | YamlError::InvalidScalar { .. }
        | YamlError::NullIntoString { .. }
        | YamlError::SerdeInvalidLength { .. }
        | YamlError::Budget { .. } => readers_words(),
        YamlError::DuplicateMappingKey { key: Some(key), .. } if has_form_of_key(key) => readers_words(),
        YamlError::DuplicateMappingKey { .. } => "duplicate key".into(),
        YamlError::SerdeInvalidType { expected, .. } | YamlError::SerdeInvalidValue { expected, .. } => {
            format!("this value is of the wrong kind; expected {expected}")
        }
        YamlError::NonFiniteFloat { .. } | YamlError::FloatUnderflow { .. } => "this number is out of range".into(),
        YamlError::UnknownAnchor { .. } => "a value that starts with * needs quotes, or an anchor to refer to".into(),
        YamlError::UnsupportedTag { .. } => "a value that starts with ! needs quotes".into(),
        _ => match syntax_error(error) {
            Some(SyntaxError::UnexpectedCharacter { .. }) => "a value that starts with this sign needs quotes".into(),
            Some(SyntaxError::Custom(_) | SyntaxError::InputDecoding { .. }) | None => "this cannot be read".into(),
            Some(_) => readers_words(),
        },
    }
}

fn syntax_error(error: &YamlError) -> Option<&SyntaxError> {
    let YamlError::ExternalMessage { source, .. } = error else {
        return None;
    };
    let ExternalMessageSource::Parser(syntax_error) = source.as_ref() else {
        return None;
    };
    Some(syntax_error.kind())
}

fn explain_wrong_value(error: &YamlError) -> Option<String> {
    match error {
        YamlError::InvalidScalar { ty, .. } => fix_for_type(ty).map(String::from),
        YamlError::Unexpected { expected: "sequence start", .. } => {
            Some("this must be a list; write it in brackets, as in [one, other]".into())
        }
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
    let Some(kind) = syntax_error(error) else {
        return false;
    };
    matches!(
        kind,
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
