//! Runs a job in a child process of this binary. Parsers and the builder take gigabytes, can crash, and cannot be
//! cancelled; a process can be killed, and gives all its memory back.

use std::fmt::Display;
use std::io::{BufRead, BufReader, PipeReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use rustix::process::Signal;
use serde::de::DeserializeOwned;

use super::control::{JobControl, JobError};
use super::ending;
use super::jobs::WorkerJob;
use super::protocol::WorkerMessage;
use crate::domain::Timestamp;
use crate::error::failure;
use crate::sync;

/// Where the kernel cannot run the binary by itself, as under qemu-user, this variable names a program that can.
pub const LAUNCHER_VARIABLE: &str = "PITVIPER_WORKER";

const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_QUEUED_LINES: usize = 64;
/// How often cancellation and the time limit are checked while the worker prints nothing.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// systemd signals the whole unit, so the worker may hear of a stop this much before its parent.
const STOP_GRACE: Duration = Duration::from_millis(200);
/// How much of what libraries print is quoted in the report of a crash.
const TAIL_LINES: usize = 4;
const TAIL_LINE_CHARS: usize = 300;
/// The exit statuses by which a shell or the dynamic loader says that it could not run a program.
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// Runs `job` in a new worker and waits for its answer. The process has ended when this returns.
pub fn run<T: DeserializeOwned>(job: &WorkerJob, control: JobControl) -> Result<T, JobError> {
    let request = serde_json::to_vec(job).map_err(cannot_run)?;
    let mut worker = WorkerProcess::start(request)?;
    let outcome = worker.watch(control, job.time_limit());
    if outcome.is_some() {
        let _ = worker.child.kill();
    }
    let status = worker.child.wait().map_err(cannot_run)?;
    match outcome {
        Some(answer) => serde_json::from_value(answer?).map_err(cannot_run),
        None => Err(worker.explain_exit(status, control)),
    }
}

fn cannot_run(reason: impl Display) -> JobError {
    JobError::Failed(failure!("cannot run the worker process: {reason}"))
}

/// A worker, as its parent sees it.
struct WorkerProcess {
    child: Child,
    /// Its standard output and standard error together. The channel closes when they do.
    lines: Receiver<String>,
    /// The last few lines that were not messages, oldest first.
    tail: Vec<String>,
    has_begun: bool,
}

impl WorkerProcess {
    fn start(request: Vec<u8>) -> Result<Self, JobError> {
        let (output, output_writer) = std::io::pipe().map_err(cannot_run)?;
        let mut child = spawn_child(output_writer).map_err(cannot_run)?;
        let input = child.stdin.take();
        let (sender, lines) = sync_channel(MAX_QUEUED_LINES);
        let thread = sync::spawn("worker-pipes", move || {
            write_request(input, &request);
            forward_lines(output, &sender);
        });
        if let Err(error) = thread {
            let _ = child.kill();
            let _ = child.wait();
            return Err(JobError::Failed(error));
        }
        Ok(Self { child, lines, tail: Vec::new(), has_begun: false })
    }

    /// Passes on progress until the job's outcome is known. `None` means that the worker ended without an answer.
    fn watch(&mut self, control: JobControl, limit: Duration) -> Option<Result<serde_json::Value, JobError>> {
        let started = Timestamp::now();
        loop {
            let received = self.lines.recv_timeout(POLL_INTERVAL);
            if control.is_cancelled() {
                return Some(Err(JobError::Cancelled));
            }
            if started.elapsed() > limit {
                let how = format!("did not finish in {} s", limit.as_secs());
                return Some(Err(JobError::Interrupted(how)));
            }
            let line = match received {
                Ok(line) => line,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return None,
            };
            match WorkerMessage::parse(&line) {
                Some(WorkerMessage::Begun) => self.has_begun = true,
                Some(WorkerMessage::Progress(progress)) => (control.report)(progress),
                Some(WorkerMessage::Done(answer)) => return Some(answer.map_err(JobError::Failed)),
                None => self.add_to_tail(&line),
            }
        }
    }

    fn add_to_tail(&mut self, line: &str) {
        if self.tail.len() == TAIL_LINES {
            self.tail.remove(0);
        }
        self.tail.push(line.trim().chars().take(TAIL_LINE_CHARS).collect());
    }

    /// Says why the worker ended without an answer.
    fn explain_exit(&self, status: ExitStatus, control: JobControl) -> JobError {
        if status.signal() == Some(Signal::TERM.as_raw()) {
            control.sleep(STOP_GRACE);
            if control.is_cancelled() {
                return JobError::Cancelled;
            }
        }
        let tail = self.tail.join(" ");
        if matches!(status.code(), Some(CANNOT_EXECUTE | NOT_FOUND)) {
            return cannot_run(tail);
        }
        match ending::explain(status, &tail) {
            // The kernel ends a program in this way when it has no memory to start it in.
            JobError::Crashed { how, .. } if !self.has_begun => {
                JobError::Interrupted(format!("{how} as it started. Start again; if it recurs, check the free memory"))
            }
            explained => explained,
        }
    }
}

/// A command that runs this very program.
pub fn own_program() -> Command {
    if let Some(launcher) = std::env::var_os(LAUNCHER_VARIABLE) {
        return Command::new(launcher);
    }
    // This names the running binary even after a package upgrade has replaced the file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("pitviper");
    command
}

/// Starts the process. This process's copies of `output` are closed on return, so that the pipe ends with the child.
fn spawn_child(output: std::io::PipeWriter) -> std::io::Result<Child> {
    own_program()
        .args(["worker", &std::process::id().to_string()])
        .env_remove("NOTIFY_SOCKET")
        .env_remove("JOURNAL_STREAM")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(output.try_clone()?)
        .stderr(output)
        .spawn()
}

/// Writes the job and closes the worker's input.
fn write_request(input: Option<ChildStdin>, request: &[u8]) {
    if let Some(mut input) = input {
        // A worker that dies early closes its input; its exit status tells why.
        let _ = input.write_all(request);
    }
}

/// Sends on each line of `output`, until it ends or nobody listens.
fn forward_lines(output: PipeReader, sender: &SyncSender<String>) {
    let mut output = BufReader::new(output);
    loop {
        let mut line = Vec::new();
        let read = output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line);
        if read.is_err() || line.is_empty() {
            return;
        }
        let line = String::from_utf8_lossy(&line).into_owned();
        if sender.send(line).is_err() {
            return;
        }
    }
}
