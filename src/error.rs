//! The one error type. Its text is written for the operator: the cause, then the fix.
//!
//! systemd never restarts the daemon after exit status 78, so [`Blame::Input`] is only for what is sure to recur. What
//! was read and found wrong is `bad_input!`. Where the machine may be at fault instead, [`Blame`]'s functions decide.

use std::io;

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `EX_CONFIG` of sysexits.h. The systemd unit does not restart after it.
const EXIT_BAD_INPUT: u8 = 78;
const EXIT_USAGE: u8 = 2;
const EXIT_FAILURE: u8 = 1;

/// The errors of the system that say that the path is wrong, or is not this user's to read.
const WRONG_PATH: [Errno; 7] =
    [Errno::NOENT, Errno::ACCESS, Errno::PERM, Errno::NOTDIR, Errno::ISDIR, Errno::LOOP, Errno::NAMETOOLONG];
/// How Rust and tract start to say that an allocation failed, in lower case. Its size follows.
const FAILED_ALLOCATION: [&str; 2] = ["memory allocation of", "failed to allocate"];
/// How Rust, C, C++, CUDA and TensorRT say that the machine ran short, in lower case.
const SHORTAGES: [&str; 9] = [
    "out of memory",
    "outofmemory",
    "bad_alloc",
    "cannot allocate memory",
    "failed to spawn thread",
    "resource temporarily unavailable",
    "too many open files",
    "no space left on device",
    "input/output error",
];
/// No Jetson has this much memory, so only a damaged file asks for it at once.
const ABSURD_ALLOCATION_BYTES: u64 = 1 << 40;

/// Who has to act, which decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blame {
    /// The rig file or the model is wrong. A restart cannot help.
    Input,
    /// The command line is wrong.
    Usage,
    /// Something on the machine failed. A restart may help.
    System,
}

impl Blame {
    /// Who is to blame when a file that the operator named cannot be read.
    pub fn of_reading(error: &io::Error) -> Self {
        let will_recur = match Errno::from_io_error(error) {
            Some(errno) => WRONG_PATH.contains(&errno),
            // The rest are refusals of what was found, such as a file that is too large.
            None => !matches!(error.kind(), io::ErrorKind::OutOfMemory | io::ErrorKind::UnexpectedEof),
        };
        if will_recur { Self::Input } else { Self::System }
    }

    /// Who is to blame when a library fails on a model, and says why only in text.
    pub fn of_library_text(text: &str) -> Self {
        let text = text.to_lowercase();
        if let Some((_, request)) = FAILED_ALLOCATION.iter().find_map(|start| text.split_once(start)) {
            let mut numbers = request.split(|character: char| !character.is_ascii_digit());
            let bytes = numbers.find_map(|number| number.parse::<u64>().ok()).unwrap_or(0);
            return if bytes >= ABSURD_ALLOCATION_BYTES { Self::Input } else { Self::System };
        }
        if SHORTAGES.iter().any(|words| text.contains(words)) { Self::System } else { Self::Input }
    }
}

/// What went wrong and who has to act. It is serialisable, so that a child process can report it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub blame: Blame,
    /// For the operator: the cause, then the fix.
    pub message: String,
}

impl Error {
    pub fn exit_status(&self) -> u8 {
        match self.blame {
            Blame::Input => EXIT_BAD_INPUT,
            Blame::Usage => EXIT_USAGE,
            Blame::System => EXIT_FAILURE,
        }
    }

    /// A file that the operator named cannot be read. `fix` is given only if the machine is not at fault.
    pub fn unreadable(what: impl std::fmt::Display, error: &io::Error, fix: &str) -> Self {
        let blame = Blame::of_reading(error);
        let fix = if blame == Blame::Input { fix } else { "Check the machine's disk, memory and limit of open files" };
        Self { blame, message: format!("cannot read {what}: {error}. {fix}") }
    }

    /// A file or folder that a command was asked for cannot be written.
    pub fn unwritable(path: &std::path::Path, error: &io::Error) -> Self {
        let message = format!("cannot write {}: {error}. Check the free space and the permissions", path.display());
        Self { blame: Blame::System, message }
    }

    /// A library failed on a model. `message` holds the library's own words.
    pub fn from_library(message: String) -> Self {
        Self { blame: Blame::of_library_text(&message), message }
    }

    /// Puts what the error is about in front of its text.
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { blame: self.blame, message: format!("{subject}: {}", self.message) }
    }
}

/// An error in the rig file or the model.
macro_rules! bad_input {
    ($($text:tt)*) => {
        $crate::error::Error { blame: $crate::error::Blame::Input, message: format!($($text)*) }
    };
}

/// A failure of the machine or of a library.
macro_rules! failure {
    ($($text:tt)*) => {
        $crate::error::Error { blame: $crate::error::Blame::System, message: format!($($text)*) }
    };
}

pub(crate) use {bad_input, failure};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wrong_path_or_content_is_the_inputs_fault() {
        for errno in [Errno::IO, Errno::NOMEM, Errno::MFILE, Errno::NFILE, Errno::NOSPC, Errno::STALE] {
            assert_eq!(Blame::of_reading(&errno.into()), Blame::System, "{errno}");
        }
        assert_eq!(Blame::of_reading(&io::ErrorKind::OutOfMemory.into()), Blame::System);
        assert_eq!(Blame::of_reading(&Errno::NOENT.into()), Blame::Input);
        assert_eq!(Blame::of_reading(&io::Error::other("it is a folder")), Blame::Input);
    }
}
