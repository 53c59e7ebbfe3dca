//! Ends this process for a new one, when a camera is out of its reach for good.
//!
//! Each restart interrupts the other camera too, so only a few are made in an hour.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::error::{Error, failure};
use crate::telemetry::Event;
use crate::{process, store};

const MAX_RESTARTS: usize = 3;
const PERIOD: Duration = Duration::from_secs(3600);
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct RestartRecord {
    version: u32,
    times: Vec<SystemTime>,
}

/// One rig's recent restarts, which are kept in its state folder.
pub struct RestartBudget {
    path: PathBuf,
    times: Vec<SystemTime>,
    has_warned: bool,
}

impl RestartBudget {
    pub fn open(config: &Config) -> Self {
        let path = config.state_dir.join("restarts").join(config.key());
        let record = store::unseal::<RestartRecord>(&path).ok().filter(|(record, _)| record.version == VERSION);
        Self { path, times: record.map(|(record, _)| record.times).unwrap_or_default(), has_warned: false }
    }

    /// Counts a restart, if one is left.
    pub fn spend(&mut self, cause: &Error) -> bool {
        let now = SystemTime::now();
        self.times.retain(|&time| now.duration_since(time).is_ok_and(|age| age < PERIOD));
        if self.times.len() >= MAX_RESTARTS {
            if !std::mem::replace(&mut self.has_warned, true) {
                log::warn!(
                    "{cause}. pitviper has restarted {MAX_RESTARTS} times within an hour, so the next one waits"
                );
            }
            return false;
        }
        self.times.push(now);
        let record = RestartRecord { version: VERSION, times: self.times.clone() };
        if let Err(error) = store::seal(&self.path, &record, &[]) {
            log::warn!("cannot write {}: {error}. This restart is not counted", self.path.display());
        }
        true
    }
}

/// Under systemd this gives the error to exit with. Elsewhere the program replaces itself, and this returns only if
/// it cannot.
pub fn restart(cause: Error) -> Error {
    if std::env::var_os("NOTIFY_SOCKET").is_some() {
        return failure!("{cause}; exiting, so that systemd starts a clean process");
    }
    Event::Stopped.entry().warn(format_args!("{cause}; starting again as a clean process"));
    log::logger().flush();
    let error = process::replace_with_fresh_copy();
    failure!("{cause}, and pitviper cannot start itself again: {error}. Start it by hand")
}
