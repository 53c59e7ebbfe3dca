//! Gets the demo's files: from the folder that `PITVIPER_TEST_DATA` names, or downloaded once and checked.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::store;

/// The limit on the size of each file.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// A file that can be downloaded.
pub struct RemoteFile {
    /// Its place in a data folder.
    pub path: &'static str,
    pub url: &'static str,
    /// In hexadecimal.
    pub sha256: &'static str,
}

/// A folder that holds all of `files`.
pub fn folder_with(files: &[RemoteFile]) -> Result<PathBuf, String> {
    let Some(test_data) = test_data_folder() else {
        return download_all(files);
    };
    if let Ok(folder) = test_data.canonicalize()
        && files.iter().all(|file| folder.join(file.path).is_file())
    {
        return Ok(folder);
    }
    download_all(files).map_err(|why| format!("{} does not hold them, and {why}", test_data.display()))
}

fn test_data_folder() -> Option<PathBuf> {
    let value = std::env::var_os("PITVIPER_TEST_DATA")?;
    if value.is_empty() {
        return None;
    }
    Some(PathBuf::from(value))
}

/// Downloads what the cache lacks, and returns the cache's folder.
fn download_all(files: &[RemoteFile]) -> Result<PathBuf, String> {
    let folder = cache_home().join("pitviper/demo");
    for file in files {
        download(file, &folder.join(file.path))?;
    }
    Ok(folder)
}

fn cache_home() -> PathBuf {
    if let Some(folder) = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from)
        && folder.is_absolute()
    {
        return folder;
    }
    match std::env::home_dir() {
        Some(home) => home.join(".cache"),
        None => std::env::temp_dir(),
    }
}

/// Does nothing if `destination` already has the right checksum.
fn download(file: &RemoteFile, destination: &Path) -> Result<(), String> {
    if let Ok(cached) = store::read(destination, MAX_FILE_BYTES)
        && store::sha256_hex(&cached) == file.sha256
    {
        return Ok(());
    }
    log::info!("downloading {}", file.url);
    let bytes = fetch(file.url)?;
    if store::sha256_hex(&bytes) != file.sha256 {
        return Err(format!("{} does not have the expected checksum", file.url));
    }
    store::write(destination, &[&bytes])
        .map_err(|error| format!("{} cannot be written: {error}", destination.display()))
}

/// curl knows the machine's proxies and certificates, which spares the daemon an HTTP client.
fn fetch(url: &str) -> Result<Vec<u8>, String> {
    let output = Command::new("curl")
        .args(["--fail", "--silent", "--show-error", "--location"])
        // Give up after 4 s without a connection, or after 15 s below 10 kB a second.
        .args(["--connect-timeout", "4"])
        .args(["--speed-limit", "10000", "--speed-time", "15"])
        .args(["--max-filesize", &MAX_FILE_BYTES.to_string()])
        .arg(url)
        .output()
        .map_err(|error| format!("curl cannot be run: {error}"))?;
    if !output.status.success() {
        let reason = String::from_utf8_lossy(&output.stderr);
        return Err(format!("the download failed: {}", reason.trim()));
    }
    Ok(output.stdout)
}
