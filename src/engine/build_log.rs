//! Turns TensorRT's log of a build into notes and progress.
//!
//! TensorRT's logger is given only a severity and a sentence, so this file has to read its words. If they change, notes
//! are passed on as they are, and a shortage of memory may be taken for another fault of the machine.
//!
//! Locks: the log's one mutex is taken inside the logger's, and only standard output is locked inside it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::build_meter::BuildMeter;
use super::control::says_out_of_memory;
use super::progress::Progress;
use super::protocol::send_progress;
use crate::error::{Error, failure};
use crate::sync::lock;

const MAX_NOTES: usize = 12;
/// Notes that agree in this many leading characters are of one kind.
const NOTE_KIND_CHARS: usize = 48;

/// Listens to one build.
#[derive(Clone)]
pub struct BuildLog {
    heard: Arc<Mutex<Heard>>,
}

impl BuildLog {
    /// Progress is reported under the name `doing`.
    pub fn new(doing: String) -> Self {
        Self { heard: Arc::new(Mutex::new(Heard { doing, ..Heard::default() })) }
    }

    /// A listener for the builder. It passes on warnings, each kind once, and reports progress.
    pub fn listener(&self) -> impl Fn(bool, &str) + Send + use<> {
        let log = self.clone();
        move |is_warning, message| {
            let mut heard = lock(&log.heard);
            if is_warning {
                heard.on_warning(message);
            } else {
                heard.on_info(message);
            }
        }
    }

    /// Short of memory, the builder only warns that it skips kernels, and then fails for having none for some layer.
    pub fn explain(&self, error: Error) -> Error {
        match &lock(&self.heard).shortage {
            Some(warning) if !says_out_of_memory(&error.message) => failure!("{error}; before that: {warning}"),
            _ => error,
        }
    }
}

#[derive(Default)]
struct Heard {
    doing: String,
    meter: BuildMeter,
    kinds_noted: HashSet<String>,
    /// The latest warning that memory was short.
    shortage: Option<String>,
}

impl Heard {
    fn on_warning(&mut self, message: &str) {
        if says_out_of_memory(message) {
            self.shortage = Some(message.into());
        }
        let is_list_item = message.starts_with("- ");
        if is_list_item || self.kinds_noted.len() >= MAX_NOTES {
            return;
        }
        let note = match explain_harmless(message) {
            Some(explanation) => explanation.to_owned(),
            None => format!("TensorRT: {message}"),
        };
        let kind = note.chars().take(NOTE_KIND_CHARS).collect();
        let is_new_kind = self.kinds_noted.insert(kind);
        if is_new_kind {
            send_progress(Progress::Note(note));
        }
    }

    fn on_info(&mut self, message: &str) {
        if let Some(fraction) = self.meter.read(message) {
            send_progress(Progress::Step { doing: self.doing.clone(), fraction: Some(fraction) });
        }
    }
}

/// Calmer words for the warnings that nearly every model causes.
fn explain_harmless(warning: &str) -> Option<&'static str> {
    if warning.contains("INT64") {
        Some(
            "TensorRT narrows the model's INT64 constants to INT32. That is harmless, and never the cause of a failure",
        )
    } else if warning.contains("INT32") {
        Some("TensorRT clamps the model's open-ended slice bounds to INT32. That is harmless")
    } else if warning.contains("weights") {
        Some("TensorRT rounds some weights that FP16 cannot hold; the acceptance test shows whether that matters")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::control::JobError;

    #[test]
    fn a_failure_after_kernels_were_skipped_for_memory_is_a_shortage() {
        let log = BuildLog::new(String::new());
        let failed = || JobError::Failed(log.explain(failure!("Could not find any implementation for node conv")));
        assert!(!failed().is_out_of_memory());
        // As if there had been many, so that the warning is not printed.
        lock(&log.heard).kinds_noted = (0..MAX_NOTES).map(|kind| kind.to_string()).collect();
        log.listener()(true, "Tactic Device request: 600MB Available: 302MB. Device memory is insufficient to use it.");
        assert!(failed().is_out_of_memory());
    }
}
