//! Passwords, tokens and keys. The rig file only ever says where they are.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Result, bad_input};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_LINE_BYTES: usize = 4096;
const CREDENTIAL_PREFIX: &str = "credential:";

/// A file, or `credential:NAME` for one that systemd's `LoadCredential=` provides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct SecretFile {
    path: PathBuf,
}

impl SecretFile {
    pub(super) fn complete(&mut self, folder: &Path) {
        if self.credential().is_none() {
            self.path = folder.join(&self.path);
        }
    }

    /// The name of the systemd credential, if this is one.
    pub fn credential(&self) -> Option<&str> {
        self.path.to_str()?.strip_prefix(CREDENTIAL_PREFIX)
    }

    /// `key` is the setting's place under `outputs`, for the error.
    pub fn read(&self, key: &str) -> Result<Vec<u8>> {
        let path = self.locate(key)?;
        crate::store::read(&path, MAX_FILE_BYTES).map_err(|error| {
            bad_input!(
                "`outputs.{key}`: cannot read {}: {error}; name a file that the daemon's user may read",
                path.display()
            )
        })
    }

    /// The file's only line, without its ending.
    pub fn read_line(&self, key: &str) -> Result<String> {
        let bytes = self.read(key)?;
        let text = String::from_utf8(bytes).unwrap_or_default();
        let line = text.trim_end_matches(['\r', '\n']);
        if line.is_empty() || line.len() > MAX_LINE_BYTES || line.contains(char::is_control) {
            let path = self.path.display();
            return Err(bad_input!(
                "`outputs.{key}`: {path} must hold one line of text, of 1 to {MAX_LINE_BYTES} bytes"
            ));
        }
        Ok(line.to_owned())
    }

    /// The file to read. For a credential it is in the folder that systemd gives the service.
    fn locate(&self, key: &str) -> Result<PathBuf> {
        let Some(name) = self.credential() else {
            return Ok(self.path.clone());
        };
        let Some(folder) = std::env::var_os("CREDENTIALS_DIRECTORY") else {
            return Err(bad_input!(
                "`outputs.{key}`: systemd gave no credentials; add `LoadCredential={name}:/path/to/file` to the unit \
                 (systemd 247 or later), or name a file"
            ));
        };
        Ok(Path::new(&folder).join(name))
    }
}
