//! The caller's view of a long job: how it follows and cancels the job, and how the job can fail.

use std::process::ExitStatus;
use std::time::Duration;

use super::progress::Progress;
use crate::error::{Blame, Error, failure};
use crate::sync::Shutdown;

/// How TensorRT, CUDA, C, C++ and Rust say that memory ran out, in lower case. They have no codes that reach here.
const OUT_OF_MEMORY: [&str; 9] = [
    "out of memory",
    "outofmemory",
    "out_of_memory",
    "device memory is insufficient",
    "alloc_failed",
    "cannot allocate memory",
    "bad_alloc",
    "failed to allocate",
    "memory allocation of",
];

/// Where a job sends its progress, and how it learns that it should stop.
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

    /// Sleeps for `duration`, or until the job is cancelled.
    pub(super) fn sleep(&self, duration: Duration) {
        match self.shutdown {
            Some(shutdown) => shutdown.sleep(duration),
            None => std::thread::sleep(duration),
        }
    }
}

/// Why a job gave no result.
#[derive(Clone, Debug, PartialEq)]
pub enum JobError {
    /// The job ended with an error of its own, or could not be started.
    Failed(Error),
    /// The worker got SIGKILL, which is how the kernel ends a process for want of memory.
    Killed,
    /// The worker was stopped from outside, or ran out of memory or time. The text completes "the worker process ...".
    Interrupted(String),
    /// The worker failed by its own doing, which its input may have caused. `how` completes "the worker process ...".
    Crashed {
        status: ExitStatus,
        how: String,
    },
    Cancelled,
}

impl JobError {
    /// Whether the job ended for want of memory, the host's or the GPU's. On a Jetson they are the same.
    pub(super) fn is_out_of_memory(&self) -> bool {
        match self {
            Self::Killed => true,
            Self::Failed(error) => error.blame == Blame::System && says_out_of_memory(&error.message),
            Self::Interrupted(how) => says_out_of_memory(how),
            Self::Crashed { .. } | Self::Cancelled => false,
        }
    }
}

pub(super) fn says_out_of_memory(text: &str) -> bool {
    let text = text.to_lowercase();
    OUT_OF_MEMORY.iter().any(|words| text.contains(words))
}

impl From<JobError> for Error {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Failed(error) => error,
            JobError::Killed => failure!(
                "the worker process was killed, most likely for want of memory; stop other programs or add swap"
            ),
            JobError::Interrupted(how) | JobError::Crashed { how, .. } => failure!("the worker process {how}"),
            JobError::Cancelled => failure!("stopped before the model was ready"),
        }
    }
}
