//! Passwords, tokens and keys. The rig file only ever says where they are.
//!
//! A secret is often written where its file's name belongs, so no error repeats a name unless there is such a file.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::remember_secret;
use crate::error::{Error, Result, bad_input};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_LINE_BYTES: usize = 4096;
const CREDENTIAL_PREFIX: &str = "credential:";
const CREDENTIALS_VARIABLE: &str = "CREDENTIALS_DIRECTORY";

/// A password that was read from its file. `Debug` does not show it.
#[derive(Clone, PartialEq)]
pub struct Password(pub(super) String);

impl std::fmt::Debug for Password {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Password")
    }
}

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

    /// Whether this is a credential, and systemd has given this process none.
    pub(super) fn awaits_credential(&self) -> bool {
        self.credential().is_some() && std::env::var_os(CREDENTIALS_VARIABLE).is_none()
    }

    /// `key` is the setting's place under `outputs`, for the error.
    pub fn read(&self, key: &str) -> Result<Vec<u8>> {
        self.bytes().map_err(|error| error.about(format_args!("`outputs.{key}`")))
    }

    /// As [`Self::line`]. `key` is the setting's place under `outputs`, for the error.
    pub fn read_line(&self, key: &str) -> Result<String> {
        self.line().map_err(|error| error.about(format_args!("`outputs.{key}`")))
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        let path = self.locate()?;
        crate::store::read(&path, MAX_FILE_BYTES).map_err(|error| {
            if path.exists() {
                return Error::unreadable(path.display(), &error, "Name a file that the daemon's user may read");
            }
            let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
            let fix = "Write the name of a file that the daemon's user may read, and not the secret itself";
            Error::unreadable(format!("the file that it names under {}", folder.display()), &error, fix)
        })
    }

    /// The file's only line, without its ending. From now on it is hidden wherever it would be shown.
    pub(super) fn line(&self) -> Result<String> {
        let bytes = self.bytes()?;
        let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let line = text.trim_end_matches(['\r', '\n']);
        let has_control_character = line.contains(|character: char| character.is_control() && character != '\t');
        if is_malformed || line.is_empty() || line.len() > MAX_LINE_BYTES || has_control_character {
            let path = self.path.display();
            return Err(bad_input!("{path} must hold one line of text, of 1 to {MAX_LINE_BYTES} bytes"));
        }
        remember_secret(line);
        Ok(line.to_owned())
    }

    /// The file to read. For a credential it is in the folder that systemd gives the service.
    fn locate(&self) -> Result<PathBuf> {
        let Some(name) = self.credential() else {
            return Ok(self.path.clone());
        };
        let Some(folder) = std::env::var_os(CREDENTIALS_VARIABLE) else {
            let is_name = name.chars().all(|letter| letter.is_ascii_lowercase() || "-_.".contains(letter));
            let name = if is_name { name } else { "NAME" };
            return Err(bad_input!(
                "systemd gave no credentials; add `LoadCredential={name}:/path/to/file` to the unit (systemd 247 or \
                 later), or name a file"
            ));
        };
        Ok(Path::new(&folder).join(name))
    }
}
