//! This process's one connection to nvargus-daemon, which serves a Jetson's CSI cameras.
//!
//! NVIDIA's plugin connects when it is loaded, and never again. So it must not be loaded before Argus listens, and
//! after a restart of Argus only a new process can read a CSI camera.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::SystemTime;

use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, connect, socket_with};

use crate::error::{Result, failure};
use crate::telemetry::jetson;

/// The name of NVIDIA's element, and of its plugin.
pub const ARGUS_ELEMENT: &str = "nvarguscamerasrc";

/// The run of Argus that there was when the plugin was loaded, if there was one.
static PLUGIN_LOADED_IN: OnceLock<Option<ArgusRun>> = OnceLock::new();

/// One run of nvargus-daemon, known by the socket file that it makes anew at each start.
#[derive(Clone, Copy, PartialEq)]
pub struct ArgusRun {
    inode: u64,
    made: SystemTime,
}

impl ArgusRun {
    /// The run that made the socket file. It may have ended since.
    pub fn latest() -> Option<Self> {
        let metadata = socket_path().metadata().ok()?;
        Some(Self { inode: metadata.ino(), made: metadata.modified().ok()? })
    }
}

fn socket_path() -> PathBuf {
    jetson::root().join("tmp/argus_socket")
}

/// Succeeds if Argus accepts a connection. It never waits.
pub fn check_argus_listens() -> Result<()> {
    let path = socket_path();
    let knock = || {
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket = socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        connect(socket, &SocketAddrUnix::new(&path)?)
    };
    knock().map_err(|error| {
        failure!(
            "nvargus-daemon does not answer on {}: {error}. Start it with `sudo systemctl restart nvargus-daemon`",
            path.display()
        )
    })
}

/// Only the first call counts.
pub fn note_plugin_loaded(run: Option<ArgusRun>) {
    PLUGIN_LOADED_IN.get_or_init(|| run);
}

/// Must succeed before NVIDIA's element is made.
pub fn prepare_argus() -> Result<()> {
    let run = ArgusRun::latest();
    if run.is_some() && PLUGIN_LOADED_IN.get() == Some(&run) {
        return Ok(());
    }
    check_argus_listens()?;
    if *PLUGIN_LOADED_IN.get_or_init(|| run) != run {
        return Err(failure!(
            "nvargus-daemon has started anew, and only a new process can reach it. If pitviper has used up its own \
             restarts, `sudo systemctl restart pitviper`"
        ));
    }
    Ok(())
}

/// Whether Argus listens, but is not the one that this process is connected to.
pub fn argus_has_restarted() -> bool {
    PLUGIN_LOADED_IN.get().is_some_and(|&run| run != ArgusRun::latest()) && check_argus_listens().is_ok()
}
