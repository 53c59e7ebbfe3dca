//! Passwords, tokens and keys. The rig file only ever says where they are.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Result, bad_input};

const MAX_BYTES: u64 = 1 << 20;
const MAX_LINE: usize = 4096;
const CREDENTIAL: &str = "credential:";

/// A file, or `credential:NAME` for one that systemd's `LoadCredential=` provides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct SecretFile(PathBuf);

impl SecretFile {
    pub(super) fn complete(&mut self, folder: &Path) {
        if self.credential().is_none() {
            self.0 = folder.join(&self.0);
        }
    }

    pub fn credential(&self) -> Option<&str> {
        self.0.to_str()?.strip_prefix(CREDENTIAL)
    }

    /// `key` is the setting's place under `outputs`, for the error.
    pub fn read(&self, key: &str) -> Result<Vec<u8>> {
        let path = match (self.credential(), std::env::var_os("CREDENTIALS_DIRECTORY")) {
            (None, _) => self.0.clone(),
            (Some(name), Some(folder)) => Path::new(&folder).join(name),
            (Some(name), None) => {
                return Err(bad_input!(
                    "`outputs.{key}`: systemd gave no credentials; add `LoadCredential={name}:/path/to/file` to the \
                     unit (systemd 247 or later), or name a file"
                ));
            }
        };
        crate::store::read(&path, MAX_BYTES).map_err(|error| {
            bad_input!(
                "`outputs.{key}`: cannot read {}: {error}; name a file that the daemon's user may read",
                path.display()
            )
        })
    }

    /// The file's only line, without its ending.
    pub fn read_line(&self, key: &str) -> Result<String> {
        let text = String::from_utf8(self.read(key)?).unwrap_or_default();
        match text.trim_end_matches(['\r', '\n']) {
            line if (1..=MAX_LINE).contains(&line.len()) && !line.contains(char::is_control) => Ok(line.into()),
            _ => Err(bad_input!(
                "`outputs.{key}`: {} must hold one line of text, of 1 to {MAX_LINE} bytes",
                self.0.display()
            )),
        }
    }
}
