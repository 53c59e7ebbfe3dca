//! The one error type. Its text is written for the operator: the cause, then the fix.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `EX_CONFIG` of sysexits.h. The systemd unit does not restart after it.
const EXIT_BAD_INPUT: u8 = 78;
const EXIT_USAGE: u8 = 2;
const EXIT_FAILURE: u8 = 1;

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
