//! The record of a model that cannot be built, which spares the next start the same long failure.
//!
//! A fault of the machine may pass, so it is never recorded.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Blame, Error, bad_input};
use crate::store;

/// Records without a version may hold the machine's fault as the model's, and are ignored.
const VERSION: u32 = 2;

/// The header of a failure file.
#[derive(Serialize, Deserialize)]
struct FailureRecord {
    version: u32,
    message: String,
    /// pitviper's version and the key of the test settings. A change in either deserves a new try.
    circumstances: String,
}

/// The error to give in place of building, if `path` holds a whole record that was written in the same circumstances.
pub fn recall(path: &Path, circumstances: &str) -> Option<Error> {
    let (record, _) = store::unseal::<FailureRecord>(path).ok()?;
    if record.version != VERSION || record.circumstances != circumstances {
        return None;
    }
    let message = record.message;
    Some(bad_input!("{message}\nThis failure is remembered from an earlier start; `pitviper build` tries again"))
}

/// Records how a build ended. Failing to write the record costs only one more build.
pub fn update(path: &Path, circumstances: String, error: Option<&Error>) {
    let _ = match error {
        Some(Error { blame: Blame::Input, message }) => {
            store::seal(path, &FailureRecord { version: VERSION, message: message.clone(), circumstances }, &[])
        }
        _ => std::fs::remove_file(path),
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::failure;

    #[test]
    fn only_the_models_own_fault_is_remembered() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.failure");
        update(&path, "key".into(), Some(&bad_input!("node `x` is wrong")));
        assert_eq!(recall(&path, "key").unwrap().exit_status(), 78);
        assert_eq!(recall(&path, "other key"), None);
        update(&path, "key".into(), Some(&failure!("no memory")));
        assert!(!path.exists());
    }

    #[test]
    fn a_record_without_a_version_condemns_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.failure");
        let unversioned = serde_json::json!({
            "error": {"blame": "Input", "message": "failed to allocate"},
            "strikes": 3,
            "at": {"secs_since_epoch": 1000, "nanos_since_epoch": 0},
            "circumstances": "key",
        });
        store::seal(&path, &unversioned, &[]).unwrap();
        assert_eq!(recall(&path, "key"), None);
    }
}
