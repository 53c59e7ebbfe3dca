//! Notices that nvargus-daemon, which serves a Jetson's CSI cameras, has stopped working.

use std::path::PathBuf;

use crate::domain::CameraState;

/// After this many failures in a row of a CSI camera, nvargus-daemon is taken to be wedged. One hang is enough.
const MAX_FAILURES: u32 = 5;

/// Keeps a flag file for the opt-in unit that restarts nvargus-daemon.
pub struct ArgusWatch {
    flag: PathBuf,
    failures: u32,
}

impl ArgusWatch {
    /// `None` outside systemd, where no unit watches for the flag.
    pub fn new() -> Option<Self> {
        let folder = PathBuf::from(std::env::var_os("RUNTIME_DIRECTORY")?);
        Some(Self { flag: folder.join("argus-wedged"), failures: 0 })
    }

    pub fn observe(&mut self, state: CameraState) {
        self.failures = match state {
            CameraState::Hung => self.failures.saturating_add(MAX_FAILURES),
            CameraState::Lost | CameraState::Frozen => self.failures.saturating_add(1),
            _ => 0,
        };
        // The flag is a hint for another unit; the camera is retried with or without it.
        if self.failures >= MAX_FAILURES {
            let _ = std::fs::write(&self.flag, "");
        } else {
            let _ = std::fs::remove_file(&self.flag);
        }
    }
}
