//! How a worker process answers its parent: one line of JSON on standard output for each message.

use serde::{Deserialize, Serialize};

use super::progress::Progress;
use crate::error::Result;
use crate::process::stdout;

/// Starts each message, because libraries print on the same pipe.
const PREFIX: &str = "\u{1}pitviper ";

/// A worker sends `Begun`, any number of `Progress` messages, and then one `Done`.
#[derive(Serialize, Deserialize)]
pub enum WorkerMessage {
    /// It has its job, and has not yet touched the model.
    Begun,
    Progress(Progress),
    Done(Result<serde_json::Value>),
}

impl WorkerMessage {
    /// The message in a line of a worker's output, or `None` if a library printed the line.
    pub fn parse(line: &str) -> Option<Self> {
        let (_, json) = line.split_once(PREFIX)?;
        serde_json::from_str(json).ok()
    }

    pub fn send(&self) {
        let json = serde_json::to_string(self).unwrap_or_default();
        // With the parent gone there is nobody to tell, and the kernel is about to end this process.
        let _ = stdout::write(format!("{PREFIX}{json}\n").as_bytes());
    }
}

/// Reports progress from inside a worker.
pub fn send_progress(progress: Progress) {
    WorkerMessage::Progress(progress).send();
}
