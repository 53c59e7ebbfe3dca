//! Runs a job in a child process of this binary. Parsers and the builder take gigabytes, can crash, and cannot be
//! cancelled; a process can be killed, and gives all its memory back.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Progress;
use super::jobs::Job;
use crate::error::{Error, Result, failure};
use crate::sync::Shutdown;

/// Starts each line of the protocol, because libraries print on the same pipe.
pub(super) const MARK: &str = "\u{1}pitviper ";
const MAX_LINE: u64 = 16 << 20;
const LAST_WORDS: usize = 4;

#[derive(Serialize, Deserialize)]
pub(super) enum Line {
    Progress(Progress),
    Done(Result<serde_json::Value>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// The job ran to its end and says no.
    Refused(Error),
    /// SIGKILL, which is how the kernel ends a process for want of memory.
    Killed,
    Crashed(String),
    Cancelled,
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Refused(error) => error,
            Stop::Killed => failure!(
                "the worker process was killed, most likely for want of memory; stop other programs or add swap"
            ),
            Stop::Crashed(how) => failure!("the worker process {how}"),
            Stop::Cancelled => failure!("stopped before the model was ready"),
        }
    }
}

/// The caller's side of long jobs.
#[derive(Clone, Copy)]
pub struct JobControl<'a> {
    /// Absent for a command, which a signal simply ends.
    pub shutdown: Option<&'a Shutdown>,
    pub report: &'a (dyn Fn(Progress) + Sync),
}

impl<'a> JobControl<'a> {
    pub const SILENT: Self = Self::reporting(&|_| {});

    /// For a command, which a signal simply ends.
    pub const fn reporting(report: &'a (dyn Fn(Progress) + Sync)) -> Self {
        Self { shutdown: None, report }
    }

    pub fn is_cancelled(&self) -> bool {
        self.shutdown.is_some_and(Shutdown::is_requested)
    }

    pub(super) fn run<T: DeserializeOwned>(&self, job: &Job, limit: Duration) -> Result<T, Stop> {
        let broken = |error: &dyn std::fmt::Display| Stop::Refused(failure!("cannot run the worker process: {error}"));
        let request = serde_json::to_vec(job).map_err(|error| broken(&error))?;
        let (mut child, output) = spawn().map_err(|error| broken(&error))?;
        let (sender, lines) = sync_channel(64);
        let input = child.stdin.take();
        std::thread::spawn(move || {
            // A worker that dies early closes its input; its exit status tells why.
            let _ = input.map(|mut input| input.write_all(&request));
            let (mut output, mut line) = (BufReader::new(output), Vec::new());
            while output.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                if sender.send(String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned()).is_err() {
                    break;
                }
            }
        });
        let (started, mut last_words) = (Instant::now(), VecDeque::new());
        let outcome = loop {
            match lines.recv_timeout(Duration::from_millis(100)) {
                _ if self.is_cancelled() => break Some(Err(Stop::Cancelled)),
                _ if started.elapsed() > limit => {
                    break Some(Err(Stop::Crashed(format!("did not finish in {} s", limit.as_secs()))));
                }
                Ok(line) => match line.split_once(MARK).and_then(|(_, json)| serde_json::from_str(json).ok()) {
                    Some(Line::Progress(progress)) => (self.report)(progress),
                    Some(Line::Done(result)) => break Some(result.map_err(Stop::Refused)),
                    None => {
                        last_words.push_back(line.trim().chars().take(300).collect::<String>());
                        last_words.drain(..last_words.len().saturating_sub(LAST_WORDS));
                    }
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break None,
            }
        };
        if outcome.is_some() {
            let _ = child.kill();
        }
        let status = child.wait().map_err(|error| broken(&error))?;
        match outcome {
            Some(result) => serde_json::from_value(result?).map_err(|error| broken(&error)),
            // systemd signals the whole unit, so the worker may hear of a stop a moment before its parent.
            None if status.signal() == Some(15) && self.cancelled_soon() => Err(Stop::Cancelled),
            None if matches!(status.code(), Some(126 | 127)) => Err(broken(&Vec::from(last_words).join(" "))),
            None if status.signal() == Some(9) => Err(Stop::Killed),
            None => Err(Stop::Crashed(
                format!("crashed ({status}) {}", Vec::from(last_words).join(" ")).trim_end_matches([' ', '.']).into(),
            )),
        }
    }

    fn cancelled_soon(&self) -> bool {
        std::thread::sleep(Duration::from_millis(200));
        self.is_cancelled()
    }
}

fn spawn() -> std::io::Result<(std::process::Child, std::io::PipeReader)> {
    let (output, into) = std::io::pipe()?;
    // This names the running binary even after a package upgrade has replaced the file.
    let mut command = Command::new("/proc/self/exe");
    // Where the kernel cannot run the binary by itself, as under qemu-user, this names the program that can.
    if let Some(launcher) = std::env::var_os("PITVIPER_WORKER") {
        command = Command::new(launcher);
    } else {
        command.arg0("pitviper");
    }
    command.args(["worker", &std::process::id().to_string()]).env_remove("NOTIFY_SOCKET").env_remove("JOURNAL_STREAM");
    Ok((command.process_group(0).stdin(Stdio::piped()).stdout(into.try_clone()?).stderr(into).spawn()?, output))
}
