//! V4L2 device nodes: their stable names, and why one cannot be opened.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::Access;
use rustix::io::Errno;

use crate::error::{Result, failure};

/// Where udev links to each device, in order of preference: by its serial number, then by the port that it is in.
const LINK_FOLDERS: [&str; 2] = ["/dev/v4l/by-id", "/dev/v4l/by-path"];
const PERMISSION_BITS: u32 = 0o777;

/// A name for the device that survives a restart, or its own name if it has no other.
pub fn stable_name(device: &Path) -> PathBuf {
    for folder in LINK_FOLDERS {
        let Ok(entries) = std::fs::read_dir(folder) else { continue };
        for entry in entries.flatten() {
            let link = entry.path();
            if link.canonicalize().is_ok_and(|target| target == device) {
                return link;
            }
        }
    }
    device.to_owned()
}

/// Succeeds if this process may open the device. Otherwise the error says what to do.
pub fn explain_device(device: &Path) -> Result<()> {
    let Err(error) = rustix::fs::access(device, Access::READ_OK | Access::WRITE_OK) else { return Ok(()) };
    let name = device.display();
    if error == Errno::NOENT {
        return Err(failure!("{name} does not exist. Check the cable; `pitviper doctor` lists the cameras"));
    }
    let Ok(metadata) = device.metadata() else {
        return Err(failure!("{name} cannot be opened: {error}"));
    };
    // `usermod` takes a group's number as well as its name.
    let group = group_name(metadata.gid()).unwrap_or_else(|| metadata.gid().to_string());
    let mode = metadata.mode() & PERMISSION_BITS;
    Err(failure!(
        "{name} cannot be opened: {error}. It belongs to the group `{group}` with mode {mode:o}; add the user to that \
         group (`sudo usermod -aG {group} pitviper` for the service)"
    ))
}

fn group_name(gid: u32) -> Option<String> {
    let entry = Command::new("getent").arg("group").arg(gid.to_string()).output().ok()?;
    let (name, _) = str::from_utf8(&entry.stdout).ok()?.split_once(':')?;
    Some(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_named_where_it_has_a_name() {
        assert_eq!(group_name(0).as_deref(), Some("root"));
        assert_eq!(group_name(4_000_000), None);
    }
}
