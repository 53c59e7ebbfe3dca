//! Runs a program for a limited time, and keeps a limited amount of what it prints.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::domain::Timestamp;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A process that is stuck in a driver does not end even when it is killed.
const KILL_PATIENCE: Duration = Duration::from_secs(2);
/// A program that prints more is stopped.
const MAX_PRINTED_BYTES: u64 = 16 << 20;
/// Of longer output, this much is kept from each end.
const KEPT_BYTES: usize = 24 << 10;

/// How a step ended.
pub enum Ending {
    Passed,
    Failed(String),
    Skipped(&'static str),
}

impl std::fmt::Display for Ending {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Passed => formatter.write_str("ok"),
            Self::Failed(how) => write!(formatter, "FAILED ({how})"),
            Self::Skipped(why) => write!(formatter, "skipped, because {why}"),
        }
    }
}

/// How a step ended, and what it printed.
pub struct Outcome {
    pub ending: Ending,
    /// Standard output and standard error together.
    pub output: String,
}

/// `while_waiting` is called many times a second.
pub fn run(command: &mut Command, limit: Duration, while_waiting: impl Fn()) -> Outcome {
    try_to_run(command, limit, while_waiting).unwrap_or_else(|error| Outcome {
        ending: Ending::Failed(format!("it could not be run: {error}")),
        output: String::new(),
    })
}

fn try_to_run(command: &mut Command, limit: Duration, while_waiting: impl Fn()) -> io::Result<Outcome> {
    // A pipe would stay open for as long as any process that the child has left behind.
    let printed = File::from(rustix::fs::memfd_create("printed", rustix::fs::MemfdFlags::CLOEXEC)?);
    command.stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(printed.try_clone()?);
    let mut child = command.env_remove("JOURNAL_STREAM").env_remove("NOTIFY_SOCKET").spawn()?;
    let started = Timestamp::now();
    let ending = loop {
        match child.try_wait()? {
            Some(status) if status.success() => break Ending::Passed,
            Some(status) => break Ending::Failed(status.to_string()),
            None if started.elapsed() > limit => break stop(&mut child, format!("after {} s", limit.as_secs())),
            None if printed.metadata()?.len() > MAX_PRINTED_BYTES => break stop(&mut child, "for its output".into()),
            None => while_waiting(),
        }
        std::thread::sleep(POLL_INTERVAL);
    };
    Ok(Outcome { ending, output: shortened(&read_all(&printed)?) })
}

fn stop(child: &mut Child, why: String) -> Ending {
    let _ = child.kill();
    let killed = Timestamp::now();
    while matches!(child.try_wait(), Ok(None)) && killed.elapsed() < KILL_PATIENCE {
        std::thread::sleep(POLL_INTERVAL);
    }
    Ending::Failed(format!("it was stopped {why}"))
}

fn read_all(file: &File) -> io::Result<String> {
    let length = file.metadata()?.len();
    let mut bytes = vec![0; length.min(MAX_PRINTED_BYTES) as usize];
    file.read_exact_at(&mut bytes, 0)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(if length > MAX_PRINTED_BYTES { whole_lines(&text).into() } else { text.into() })
}

/// Only whole lines are kept, because half of an address would not be known for one, and its password not hidden.
fn shortened(text: &str) -> String {
    if text.len() <= 2 * KEPT_BYTES {
        return text.into();
    }
    let start = whole_lines(&text[..text.floor_char_boundary(KEPT_BYTES)]);
    let (_, end) = text[text.floor_char_boundary(text.len() - KEPT_BYTES)..].split_once('\n').unwrap_or_default();
    format!("{start}\n(lines left out)\n{end}")
}

fn whole_lines(text: &str) -> &str {
    let (lines, _unfinished) = text.rsplit_once('\n').unwrap_or_default();
    lines
}
