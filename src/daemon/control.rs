//! The socket on which `pitviper status` asks. It is abstract, named after the rig file, so it needs no folder and
//! leaves nothing behind. It only ever tells the status, and reads nothing.

use std::io::Read;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;

use crate::error::{Result, failure};
use crate::telemetry::{Monitor, Status};

const MAX_BYTES: u64 = 1 << 20;

fn address(rig_file: &Path) -> std::io::Result<SocketAddr> {
    let path = rig_file.canonicalize().or_else(|_| std::path::absolute(rig_file))?;
    SocketAddr::from_abstract_name(format!("pitviper/{}", crate::store::key_of(&path.to_string_lossy())))
}

/// Must be called inside the runtime.
pub fn serve(rig_file: &Path, monitor: Arc<Monitor>) -> std::io::Result<()> {
    let listener = UnixListener::bind_addr(&address(rig_file)?)?;
    listener.set_nonblocking(true)?;
    let listener = tokio::net::UnixListener::from_std(listener)?;
    tokio::spawn(async move {
        loop {
            if let Ok((mut client, _)) = listener.accept().await {
                let status = serde_json::to_vec(&monitor.status()).unwrap_or_default();
                let _ = tokio::time::timeout(Duration::from_millis(200), client.write_all(&status)).await;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    });
    Ok(())
}

pub fn ask_status(rig_file: &Path) -> Result<Status> {
    let daemon = address(rig_file).and_then(|address| UnixStream::connect_addr(&address)).map_err(|_| {
        failure!(
            "no daemon is running with {}. `systemctl status pitviper` and `journalctl -u pitviper` say why it stopped",
            rig_file.display()
        )
    })?;
    let silent = |error: &dyn std::fmt::Display| failure!("the daemon is there but does not answer: {error}");
    daemon.set_read_timeout(Some(Duration::from_secs(10))).map_err(|error| silent(&error))?;
    serde_json::from_reader(std::io::BufReader::new(daemon.take(MAX_BYTES))).map_err(|error| silent(&error))
}
