//! Writes a file with a secret in it, which only its owner and the service may read.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::store;
use crate::telemetry::jetson;

const SERVICE_GROUP: &str = "pitviper";
const OWNER_AND_GROUP: u32 = 0o640;

/// Nobody else can read the file at any moment, and after a crash it is whole.
pub fn write(path: &Path, text: &str) -> io::Result<()> {
    // Only its owner can read a new temporary file.
    let mut file = tempfile::Builder::new().prefix(store::TEMPORARY).tempfile_in(store::parent(path))?;
    // Some file systems have no owners.
    let _ = store::give_to_folder_owner(file.path());
    // Only root can do this, and only root writes the service's rig files.
    if let Some(group) = service_group()
        && std::os::unix::fs::fchown(&file, None, Some(group)).is_ok()
    {
        file.as_file().set_permissions(Permissions::from_mode(OWNER_AND_GROUP))?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// `None` where the package, which makes the group, is not installed.
fn service_group() -> Option<u32> {
    let groups = std::fs::read_to_string(jetson::root().join("etc/group")).ok()?;
    groups.lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
        [SERVICE_GROUP, _password, number, ..] => number.parse().ok(),
        _ => None,
    })
}
