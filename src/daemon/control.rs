//! The sockets on which the other commands ask the daemon. They are abstract, named after the rig file, so they need no
//! folder and leave nothing behind. Each only ever tells one thing, and reads nothing.

use std::io::Read;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::config::Config;
use crate::domain::TimedNearMiss;
use crate::error::{Result, failure};
use crate::store;
use crate::telemetry::{Monitor, Status};

const MAX_BYTES: u64 = 4 << 20;
/// What follows the rig file's key in each socket's name.
const STATUS: &str = "";
const NEAR_MISSES: &str = "/near-misses";

/// The near misses that are not on the disk.
#[derive(Serialize, Deserialize)]
struct Unsaved {
    /// Tells whether the asker has the same folder of alarms in mind.
    folder_key: String,
    near_misses: Vec<TimedNearMiss>,
}

pub(super) fn address(rig_file: &Path, subject: &str) -> std::io::Result<SocketAddr> {
    let path = rig_file.canonicalize().or_else(|_| std::path::absolute(rig_file))?;
    SocketAddr::from_abstract_name(format!("pitviper/{}{subject}", store::key_of(&path.to_string_lossy())))
}

/// The state folder may be named through a link, or may not exist yet.
fn folder_key(config: &Config) -> String {
    let existing = config.state_dir.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("/"));
    let rest = config.state_dir.strip_prefix(existing).unwrap_or(Path::new(""));
    let state_dir: PathBuf = existing.canonicalize().unwrap_or_default().join(rest).components().collect();
    store::key_of(&(state_dir.to_string_lossy(), &config.name))
}

/// Must be called inside the runtime.
pub fn serve(config: &Config, monitor: Arc<Monitor>) -> std::io::Result<()> {
    let status_monitor = monitor.clone();
    tell(&address(&config.path, STATUS)?, move || status_monitor.status())?;
    let folder_key = folder_key(config);
    let unsaved = move || Unsaved { folder_key: folder_key.clone(), near_misses: monitor.near_misses.unsaved() };
    tell(&address(&config.path, NEAR_MISSES)?, unsaved)
}

pub(super) fn listen(address: &SocketAddr) -> std::io::Result<tokio::net::UnixListener> {
    let listener = UnixListener::bind_addr(address)?;
    listener.set_nonblocking(true)?;
    tokio::net::UnixListener::from_std(listener)
}

fn tell<T: Serialize>(address: &SocketAddr, answer: impl Fn() -> T + Send + 'static) -> std::io::Result<()> {
    let listener = listen(address)?;
    tokio::spawn(async move {
        loop {
            if let Ok((mut client, _)) = listener.accept().await {
                let json = serde_json::to_vec(&answer()).unwrap_or_default();
                let _ = tokio::time::timeout(Duration::from_secs(1), client.write_all(&json)).await;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    });
    Ok(())
}

/// `None` if no daemon is running with this rig file.
fn ask<T: DeserializeOwned>(rig_file: &Path, subject: &str) -> Result<Option<T>> {
    let Ok(daemon) = address(rig_file, subject).and_then(|address| UnixStream::connect_addr(&address)) else {
        return Ok(None);
    };
    let silent = |error: &dyn std::fmt::Display| failure!("the daemon is there but does not answer: {error}");
    daemon.set_read_timeout(Some(Duration::from_secs(10))).map_err(|error| silent(&error))?;
    serde_json::from_reader(std::io::BufReader::new(daemon.take(MAX_BYTES))).map_err(|error| silent(&error))
}

pub fn ask_status(rig_file: &Path) -> Result<Status> {
    ask(rig_file, STATUS)?.ok_or_else(|| {
        failure!(
            "no daemon is running with {}. `systemctl status pitviper` and `journalctl -u pitviper` say why it stopped",
            rig_file.display()
        )
    })
}

/// The near misses that the daemon has yet to store, or `None` if it is not running. It is an error if the daemon keeps
/// its alarms elsewhere than `config` says.
pub fn ask_near_misses(config: &Config) -> Result<Option<Vec<TimedNearMiss>>> {
    let Some(unsaved) = ask::<Unsaved>(&config.path, NEAR_MISSES)? else { return Ok(None) };
    if unsaved.folder_key != folder_key(config) {
        return Err(failure!(
            "the running daemon does not keep its alarms in {}. Run this as the daemon's user, or write `state_dir` in \
             the rig file and restart the daemon",
            config.alarms_folder().display()
        ));
    }
    Ok(Some(unsaved.near_misses))
}
