//! Asks for a restart of nvargus-daemon, which serves a Jetson's CSI cameras, when it seems to have stopped working.

use std::path::PathBuf;

use crate::config::Source;
use crate::domain::CameraState;
use crate::store;

/// After this many failures in a row of a CSI camera, which take over 10 s, nvargus-daemon is taken to be wedged. One
/// hang is enough.
const MAX_FAILURES: u32 = 10;

/// Keeps a flag file for the opt-in unit that restarts nvargus-daemon.
///
/// It asks once for each outage. An unplugged camera fails in the same way, and each restart of Argus costs one of
/// pitviper.
pub struct ArgusWatch {
    flag: PathBuf,
    /// Exists from the request until the camera streams, and so tells the next process that it has been made.
    asked: PathBuf,
    failures: u32,
}

impl ArgusWatch {
    /// `None` for a source that needs no Argus, and outside systemd, where no unit watches for the flag.
    pub fn new(source: &Source) -> Option<Self> {
        let folder = PathBuf::from(std::env::var_os("RUNTIME_DIRECTORY").filter(|_| source.uses_argus())?);
        let asked = folder.join(format!("argus-asked-{}", store::key_of(&source.to_string())));
        Some(Self { flag: folder.join("argus-wedged"), asked, failures: 0 })
    }

    /// The files are hints for another unit. The camera is retried with or without them.
    pub fn observe(&mut self, state: CameraState) {
        self.failures = match state {
            CameraState::Hung => self.failures.saturating_add(MAX_FAILURES),
            CameraState::Lost | CameraState::Frozen => self.failures.saturating_add(1),
            _ => 0,
        };
        if state.is_up() {
            let _ = std::fs::remove_file(&self.flag);
            let _ = std::fs::remove_file(&self.asked);
        } else if self.failures >= MAX_FAILURES && !self.asked.exists() {
            let _ = std::fs::write(&self.asked, "");
            let _ = std::fs::write(&self.flag, "");
        }
    }
}
