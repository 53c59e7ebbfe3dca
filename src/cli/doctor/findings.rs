//! The list of what `doctor` has found, and its two printed forms.

use std::fmt::Display;

use serde::Serialize;
use serde_json::{Value, json};

use crate::domain::{redact, word_enum};
use crate::error::Result;

const LEVEL_WIDTH: usize = 8;
const SUBJECT_WIDTH: usize = 11;
/// The column at which a finding's text starts: after the level and the subject, each with a space behind it.
const TEXT_COLUMN: usize = LEVEL_WIDTH + 1 + SUBJECT_WIDTH + 1;

word_enum! {
    /// How serious a finding is. Only a failure changes the exit status.
    Level {
        Ok = "ok",
        Warning = "warning",
        Failure = "failure",
    }
}

#[derive(Serialize)]
struct Finding {
    subject: &'static str,
    level: Level,
    /// For anything but `ok`, it ends with the fix.
    text: String,
}

/// The findings, in the order in which they are printed.
#[derive(Default)]
pub struct Findings {
    list: Vec<Finding>,
}

impl Findings {
    /// Passwords in `text` are hidden.
    pub fn add(&mut self, subject: &'static str, level: Level, text: impl Display) {
        let text = redact(&text.to_string());
        self.list.push(Finding { subject, level, text });
    }

    /// Adds the text as `ok`, or the error at `error_level`.
    pub fn add_result(&mut self, subject: &'static str, error_level: Level, result: Result<String>) {
        match result {
            Ok(text) => self.add(subject, Level::Ok, text),
            Err(error) => self.add(subject, error_level, error),
        }
    }

    pub fn failure_count(&self) -> usize {
        self.list.iter().filter(|finding| finding.level == Level::Failure).count()
    }

    pub fn as_json(&self) -> Value {
        json!({ "ok": self.failure_count() == 0, "findings": self.list })
    }

    pub fn as_text(&self) -> String {
        let line_break = format!("\n{}", " ".repeat(TEXT_COLUMN));
        let mut table = String::new();
        for Finding { subject, level, text } in &self.list {
            let text = text.replace('\n', &line_break);
            table += &format!("{level:<LEVEL_WIDTH$} {subject:<SUBJECT_WIDTH$} {text}\n");
        }
        table
    }
}
