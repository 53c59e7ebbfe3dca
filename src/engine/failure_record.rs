//! The record of a failed build, which keeps a service that restarts in a loop from building all the time.

use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::error::{Blame, Error};
use crate::store;

/// A fault of the machine may pass. Only after this many failures in a row is the next build put off, by this long.
const MAX_FAILURES_IN_A_ROW: u32 = 3;
const RETRY_AFTER: Duration = Duration::from_secs(3600);

/// The header of a failure file.
#[derive(Serialize, Deserialize)]
pub struct FailureRecord {
    pub error: Error,
    #[serde(rename = "strikes")]
    pub failures_in_a_row: u32,
    /// By the wall clock, because the record outlives a reboot.
    #[serde(rename = "at")]
    pub failed_at: SystemTime,
    /// pitviper's version and the key of the test settings. A change in either deserves a new try.
    pub circumstances: String,
}

impl FailureRecord {
    /// The record at `path`, if it is whole and was written in the same circumstances.
    pub fn read(path: &Path, circumstances: &str) -> Option<Self> {
        let (record, _) = store::unseal::<Self>(path).ok()?;
        (record.circumstances == circumstances).then_some(record)
    }

    pub fn write(&self, path: &Path) -> std::io::Result<()> {
        store::seal(path, self, &[])
    }

    /// Whether another build would be wasted. A fault of the model always comes back.
    pub fn prevents_build(&self, now: SystemTime) -> bool {
        if self.error.blame == Blame::Input {
            return true;
        }
        let is_recent = now.duration_since(self.failed_at).is_ok_and(|age| age < RETRY_AFTER);
        self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW && is_recent
    }

    /// The error to give in place of building.
    pub fn remembered_error(&self) -> Error {
        let message =
            format!("{}\nThis failure is remembered from an earlier start; `pitviper build` tries again", self.error);
        Error { blame: self.error.blame, message }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = concat!(
        r#"{"error":{"blame":"System","message":"no memory"},"strikes":3,"#,
        r#""at":{"secs_since_epoch":1000,"nanos_since_epoch":0},"circumstances":"1.0.0 key"}"#
    );

    #[test]
    fn the_stored_form_is_read_and_written_unchanged() {
        let record: FailureRecord = serde_json::from_str(STORED).unwrap();
        assert_eq!(serde_json::to_string(&record).unwrap(), STORED);
    }

    #[test]
    fn a_fault_of_the_machine_prevents_builds_only_when_repeated_and_recent() {
        let mut record: FailureRecord = serde_json::from_str(STORED).unwrap();
        assert!(record.prevents_build(record.failed_at));
        assert!(!record.prevents_build(record.failed_at + RETRY_AFTER));
        record.failures_in_a_row = 2;
        assert!(!record.prevents_build(record.failed_at));
        record.error.blame = Blame::Input;
        assert!(record.prevents_build(record.failed_at + RETRY_AFTER));
    }
}
