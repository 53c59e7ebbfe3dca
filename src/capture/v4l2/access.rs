//! Says why a device node cannot be opened.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::Access;
use rustix::io::Errno;

use crate::error::{Result, failure};

const PERMISSION_BITS: u32 = 0o777;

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
