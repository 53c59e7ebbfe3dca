//! Decides what it means when a worker ends without an answer.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::Signal;

use super::control::JobError;
use crate::error::Blame;

/// The signals that a process gets for what it did itself. SIGBUS is not one: a failing disk raises it too.
const FAULT_SIGNALS: [Signal; 4] = [Signal::SEGV, Signal::ILL, Signal::FPE, Signal::TRAP];
/// The exit status of a Rust program that panicked.
const PANICKED: i32 = 101;
/// What Rust prints before the two aborts that a file alone can cause: endless recursion, and an absurd size.
const FILE_ABORTS: [&str; 2] = ["stack overflow", "memory allocation of"];

/// `last_words` is the end of what the worker printed.
pub fn explain(status: ExitStatus, last_words: &str) -> JobError {
    let ended_by = |signal: Signal| status.signal() == Some(signal.as_raw());
    if ended_by(Signal::KILL) {
        return JobError::Killed;
    }
    let ending = format!("({status}) {last_words}");
    let ending = ending.trim_end_matches([' ', '.']);
    if Blame::of_library_text(last_words) == Blame::System {
        return JobError::Interrupted(format!("ran short {ending}. Stop other programs, or add swap"));
    }
    let is_file_abort = ended_by(Signal::ABORT) && FILE_ABORTS.iter().any(|words| last_words.contains(words));
    if is_file_abort || FAULT_SIGNALS.into_iter().any(ended_by) || status.code() == Some(PANICKED) {
        return JobError::Crashed { status, how: format!("crashed {ending}") };
    }
    JobError::Interrupted(format!("was stopped {ending}. Start again; if it recurs, check the free memory"))
}
